"""Small scenes whose spectra are a smooth but not linear function of what a few bands see."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter

import spectralift

WAVELENGTHS = np.linspace(400, 700, 21)
QUICK = {"atoms": 32, "patches": 60, "iterations": 4}


def scene(seed, rows=64, columns=64):
    """Shaded patches of materials that each reflect one broad peak."""
    random = np.random.default_rng(seed)
    labels = gaussian_filter(random.normal(size=(14, rows, columns)), (0, 5, 5)).argmax(0)
    centres, widths = random.uniform(400, 700, (14, 1)), random.uniform(30, 70, (14, 1))
    materials = 0.1 + random.uniform(0.3, 0.8, (14, 1)) * np.exp(-(((WAVELENGTHS - centres) / widths) ** 2))
    shading = np.exp(8 * gaussian_filter(random.normal(size=(rows, columns)), 8))
    return gaussian_filter(materials[labels] * shading[..., None], (0.6, 0.6, 0)).astype(np.float32)


def seen(cube):
    return np.ascontiguousarray(cube[..., ::5])


def noisy(cube, deviation, seed=0):
    return (cube + deviation * np.random.default_rng(seed).normal(size=cube.shape)).astype(np.float32)


def error(result, truth):
    return float(np.sqrt(np.mean((result - truth) ** 2)))


@cache
def trained():
    cubes = [scene(seed) for seed in range(12)]
    return spectralift.train(cubes, [seen(cube) for cube in cubes], network_steps=2500, **QUICK)
