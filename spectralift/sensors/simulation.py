"""What a sensor would see of a hyperspectral cube."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeInt

from spectralift.cubes.cube import Cube, CubeInfo, Floats, as_cube
from spectralift.cubes.mixing import mixed, usable_bands
from spectralift.cubes.rasters import scratch
from spectralift.models import Model
from spectralift.sensors.curves import BUILT_IN
from spectralift.sensors.sensor import Response, Sensor, sensor_response


class Noise(Model):
    snr: float | None = Field(None, ge=-20, le=200)
    """Add white Gaussian noise, this many dB below the mean energy of the sensor's values."""
    seed: NonNegativeInt = 0
    """The same seed gives the same noise."""


def simulate(
    source: Cube | ArrayLike,
    sensor: Sensor | Mapping[str, Any] | str,
    snr: float | None = None,
    seed: int = 0,
) -> Cube:
    """What a sensor would see of a hyperspectral cube. The sensor is given as it is to `train`.

    The result is a float32 cube in the same physical units, without the bands that the cube cannot give.
    It is lazy, unless white noise is added at `snr` dB.
    """
    cube, noise = as_cube(source), Noise.parse({"snr": snr, "seed": seed})
    response = sensor_response(Sensor.parse(sensor), cube.info.wavelengths, usable_bands(cube))
    seen = mixed(cube, response.matrix)
    fields = seen_fields(response, cube.info) | {"provenance": cube.info.provenance}
    return noisy(Cube(seen.data, seen.info.replace(**fields)), noise)


def seen_fields(response: Response, info: CubeInfo) -> dict[str, Any]:
    """The fields of `CubeInfo` for a sensor's view of a cube."""
    return {name: getattr(response, name) for name in ("wavelengths", "fwhm", "band_names")} | {
        "sensor": response.label if response.label in BUILT_IN else None,
        "quantity": info.quantity,
        "decisions": tuple(
            f"The sensor's band {name or index} is left out: {why}." for index, name, why in response.dropped
        ),
    }


def noisy(cube: Cube, noise: Noise) -> Cube:
    """`with_white_noise` for a cube of any size."""
    if noise.snr is None:
        return cube
    values, random = scratch(cube.shape, np.float32), np.random.default_rng(noise.seed)
    for rows in cube.strips():
        values[rows] = cube.values(rows)
    deviation = _deviation((values[rows] for rows in cube.strips()), noise.snr)
    for rows in cube.strips():
        values[rows] += deviation * random.standard_normal(values[rows].shape, np.float32)
    physical = {"dtype": "float32", "nodata": None, "scale": 1.0, "offset": 0.0, "encoding": "linear"}
    return Cube(values, cube.info.replace(**physical))


def with_white_noise(values: Floats, snr: float, random: np.random.Generator) -> Floats:
    """The values plus Gaussian noise `snr` dB below the mean energy of those that are finite."""
    return values + _deviation([values], snr) * random.standard_normal(values.shape, np.float32)


def _deviation(parts: Iterable[Floats], snr: float) -> np.float32:
    finite = (part[np.isfinite(part)] for part in parts)
    energy, count = np.sum([(np.square(part, dtype=float).sum(), part.size) for part in finite], axis=0)
    return np.float32(np.sqrt(energy / max(count, 1) / 10 ** (snr / 10)))
