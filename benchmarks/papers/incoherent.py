"""The four incoherent-dictionary learners that CORE is compared with, as atom updates for the shared loop.

docs/algorithms.md cites them, and says how far each was checked against its authors' code. Atoms are unit
rows, and every weight is relative to the mean code energy.
"""

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import minimize
from scipy.sparse import csr_array

from spectralift.cubes.cube import Floats
from spectralift.learning.dictionaries.ksvd import ksvd_update
from spectralift.learning.dictionaries.loop import DAMPING, unit_rows
from spectralift.learning.dictionaries.pursuit import Update, moments

_SWEEPS = 20


def _relative_moments(codes: csr_array, signals: Floats) -> tuple[np.ndarray, np.ndarray]:
    gram, cross = moments(codes, signals)
    energy = gram.diagonal().mean(dtype=np.float64)
    return gram / energy, cross / energy


def ink_svd(signals: Floats, bound: float) -> Update:
    """K-SVD, then pairs of atoms more coherent than `bound` are turned apart in their own plane."""
    half_angle = np.arccos(bound) / 2

    def update(atoms: Floats, codes: csr_array, residual: Floats) -> None:
        ksvd_update(atoms, codes, residual)
        for _ in range(_SWEEPS):
            products = np.abs(np.triu(atoms @ atoms.T, 1))
            offenders = np.argwhere(products > bound + 1e-3)
            if not len(offenders):
                break
            pairs, taken = [], set()
            for pair in offenders[np.argsort(-products[*offenders.T])].tolist():
                if taken.isdisjoint(pair):
                    pairs.append(pair)
                    taken.update(pair)
            first, second = np.transpose(pairs)
            signs = np.sign(np.sum(atoms[first] * atoms[second], axis=1, keepdims=True))
            middle = np.cos(half_angle) * unit_rows(atoms[first] + signs * atoms[second])
            apart = np.sin(half_angle) * unit_rows(atoms[first] - signs * atoms[second])
            atoms[first], atoms[second] = unit_rows(middle + apart), signs * unit_rows(middle - apart)

    return update


def ipr(signals: Floats, bound: float) -> Update:
    """K-SVD, then the Gram matrix is clipped to `bound` and cut to rank, and the atoms are rotated to fit."""

    def update(atoms: Floats, codes: csr_array, residual: Floats) -> None:
        ksvd_update(atoms, codes, residual)
        cross, length = codes.T @ signals, atoms.shape[1]
        for _ in range(_SWEEPS // 2):
            if np.abs(np.triu(atoms @ atoms.T, 1)).max() <= bound:
                break
            gram = np.clip(atoms @ atoms.T, -bound, bound)
            np.fill_diagonal(gram, 1)
            values, vectors = np.linalg.eigh(gram)
            factor = vectors[:, -length:] * np.sqrt(np.maximum(values[-length:], 0))
            atoms[:] = unit_rows(factor @ orthogonal_procrustes(factor, cross)[0])

    return update


def mocod(signals: Floats, weight: float) -> Update:
    """A fixed-point iteration, with one `weight` for ‖DᵀD − I‖² and for the distance from unit length."""

    def update(atoms: Floats, codes: csr_array, residual: Floats) -> None:
        gram, cross = _relative_moments(codes, signals)
        for _ in range(_SWEEPS // 2):
            before = atoms.copy()
            system = gram + weight * (atoms @ atoms.T) + (weight + DAMPING) * np.eye(len(atoms))
            atoms[:] = unit_rows(np.linalg.solve(system, cross + (2 * weight + DAMPING) * atoms))
            if np.linalg.norm(atoms - before) < 1e-3 * np.linalg.norm(before):
                break

    return update


def idl_bfgs(signals: Floats, weight: float) -> Update:
    """Limited-memory BFGS on the fit plus `weight`/2 ‖DᵀD − I‖², over all atoms at once."""

    def update(atoms: Floats, codes: csr_array, residual: Floats) -> None:
        gram, cross = _relative_moments(codes, signals)

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            trial = flat.reshape(atoms.shape)
            excess, fitted = trial @ trial.T - np.eye(len(trial)), gram @ trial
            value = np.vdot(trial, fitted - 2 * cross) + weight / 2 * np.vdot(excess, excess)
            return value, 2 * (fitted - cross + weight * excess @ trial).ravel()

        start = atoms.ravel().astype(np.float64)
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": _SWEEPS // 2})
        atoms[:] = unit_rows(found.x.reshape(atoms.shape))

    return update
