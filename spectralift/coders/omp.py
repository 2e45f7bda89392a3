"""Orthogonal matching pursuit: each signal takes the atom that best matches its residual, again and again."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectralift.coders.coder import PixelCoder
from spectralift.coders.sparse import Sparse
from spectralift.cubes.cube import Floats
from spectralift.kernels.pursuit import PANEL, SPAN, Indices, pursue_signals, tile_atoms
from spectralift.kernels.simd import LANES, aligned, read_only
from spectralift.kernels.threads import in_chunks
from spectralift.methods.coders import OmpParams
from spectralift.pairs.pair import Pair
from spectralift.rounding import round_up

_CHUNK = 2048
_GRAM_BANDS, _GRAM_ATOMS = 20, 4096
"""From this many bands on, a search through DᵀD is the faster. Beyond this many atoms, DᵀD is too large."""


class Pursuit:
    """OMP on unit `atoms` (bands, atoms). With `many_signals` it may pay to compute their Gram matrix."""

    def __init__(self, atoms: NDArray[Any], many_signals: bool = True) -> None:
        bands, count = atoms.shape
        by_gram = many_signals and bands >= _GRAM_BANDS and count <= _GRAM_ATOMS
        width = round_up(count, SPAN) if by_gram else 0
        self._tiles, self._panels = tile_atoms(atoms), aligned(width // PANEL * bands, PANEL)
        # An odd number of vectors a row: at a power of two, every row would fall in the same cache set.
        self._gram = aligned(width, width + LANES)
        if by_gram:
            padded = np.pad(atoms.astype(np.float32), ((0, 0), (0, width - count)))
            self._panels[:] = np.vstack(np.hsplit(padded, width // PANEL))
            np.matmul(padded.T, padded, out=self._gram[:, :width])

    def __call__(self, signals: Floats, sparsity: int, tolerance: ArrayLike) -> tuple[Indices, Floats]:
        """`pursue` on the calling thread."""
        count, bands = signals.shape
        indices, weights = np.empty((count, sparsity), np.int32), np.empty((count, sparsity), np.float32)
        space = aligned(sparsity + 1, bands + sparsity, LANES)
        atoms, tolerances = (self._tiles, self._panels, self._gram), np.full(count, tolerance, np.float32)
        correlations = aligned(len(self._gram) // PANEL * LANES, PANEL)
        pursue_signals(
            read_only(signals), *atoms, tolerances, indices, weights, space[1:], space[0], correlations
        )
        return indices, weights


def pursue(signals: Floats, atoms: Floats, sparsity: int, tolerance: float = 0.0) -> tuple[Indices, Floats]:
    """Code `signals` (N, bands) on unit `atoms` (bands, K), giving indices and weights, each (N, sparsity).

    A signal stops early once its residual's norm is at most `tolerance`, or no atom can lower it. Its unused
    slots have index -1 and weight 0. A signal that is not finite has no atoms and NaN weights.
    """
    pursuit, count = Pursuit(atoms), len(signals)
    indices, weights = np.empty((count, sparsity), np.int32), np.empty((count, sparsity), np.float32)

    def code(start: int, stop: int) -> None:
        indices[start:stop], weights[start:stop] = pursuit(signals[start:stop], sparsity, tolerance)

    in_chunks(code, count, _CHUNK)
    return indices, weights


class OmpCoder(PixelCoder[OmpParams]):
    def __init__(self, pair: Pair, params: OmpParams, noise: Floats) -> None:
        super().__init__(pair, params, noise)
        self._pursuit = Pursuit(self.atoms)

    def code_pixels(self, pixels: Floats) -> tuple[Indices, Floats]:
        return self._pursuit(
            pixels, self.sparsity, self.params.tolerance * self.noise * np.sqrt(pixels.shape[1])
        )


prepare = partial(Sparse, coder=OmpCoder)
