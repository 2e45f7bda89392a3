"""The learners that code by OMP: K-SVD, CORE-I and CORE-II."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array, csr_array

from spectralift.coding.omp import pursue
from spectralift.cubes.cube import Floats
from spectralift.kernels.atom_updates import refit_rank_one
from spectralift.learning.core import low_to_high, update_subsets
from spectralift.learning.loop import Learner, Round
from spectralift.learning.params import Core1Params, Core2Params, TrainingParams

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


def ksvd_update(atoms: Floats, codes: csc_array, residual: Floats) -> None:
    """Refits the weights in `codes` as well as the atoms."""
    refit_rank_one(atoms, codes.indptr, codes.indices, codes.data, residual)


def ksvd_learner(signals: Floats, low_bands: int, sparsity: int, params: TrainingParams) -> Learner:
    mapping = low_to_high(signals, low_bands)

    def update(atoms: Floats, codes: csc_array, residual: Floats) -> None:
        ksvd_update(atoms, codes, residual)
        if params.coherence_weight:
            update_subsets(atoms, *moments(codes, signals), mapping, params.coherence_weight)

    return pursuit_learner(signals, sparsity, update)


def core_learner(signals: Floats, low_bands: int, sparsity: int, params: Core1Params) -> Learner:
    mapping, within = low_to_high(signals, low_bands), isinstance(params, Core2Params)

    def update(atoms: Floats, codes: csc_array, residual: Floats) -> None:
        gram, cross = moments(codes, signals)
        update_subsets(atoms, gram, cross, mapping, params.coherence_weight, params.subset_size, within)

    return pursuit_learner(signals, sparsity, update)
