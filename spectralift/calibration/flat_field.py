"""A flat field is a picture of an even surface. It shows how the light and the lens fall off over a frame."""

import numpy as np

from spectralift.cubes.cube import Cube, CubeInfo, Floats
from spectralift.cubes.rasters import Lazy
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.sensors.matching import match_bands

DARKEST = 0.03
"""Where a flat field has less than this share of its level, dividing by it would give only noise."""
_SAMPLED_ROWS = 16


def bands_of(flat: CubeInfo, info: CubeInfo) -> tuple[int, ...]:
    """The flat field's band for each of the input's, or `InvalidInput`."""
    return match_bands(flat, info, "The white reference", "the input").bands


def evens(flat: CubeInfo, info: CubeInfo) -> bool:
    """A picture of another size is only a white reference, such as a crop of one."""
    return flat.shape[:2] == info.shape[:2]


def sample(cube: Cube) -> Floats:
    """(pixels, bands) from a few rows, so that a large file is not read through."""
    rows = np.unique((np.arange(_SAMPLED_ROWS) + 0.5) * cube.shape[0] // _SAMPLED_ROWS).astype(int).tolist()
    columns = slice(None, None, cube.shape[1] // 512 + 1)
    return np.concatenate([cube.values(slice(row, row + 1), columns)[0] for row in rows])


def level(flat: Cube, info: CubeInfo) -> Floats:
    """The flat field's median in each of the input's bands, or 0 where it has no values."""
    values = np.ma.masked_invalid(sample(flat)[:, bands_of(flat.info, info)])
    return np.ma.filled(np.ma.median(values, axis=0), 0).astype(np.float32)


def evened(cube: Cube, flat: Cube | None) -> Cube:
    """The cube as it would be if the flat field had its level everywhere. Its units stay."""
    if flat is None or not evens(flat.info, cube.info):
        return cube
    middle, white = level(flat, cube.info), cut(flat, bands=bands_of(flat.info, cube.info))
    if not (middle > 0).any():
        raise InvalidInput("The flat field is black, so it is no white reference.", "invalid_calibration")

    def fetch(rows: slice, columns: slice) -> Floats:
        light = white.values(rows, columns)
        return cube.values(rows, columns) * middle / np.where(light > DARKEST * np.abs(middle), light, np.nan)

    physical = {"dtype": "float32", "nodata": None, "scale": 1.0, "offset": 0.0, "encoding": "linear"}
    info = cube.info.replace(**physical, known_linear=True, stated=())
    return Cube(Lazy(cube.shape, np.float32, fetch), info, filename=cube.filename)
