"""Find out whether real pairs have a dark level, and how large it is."""

import numpy as np
from numpy.typing import NDArray

from spectralift.basics import RIDGES, band_gains, fit_linear
from spectralift.cubes.cube import Floats
from spectralift.learning.examples import Examples
from spectralift.learning.folds import cross_errors

_LEAST_GAIN = 0.2
"""In dB, on the mean fold. A smaller gain does not pay for results that lean on the cube's mean."""


def fit_dark(examples: Examples, folds: NDArray[np.int8], random: np.random.Generator) -> dict[str, Floats]:
    """The arrays that `coding.dark` uses, or none if the held-out folds do not gain from them."""
    if examples.response is not None:
        return {}

    def predict(high: Floats, low: Floats, unseen: Floats) -> list[Floats]:
        dark = _fit(high, low)
        units = unseen.mean(0) @ dark["dark_gauge"]
        matrix = fit_linear(high - dark["high_dark"], low - dark["low_dark"], RIDGES[1])
        darkened = (unseen - units * dark["low_dark"]) @ matrix + units * dark["high_dark"]
        return [unseen @ fit_linear(high, low, RIDGES[1]), darkened]

    errors = cross_errors(examples, folds, predict, random)
    return (
        _fit(*examples.pixels(40_000, random)) if len(errors) and errors[0] - errors[1] > _LEAST_GAIN else {}
    )


def _fit(high: Floats, low: Floats) -> dict[str, Floats]:
    """Any point of the best affine map can be its origin. This one is a little below the darkest pixels."""
    many, few = high.mean(0, dtype=np.float64), low.mean(0, dtype=np.float64)
    matrix = fit_linear((high - many).astype(np.float32), (low - few).astype(np.float32), RIDGES[1])
    brightness = (low / band_gains(low)).sum(1)
    darkest = low[brightness <= np.quantile(brightness, 0.01)].mean(0, dtype=np.float64)
    origin = darkest - (few - darkest) / 4
    gauge = fit_linear(np.ones((len(low), 1), np.float32), low, RIDGES[3])[:, 0]
    found = {
        "low_dark": origin,
        "high_dark": many + (origin - few) @ matrix,
        "dark_gauge": gauge / (few @ gauge or 1),
    }
    return {name: array.astype(np.float32) for name, array in found.items()}


def shift(examples: Examples, dark: dict[str, Floats], sign: int) -> None:
    """Add the dark level to the examples in place or, with the sign −1, take it off."""
    if dark:
        for side, name in ((examples.high, "high_dark"), (examples.low, "low_dark")):
            side += sign * dark[name]
