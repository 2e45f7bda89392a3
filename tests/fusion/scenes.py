"""Planted scenes, and coarse views of them that SciPy makes."""

from functools import cache

import numpy as np
from scipy import ndimage

WAVELENGTHS = np.linspace(400, 2400, 41)
SIZES = np.array([6, 1, 1, 1, 2, 2, 2, 1, 2, 6, 2, 2])
CENTRES = np.array([440, 490, 560, 660, 705, 740, 780, 840, 865, 945, 1610, 2190])
RESPONSE = np.exp(-0.5 * np.square(np.subtract.outer(WAVELENGTHS, CENTRES) / 30))
RESPONSE /= RESPONSE.sum(0)


@cache
def fields(seed=0, side=96):
    """Fields of any shape, each a textured mix of six smooth spectra. Four bands do not tell all of them."""
    random = np.random.default_rng(seed)
    spectra = 0.25 + 0.35 * ndimage.gaussian_filter1d(random.standard_normal((6, 41)), 4, axis=1)
    centres = random.uniform(0, side, (side**2 // 60, 2))
    owner = np.square(np.indices((side, side)).transpose(1, 2, 0)[:, :, None] - centres).sum(3).argmin(2)
    shares = random.dirichlet(np.full(6, 0.5), len(centres))[owner] + 0.05 * random.normal(
        size=(side, side, 6)
    )
    scene = (ndimage.gaussian_filter(shares, 0.7, axes=(0, 1)) @ spectra).astype(np.float32)
    scene.flags.writeable = False
    return scene


def few_bands(scene):
    return (scene @ RESPONSE).astype(np.float32)


def cells(scene, size, shift=(0, 0), blur=0):
    if any(shift):
        scene = np.stack([ndimage.shift(band, shift, mode="nearest") for band in scene.transpose(2, 0, 1)], 2)
    scene = ndimage.gaussian_filter(scene, blur, axes=(0, 1))
    return scene.reshape(len(scene) // size, size, -1, size, scene.shape[2]).mean((1, 3))


def delivered(view, shift=(0, 0), blur=0):
    """Twelve bands at Sentinel-2's sizes, repeated on the fine grid."""
    stack = view.copy()
    for size in (2, 6):
        coarse = cells(view[..., size == SIZES], size, shift, blur)
        stack[..., size == SIZES] = coarse.repeat(size, 0).repeat(size, 1)
    return stack


def noisy(values, deviation, seed=1):
    return (values + np.random.default_rng(seed).normal(0, deviation, values.shape)).astype(np.float32)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))
