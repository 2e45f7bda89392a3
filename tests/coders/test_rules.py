"""What holds for every sparse coder."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import spectralift
from spectralift.kernels import blocks, expansion, pursuit
from spectralift.pairs.pair import Pair
from tests.coders.samples import patchwork, random_pair, run

SETTINGS = [
    {"method": "omp"},
    {"method": "block"},
    {"method": "lasso"},
    {"method": "sunsal-tv", "iterations": "30"},
    {"method": "block-tv"},
    {"method": "block", "block_size": "adaptive"},
    {"method": "block-tv", "block_size": "adaptive"},
]


@pytest.fixture(params=SETTINGS, ids=lambda settings: "-".join(settings.values()), scope="module")
def settings(request):
    return request.param


@pytest.fixture(scope="module")
def code(settings):
    return partial(run, pair=random_pair(), noise=0.05, **settings)


@pytest.mark.parametrize("scale", [1e-12, 1e9, -1])
def test_the_result_scales_with_the_input(code, scale):
    values = patchwork(23, 31)
    assert_allclose(code(values * scale, noise=0.05 * abs(scale)) / scale, code(values), atol=2e-4)


def test_the_result_follows_the_units_of_each_side(code):
    pair, values = random_pair(), patchwork(23, 31)
    other = Pair.from_atoms(pair.high_atoms * 1e9, pair.low_atoms * 1e-12)
    assert_allclose(code(values * 1e-12, pair=other, noise=0.05e-12) / 1e9, code(values), atol=2e-4)


def test_threads_and_strips_change_nothing(code, monkeypatch):
    values = patchwork(307, 251)
    values[90:130, 100:133] = np.nan
    monkeypatch.setenv("SPECTRALIFT_THREADS", "1")
    whole = code(values)
    monkeypatch.setenv("SPECTRALIFT_THREADS", "3")
    assert_array_equal(code(values), whole)
    assert_array_equal(np.concatenate([code(strip) for strip in np.split(values, [20, 120, 300])]), whole)


@given(st.integers(1, 45), st.integers(1, 45), st.sampled_from([1, 3, 17, 33]), st.sampled_from([0, 0.3, 1]))
def test_exactly_the_masked_pixels_are_no_data_whatever_they_hold(code, rows, columns, bands, share):
    random, pair = np.random.default_rng(0), random_pair(bands, 33)
    masked = random.random((rows, columns)) < share
    one, other = patchwork(rows, columns, bands), patchwork(rows, columns, bands)
    one[masked] = np.nan
    other[masked] = 1e30
    other[masked, random.integers(bands)] = -np.inf
    result = code(one, pair=pair)
    assert np.isnan(result[masked]).all()
    assert np.isfinite(result[~masked]).all()
    assert_array_equal(code(other, pair=pair), result)


def test_a_collar_of_no_data_acts_like_the_images_edge(code):
    values = patchwork(30, 30)
    collared = np.full((40, 40, 8), np.nan, np.float32)
    collared[:27, :24] = values[:27, :24]
    assert_array_equal(code(collared)[:27, :24], code(values[:27, :24]))


@pytest.mark.parametrize("noise", [0, 0.05])
def test_zeros_give_zeros(code, noise):
    values = patchwork(20, 45)
    values[:, :20] = 0
    result = code(values, noise=noise)
    assert_array_equal(result[:, :20], 0)
    assert np.isfinite(result).all()
    assert result[:, 20:].all()


def test_duplicate_and_zero_atoms_change_nothing(code, settings):
    if "iterations" in settings:  # Copies change ADMM's path, but not its end.
        code = partial(code, iterations=5000)
    pair, values = random_pair(atoms=3), patchwork(12, 12)
    sides = (np.hstack([0 * atoms, atoms, atoms, 2 * atoms]) for atoms in (pair.high_atoms, pair.low_atoms))
    assert_allclose(
        code(values, pair=Pair.from_atoms(*sides), sparsity=6), code(values, pair=pair), atol=1e-4
    )


def test_the_codes_make_the_reconstruction(settings):
    pair, values = random_pair(), patchwork(23, 31)
    values[3, 4, 5] = np.nan
    indices, weights = spectralift.sparse_codes(values, pair, **settings, noise=0.05)
    assert (
        indices.shape == weights.shape == (23, 31, {"lasso": 8, "sunsal-tv": 16}.get(settings["method"], 6))
    )
    assert_array_equal(indices[3, 4], -1)
    assert_array_equal(weights[(indices < 0) & np.isfinite(values).all(2, keepdims=True)], 0)
    expected = spectralift.reconstruct(values, pair, **settings, noise=0.05)
    assert_allclose(np.einsum("brcs,rcs->rcb", pair.high_atoms[:, indices], weights), expected, atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "linear"])
def test_a_method_without_codes_says_which_have_them(method):
    with pytest.raises(spectralift.InvalidInput, match="block, block-tv, omp"):
        spectralift.sparse_codes(patchwork(4, 4), random_pair(), method)


def test_read_only_input_compiles_nothing_more(code):
    values = patchwork(12, 12)
    code(values)
    values.flags.writeable = False
    code(values)
    for kernel in (pursuit.pursue_signals, blocks.chain_boxes, blocks.fit_blocks, expansion.expand_codes):
        assert len(kernel.signatures) <= 1
