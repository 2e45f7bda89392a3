"""Load or compile every kernel ahead of the first job."""

from typing import Any

import numpy as np

from spectralift.fusion.warm import warm_fusion
from spectralift.learning.training import train
from spectralift.methods import CODERS
from spectralift.prior.config import PriorConfig
from spectralift.prior.pairs import prior_pair
from spectralift.reconstruction.in_process import Reconstruction, reconstruct
from spectralift.sensors.sensor import Sensor


def warm_up() -> None:
    """Run every method once on a tiny cube, clean and noisy."""
    random = np.random.default_rng(0)
    high = (random.random((4, 4, 3)) @ random.random((3, 6))).repeat(4, 0).repeat(4, 1).astype(np.float32)
    high **= 2  # so that the linear map leaves the networks something to learn
    low = np.ascontiguousarray(high[..., ::2])
    for method in ("ksvd", "tv-admm"):
        pair = train(high, low, method=method, atoms=8, iterations=2, network_steps=2)
    reconstruct(
        low,
        prior_pair(Sensor(centres=(450, 550, 750), fwhm=(50,)), config=PriorConfig(spectra=64)),
        check_input=False,
    )
    warm_fusion()
    low[0, 0] = np.nan
    runs: list[tuple[str, dict[str, Any]]] = [(method, {}) for method in CODERS]
    for method, params in [*runs, ("block-tv", {"block_size": "adaptive"})]:
        for noise in (0.0, 0.1):
            np.asarray(
                Reconstruction(low, pair, method, reference=high, noise=noise, **params).expected_error
            )
