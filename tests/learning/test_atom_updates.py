import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import eigh
from scipy.sparse import csr_array

from benchmarks.papers import incoherent
from spectralift.kernels.atom_updates import update_atoms
from spectralift.learning.dictionaries.core import solve_sylvester, update_subsets
from spectralift.learning.dictionaries.ksvd import ksvd_update
from spectralift.learning.dictionaries.loop import unit_rows
from spectralift.learning.dictionaries.pursuit import encode, moments
from spectralift.pairs.pair import coherence

NO_HIGH_SIDE = np.zeros((10, 0), np.float32)


@pytest.fixture
def coded():
    """Correlated signals, atoms that are some of them, and their codes."""
    random = np.random.default_rng(0)
    signals = (random.normal(size=(600, 10)) * np.geomspace(1, 0.2, 10)).astype(np.float32)
    atoms = unit_rows(signals[:24])
    return signals, atoms, encode(signals, atoms, 3)


def test_equation_13_gives_each_atom_in_turn_its_best_direction(coded):
    signals, atoms, codes = coded
    expected, dense = atoms.astype(np.float64), codes.toarray()
    for index in range(len(atoms)):
        expected[index] = 0
        best = np.linalg.lstsq(dense[:, [index]], signals - dense @ expected)[0][0]
        expected[index] = best / np.linalg.norm(best)
    update_atoms(atoms, *moments(codes, signals), 0.0)
    np.testing.assert_allclose(atoms, expected, atol=1e-4)


def test_repeated_ksvd_steps_reach_the_first_singular_vector(coded):
    signals, atoms, _ = coded
    atom, codes = atoms[:1].copy(), csr_array(signals @ atoms[:1].T)
    residual = signals - codes @ atom
    for _ in range(60):
        ksvd_update(atom, codes, residual)
    assert abs(atom[0] @ np.linalg.svd(signals, full_matrices=False)[2][0]) == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(residual, signals - codes @ atom, atol=1e-4)


def test_the_sylvester_solver_agrees_with_scipy():
    random = np.random.default_rng(0)
    left, right = (np.cov(random.normal(size=(size, 40))) for size in (5, 9))
    target = random.normal(size=(5, 9))
    expected = scipy.linalg.solve_sylvester(left, right, target)
    np.testing.assert_allclose(solve_sylvester(eigh(left), eigh(right), target), expected, atol=1e-10)


def test_core_1_solves_the_posters_equation(coded):
    signals, atoms, codes = coded
    gram, cross = moments(codes, signals)
    eta, fixed = 0.05 * gram.diagonal().mean(), atoms[6:].copy()
    expected = scipy.linalg.solve_sylvester(
        gram[:6, :6], eta * fixed.T @ fixed, cross[:6] - gram[:6, 6:] @ fixed
    )
    update_subsets(atoms, gram, cross, NO_HIGH_SIDE, 0.05, subset_size=6, within=False)
    np.testing.assert_allclose(atoms[:6], unit_rows(expected), atol=1e-3)


@pytest.mark.parametrize("weight", [0, 0.03, 1, 1000])
@pytest.mark.parametrize("subset_size", [1, 7, 100])
def test_core_2_lowers_its_objective_at_any_weight_even_with_an_unused_atom(coded, weight, subset_size):
    signals, atoms, codes = coded
    codes.data[codes.indices == 5] = 0
    gram, cross = moments(codes, signals)

    def objective():
        excess = atoms @ atoms.T - np.eye(len(atoms))
        return np.sum((signals - codes @ atoms) ** 2) + weight * gram.diagonal().mean() / 2 * np.sum(
            excess**2
        )

    values = [objective()]
    for _ in range(5):
        update_subsets(atoms, gram, cross, NO_HIGH_SIDE, weight, subset_size, within=True)
        values.append(objective())
    assert values[-1] < 0.99 * values[0]
    assert (np.diff(values) <= 1e-5 * values[0]).all()


@pytest.mark.parametrize("rival", [incoherent.ink_svd, incoherent.ipr])
def test_the_decorrelating_rivals_come_near_their_bound(coded, rival):
    signals, atoms, codes = coded
    assert coherence(atoms.T).largest > 0.85
    rival(signals, 0.6)(atoms, codes, signals - codes @ atoms)
    assert coherence(atoms.T).largest < 0.63


@pytest.mark.parametrize("rival", [incoherent.mocod, incoherent.idl_bfgs])
def test_the_penalising_rivals_are_least_squares_at_weight_zero(coded, rival):
    signals, atoms, codes = coded
    plain, penalised = atoms.copy(), atoms.copy()
    rival(signals, 0.0)(plain, codes, None)
    rival(signals, 0.3)(penalised, codes, None)
    np.testing.assert_allclose(plain, unit_rows(np.linalg.lstsq(codes.toarray(), signals)[0]), atol=0.02)
    assert coherence(penalised.T).mean < 0.9 * coherence(plain.T).mean
