"""Algorithm 1 in plain NumPy, with the TV paper's symbols and equation numbers.

It is here to be read. Tests hold `patch_codes.solve` and `atom_updates.update_atoms` against it at each step.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


def soft(values: Matrix, threshold: float) -> Matrix:
    return np.sign(values) * np.maximum(np.abs(values) - threshold, 0)


def differences(pixels: int) -> Matrix:
    """R, such that G @ R.T holds the differences between the codes of neighbouring pixels."""
    return np.diff(np.eye(pixels), axis=0)


def admm_steps(Z: Matrix, D: Matrix, sparseness: float, smoothness: float, b: float) -> Iterator[Matrix]:
    """The codes V1 (atoms, pixels) after each step, for one patch Z (bands, pixels) and D (bands, atoms)."""
    atoms, pixels = D.shape[1], Z.shape[1]
    R = differences(pixels)
    V1 = V2 = U1 = U2 = np.zeros((atoms, pixels))
    V3 = U3 = np.zeros((atoms, pixels - 1))
    while True:
        G = np.linalg.solve(D.T @ D + 2 * b * np.eye(atoms), D.T @ Z + b * (V1 + U1 + V2 + U2))  # (8)
        V1 = soft(G - U1, sparseness / b)  # (9)
        V2 = (G - U2 + (V3 + U3) @ R) @ np.linalg.inv(np.eye(pixels) + R.T @ R)  # (10)
        V3 = soft(V2 @ R.T - U3, smoothness / b)  # (11)
        U1, U2, U3 = U1 + V1 - G, U2 + V2 - G, U3 + V3 - V2 @ R.T  # (14)
        yield V1


def updated_atoms(Z: Matrix, D: Matrix, V1: Matrix, damping: float) -> Matrix:
    """The dictionary after each atom in turn has taken its step."""
    D = D.copy()
    for i, v in enumerate(V1):
        D[:, i] += (Z - D @ V1) @ v / (v @ v + damping)  # (13)
        D[:, i] /= np.linalg.norm(D[:, i])
    return D
