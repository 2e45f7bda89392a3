import numpy as np
import pyproj
import pytest
from affine import Affine
from scipy import ndimage

import spectralift
from spectralift import Cube
from spectralift.cubes.windows import Window
from spectralift.errors import InvalidInput
from spectralift.fusion.fusion import Fusion, find_fusion
from spectralift.fusion.warm import warm_fusion
from spectralift.kernels import resampling, sharpening
from tests.fusion.scenes import CENTRES, WAVELENGTHS, cells, delivered, few_bands, fields, noisy, rms
from tests.prior.scenes import SENTINEL, land_scene, seen

SCENE, SHIFT = fields(), (0.7, -1.3)
FINE, COARSE = noisy(few_bands(SCENE), 0.0005), noisy(cells(SCENE, 3, SHIFT, 1), 0.001)
UTM, ON_MAP = "EPSG:32633", Affine(10, 0, 700_000, 0, -10, 5_800_000)
GOOD = 0.003
"""The error of a sound fusion of these scenes. The cube alone has more than twice as much."""


def fused(fine, coarse, pair=None, **given):
    """The result, each pixel's expected error, and the report."""
    job = spectralift.Reconstruction(fine, pair, coarse=coarse, expected_error=True, **given)
    return job.cube.values(), job.expected_error.values()[..., 0], job.report()


def placed(values, transform=ON_MAP, crs=UTM):
    return Cube.from_array(values, transform=transform[:6], crs=crs)


def seen_from(transform, crs, shape, shift=(0, 0)):
    """The scene on any grid: each pixel is the mean of 4 × 4 places. It is no-data off the scene."""
    rows, columns = (np.indices(np.multiply(shape, 4)) + 0.5) / 4
    places = pyproj.Transformer.from_crs(crs, UTM, always_xy=True).transform(*(transform @ (columns, rows)))
    at = np.array(~ON_MAP @ places)[::-1] - 0.5 - np.reshape(shift, (2, 1, 1))
    bands = [ndimage.map_coordinates(band, at, mode="nearest") for band in SCENE.transpose(2, 0, 1)]
    values = np.where((np.abs(at - 47.5) <= 48).all(0)[..., None], np.stack(bands, 2), np.nan)
    return placed(cells(values, 4), transform, crs)


def test_plain_arrays_are_fused_and_their_shift_blur_and_gains_reported():
    gains = np.linspace(0.4, 8, 12, dtype=np.float32)
    result, _, report = fused(FINE * gains + 0.01, COARSE)
    assert rms(result - SCENE) < GOOD < rms(COARSE.repeat(3, 0).repeat(3, 1) - SCENE) / 2
    assert (*report.fusion.shift, report.fusion.blur) == pytest.approx((*SHIFT, 1), abs=0.05)
    assert report.fusion.gains == pytest.approx(gains, rel=0.1)
    assert report.fusion.disagreeing < 0.01
    assert rms(cells(result, 3, SHIFT, 1) - COARSE) < 0.0012


def test_wavelengths_give_the_gains_and_label_the_result():
    fine = Cube.from_array(FINE * 2, wavelengths=[*CENTRES[:-1], 9000], fwhm=[70] * 12)
    job = spectralift.Reconstruction(fine, coarse=Cube.from_array(COARSE, wavelengths=WAVELENGTHS))
    assert job.cube.info.wavelengths == tuple(WAVELENGTHS)
    *gains, thermal = job.report().fusion.gains
    assert (gains, thermal) == (pytest.approx([2] * 11, rel=0.04), None)


def test_a_pair_gives_the_responses_and_the_image_need_not_be_in_its_units():
    scene = land_scene()
    coarse = Cube.from_array(cells(scene.values(), 3), wavelengths=scene.info.wavelengths)
    result, _, report = fused(seen(scene) * 700, coarse, SENTINEL)
    assert report.fusion.gains == pytest.approx([700] * 12, rel=0.01)
    assert rms(result - scene.values()) < 0.4 * rms(
        spectralift.reconstruct(seen(scene), SENTINEL) - scene.values()
    )


def test_a_fine_image_with_bands_of_several_sizes_is_sharpened_first():
    stack = delivered(FINE)
    result, _, report = fused(stack, COARSE)
    assert any("sharpened" in decision for decision in report.decisions)
    assert rms(result - SCENE) < 0.8 * rms(
        fused(Cube.from_array(stack, pixel_sizes=[1] * 12), COARSE)[0] - SCENE
    )


