import cvxpy as cp
import numpy as np
import pytest

from spectralift.coders.patch_coder import PatchCoder, snake
from spectralift.learning.dictionaries.loop import unit_rows
from spectralift.rounding import ceil_div


def problem(patches=2, pixels=15, bands=12, count=70):
    random = np.random.default_rng(0)
    atoms = unit_rows(random.normal(size=(count, bands)).astype(np.float32))
    weights = np.repeat(2 * random.normal(size=(patches, ceil_div(pixels, 5), 3)), 5, axis=1)[:, :pixels]
    chains = weights @ atoms[random.integers(count, size=(patches, 3))]
    return atoms, (chains + 0.1 * random.normal(size=chains.shape)).astype(np.float32)


def convex_minimum(chain, atoms, sparseness, smoothness):
    codes = cp.Variable((len(chain), len(atoms)))
    cost = cp.sum_squares(chain - codes @ atoms) / 2 + sparseness * cp.sum(cp.abs(codes))
    if len(chain) > 1:
        cost += smoothness * cp.sum(cp.abs(cp.diff(codes)))
    return cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL), codes.value @ atoms


def settle(coder, atoms):
    return [coder.advance(atoms, steps=30, swaps=4) for _ in range(40)][-1]


@pytest.mark.parametrize(
    ("pixels", "smoothness", "candidates"),
    [(15, 0.3, 16), (15, 0.3, 80), (14, 3.0, 16), (7, 0.0, 32), (1, 0.0, 16)],
)
def test_coding_reaches_the_minimum_over_all_atoms(pixels, smoothness, candidates):
    atoms, chains = problem(pixels=pixels)
    coder = PatchCoder(chains, 0.25, smoothness, penalty=0.5, candidates=candidates)
    objective = settle(coder, atoms)
    minima, fits = zip(*(convex_minimum(chain, atoms, 0.25, smoothness) for chain in chains), strict=True)
    assert objective == pytest.approx(sum(minima), rel=1e-4)
    np.testing.assert_allclose(coder.codes @ atoms[coder.chosen], fits, atol=2e-3)


def test_a_masked_pixel_cuts_the_chain_and_gets_no_code():
    atoms, chains = problem(patches=1)
    chains[0, 7, 3] = np.nan
    coder = PatchCoder(chains, 0.25, 1.0, penalty=0.5, candidates=32)
    halves = [convex_minimum(part, atoms, 0.25, 1.0)[0] for part in (chains[0, :7], chains[0, 8:])]
    assert settle(coder, atoms) == pytest.approx(sum(halves), rel=1e-4)
    assert not coder.codes[0, 7].any()


def test_moments_equal_those_of_the_dense_codes():
    atoms, chains = problem(patches=5, pixels=13, bands=19)
    coder = PatchCoder(chains, 0.1, 0.1, penalty=1.0, run=5)
    coder.advance(atoms, steps=10, swaps=6)
    codes = (coder.codes @ np.eye(len(atoms))[coder.chosen]).reshape(-1, len(atoms))
    gram, cross = coder.moments(len(atoms))
    assert gram.any()
    np.testing.assert_allclose(gram, codes.T @ codes, atol=1e-3)
    np.testing.assert_allclose(cross, codes.T @ chains.reshape(-1, 19), atol=1e-3)


def test_the_snake_joins_only_neighbouring_pixels():
    places = np.moveaxis(np.indices((3, 4)), 0, 2)[None]
    assert (np.abs(np.diff(snake(places).reshape(-1, 2), axis=0)).sum(axis=1) == 1).all()
