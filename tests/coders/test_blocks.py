"""Algorithm 2, against scikit-learn for the support, numpy for least squares and cvxpy for TV."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spectralift.pairs.pair import Pair
from tests.coders.samples import coder, patchwork, random_pair, run, support_of_mean


def snake(block):
    """A block's valid pixels, with every second row reversed."""
    pixels = np.concatenate([row[:: -1 if number % 2 else 1] for number, row in enumerate(block)])
    return pixels[np.isfinite(pixels).all(1)].astype(np.float64)


def windows(values, side):
    rows, columns = (range(0, size, side) for size in values.shape[:2])
    return [np.s_[top : top + side, left : left + side] for top in rows for left in columns]


def convex_optimum(pixels, atoms, weight):
    codes = cp.Variable((len(pixels), atoms.shape[1]))
    cost = cp.sum_squares(pixels - codes @ atoms.T) / 2 + weight * cp.sum(cp.abs(cp.diff(codes, axis=0)))
    cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)
    return codes.value


@pytest.mark.parametrize(("low", "high", "side"), [(8, 31, 10), (5, 100, 3), (40, 218, 7), (16, 32, 64)])
def test_block_is_least_squares_on_the_support_of_the_mean(low, high, side):
    pair, values = random_pair(low, high), patchwork(23, 31, low)
    values[4:9, 2:6, 1] = np.nan
    result = run(values, pair, "block", block_size=side)
    for window in windows(values, side):
        if len(pixels := snake(values[window])):
            many, few = support_of_mean(pixels, pair, 4)
            assert_allclose(snake(result[window]), pixels @ (many @ np.linalg.pinv(few)).T, atol=2e-4)


def test_block_tv_converges_to_the_convex_optimum_in_whole_edge_and_masked_blocks():
    pair, values = random_pair(), patchwork(13, 14)
    values[2:5, 3:7] = np.nan
    result = run(values, pair, "block-tv", noise=0.05, smoothness=2, tolerance=0, iterations=2000)
    for window in windows(values, 10):
        pixels = snake(values[window])
        many, few = support_of_mean(pixels, pair, 4)
        assert_allclose(snake(result[window]), convex_optimum(pixels, few, 0.1) @ many.T, atol=5e-4)


def test_the_default_iterations_cover_most_of_the_way_to_the_optimum():
    pair, values = random_pair(), patchwork(30, 30)
    optimum = run(values, pair, "block-tv", noise=0.05, iterations=2000)
    start, default = (run(values, pair, method, noise=0.05) - optimum for method in ("block", "block-tv"))
    assert np.mean(default**2) < 0.05 * np.mean(start**2)


def test_the_methods_meet_at_their_limits():
    pair, values = random_pair(), patchwork(12, 25)
    assert_array_equal(run(values, pair, "block-tv", 0.05, smoothness=0), run(values, pair, "block", 0.05))
    assert_allclose(run(values, pair, "block", block_size=1), run(values, pair, "omp"), atol=1e-4)
    alone = run(values, pair, "block-tv", 0.05, block_size=1, tolerance=0)
    assert_allclose(alone, run(values, pair, "omp"), atol=1e-4)


def test_a_block_takes_no_atoms_to_fit_the_noise_in_its_mean():
    pair = random_pair()
    values = pair.low_atoms[:, 7] + 1e-3 * np.random.default_rng(0).normal(size=(10, 10, 8))
    indices, _ = coder(pair, "block", noise=1e-3, tolerance=2)(
        values, np.empty((*values.shape[:2], 31), "f4"), True
    )
    assert_array_equal(indices[0, 0], [7, -1, -1, -1])


def test_a_noisy_band_is_trusted_less():
    pair, random = random_pair(), np.random.default_rng(0)
    noise = np.array([0.3, *[0.03] * 7])
    atom = pair.low_atoms[:, 7], pair.high_atoms[:, 7]
    few, many = (side / np.linalg.norm(atom[0]) for side in atom)
    values = few + noise * random.normal(size=(20, 20, 8))
    weighted, plain = (
        np.mean((run(values, pair, "block", told, sparsity=1) - many) ** 2) for told in (noise, 0)
    )
    assert weighted < plain / 2


@pytest.mark.parametrize("noise", [0, 0.05])
def test_adaptive_blocks_follow_edges_that_squares_cannot(noise):
    clean, values = patchwork(40, 40, noise=0), patchwork(40, 40, noise=noise)
    atoms = np.column_stack([*np.unique(clean.reshape(-1, 8), axis=0), *random_pair().low_atoms.T])
    pair = Pair.from_atoms(atoms, atoms)
    fixed, adaptive = (
        np.mean((run(values, pair, "block-tv", noise, sparsity=1, block_size=size) - clean) ** 2)
        for size in (10, "adaptive")
    )
    assert adaptive < fixed / 100


def test_adaptive_blocks_leave_plain_noise_whole():
    pair = random_pair()
    values = 1 + 0.1 * np.random.default_rng(0).normal(size=(40, 40, 8))
    assert_array_equal(*(run(values, pair, "block-tv", 0.1, block_size=size) for size in (20, "adaptive")))
