"""Two stages: K-SVD learns the few-band atoms alone, then the many-band atoms are fitted to its codes."""

from dataclasses import replace

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.learning.dictionaries import ksvd
from spectralift.learning.dictionaries.loop import DAMPING, Learner, low_to_high, valid_pixels
from spectralift.learning.dictionaries.pursuit import encode, moments
from spectralift.methods.learners import PursuitParams


def prepare(patches: Floats, low_bands: int, noise: float, params: PursuitParams) -> Learner:
    signals = valid_pixels(patches)
    high, low = signals[:, :-low_bands], np.ascontiguousarray(signals[:, -low_bands:])

    def add_many_bands(atoms: Floats) -> Floats:
        codes = encode(low, atoms, params.sparsity_for(low_bands))
        # The fit starts from the linear map's reading of each atom, which an unused atom then keeps.
        start = atoms @ low_to_high(signals, low_bands)
        gram, cross = moments(codes, high - codes @ start)
        damping = DAMPING * gram.diagonal().mean(dtype=np.float64) or 1.0
        fitted = start + np.linalg.solve(gram + damping * np.eye(len(gram)), cross)
        return np.hstack([fitted, atoms], dtype=np.float32)

    return replace(
        ksvd.prepare(np.ascontiguousarray(patches[..., -low_bands:]), low_bands, noise, params),
        finish=add_many_bands,
    )
