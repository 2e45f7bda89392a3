"""Keep stray values and unflagged fill from taking over a least-squares fit."""

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.cubes.validity import Flags

_FAR = 30
"""Times a cube's level. Highlights reach about 10."""


def find_outliers(tiles: Floats, source: NDArray[np.intp], valid: Flags) -> Flags:
    """Where one side's tiles are stray."""
    stray = np.zeros_like(valid)
    for number in np.unique(source):
        own = np.flatnonzero(source == number)
        stray[own] = _stray([tiles[index] for index in own], valid[own])
    return stray


def _stray(tiles: list[Floats], valid: Flags) -> Flags:
    # Bands first, since numpy reduces along a short last axis slowly.
    ranges = [
        (np.fmin.reduce(planes), np.fmax.reduce(planes), _brightness(planes))
        for planes in (t.transpose(2, 0, 1).copy() for t in tiles)
    ]
    least, most, bright = np.moveaxis(np.array(ranges), 1, 0)
    size, flat = np.maximum(most, -least), (least == most) & (tiles[0].shape[2] > 1)
    if not (usual := valid & ~flat & (size > 0)).any():
        return np.zeros_like(valid)
    # However small an object on a black ground is, it fills 2×2 pixels. Stray values come alone.
    bright = np.where(usual, bright, 0)
    bright = np.minimum(bright[:, 1:], bright[:, :-1])
    patch = np.minimum(bright[:, :, 1:], bright[:, :, :-1]).max(initial=0)
    level = float(np.quantile(size[usual], 0.99, method="lower"))
    # Fill has one value in every band, and is negative or brighter than the scene.
    fill = flat & ((most < -level / 10) | (most > 2 * max(level, float(patch))))
    return valid & ((size > _FAR * max(level, float(patch))) | fill)


def _brightness(planes: Floats) -> Floats:
    """The median of three bands; or 0 if two are equal, as they are where a marker stands in them."""
    a, b, c = planes[np.array([1, 3, 5]) * len(planes) // 6]
    marked = ((a == b) | (b == c) | (a == c)) & (len(planes) > 2)
    return np.where(marked, 0, np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)))
