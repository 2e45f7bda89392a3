import json
from functools import reduce
from operator import add

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from spectralift import Cube, InvalidInput, evaluate
from spectralift.analysis.metrics import ErrorSums

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.uniform(0.1, 0.9, (90, 80, 7)).astype(np.float32)
RESULT = TRUTH + RANDOM.normal(0, 0.02, TRUTH.shape).astype(np.float32)


def scores(metrics):
    return [metrics.psnr, metrics.rmse, metrics.sam, metrics.mrae, metrics.ergas, metrics.pixels]


def test_each_metric_follows_its_definition():
    ours, theirs = RESULT.astype(float), TRUTH.astype(float)
    band_rmse = np.sqrt(np.mean((ours - theirs) ** 2, axis=(0, 1)))
    cosines = (ours * theirs).sum(axis=2) / np.linalg.norm(ours, axis=2) / np.linalg.norm(theirs, axis=2)
    metrics = evaluate(RESULT, TRUTH)
    assert metrics.band_rmse == pytest.approx(band_rmse)
    assert scores(metrics) == pytest.approx(
        [
            peak_signal_noise_ratio(theirs, ours, data_range=1),
            np.sqrt(np.mean(band_rmse**2)),
            np.degrees(np.arccos(cosines)).mean(),
            np.mean(np.abs(ours - theirs) / theirs),
            100 * np.sqrt(np.mean((band_rmse / theirs.mean(axis=(0, 1))) ** 2)),
            7200,
        ]
    )


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_relative_metrics_ignore_the_scale(scale):
    scaled = evaluate(RESULT * np.float32(scale), TRUTH * np.float32(scale))
    assert scores(scaled)[2:] == pytest.approx(scores(evaluate(RESULT, TRUTH))[2:], rel=1e-5)
    assert scaled.peak == pytest.approx(max(1, TRUTH.max() * scale))


def test_missing_bands_are_set_aside_before_pixels_are_masked_however_the_cube_is_split():
    result, truth = RESULT.copy(), TRUTH.copy()
    result[..., 2], truth[:10, :, 4], truth[10:20], result[20:30, :, 5] = np.nan, np.nan, np.nan, np.inf
    expected = scores(evaluate(np.delete(RESULT[30:], 2, axis=2), np.delete(TRUTH[30:], 2, axis=2)))
    parts = [ErrorSums.of(result[top : top + 10], truth[top : top + 10]) for top in range(0, 90, 10)]
    parts = [ErrorSums.model_validate_json(part.model_dump_json()) for part in parts]
    for metrics in (
        evaluate(result, truth),
        reduce(add, parts).metrics(),
        reduce(add, parts[::-1]).metrics(),
    ):
        assert scores(metrics) == pytest.approx(expected)
        assert metrics.band_rmse[2] is None


def test_zeros_in_the_reference_have_no_relative_error():
    metrics = evaluate([[[0.0011, 1.1], [5, 5]]], [[[0.0, 1.0], [0, 0]]])
    assert (metrics.mrae, metrics.sam) == pytest.approx((0.1, np.degrees(0.001)), rel=1e-4)


@pytest.mark.parametrize("strip_bytes", [1, 1 << 30])
def test_ssim_and_band_mean_psnr_agree_with_scikit_image_however_the_cube_is_split(monkeypatch, strip_bytes):
    monkeypatch.setattr("spectralift.analysis.evaluation._STRIP_BYTES", strip_bytes)
    truth = gaussian_filter(TRUTH, 2) * np.linspace(1000, 4000, 7)
    result = truth + np.random.default_rng(1).normal(0, np.linspace(10, 200, 7), truth.shape)
    metrics = evaluate(result, truth, peak=4095)
    wang = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False, "channel_axis": 2}
    assert metrics.ssim == pytest.approx(structural_similarity(truth, result, data_range=4095, **wang), 1e-4)
    by_band = [peak_signal_noise_ratio(truth[..., b], result[..., b], data_range=4095) for b in range(7)]
    assert (metrics.band_mean_psnr, metrics.peak) == pytest.approx((np.mean(by_band), 4095))


def test_ssim_leaves_out_the_windows_that_touch_no_data():
    result = RESULT.copy()
    result[:30] = np.nan
    assert evaluate(result, TRUTH).ssim == pytest.approx(evaluate(RESULT[30:], TRUTH[30:]).ssim)
    assert evaluate(RESULT[:10], TRUTH[:10]).ssim is None


def test_a_reference_on_another_band_grid_is_resampled():
    def cube(wavelengths):
        return Cube.from_array(TRUTH[..., :1] * (1 + np.sin(wavelengths / 90)), wavelengths=wavelengths)

    result = cube(np.arange(400.0, 801, 10))
    for own in (np.arange(383.0, 704, 7), np.arange(703.5, 350, -1)):
        metrics = evaluate(result, cube(own))
        assert metrics.rmse < 1e-3
        assert [rmse is None for rmse in metrics.band_rmse] == [False] * 31 + [True] * 10
        assert "does not cover 10" in metrics.decisions[0]
    with pytest.raises(InvalidInput, match="no part of the spectrum"):
        evaluate(result, cube(np.arange(1000.0, 1200, 10)))


def test_the_finer_of_a_result_and_its_reference_is_averaged_over_their_overlap():
    coarse = TRUTH.reshape(45, 2, 40, 2, 7).mean((1, 3))
    assert evaluate(TRUTH, coarse).rmse < 1e-6
    fine = Cube.from_array(TRUTH, crs="EPSG:32633", transform=(10, 0, 500_000, 0, -10, 6_000_000))
    part = Cube.from_array(coarse[5:, 10:], crs="EPSG:32633", transform=(20, 0, 500_200, 0, -20, 5_999_900))
    for metrics in (evaluate(fine, part), evaluate(part, fine)):
        assert (metrics.pixels, metrics.rmse) == (40 * 30, pytest.approx(0, abs=1e-6))
        assert "2 times as wide" in metrics.decisions[0]
    with pytest.raises(InvalidInput, match="do not overlap"):
        evaluate(fine, Cube(fine.data, fine.info.replace(crs="EPSG:32634")))


def test_tables_that_name_their_samples_are_compared_by_name():
    names = [f"sample {number}" for number in range(90)]
    result = Cube.from_array(TRUTH[:, 0], layout="table", sample_names=names)
    assert (
        evaluate(result, Cube.from_array(TRUTH[::-1, 0], layout="table", sample_names=names[::-1])).rmse == 0
    )


@pytest.mark.parametrize("cube", [TRUTH, 0 * TRUTH, np.nan * TRUTH])
def test_a_result_equal_to_the_reference_gives_valid_json(cube):
    assert json.loads(json.dumps(evaluate(cube, cube).model_dump(), allow_nan=False))["psnr"] is None


def test_cubes_are_compared_in_physical_values_band_by_wavelength():
    wavelengths = np.arange(400, 470, 10)
    result = Cube.from_array(TRUTH, wavelengths=wavelengths)
    assert (
        evaluate(
            result, Cube.from_array(4 * TRUTH[..., ::-1], scale=0.25, wavelengths=wavelengths[::-1])
        ).rmse
        == 0
    )
    with pytest.raises(InvalidInput, match="400"):
        evaluate(result, Cube.from_array(TRUTH, wavelengths=wavelengths + 100))
    with pytest.raises(InvalidInput, match="whole ratio"):
        evaluate(result, TRUTH[1:])
