import cvxpy as cp
import numpy as np
from numpy.testing import assert_allclose

import spectralift
from tests.coders.samples import patchwork, random_pair, unit


def test_a_block_reaches_the_convex_minimum_over_all_atoms():
    pair, values = random_pair(atoms=40), patchwork(4, 12)[:, 8:]
    values[1, 2] = np.nan
    settings = {"noise": 0.05, "sparseness": 2, "smoothness": 3, "iterations": 3000, "candidates": 32}
    result = spectralift.reconstruct(values, pair, "sunsal-tv", **settings)

    snake = [(row, column) for row in range(4) for column in range(4)[:: -1 if row % 2 else 1]]
    snake.remove((1, 2))
    places, codes = tuple(np.transpose(snake)), cp.Variable((15, 40))
    fit = cp.sum_squares(values[places] - codes @ unit(pair.low_atoms).T) / 2
    cost = fit + 0.1 * cp.sum(cp.abs(codes)) + 0.15 * cp.sum(cp.abs(cp.diff(codes)))
    cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)
    spectra = pair.high_atoms / np.linalg.norm(pair.low_atoms, axis=0)
    assert_allclose(result[places], codes.value @ spectra.T, atol=3e-3)
