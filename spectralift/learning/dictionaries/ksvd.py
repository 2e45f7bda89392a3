"""K-SVD (Aharon, Elad and Bruckstein, 2006): OMP codes the signals, then each atom gets a rank-one fit."""

import numpy as np
from scipy.sparse import csr_array

from spectralift.cubes.cube import Floats
from spectralift.kernels.atom_updates import refit_rank_one
from spectralift.learning.dictionaries.core import update_subsets
from spectralift.learning.dictionaries.loop import Learner, low_to_high
from spectralift.learning.dictionaries.pursuit import moments, patch_learner, pursuit_learner
from spectralift.methods.learners import PursuitParams


def ksvd_update(atoms: Floats, codes: csr_array, residual: Floats) -> None:
    """Refits the weights in `codes` as well as the atoms."""
    places = np.arange(codes.nnz, dtype=np.int32)
    by_atom = csr_array((places, codes.indices, codes.indptr), codes.shape).tocsc()
    weights = codes.data[by_atom.data]
    refit_rank_one(atoms, by_atom.indptr, by_atom.indices, weights, residual)
    codes.data[by_atom.data] = weights


def prepare(patches: Floats, low_bands: int, noise: float, params: PursuitParams) -> Learner:
    def learner(signals: Floats) -> Learner:
        mapping = low_to_high(signals, low_bands) if params.coherence_weight else None

        def update(atoms: Floats, codes: csr_array, residual: Floats) -> None:
            ksvd_update(atoms, codes, residual)
            if mapping is not None:
                update_subsets(atoms, *moments(codes, signals), mapping, params.coherence_weight)

        return pursuit_learner(signals, params.sparsity_for(low_bands), update)

    return patch_learner(patches, params, learner)
