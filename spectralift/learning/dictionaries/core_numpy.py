"""CORE in plain NumPy, with the poster's symbols: atoms are the columns of D, and signals those of Y.

It is here to be read. Tests hold `core.update_subsets` against it, pass by pass.
"""

import numpy as np
from scipy.linalg import solve_sylvester

from spectralift.kernels.patch_codes_numpy import Matrix
from spectralift.learning.dictionaries.core import REPEATS, STEP_LENGTHS
from spectralift.learning.dictionaries.loop import DAMPING


def core_pass(Y: Matrix, D: Matrix, codes: Matrix, weight: float, subset_size: int, within: bool) -> Matrix:
    """D after one pass over its subsets: of CORE-II if coherence `within` a subset counts, else of CORE-I."""
    D, energy = D.copy(), np.sum(codes**2) / len(codes)
    for subset in np.split(np.arange(len(codes)), range(subset_size, len(codes), subset_size)):
        F = np.delete(D, subset, axis=1)
        E = Y - F @ np.delete(codes, subset, axis=0)
        for _ in range(REPEATS if within else 1):
            D[:, subset] = _step(D[:, subset], F, E, codes[subset], weight * energy, DAMPING * energy, within)
    return D


def _step(W: Matrix, F: Matrix, E: Matrix, C: Matrix, eta: float, delta: float, within: bool) -> Matrix:
    identity, inner = np.eye(W.shape[1]), eta * within

    def objective(W: Matrix) -> float:
        coherence = eta * np.sum((F.T @ W) ** 2) + inner / 2 * np.sum((W.T @ W - identity) ** 2)
        return np.sum((E - W @ C) ** 2) + coherence

    # η FFᵀ W⁺ + W⁺ (CCᵀ + η WᵀW) = E Cᵀ + η W. CORE-I has no η but the first, and δ pulls towards W.
    right = C @ C.T + inner * W.T @ W + delta * identity
    solved = solve_sylvester(eta * F @ F.T, right, E @ C.T + (inner + delta) * W)
    trials = (_unit(W + length * (_unit(solved) - W)) for length in STEP_LENGTHS)
    return next((trial for trial in trials if objective(trial) < objective(W)), W)


def _unit(atoms: Matrix) -> Matrix:
    return atoms / np.linalg.norm(atoms, axis=0)
