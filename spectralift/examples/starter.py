"""The starter pair, for ordinary photos, and a photo to try it on."""

from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np
from platformdirs import user_cache_path

import spectralift
from spectralift.cubes.cube import Cube
from spectralift.cubes.sensors import Sensor
from spectralift.cubes.simulation import simulate
from spectralift.errors import InvalidInput
from spectralift.examples.reflectances import WAVELENGTHS, colour
from spectralift.examples.scene import training_scene
from spectralift.pair import Pair
from spectralift.progress import OnProgress, ignore_progress

NAME = "starter"
SENSOR = Sensor(name="srgb")
CUBES = 4
"""Enough for training to hold whole ones out."""
# Longer training learns these few hundred paints by heart, and does worse on real scenes.
PARAMS: dict[str, Any] = {"atoms": 256, "network_steps": 1000}


def starter_scenes(number: int) -> Cube:
    """Four random synthetic scenes, side by side."""
    row = [np.asarray(training_scene(4 * number + column)) for column in range(4)]
    return Cube.from_array(np.hstack(row), wavelengths=WAVELENGTHS)


def starter_pair(on_progress: OnProgress = ignore_progress) -> Pair:
    """Trained on first use, and then kept in the user's cache."""
    path = user_cache_path("spectralift") / f"starter-{version('spectralift')}.npz"
    with suppress(FileNotFoundError, InvalidInput):
        return Pair.load(path)
    cubes = [starter_scenes(number) for number in range(CUBES)]
    pair = spectralift.train(cubes, sensor=SENSOR, on_progress=on_progress, **PARAMS)
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        pair.save(path)
    return pair


def photo_of(scene: Cube) -> Cube:
    """The scene in daylight as an 8-bit sRGB photo."""
    light = simulate(scene, SENSOR).values().clip(0, 1)
    codes = np.rint(255 * colour.cctf_encoding(light, "sRGB")).astype(np.uint8)
    return Cube.from_array(codes, scale=1 / 255, encoding="srgb")
