"""Orthogonal matching pursuit: each signal takes the atom that best matches its residual, again and again."""

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Floats
from spectralift.kernels.pursuit import TILE, Indices, pursue_signals
from spectralift.kernels.simd import LANES, aligned, read_only
from spectralift.kernels.threads import in_chunks


def tile_atoms(atoms: Floats) -> Floats:
    """Lay (bands, atoms) out as the kernels read them, padded with zero atoms, which are never chosen."""
    bands, count = atoms.shape
    padded = np.zeros((-(-count // TILE) * TILE, bands), np.float32)
    padded[:count] = atoms.T
    return padded.reshape(-1, TILE, bands).transpose(0, 2, 1).copy()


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

    in_chunks(code, count, 2048)
    return indices, weights
