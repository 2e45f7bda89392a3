"""CORE: atoms updated a subset at a time, under the penalty η/2 ‖DᵀD − I‖² on their coherence.

Atoms are rows here, so each equation is the transpose of the poster's. `core_numpy` has the same steps
in plain NumPy, for a single dictionary.
"""

import numpy as np
from scipy.sparse import csr_array

from spectralift.cubes.cube import Doubles, Floats
from spectralift.learning.dictionaries.loop import DAMPING, Learner, low_to_high, unit_rows
from spectralift.learning.dictionaries.pursuit import moments, patch_learner, pursuit_learner
from spectralift.methods.learners import Core1Params, Core2Params
from spectralift.rounding import ceil_div

Eigen = tuple[Doubles, Doubles]
"""A symmetric matrix as its eigenvalues and eigenvectors."""

REPEATS = 3
STEP_LENGTHS = (1.0, 0.5, 0.25, 0.125)
_LOOSE, _MOST_GAIN = 0.035, 3
"""Where the residual has more than this share of the codes' energy, η grows with it, up to so many times.
A loose fit pulls harder on the atoms, and loses less to the penalty."""


def prepare(patches: Floats, low_bands: int, noise: float, params: Core1Params) -> Learner:
    settings = params.subset_size, isinstance(params, Core2Params)

    def learner(signals: Floats) -> Learner:
        mapping = low_to_high(signals, low_bands)

        def update(atoms: Floats, codes: csr_array, residual: Floats) -> None:
            gram, cross = moments(codes, signals)
            unexplained = np.vdot(residual, residual) / (np.trace(gram) or 1)
            weight = params.coherence_weight * float(np.clip(unexplained / _LOOSE, 1, _MOST_GAIN))
            update_subsets(atoms, gram, cross, mapping, weight, *settings)

        return pursuit_learner(signals, params.sparsity_for(low_bands), update)

    return patch_learner(patches, params, learner)


def update_subsets(
    atoms: Floats,
    gram: Floats,
    cross: Floats,
    mapping: Floats,
    weight: float,
    subset_size: int | None = None,
    within: bool = True,
) -> None:
    """One pass of CORE-II over stacked unit `atoms`, or of CORE-I if coherence `within` a subset is free.

    `gram` is CCᵀ and `cross` is CZᵀ. Only the few-band side is penalised. The many-band side follows it
    through `mapping`, from `low_to_high`. What that map leaves is fitted with a ridge of the same weight.
    """
    high_bands = mapping.shape[1]
    lengths = np.maximum(np.linalg.norm(atoms[:, high_bands:], axis=1, keepdims=True), 1e-3)
    high, low = np.split(atoms / lengths, [high_bands], axis=1)
    high_cross, low_cross = np.split(cross * lengths, [high_bands], axis=1)
    energy = float(gram.diagonal() @ lengths[:, 0] ** 2) / len(atoms)
    if energy == 0:
        return
    rest, rest_cross = high - low @ mapping, high_cross - low_cross @ mapping
    frame = low.T.astype(np.float64) @ low
    subset_size = subset_size or min(32, ceil_div(len(atoms), 8))
    for start in range(0, len(atoms), subset_size):
        subset = slice(start, start + subset_size)
        rows = gram[subset] * (lengths[subset] / energy) * lengths.T
        before = low[subset].astype(np.float64)
        shared = rows[:, subset].astype(np.float64)
        target = low_cross[subset] / energy - rows @ low + shared @ before
        frame -= before.T @ before
        after = _solve_subset(before, shared, target, weight * frame, weight if within else 0.0)
        frame += after.T @ after
        low[subset] = after
        if high_bands:
            gradient = rest_cross[subset] / energy - rows @ rest - weight * rest[subset]
            rest[subset] += np.linalg.solve(shared + (weight + DAMPING) * np.eye(len(shared)), gradient)
    atoms[:] = unit_rows(np.hstack([rest + low @ mapping, low]))


def solve_sylvester(left: Eigen, right: Eigen, target: Doubles) -> Doubles:
    """W in `left @ W + W @ right = target`, with the operator's eigenvalues kept positive."""
    (left_values, left_vectors), (right_values, right_vectors) = left, right
    values = np.maximum(left_values[:, None] + right_values, DAMPING / 2)
    return left_vectors @ (left_vectors.T @ target @ right_vectors / values) @ right_vectors.T


def _solve_subset(atoms: Doubles, shared: Doubles, target: Doubles, others: Doubles, inner: float) -> Doubles:
    """Lower the subset's objective. `others` is ηFFᵀ, and `inner` weighs coherence inside the subset."""
    identity, right = np.eye(len(atoms)), np.linalg.eigh(others)

    def objective(trial: Doubles) -> float:
        fit = np.vdot(trial, shared @ trial + trial @ others - 2 * target)
        return float(fit + inner / 2 * np.sum((trial @ trial.T - identity) ** 2))

    lowest = objective(atoms)
    for _ in range(REPEATS if inner else 1):
        # The poster's −ηI goes to the right-hand side: on the left it can make the equation indefinite.
        left = shared + inner * atoms @ atoms.T + DAMPING * identity
        solved = solve_sylvester(np.linalg.eigh(left), right, target + (inner + DAMPING) * atoms)
        step = unit_rows(solved) - atoms
        # Taken whole, CORE-II's steps diverge when η is large.
        for length in STEP_LENGTHS:
            trial = unit_rows(atoms + length * step)
            if (value := objective(trial)) < lowest:
                atoms, lowest = trial, value
                break
        else:
            break
    return atoms