def test_a_shift_of_several_cells_is_found():
    shift = (-13.2, 8.5)
    assert fused(FINE, cells(SCENE, 3, shift))[2].fusion.shift == pytest.approx(shift, abs=0.05)


def in_degrees():
    west, north = pyproj.Transformer.from_crs(UTM, "EPSG:4326", always_xy=True).transform(*ON_MAP @ (0, 0))
    return Affine(0.0004, 0, west - 0.001, 0, -0.0003, north + 0.0002), "EPSG:4326", (32, 40)


GRIDS = {
    "no whole ratio": (ON_MAP @ Affine.translation(-4.2, 1.7) @ Affine.scale(3.4), UTM, (28, 30)),
    "turned": (ON_MAP @ Affine.translation(35, -25) @ Affine.rotation(35) @ Affine.scale(3), UTM, (45, 45)),
    "upside down": (ON_MAP @ Affine.translation(0, 96) @ Affine.scale(3, -3), UTM, (32, 32)),
    "in degrees": in_degrees(),
}


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_a_cube_on_another_grid_is_fused_without_seams(grid):
    fine, coarse = placed(FINE[..., [1, 2, 3, 7]]), seen_from(*grid, SHIFT)
    result, _, report = fused(fine, coarse)
    assert report.fusion.shift == pytest.approx(SHIFT, abs=0.06)
    assert rms(result - SCENE) < 1.25 * rms(fused(FINE[..., [1, 2, 3, 7]], COARSE)[0] - SCENE)
    fusion = Fusion.model_validate_json(find_fusion(fine, coarse).model_dump_json())
    for window in Window.of(fine).tiles(37, 50):
        part = fusion.coefficients(fine, coarse, *window) @ fusion.basis
        np.testing.assert_allclose(part, result[window.slices()], atol=1e-5)


@pytest.mark.parametrize(
    "spoilt",
    [0.7, np.nan, 0, COARSE[-12:, ::-1], noisy(0.6 + COARSE[-12:], 0.001)],
    ids=["cloud", "no-data", "fill", "changed ground", "textured cloud"],
)
def test_where_the_cube_fails_the_image_takes_over_and_the_expected_error_grows(spoilt):
    coarse = COARSE.copy()
    coarse[:12] = spoilt
    fine = FINE[..., [1, 2, 3, 7]]
    (result, errors, report), (sound, usual, _) = fused(fine, coarse), fused(fine, COARSE)
    inputs = np.pad(fine.reshape(-1, 4), ((0, 0), (0, 1)), constant_values=1)
    oracle = inputs @ np.linalg.lstsq(inputs, SCENE.reshape(-1, 41))[0] - SCENE.reshape(-1, 41)
    assert rms((result - SCENE)[:36]) < 1.4 * rms(oracle)
    assert rms((result - SCENE)[42:]) < 1.15 * rms((sound - SCENE)[42:])
    assert rms(errors[:33]) > 1.5 * rms(usual[:33])
    assert 0.5 < rms((result - SCENE)[:33]) / rms(errors[:33]) < 2
    assert report.fusion.shift == pytest.approx(SHIFT, abs=0.1)


def test_a_cube_that_is_mostly_cloud_still_serves():
    coarse = COARSE.copy()
    coarse[:20] = 0.7
    result, _, report = fused(FINE, coarse)
    assert rms(result - SCENE) < GOOD
    assert report.fusion.disagreeing == pytest.approx(20 / 32, abs=0.07)


def test_a_cube_that_covers_part_of_the_image_gives_all_of_it():
    coarse = placed(COARSE[10:, :20], ON_MAP @ Affine.translation(0, 30) @ Affine.scale(3))
    result, errors, report = fused(placed(FINE), coarse)
    assert rms(result - SCENE) < GOOD
    assert errors[:24].mean() > errors[36:, :54].mean()
    assert any("covers about 43%" in decision for decision in report.decisions)


