import numpy as np
import pytest

import spectralift
from benchmarks import cave, remote


@pytest.fixture(scope="module")
def scenes(real_data):
    return [list(cave.scenes(real_data / "cave" / part).values()) for part in ("train", "test")]


def mean_scores(pair, inputs, truths):
    results = (spectralift.reconstruct(low, pair) for low in inputs)
    found = [
        spectralift.evaluate(result[::3], truth[::3]) for result, truth in zip(results, truths, strict=True)
    ]
    return np.mean([(metrics.psnr, metrics.sam) for metrics in found], 0)


def test_the_default_keeps_its_accuracy_from_eight_bands(scenes):
    training, truths = scenes
    pair = spectralift.train(training, [cube[..., ::4] for cube in training])
    for snr, least_psnr, most_sam in ((None, 40.3, 4.5), (20, 38.4, 6.5), (15, 37.6, 7.1), (10, 36.3, 8.1)):
        psnr, sam = mean_scores(pair, [cave.add_noise(cube[..., ::4], snr) for cube in truths], truths)
        assert psnr > least_psnr
        assert sam < most_sam


def test_on_half_a_satellite_scene_the_default_keeps_up_with_a_ridge_regression(real_data):
    for name, cube, low, sensor in remote.cases(real_data):
        scores = remote.score_half(cube, low, sensor, *next(remote.halves(*cube.shape[:2])))
        assert scores[-1] > max(scores[:-1]) - 0.1, name
