"""What can be checked about a training before any pixel is read. Free of numba."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spectralift.errors import InvalidInput
from spectralift.learning.examples.layout import Described, few_band_layout, many_band_layout
from spectralift.methods import LEARNERS
from spectralift.methods.coders import checked_sparsity
from spectralift.methods.learners import TrainingParams
from spectralift.prior.pairs import prior_bands
from spectralift.sensors.sensor import Sensor, sensor_response


def check_training(
    high: Sequence[Described],
    low: Sequence[Described] | None,
    sensor: Sensor | None,
    method: str,
    params: Mapping[str, Any],
) -> TrainingParams:
    """The parsed parameters if the cubes fit together; otherwise raises `InvalidInput`."""
    parsed = LEARNERS.parse(method, params)
    if not high and (low or sensor is None):
        raise InvalidInput("Training needs at least one hyperspectral cube, or a sensor alone.")
    if sensor and not high:
        bands = prior_bands(sensor, parsed.prior, parsed.wavelengths).low.bands
        checked_sparsity(parsed.sparsity, bands, parsed.atoms)
        return parsed
    many = many_band_layout(high, parsed.wavelengths)
    if sensor is not None and low is None:
        bands = sensor_response(sensor, many.side.wavelengths, np.ones(many.side.bands, bool)).matrix.shape[1]
    elif low is not None and sensor is None:
        bands = few_band_layout(low, high, many).side.bands
    else:
        raise InvalidInput(
            "Give either a few-band cube for each hyperspectral cube, or a sensor, and not both."
        )
    checked_sparsity(parsed.sparsity, bands, parsed.atoms)
    return parsed
