"""Keep stray values and a cube in other units from taking over a least-squares fit."""

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.learning.tiles import Tiles

_FAR = 30
"""Times what 99% of a cube's pixels stay below. Highlights reach about 10."""


def tame(tiles: Tiles, many: int, valid: NDArray[np.bool_]) -> int:
    """Mask outliers and unflagged fill, and even out the sources' scales, in place. Gives the pixels masked.

    The first `many` bands are one side, and any others the other side.
    """
    values, before = tiles.values, int(valid.sum())
    owns = [np.flatnonzero(tiles.source == source) for source in np.unique(tiles.source)]
    levels = np.zeros(len(owns))
    for number, own in enumerate(owns):
        for bands in (slice(many, None), slice(0, many))[many == values.shape[3] :]:
            stray, levels[number] = _stray([values[index, ..., bands] for index in own], valid[own])
            tile, row, column = np.nonzero(stray)
            values[own[tile], row, column], valid[own[tile], row, column] = np.nan, False
    # Scaling both sides alike changes nothing about how one follows from the other.
    usual = np.exp(np.quantile(np.log(levels[levels > 0]), 0.5, method="lower")) if levels.any() else 0
    for own, level in zip(owns, levels, strict=True):
        if level and not 1 / _FAR < level / usual < _FAR:
            values[own] *= np.float32(usual / level)
    return before - int(valid.sum())


def _stray(tiles: list[Floats], valid: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], float]:
    """Where one source's side is stray, and the level of its bright pixels."""
    # Bands first, since numpy reduces along a short last axis slowly.
    ranges = [
        (np.fmin.reduce(planes), np.fmax.reduce(planes))
        for planes in (t.transpose(2, 0, 1).copy() for t in tiles)
    ]
    least, most = np.moveaxis(np.array(ranges), 1, 0)
    size, flat = np.maximum(most, -least), (least == most) & (tiles[0].shape[2] > 1)
    if not (usual := valid & ~flat & (size > 0)).any():
        return np.zeros_like(valid), 0.0
    level = float(np.quantile(size[usual], 0.99, method="lower"))
    # Fill has one value in every band, and is negative or brighter than the scene.
    return valid & ((size > _FAR * level) | (flat & ((most < -level / 10) | (most > 2 * level)))), level
