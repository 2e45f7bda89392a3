"""Algorithm 1: dictionary learning with total variation between the codes of neighbouring pixels."""

import numpy as np

from spectralift.coders.patch_coder import PatchCoder, snake
from spectralift.cubes.cube import Floats
from spectralift.kernels.atom_updates import update_atoms
from spectralift.learning.dictionaries.core import update_subsets
from spectralift.learning.dictionaries.loop import DAMPING, Learner, Round, low_to_high
from spectralift.methods.learners import TvAdmmParams

_PENALTY = 1.0
"""b1 = b2 = b3. Atoms are unit vectors, so it does not depend on the data's scale."""
_STEPS = 10
_SWAPS = 4
"""The most candidates that a patch trades in a round. More would discard atoms that it still needs."""
_RUN = 5
"""Candidates are chosen, and new atoms made, from sums over this many pixels: cheaper, and less noisy."""
_CLEAN_LEVEL = 0.05
"""The least unit of λ and μ, as a share of a typical pixel's norm."""


def prepare(patches: Floats, low_bands: int, noise: float, params: TvAdmmParams) -> Learner:
    """`patches` is (patches, rows, columns, bands) with an RMS near 1, and `noise` is in the same units."""
    bands = patches.shape[3]
    level = max(noise, _CLEAN_LEVEL * bands**0.5)
    coder = PatchCoder(
        snake(patches).reshape(len(patches), -1, bands),
        params.sparseness * level,
        params.smoothness * level,
        penalty=_PENALTY,
        candidates=params.candidates,
        run=_RUN,
    )
    pixels = max(1, int(coder.lengths.sum(dtype=np.float64)))
    samples = coder.sums.reshape(-1, bands)
    mapping = low_to_high(samples, low_bands)

    def advance(atoms: Floats) -> Round:
        if not coder.misfits.any():  # The first choice of candidates knows only each patch's main colour.
            coder.advance(atoms, _STEPS, _SWAPS)
        objective = coder.advance(atoms, _STEPS, _SWAPS)
        gram, cross = coder.moments(len(atoms))
        energies = gram.diagonal().copy()
        if params.coherence_weight:
            update_subsets(atoms, gram, cross, mapping, params.coherence_weight)
        else:
            update_atoms(atoms, gram, cross, DAMPING * float(energies.mean()))
        # A patch offers only its worst run, so that one odd patch does not claim many new atoms.
        worst = coder.misfits.max(axis=1, keepdims=True)
        return Round(objective / pixels, energies, np.where(coder.misfits == worst, worst, 0).ravel())

    return Learner(samples, advance)
