"""A photo to try the starter pair on."""

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.sensors.curves import colour_science
from spectralift.sensors.sensor import Sensor
from spectralift.sensors.simulation import simulate


def photo_of(scene: Cube) -> Cube:
    """The scene in daylight as an 8-bit sRGB photo."""
    light = simulate(scene, Sensor(name="srgb")).values().clip(0, 1)
    codes = np.rint(255 * colour_science().cctf_encoding(light, "sRGB")).astype(np.uint8)
    return Cube.from_array(codes, scale=1 / 255, encoding="srgb")
