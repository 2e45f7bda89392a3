import json
from functools import reduce
from operator import add

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from spectralift import Cube, InvalidInput, evaluate
from spectralift.cubes.metrics import ErrorSums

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


def test_zeros_in_the_reference_meet_the_stated_floor():
    metrics = evaluate([[[0.001, 1.0], [5, 5]]], [[[0.0, 1.0], [0, 0]]])
    assert (metrics.mrae, metrics.sam) == pytest.approx((0.5, np.degrees(0.001)), rel=1e-4)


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
    with pytest.raises(InvalidInput, match="500 nm"):
        evaluate(result, Cube.from_array(TRUTH, wavelengths=wavelengths + 100))
    with pytest.raises(InvalidInput, match="shape"):
        evaluate(result, TRUTH[1:])
