"""Small land scenes from library spectra, drawn in another way than the prior draws them."""

from functools import cache

import numpy as np

import spectralift
from spectralift import Cube
from spectralift.prior.libraries import WAVELENGTHS, land_library

SENTINEL = "sentinel-2a"


@cache
def land_scene(classes=("vegetation", "bare", "npv"), seed=0, side=48):
    """Fields of 4×4 pixels, each a mixture of two spectra in shares that change across it."""
    random, fields = np.random.default_rng(seed), (side // 4, side // 4)
    paints = np.vstack([random.choice(land_library()[name], 4) for name in classes])
    first, second = (
        paints[random.integers(len(paints), size=fields)].repeat(4, 0).repeat(4, 1) for _ in "ab"
    )
    share = np.linspace(0, 1, side)[:, None, None] * np.linspace(0.5, 1, side)[:, None]
    return Cube.from_array(
        (0.7 * (first + share * (second - first))).astype(np.float32), wavelengths=WAVELENGTHS
    )


def seen(scene, sensor=SENTINEL, errors=None):
    """What the sensor sees. With a seed as `errors`, gains are off by 2% and offsets by 0.003."""
    values = spectralift.simulate(scene, sensor).values()
    if errors is None:
        return values
    gain, offset = np.random.default_rng(errors).standard_normal((2, values.shape[2]))
    return (values * (1 + 0.02 * gain) + 0.003 * offset).astype(np.float32)


def rmse(result, scene):
    return float(np.sqrt(np.mean((result - scene.values()[..., : result.shape[2]]) ** 2)))
