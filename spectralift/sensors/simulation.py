"""What a sensor would see of a hyperspectral cube."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Cube, Floats, as_cube
from spectralift.cubes.mixing import mixed, usable_bands
from spectralift.sensors.curves import BUILT_IN
from spectralift.sensors.sensor import Sensor, sensor_response


def simulate(source: Cube | ArrayLike, sensor: Sensor | Mapping[str, Any] | str) -> Cube:
    """What a sensor would see of a hyperspectral cube. The sensor is given as it is to `train`.

    The result is a lazy float32 cube in the same physical units, without the bands that the cube cannot give.
    """
    cube = as_cube(source)
    response = sensor_response(Sensor.parse(sensor), cube.info.wavelengths, usable_bands(cube))
    labels = {name: getattr(response, name) for name in ("wavelengths", "fwhm", "band_names")}
    return mixed(
        cube, response.matrix, **labels, sensor=response.label if response.label in BUILT_IN else None
    )


def with_white_noise(values: Floats, snr: float, random: np.random.Generator) -> Floats:
    """The values plus Gaussian noise `snr` dB below the mean energy of those that are finite."""
    energy = np.square(values[np.isfinite(values)], dtype=np.float64).mean()
    deviation = np.float32(np.sqrt(energy / 10 ** (snr / 10)))
    return values + deviation * random.standard_normal(values.shape, np.float32)
