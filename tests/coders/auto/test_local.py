"""A pixel's result depends on its surroundings, and a row of a table on nothing but itself."""

from functools import cache

import numpy as np
import pytest

from spectralift import Cube, Reconstruction, reconstruct, train
from spectralift.methods import CODERS
from tests.coders.auto.scenes import QUICK, error, noisy, scene, seen, trained

TRUTH = scene(101, 192, 128)
CLEAN = seen(TRUTH)
FAR = np.s_[120:]


@cache
def hazy():
    cubes = [scene(seed) for seed in range(6)]
    return train(cubes, [seen(cube) + 0.3 for cube in cubes], network_steps=300, **QUICK)


def cost(result, plain, truth):
    return 20 * np.log10(error(result, truth) / error(plain, truth))


@pytest.mark.parametrize("deviation", [0, 0.04])
@pytest.mark.parametrize("value", [-9999, 65535, [20, 25, 30, 35, 40]], ids=["fill", "high fill", "lamp"])
def test_ragged_fill_or_a_lamp_costs_distant_pixels_nothing(value, deviation):
    low = noisy(CLEAN, deviation)
    spoiled = low.copy()
    spoiled[np.arange(192)[:, None] < np.random.default_rng(0).integers(5, 40, 128)] = value
    assert cost(*(reconstruct(cube, trained())[FAR] for cube in (spoiled, low)), TRUTH[FAR]) < 0.1


@pytest.mark.parametrize("method", ["auto", "linear"])
def test_a_cloud_does_not_move_the_dark_level(method):
    low = CLEAN + np.float32(0.3)
    cloudy = low.copy()
    cloudy[:40] += 2
    assert hazy().dark
    np.testing.assert_allclose(*(reconstruct(c, hazy(), method)[FAR] for c in (cloudy, low)), atol=1e-5)


@pytest.mark.parametrize("units", [3e-7, 2e7])
def test_a_dark_level_is_still_taken_off_in_units_that_no_table_has(units):
    job = Reconstruction((CLEAN + np.float32(0.3)) * np.float32(units), hazy())
    assert job.plan.survey.units == pytest.approx(units, rel=0.15)


def test_a_dim_crop_is_that_part_of_the_whole():
    low = CLEAN.copy()
    low[FAR] /= 20
    crop = Reconstruction(low[FAR], trained(), noise=0)
    np.testing.assert_allclose(np.asarray(crop.cube)[13:], reconstruct(low, trained())[FAR][13:], atol=1e-5)
    assert not crop.report().decisions


@pytest.mark.parametrize(("units", "words"), [(4095, "4095 times"), (1e4, "10000 times"), (1e-4, "1/10000")])
def test_other_units_are_recognised_and_reported(units, words):
    for pair, low in ((trained(), CLEAN), (hazy(), CLEAN + np.float32(0.3))):
        job = Reconstruction(low * np.float32(units), pair)
        np.testing.assert_allclose(np.asarray(job.cube) / units, reconstruct(low, pair), atol=1e-4)
        assert words in job.report().decisions[0]


@pytest.mark.parametrize("share", [0.03, 0.15])
def test_clipped_highlights_get_the_error_that_they_have(share):
    ceiling = np.quantile(CLEAN.max(2), 1 - share).astype(np.float32)
    job, clipped = Reconstruction(CLEAN.clip(0, ceiling), trained()), CLEAN.max(2) >= ceiling
    expected = np.sqrt(np.square(np.asarray(job.expected_error)[clipped]).mean())
    assert 0.5 < expected / error(np.asarray(job.cube)[clipped], TRUTH[clipped]) < 2
    assert "clipped" in job.report().decisions[0]


def test_a_patch_of_one_colour_is_not_taken_for_clipping():
    low = CLEAN.copy()
    low[:30, :30] = 1.1 * CLEAN.max((0, 1))
    assert not Reconstruction(low, trained()).report().decisions


@pytest.mark.parametrize("method", CODERS)
def test_zero_pixels_stay_zero_under_noise(method):
    low = noisy(CLEAN[:30, :30], 0.04)
    low[3:14, 4:17] = 0
    result = reconstruct(low, trained(), method, noise=0.04)
    assert not result[3:14, 4:17].any()
    assert error(result[14:], TRUTH[14:30, :30]) < 0.2


@pytest.mark.parametrize("noise", [None, 0.02])
@pytest.mark.parametrize("method", CODERS)
def test_a_row_of_a_table_does_not_depend_on_the_others(method, noise):
    def run(rows):
        return reconstruct(Cube.from_array(rows, layout="table"), trained(), method, noise=noise)

    rows, truth = (cube[::11, ::11].reshape(-1, cube.shape[2]) for cube in (CLEAN, TRUTH))
    whole, some = run(rows), np.random.default_rng(0).permutation(len(rows))[:50]
    np.testing.assert_allclose(run(rows[some]), whole[some], atol=1e-4)
    np.testing.assert_allclose(run(rows[7:8]), whole[7:8], atol=1e-4)
    assert error(whole, truth) < 0.15


def test_a_row_gets_what_a_flat_field_of_its_spectrum_gets():
    row = reconstruct(Cube.from_array(CLEAN[9, :40], layout="table"), trained())[5]
    np.testing.assert_allclose(row, reconstruct(np.tile(CLEAN[9, 5], (4, 4, 1)), trained())[2, 2], atol=1e-5)


def test_a_narrow_cube_gives_what_it_gives_in_a_wide_frame_of_no_data():
    framed = CLEAN.copy()
    framed[:, 7:] = np.nan
    narrow, wide = (Reconstruction(low, trained(), noise=0) for low in (CLEAN[:, :7], framed))
    for name in ("cube", "expected_error"):
        np.testing.assert_allclose(getattr(narrow, name), np.asarray(getattr(wide, name))[:, :7], atol=1e-5)
