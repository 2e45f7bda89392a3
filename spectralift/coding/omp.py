"""Orthogonal matching pursuit: each signal takes the atom that best matches its residual, again and again."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from spectralift.coding.coder import Blocks, Coder, Piece
from spectralift.cubes.cube import Floats
from spectralift.kernels.pursuit import Indices, pursue_signals, tile_atoms
from spectralift.kernels.simd import LANES, aligned, read_only
from spectralift.kernels.threads import in_chunks
from spectralift.methods.coders import OmpParams
from spectralift.pair import Pair

_CHUNK = 2048


def pursue_tiles(
    signals: Floats, tiles: Floats, sparsity: int, tolerance: ArrayLike
) -> tuple[Indices, Floats]:
    """`pursue` on the calling thread, with atoms from `tile_atoms`."""
    count, bands = signals.shape
    indices, weights = np.empty((count, sparsity), np.int32), np.empty((count, sparsity), np.float32)
    space = aligned(sparsity + 2, bands + sparsity, LANES)
    tolerances = np.full(count, tolerance, np.float32)
    pursue_signals(read_only(signals), tiles, tolerances, indices, weights, space[2:], space[1], space[0, 0])
    return indices, weights


def pursue(signals: Floats, atoms: Floats, sparsity: int, tolerance: float = 0.0) -> tuple[Indices, Floats]:
    """Code `signals` (N, bands) on unit `atoms` (bands, K), giving indices and weights, each (N, sparsity).

    A signal stops early once its residual's norm is at most `tolerance`, or no atom can lower it. Its unused
    slots have index -1 and weight 0. A signal that is not finite has no atoms and NaN weights.
    """
    tiles, count = tile_atoms(atoms), len(signals)
    indices, weights = np.empty((count, sparsity), np.int32), np.empty((count, sparsity), np.float32)

    def code(start: int, stop: int) -> None:
        indices[start:stop], weights[start:stop] = pursue_tiles(
            signals[start:stop], tiles, sparsity, tolerance
        )

    in_chunks(code, count, _CHUNK)
    return indices, weights


class OmpCoder(Coder):
    """Every pixel is a block of its own."""

    def __init__(self, pair: Pair, params: OmpParams, noise: Floats) -> None:
        super().__init__(pair, params, noise)
        self.tolerance = params.tolerance

    def code(self, values: Floats, use: Callable[[Piece], None]) -> None:
        pixels = values.reshape(-1, values.shape[2])
        tolerance = self.tolerance * self.noise * np.sqrt(values.shape[2])

        def code_pixels(start: int, stop: int) -> None:
            supports, weights = pursue_tiles(
                pixels[start:stop] * self.gains, self.tiles, self.sparsity, tolerance
            )
            places = np.arange(stop - start, dtype=np.int32)
            blocks = Blocks(places + start, places, np.ones_like(places))
            # Masked pixels need no listing: their weights are NaN.
            use(Piece(blocks, supports, weights.ravel(), places * self.sparsity, 1, masked=places[:0]))

        in_chunks(code_pixels, len(pixels), _CHUNK)


prepare = OmpCoder