def test_gaps_in_the_image_and_bands_that_either_lacks_stay_gaps():
    fine, coarse = FINE.copy(), COARSE.copy()
    fine[20:31, 40:60, 3], fine[60:, :9], fine[..., 5], coarse[..., 7] = np.nan, 0, np.nan, np.nan
    expected = SCENE.copy()
    expected[20:31, 40:60], expected[60:, :9], expected[..., 7] = np.nan, 0, np.nan
    result = spectralift.reconstruct(fine, coarse=coarse)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(expected))
    assert rms(np.nan_to_num(result - expected)) < GOOD


def test_an_absorption_that_only_the_cube_sees_is_kept(monkeypatch):
    monkeypatch.setattr("spectralift.fusion.spectra._SAMPLED", 0)
    scene = np.tile(SCENE, (3, 3, 1))
    scene[12:24, 12:24, 30] -= 0.05  # at 1900 nm, between the fine bands, and outside the sample
    result = spectralift.reconstruct(few_bands(scene), coarse=noisy(cells(scene, 3), 0.001))
    assert (result - np.tile(SCENE, (3, 3, 1)))[15:21, 15:21, 30].mean() == pytest.approx(-0.05, rel=0.1)


@pytest.mark.parametrize("bands", [slice(None), [1, 2, 3, 7]], ids=["12 bands", "4 bands"])
def test_each_band_s_expected_error_is_true_within_a_factor_of_two(bands):
    job = spectralift.Reconstruction(FINE[..., bands], coarse=COARSE, expected_error="bands")
    real, expected = (
        np.square(each).mean((0, 1)) for each in (job.cube.values() - SCENE, job.expected_error.values())
    )
    assert np.mean(np.abs(np.log2(real / expected)) < 2) >= 0.8


def test_a_cube_too_small_to_search_is_used_as_it_is():
    result, _, report = fused(FINE[:12, :12], cells(SCENE[:12, :12], 3))
    assert any("too few" in decision for decision in report.decisions)
    assert rms(result - SCENE[:12, :12]) < 2 * GOOD


@pytest.mark.parametrize(
    ("fine", "coarse", "cause"),
    [
        (FINE, cells(fields(1), 3), "do not show the same ground"),
        (FINE, COARSE[::-1], "do not show the same ground"),
        (FINE, noisy(0 * COARSE + 0.3, 0.01), "do not show the same ground"),
        (FINE, 0 * COARSE + 0.7, "do not show the same ground"),
        (
            placed(FINE),
            placed(COARSE, ON_MAP @ Affine.translation(500, 0) @ Affine.scale(3)),
            "do not overlap",
        ),
        (placed(FINE), placed(COARSE, ON_MAP @ Affine.scale(3), "EPSG:32634"), "do not overlap"),
        (FINE, COARSE * np.nan, "too few valid pixels"),
        (FINE * np.nan, COARSE, "no-data|too few valid pixels"),
        (FINE, COARSE[:20], "in one ratio"),
        (COARSE, FINE, "Give the finer of the two"),
        (placed(FINE), placed(COARSE, ON_MAP @ Affine.scale(300)), "the limit is 64"),
        (FINE, Cube.from_array(COARSE[0], "table"), "table"),
    ],
)
def test_what_cannot_be_fused_is_refused_with_the_cause(fine, coarse, cause):
    with pytest.raises(InvalidInput, match=cause):
        spectralift.reconstruct(fine, coarse=coarse)


def test_after_warming_no_job_compiles_a_kernel():
    """A worker's child would compile it anew for each job."""
    warm_fusion()
    fused(delivered(FINE), COARSE)
    fused(placed(FINE), seen_from(*GRIDS["upside down"]))
    kernels = [resampling.resample, resampling.interpolate]
    kernels += [getattr(sharpening, name) for name in ("predict", "compare", "split", "fit_slopes", "finish")]
    assert [len(kernel.signatures) for kernel in kernels] == [1] * 7


def test_a_real_pair_gives_a_band_that_the_image_lacks(real_data):
    folder = real_data / "pairs" / "berlin"
    fine, coarse = (spectralift.read(folder / name) for name in ("HyMap_4band_3p6m.bsq", "EnMAP_sim_30m.bsq"))
    green = int(np.abs(np.subtract(coarse.info.wavelengths, fine.info.wavelengths[1])).argmin())
    three = Cube(fine.data, fine.info.replace(bad_bands=[1]))
    result = spectralift.reconstruct(three, coarse=coarse, bands=[green])[..., 0]
    assert rms(result - fine.values()[..., 1]) < 0.25 * fine.values()[..., 1].std()
