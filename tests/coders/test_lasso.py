import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.linear_model import Lasso

import spectralift
from spectralift.pairs.pair import Pair
from tests.coders.samples import random_pair, unit


def dense_codes(values, pair, **params):
    """(pixels, atoms), on the pair's own atoms."""
    indices, weights = spectralift.sparse_codes(values[None], pair, "lasso", **params)
    return np.einsum("ps,psk->pk", weights[0], indices[0, ..., None] == np.arange(pair.record.atoms))


def bumps(bands, count, random):
    """Smooth, positive and nearly parallel, as spectra are: (bands, count)."""
    centres, widths = random.uniform(0, 1, count), random.uniform(0.2, 0.6, count)
    return 0.3 + np.exp(-(((np.linspace(0, 1, bands)[:, None] - centres) / widths) ** 2))


@pytest.mark.parametrize("non_negative", [False, True])
@pytest.mark.parametrize(("bands", "atoms"), [(3, 40), (8, 101), (24, 7), (30, 60)])
def test_the_codes_are_those_of_coordinate_descent(bands, atoms, non_negative):
    pair = random_pair(bands, atoms=atoms)
    values = np.random.default_rng(1).normal(size=(37, bands))
    codes = dense_codes(values, pair, noise=0.1, sparseness=2, non_negative=non_negative)
    peer = Lasso(0.2 / bands, tol=1e-10, max_iter=10**5, fit_intercept=False, positive=non_negative)
    expected = peer.fit(unit(pair.low_atoms), values.T).coef_
    assert_allclose(codes * np.linalg.norm(pair.low_atoms, axis=0), expected, atol=1e-3)


@pytest.mark.parametrize("noise", [1e-2, 1e-4])
def test_nearly_parallel_atoms_still_meet_the_optimality_conditions(noise):
    random = np.random.default_rng(0)
    atoms = unit(bumps(8, 500, random))
    values = bumps(8, 50, random).T + noise * random.normal(size=(50, 8))
    codes = dense_codes(values, Pair.from_atoms(atoms, atoms), noise=noise)
    correlations = (values - codes @ atoms.T) @ atoms
    assert np.abs(correlations).max() < noise + 2e-6
    assert_allclose(correlations[codes != 0], noise * np.sign(codes[codes != 0]), atol=2e-6)


def test_non_negative_codes_are_abundances():
    random = np.random.default_rng(0)
    endmembers, shares = bumps(31, 5, random), random.dirichlet([0.3] * 5, 60)
    library, mixed = Pair.from_atoms(endmembers, endmembers), shares @ endmembers.T
    assert_allclose(dense_codes(mixed, library, noise=0, non_negative=True, sparseness=0), shares, atol=1e-3)
    noisy = mixed + random.normal(0, 0.02, mixed.shape)
    found = dense_codes(noisy, library, noise=0.02, non_negative=True, sparseness=0)
    assert_allclose(found, [nnls(endmembers, pixel)[0] for pixel in noisy], atol=1e-4)
    assert dense_codes(noisy, library, noise=0.02, sparseness=0).min() < -0.01


def test_sparsity_caps_the_atoms_of_a_pixel():
    values = np.random.default_rng(1).normal(size=(20, 8))
    assert ((dense_codes(values, random_pair(), noise=0.01, sparsity=3) != 0).sum(axis=1) == 3).all()
