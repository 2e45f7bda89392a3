"""Orthogonal matching pursuit: each signal takes the atom that best matches its residual, again and again."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectralift.coders.coder import PixelCoder
from spectralift.coders.sparse import Sparse
from spectralift.cubes.cube import Doubles, Floats
from spectralift.kernels.batch_pursuit import MOST_ATOMS, SPAN, pursue_batch
from spectralift.kernels.pursuit import Indices, pursue_signals, tile_atoms
from spectralift.kernels.simd import LANES, aligned, read_only
from spectralift.kernels.threads import in_chunks
from spectralift.methods.coders import OmpParams
from spectralift.pairs.pair import Pair
from spectralift.rounding import round_up

_CHUNK = 512
_GRAM_BANDS = 24
"""From this many bands on, a search through DᵀD is the faster."""
_AXES_BANDS = range(64, 1025)
"""With so many bands, it may pay to find the atoms' principal axes."""
_LEFT_OUT = 0.08
"""The axes may leave out this share of the energy that tells atoms apart, which is all past the fourth."""
_DOUBT = 3.0
"""What the other axes add to a correlation is taken to be within this many standard deviations."""


class Pursuit:
    """OMP on unit `atoms` (bands, atoms). With `many_signals` it may pay to compute their Gram matrix."""

    def __init__(self, atoms: NDArray[Any], many_signals: bool = True) -> None:
        by_gram = many_signals and len(atoms) >= _GRAM_BANDS and atoms.shape[1] <= MOST_ATOMS
        self._kernel = pursue_batch if by_gram else pursue_signals
        self._atoms = _for_batch(atoms.astype(np.float64)) if by_gram else (tile_atoms(atoms),)

    def __call__(self, signals: Floats, sparsity: int, tolerance: ArrayLike) -> tuple[Indices, Floats]:
        """`pursue` on the calling thread."""
        count = len(signals)
        indices, weights = np.empty((count, sparsity), np.int32), np.empty((count, sparsity), np.float32)
        self._kernel(
            read_only(signals), *self._atoms, np.full(count, tolerance, np.float32), indices, weights
        )
        return indices, weights


def _for_batch(atoms: Doubles) -> tuple[Any, ...]:
    """The atoms as `pursue_batch` takes them."""
    (bands, count), (axes, doubt) = atoms.shape, _leading_axes(atoms)
    rows = aligned(size := round_up(count, SPAN), round_up(bands, LANES))
    rows[:count, :bands] = atoms.T
    # An odd number of vectors a row: at a power of two, every row would fall in the same cache set.
    gram, heads = aligned(size, size + LANES), aligned(axes.shape[1] or bands, size + LANES)
    np.matmul(rows, rows.T, out=gram[:, :size])
    heads[:, :count], rests = axes.T @ atoms if axes.size else atoms, aligned(size)
    if axes.size:
        rests[:count] = doubt * np.linalg.norm(atoms - axes @ heads[:, :count], axis=0)
    return (rows, gram, rests), axes, heads


def _leading_axes(atoms: Doubles) -> tuple[Floats, float]:
    """(bands, rank) if that halves the work of Dᵀy, and how large a cosine gets along the other axes."""
    bands, count = atoms.shape
    if bands in _AXES_BANDS:
        energies, found = np.linalg.eigh(atoms @ atoms.T)
        rank = round_up(bands - int(np.sum(energies.cumsum() <= _LEFT_OUT * energies[:-4].sum())), LANES)
        if rank * (bands + count) < bands * count / 2:
            axes, others = aligned(bands, rank), energies[:-rank].clip(1e-30)
            axes[:] = found[:, : -rank - 1 : -1]
            return axes, min(1.0, float(_DOUBT * np.linalg.norm(others) / others.sum()))
    return aligned(bands, 0), 0.0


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
