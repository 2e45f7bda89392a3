"""Keep stray values and unflagged fill from taking over a least-squares fit."""

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats

_FAR = 30
"""Times what 99% of a cube's pixels stay below. Highlights reach about 10."""
_SAMPLED_PIXELS, _SOUND_SHARE = 2000, 0.8


def find_outliers(
    tiles: Floats, source: NDArray[np.intp], valid: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Where one side's tiles are stray, and the level of each source's bright pixels."""
    stray, levels = np.zeros_like(valid), np.zeros(source.max() + 1)
    for number in np.unique(source):
        own = np.flatnonzero(source == number)
        stray[own], levels[number] = _stray([tiles[index] for index in own], valid[own])
    return stray, levels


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
    stray = (size > _FAR * level) | (flat & ((most < -level / 10) | (most > 2 * level)))
    return valid & stray, _brightness(tiles, usual) or level


def _brightness(tiles: list[Floats], usual: NDArray[np.bool_]) -> float:
    """The level of bright pixels, but for their highest bands: field spectra spike where vapour absorbs."""
    step = 1 + int(usual.sum()) // _SAMPLED_PIXELS
    pixels = np.concatenate([tile[own][::step] for tile, own in zip(tiles, usual, strict=True)])
    high = np.quantile(np.nan_to_num(np.abs(pixels)), _SOUND_SHARE, axis=1, method="higher")
    return float(np.quantile(high, 0.99, method="lower"))
