"""The coders on CAVE's test scenes, with the default dictionaries and without being told the noise."""

import numpy as np
import pytest

import spectralift
from benchmarks.cave import add_noise, psnr, scenes


@pytest.fixture(scope="module")
def score(real_data):
    training, test = (list(scenes(real_data / "cave" / part).values()) for part in ("train", "test"))
    pair = spectralift.train(training, [scene[..., ::4] for scene in training], network_steps=0)

    def mean_psnrs(snr, *settings):
        inputs = [add_noise(scene[..., ::4], snr) for scene in test]
        return [
            np.mean(
                [
                    psnr(spectralift.reconstruct(cube, pair, method, **params), scene)
                    for cube, scene in zip(inputs, test, strict=True)
                ]
            )
            for method, params in settings
        ]

    return mean_psnrs


@pytest.mark.parametrize(("snr", "floor"), [(20, 31.5), (15, 31.0), (10, 30.0)])
def test_the_papers_ranking_holds_under_noise(score, snr, floor):
    smoothed, block, omp = score(snr, ("block-tv", {}), ("block", {}), ("omp", {}))
    assert smoothed > block > omp
    assert smoothed > floor


@pytest.mark.parametrize(
    ("method", "snr", "gain"),
    [("block-tv", 20, 1), ("block-tv", 10, 0), ("block", None, 0), ("block", 10, 0)],
)
def test_adaptive_blocks_beat_squares(score, method, snr, gain):
    fixed, adaptive = score(snr, (method, {}), (method, {"block_size": "adaptive"}))
    assert adaptive > fixed + gain
