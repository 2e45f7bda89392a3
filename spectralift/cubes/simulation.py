"""What a sensor would see of a hyperspectral cube."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Cube, Floats, as_cube
from spectralift.cubes.rasters import Lazy
from spectralift.cubes.sensors import Sensor, name_as_fields, sensor_response

_READ_BYTES = 16 << 20


def simulate(source: Cube | ArrayLike, sensor: Sensor | Mapping[str, Any] | str) -> Cube:
    """What a sensor would see of a hyperspectral cube. The sensor is given as it is to `train`.

    The result is a lazy float32 cube in the same physical units, without the bands that the cube cannot give.
    """
    cube = as_cube(source)
    usable = np.zeros(cube.shape[2], bool)
    for rows in cube.strips(_READ_BYTES):
        usable |= np.isfinite(cube.values(rows)).any(axis=(0, 1))
        if usable.all():
            break
    response = sensor_response(Sensor.parse(name_as_fields(sensor)), cube.info.wavelengths, usable)
    bands, matrix = np.flatnonzero(usable).tolist(), response.matrix[usable]
    height = max(1, _READ_BYTES // (4 * cube.shape[1] * cube.shape[2]))

    def fetch(rows: slice, columns: slice) -> Floats:
        # A strip of few bands can stand for a very large one of many, so it is read in parts.
        tops = range(rows.start, rows.stop, height * rows.step)
        parts = (slice(top, min(top + tops.step, rows.stop), rows.step) for top in tops)
        with np.errstate(invalid="ignore"):
            return np.concatenate([cube.values(part, columns, bands) @ matrix for part in parts])

    info = cube.info.with_bands(
        matrix.shape[1],
        "float32",
        wavelengths=response.wavelengths,
        fwhm=response.fwhm,
        band_names=response.band_names,
        quantity=cube.info.quantity,
    )
    return Cube(Lazy(info.shape, np.float32, fetch), info)


def with_white_noise(values: Floats, snr: float, random: np.random.Generator) -> Floats:
    """The values plus Gaussian noise `snr` dB below the mean energy of those that are finite."""
    energy = np.square(values[np.isfinite(values)], dtype=np.float64).mean()
    deviation = np.float32(np.sqrt(energy / 10 ** (snr / 10)))
    return values + deviation * random.standard_normal(values.shape, np.float32)
