"""What the learners that code by OMP share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from spectralift.coders.omp import pursue
from spectralift.cubes.cube import Floats
from spectralift.kernels.atom_updates import add_code_moments, subtract_codes
from spectralift.kernels.simd import read_only
from spectralift.kernels.threads import in_chunks
from spectralift.learning.dictionaries.loop import Learner, Round, valid_pixels
from spectralift.methods.learners import PursuitParams

_CHUNK = 4096
_PARTS, _PIXELS_AN_ATOM = 7, 10

Update = Callable[[Floats, csr_array, Floats], None]
"""Changes (atoms, bands) in place, given the codes (signals, atoms) and the residual (signals, bands)."""


def encode(signals: Floats, atoms: Floats, sparsity: int) -> csr_array:
    """OMP's codes (signals, atoms) on the unit rows of `atoms`."""
    indices, weights = pursue(signals, np.ascontiguousarray(atoms.T), sparsity)
    used = indices >= 0
    starts = np.zeros(len(signals) + 1, np.int32)
    np.cumsum(used.sum(axis=1), out=starts[1:])
    return csr_array((weights[used], indices[used], starts), shape=(len(signals), len(atoms)))


def moments(codes: csr_array, signals: Floats) -> tuple[Floats, Floats]:
    """CCᵀ (atoms, atoms) and CZᵀ (atoms, bands)."""
    count = codes.shape[1]
    gram, cross = np.zeros((count, count), np.float32), np.zeros((count, signals.shape[1]), np.float32)
    add_code_moments(codes.indptr, codes.indices, codes.data, read_only(signals), gram, cross)
    return gram, cross


def pursuit_learner(signals: Floats, sparsity: int, update: Update) -> Learner:
    residual, misfits = np.empty(signals.shape, np.float32), np.empty(len(signals), np.float32)

    def advance(atoms: Floats) -> Round:
        codes = encode(signals, atoms, sparsity)

        def subtract(start: int, stop: int) -> None:
            part = residual[start:stop]
            part[:] = signals[start:stop]
            subtract_codes(codes.indptr[start : stop + 1], codes.indices, codes.data, read_only(atoms), part)
            misfits[start:stop] = np.einsum("ij,ij->i", part, part)

        in_chunks(subtract, len(signals), _CHUNK)
        energies = np.bincount(codes.indices, codes.data**2, len(atoms)).astype(np.float32)
        update(atoms, codes, residual)
        return Round(float(misfits.mean(dtype=np.float64)) / 2, energies, misfits)

    return Learner(signals, advance)


def patch_learner(patches: Floats, params: PursuitParams, learner: Callable[[Floats], Learner]) -> Learner:
    """`learner` of the pixels of (patches, rows, columns, bands), with drafts if there are enough of them.

    Neighbours are much alike, so each draft takes only every seventh pixel.
    """
    pixels = valid_pixels(patches)
    few = len(pixels) < _PARTS * _PIXELS_AN_ATOM * params.atoms
    if params.every_pixel or few or min(patches.shape[1:3]) == 1:
        return learner(pixels)
    return replace(learner(pixels), drafts=[learner(pixels[first::_PARTS].copy()) for first in range(_PARTS)])
