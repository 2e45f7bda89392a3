"""Algorithm 2 in plain NumPy, for one block. The steps have the numbers that `block_tv` gives them.

It is here to be read. Tests hold the coder `block-tv` against it, step by step.
"""

from collections.abc import Iterator

import numpy as np

from spectralift.kernels.block_tv import RELAXATION, STIFFNESS
from spectralift.kernels.patch_codes_numpy import Matrix, differences, soft


def support(y: Matrix, D: Matrix, sparsity: int) -> list[int]:
    """The unit atoms of D (bands, atoms) that orthogonal matching pursuit picks for y."""
    chosen: list[int] = []
    residual = y
    for _ in range(sparsity):
        chosen.append(int(np.abs(D.T @ residual).argmax()))
        residual = y - D[:, chosen] @ np.linalg.lstsq(D[:, chosen], y)[0]
    return chosen


def block_steps(
    Y: Matrix, Dx: Matrix, Dy: Matrix, sparsity: int, smoothness: float, b: float
) -> Iterator[Matrix]:
    """The spectra (many bands, pixels) after each step, for the pixels Y (few bands, pixels) of a block."""
    pixels, mean = Y.shape[1], Y.mean(axis=1)
    chosen = support(mean, Dy, sparsity)
    D, R = Dy[:, chosen], differences(pixels)
    P = np.tile(np.linalg.lstsq(D, mean)[0][:, None], pixels)
    Q = np.zeros((sparsity, pixels - 1))
    while True:
        V1 = (P + STIFFNESS * Q @ R) @ np.linalg.inv(np.eye(pixels) + STIFFNESS * R.T @ R)  # (a)
        G = np.linalg.solve(D.T @ D + b * np.eye(sparsity), D.T @ Y + b * (2 * V1 - P))  # (b)
        V2 = soft(2 * V1 @ R.T - Q, smoothness / (STIFFNESS * b))  # (c)
        P, Q = P + RELAXATION * (G - V1), Q + RELAXATION * (V2 - V1 @ R.T)  # (d)
        yield Dx[:, chosen] @ V1
