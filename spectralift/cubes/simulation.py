"""What a sensor would see of a hyperspectral cube."""

import numpy as np

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.rasters import Lazy
from spectralift.cubes.sensors import Sensor, sensor_response

_READ_BYTES = 16 << 20


def simulate(cube: Cube, sensor: Sensor) -> Cube:
    """A lazy float32 cube in the same physical units, without the bands that the cube cannot give."""
    usable = np.zeros(cube.shape[2], bool)
    for rows in cube.strips(_READ_BYTES):
        usable |= np.isfinite(cube.values(rows)).any(axis=(0, 1))
        if usable.all():
            break
    response = sensor_response(sensor, cube.info.wavelengths, usable)
    bands, matrix = np.flatnonzero(usable).tolist(), response.matrix[usable]
    height = max(1, _READ_BYTES // (4 * cube.shape[1] * cube.shape[2]))

    def fetch(rows: slice, columns: slice) -> Floats:
        # A strip of few bands can stand for a very large one of many, so it is read in parts.
        tops = range(rows.start, rows.stop, height * rows.step)
        parts = (slice(top, min(top + tops.step, rows.stop), rows.step) for top in tops)
        with np.errstate(invalid="ignore"):
            return np.concatenate([cube.values(part, columns, bands) @ matrix for part in parts])

    info = cube.info.replace(
        shape=(*cube.shape[:2], matrix.shape[1]),
        dtype="float32",
        wavelengths=response.wavelengths,
        fwhm=response.fwhm,
        band_names=response.band_names,
        nodata=None,
        scale=1.0,
        offset=0.0,
        encoding="linear",
    )
    return Cube(Lazy(info.shape, np.float32, fetch), info)


def with_white_noise(values: Floats, snr: float, random: np.random.Generator) -> Floats:
    """The values plus Gaussian noise `snr` dB below the mean energy of those that are finite."""
    energy = np.square(values[np.isfinite(values)], dtype=np.float64).mean()
    deviation = np.float32(np.sqrt(energy / 10 ** (snr / 10)))
    return values + deviation * random.standard_normal(values.shape, np.float32)
