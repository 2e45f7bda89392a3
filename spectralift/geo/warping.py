"""GDAL's projections and its warper, on plain arrays."""

from typing import Any

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio._err import CPLE_BaseError

from spectralift.cubes.cube import Floats
from spectralift.geo.gdal import confined, parse_crs

_ANY_CRS = "EPSG:3857"
"""The warper needs a CRS. Between two grids in the same one, it does not matter which."""


def in_other_crs(places: Any, source: str | None, target: str | None) -> Any:
    """Map positions (x, y) in another CRS, or infinity if that cannot hold them."""
    try:
        with confined():
            return np.array(warp.transform(_crs(source), _crs(target), *places))
    except CPLE_BaseError:
        return np.full(np.shape(places), np.inf)


def reprojected(
    planes: Floats,
    source: tuple[Affine, str | None],
    target: tuple[Affine, str | None],
    size: tuple[int, int],
    average: bool,
) -> Floats:
    """(planes, rows, columns) from one transform and CRS to another, averaged or else interpolated."""
    made = np.zeros((len(planes), *size), np.float32)
    with confined():
        warp.reproject(
            planes,
            made,
            src_transform=source[0],
            src_crs=_crs(source[1]),
            dst_transform=target[0],
            dst_crs=_crs(target[1]),
            resampling=warp.Resampling.average if average else warp.Resampling.lanczos,
            tolerance=0,
            XSCALE=1,
            YSCALE=1,
        )
    return made


def _crs(text: str | None) -> Any:
    return parse_crs(text or _ANY_CRS)
