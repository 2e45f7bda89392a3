"""Find out whether real pairs have a dark level, and how large it is."""

from dataclasses import replace

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.learning.auto.config import AutoConfig
from spectralift.learning.examples.examples import Examples
from spectralift.learning.examples.folds import Folds, cross_errors
from spectralift.pairs.dark import DarkLevel
from spectralift.pairs.linear import band_gains, fit_linear

_RIDGE, _GAUGE_RIDGE = 1e-7, 1e-5


def fit_dark(
    examples: Examples, folds: Folds, config: AutoConfig, random: np.random.Generator
) -> DarkLevel | None:
    """The dark level, or None if the held-out folds do not gain from one."""
    if examples.response is not None:
        return None

    def predict(high: Floats, low: Floats, unseen: Floats) -> list[Floats]:
        dark = _fit(high, low)
        matrix = fit_linear(high - dark.high, low - dark.low, _RIDGE).matrix
        darkened = (unseen - dark.low) @ matrix + dark.high
        return [unseen @ fit_linear(high, low, _RIDGE).matrix, darkened]

    errors = cross_errors(examples, folds, predict, random)
    return (
        _fit(*examples.pixels(40_000, random))
        if len(errors) and errors[0] - errors[1] > config.least_dark_gain
        else None
    )


def _fit(high: Floats, low: Floats) -> DarkLevel:
    """Any point of the best affine map can be its origin. This one is a little below the darkest pixels."""
    many, few = high.mean(0, dtype=np.float64), low.mean(0, dtype=np.float64)
    matrix = fit_linear((high - many).astype(np.float32), (low - few).astype(np.float32), _RIDGE).matrix
    brightness = (low / band_gains(low)).sum(1)
    darkest = low[brightness <= np.quantile(brightness, 0.01)].mean(0, dtype=np.float64)
    origin = darkest - (few - darkest) / 4
    gauge = fit_linear(np.ones((len(low), 1), np.float32), low, _GAUGE_RIDGE).matrix[:, 0]
    found = origin, many + (origin - few) @ matrix, gauge / (few @ gauge or 1)
    return DarkLevel(*(array.astype(np.float32) for array in found))


def without_dark(examples: Examples, dark: DarkLevel | None) -> Examples:
    return (
        replace(examples, high=examples.high - dark.high, low=examples.low - dark.low) if dark else examples
    )
