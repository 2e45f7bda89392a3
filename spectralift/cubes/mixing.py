"""Cubes whose bands are weighted sums of another cube's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.rasters import Lazy

_READ_BYTES = 16 << 20


def usable_bands(cube: Cube) -> NDArray[np.bool_]:
    """Which bands hold data, judged by the first rows in which most of them do."""
    usable = np.zeros(cube.shape[2], bool)
    for rows in cube.strips(_READ_BYTES):
        found = np.isfinite(cube.values(rows)).any(axis=(0, 1))
        usable |= found
        if 2 * found.sum() > found.size:
            break
    return usable


def mixed(cube: Cube, matrix: Floats, **fields: Any) -> Cube:
    """The lazy float32 cube `cube @ matrix`, whose bands `fields` describe. Unweighted bands are not read."""
    bands = np.flatnonzero(matrix.any(axis=1)).tolist()
    weights, height = matrix[bands], max(1, _READ_BYTES // (4 * cube.shape[1] * cube.shape[2]))

    def fetch(rows: slice, columns: slice) -> Floats:
        # A strip of few bands can stand for a very large one of many, so it is read in parts.
        tops = range(rows.start, rows.stop, height * rows.step)
        parts = (slice(top, min(top + tops.step, rows.stop), rows.step) for top in tops)
        with np.errstate(invalid="ignore"):
            return np.concatenate([cube.values(part, columns, bands) @ weights for part in parts])

    kept = {"quantity": cube.info.quantity, "cloud_share": cube.info.cloud_share}
    info = cube.info.with_bands(matrix.shape[1], "float32", **kept, **fields)
    return Cube(Lazy(info.shape, np.float32, fetch), info)
