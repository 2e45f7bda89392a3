import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import orthogonal_mp

from spectralift.coders.omp import Pursuit, _leading_axes, pursue
from spectralift.pairs.pair import Pair
from tests.coders.samples import coder, random_pair, run, unit


def dense(indices, weights, atoms):
    codes = np.zeros((len(indices), atoms))
    np.add.at(codes, (np.arange(len(indices))[:, None], indices), weights)
    return codes


@pytest.mark.parametrize(
    ("bands", "atoms", "sparsity"), [(8, 1024, 6), (3, 5, 3), (39, 101, 8), (231, 64, 32)]
)
def test_codes_equal_scikit_learns(bands, atoms, sparsity):
    random = np.random.default_rng(0)
    dictionary, signals = unit(random.normal(size=(bands, atoms))), random.normal(size=(53, bands))
    expected = orthogonal_mp(dictionary, signals.T, n_nonzero_coefs=sparsity).T
    assert_allclose(dense(*pursue(signals, dictionary, sparsity), atoms), expected, atol=2e-5)


def test_a_tolerance_stops_where_scikit_learn_does():
    random = np.random.default_rng(1)
    dictionary, signals = unit(random.normal(size=(12, 60))), 2 * random.normal(size=(40, 12))
    indices, weights = pursue(signals, dictionary, 12, tolerance=1.5)
    assert len(set((indices >= 0).sum(1))) > 1
    assert_allclose(
        dense(indices, weights, 60), orthogonal_mp(dictionary, signals.T, tol=1.5**2).T, atol=2e-5
    )


def test_planted_codes_come_back_with_no_extra_atom():
    random = np.random.default_rng(2)
    dictionary = unit(random.normal(size=(128, 160)))
    planted = np.array([random.choice(160, 3, replace=False) for _ in range(2100)])
    codes = dense(planted, random.uniform(1, 2, planted.shape), 160)
    indices, weights = pursue(codes @ dictionary.T, dictionary, 5)
    assert_array_equal(indices[:, 3:], -1)
    assert_allclose(dense(indices, weights, 160), codes, atol=1e-5)


def test_near_parallel_atoms_still_give_least_squares():
    random = np.random.default_rng(3)
    dictionary = unit(1 + 1e-3 * random.normal(size=(8, 200)))
    signals = 1 + 1e-3 * random.normal(size=(30, 8))
    for signal, indices, weights in zip(signals, *pursue(signals, dictionary, 6), strict=True):
        atoms = dictionary[:, indices[indices >= 0]]
        assert atoms.shape[1] > 1
        assert_allclose(
            dictionary[:, indices] @ weights, atoms @ np.linalg.lstsq(atoms, signal)[0], atol=1e-5
        )


def test_a_signal_outside_the_atoms_span_stops_at_its_projection():
    dictionary = unit([[1, 1, 0, 1], [0, 0, 1, 1], [0, 0, 0, 0]])
    indices, weights = pursue(np.array([[2.0, 3, 4]]), dictionary, 3)
    assert indices[0, 2] == -1
    assert_allclose(dictionary[:, indices[0]] @ weights[0], [2, 3, 0], atol=1e-5)


def test_a_long_atom_does_not_win_by_its_length():
    pair = Pair.from_atoms(np.array([[1.0, 0], [0, 1], [5, 7]]), np.array([[1.0, 10], [0, 10]]))
    assert_allclose(run(np.array([[[1, 0]]]), pair, "omp", sparsity=1), [[[1, 0, 5]]], atol=1e-6)


def test_the_method_puts_the_few_band_codes_on_the_many_band_atoms():
    pair, values = random_pair(), np.random.default_rng(4).normal(size=(7, 9, 8))
    codes = orthogonal_mp(unit(pair.low_atoms), values.reshape(-1, 8).T, n_nonzero_coefs=4)
    expected = (pair.high_atoms / np.linalg.norm(pair.low_atoms, axis=0)) @ codes
    assert_allclose(run(values, pair, "omp", noise=0.3).reshape(-1, 31), expected.T, atol=1e-4)


def test_the_methods_tolerance_leaves_the_noise_uncoded():
    pair = random_pair()
    values = 3 * unit(pair.low_atoms).T[None] + 0.01 * np.random.default_rng(5).normal(size=(1, 50, 8))
    indices, _ = coder(pair, "omp", noise=0.01, tolerance=2)(
        values, np.empty((*values.shape[:2], 31), "f4"), True
    )
    assert_array_equal(indices[0], [[atom, -1, -1, -1] for atom in range(50)])


@pytest.mark.parametrize("noise", [0, 1e-2])
def test_the_search_through_the_gram_matrix_fits_nearly_parallel_atoms_as_well(noise):
    random = np.random.default_rng(0)
    spectra = 1 + 0.02 * random.normal(size=(60, 500)).cumsum(axis=0)
    atoms = unit(spectra[:, :300]).astype(np.float32)
    signals = np.vstack([spectra[:, 300:].T, atoms.T[:100] + 1e-4 * atoms.T[100:200]])
    signals = (signals + noise * random.normal(size=signals.shape)).astype(np.float32)
    errors = []
    for many_signals in (True, False):
        indices, weights = Pursuit(atoms, many_signals)(signals, 8, 0.0)
        errors.append(np.linalg.norm(signals - np.einsum("bns,ns->nb", atoms[:, indices], weights), axis=1))
    # A clean signal that is nearly an atom leaves only rounding to choose the next ones by.
    clear = errors[1] > 1e-5
    assert np.isclose(*errors, rtol=1e-3, atol=1e-6)[clear].mean() > 0.98
    assert_array_equal(errors[0] > 1e-5, clear)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_smooth_atoms_of_many_bands_are_chosen_as_scikit_learn_chooses_them(noise):
    """So few principal axes hold these atoms that only a shortlist is scored on all the bands."""
    random = np.random.default_rng(0)
    spectra = 1 + 0.05 * random.normal(size=(200, 700)).cumsum(axis=0)
    atoms, signals = unit(spectra[:, :600]), spectra[:, 600:] + noise * random.normal(size=(200, 100))
    assert 0 < _leading_axes(atoms)[0].shape[1] < 100
    expected = orthogonal_mp(atoms, signals, n_nonzero_coefs=6).T
    assert_allclose(dense(*pursue(signals.T, atoms, 6), 600), expected, atol=1e-3)


@pytest.mark.parametrize("bands", [8, 40])
def test_zeros_get_no_atom_and_no_data_spoils_no_other_signal(bands):
    random = np.random.default_rng(0)
    atoms, signals = unit(random.normal(size=(bands, 70))), random.normal(size=(5, bands))
    expected = pursue(signals[3:], atoms, 3)
    signals[0], signals[1, 2], signals[2, -1] = 0, np.nan, np.inf
    indices, weights = pursue(signals, atoms, 3)
    assert_array_equal(indices[:3], -1)
    assert_array_equal(weights[:3], [[0] * 3, [np.nan] * 3, [np.nan] * 3])
    assert_array_equal((indices[3:], weights[3:]), expected)
