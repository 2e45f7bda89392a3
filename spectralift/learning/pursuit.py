"""What the learners that code by OMP share."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array, csr_array

from spectralift.coding.omp import pursue
from spectralift.cubes.cube import Floats
from spectralift.learning.loop import Learner, Round

Update = Callable[[Floats, csc_array, Floats], None]
"""Changes (atoms, bands) in place, given the codes (signals, atoms) and the residual (signals, bands)."""


def encode(signals: Floats, atoms: Floats, sparsity: int) -> csr_array:
    """OMP's codes (signals, atoms) on the unit rows of `atoms`."""
    indices, weights = pursue(signals, np.ascontiguousarray(atoms.T), sparsity)
    used = indices >= 0
    starts = np.zeros(len(signals) + 1, np.int32)
    np.cumsum(used.sum(axis=1), out=starts[1:])
    return csr_array((weights[used], indices[used], starts), shape=(len(signals), len(atoms)))


def moments(codes: csc_array, signals: Floats) -> tuple[Floats, Floats]:
    """CCᵀ (atoms, atoms) and CZᵀ (atoms, bands)."""
    return (codes.T @ codes).toarray(), codes.T @ signals


def pursuit_learner(signals: Floats, sparsity: int, update: Update) -> Learner:
    def advance(atoms: Floats) -> Round:
        codes = encode(signals, atoms, sparsity)
        residual = signals - codes @ atoms
        misfits = np.einsum("ij,ij->i", residual, residual)
        energies = np.bincount(codes.indices, codes.data**2, len(atoms)).astype(np.float32)
        update(atoms, codes.tocsc(), residual)
        return Round(float(misfits.mean(dtype=np.float64)) / 2, energies, misfits)

    return Learner(signals, advance)
