"""A cube on another pixel grid, made window by window with GDAL's warper."""

from typing import Any

import numpy as np
from rasterio import warp
from rasterio._err import CPLE_BaseError

from spectralift.cubes.cube import Cube, CubeInfo, Floats
from spectralift.cubes.rasters import Lazy
from spectralift.cubes.validity import bands_and_pixels
from spectralift.geo.gdal import confined, parse_crs
from spectralift.geo.grids import Grid

_SOURCE_VALUES = 4 << 20
"""The most values that are read for one call of the warper, unless one pixel needs more."""
_COVERED = 0.95
"""A pixel is no-data unless valid pixels make up this share of it."""
_MARGIN = 4
"""In pixels. The Lanczos kernel reaches three."""
_ANY_CRS = "EPSG:3857"
"""The warper needs a CRS. Between two grids in the same one, it does not matter which."""


def in_other_crs(places: Any, source: str | None, target: str | None) -> Any:
    """Map positions (x, y) in another CRS, or infinity if that cannot hold them."""
    try:
        with confined():
            return np.array(warp.transform(_crs(source), _crs(target), *places))
    except CPLE_BaseError:
        return np.full(np.shape(places), np.inf)


def warped(cube: Cube, source: Grid, target: Grid) -> Cube:
    """The cube's physical values on `target`: averaged if its pixels are larger, and else interpolated."""

    def fetch(rows: slice, columns: slice) -> Floats:
        part = target.window(rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start)
        return _warp(cube, source, part)[:: rows.step, :: columns.step]

    shape = (target.rows, target.columns, cube.shape[2])
    bands = {name: getattr(cube.info, name) for name in ("wavelengths", "fwhm", "band_names", "bad_bands")}
    return Cube(Lazy(shape, np.float32, fetch), CubeInfo(shape=shape, dtype="float32", **bands))


def _crs(text: str | None) -> Any:
    return parse_crs(text or _ANY_CRS)


def _warp(cube: Cube, source: Grid, target: Grid) -> Floats:
    rows, columns, bands = target.rows, target.columns, cube.shape[2]
    if offset := target.offset_in(source):
        return _padded(cube, *offset, rows, columns)
    top, left, bottom, right = np.floor(target.extent_in(source)).astype(np.int64).tolist()
    if min(bottom, right) < 0 or top >= source.rows or left >= source.columns:
        return np.full((rows, columns, bands), np.nan, np.float32)
    box = (top - _MARGIN, left - _MARGIN, bottom - top + 1 + 2 * _MARGIN, right - left + 1 + 2 * _MARGIN)
    if (bottom - top) * (right - left) * bands > _SOURCE_VALUES and rows * columns > 1:
        if rows > columns:
            halves = (0, 0, rows // 2, columns), (rows // 2, 0, rows - rows // 2, columns)
        else:
            halves = (0, 0, rows, columns // 2), (0, columns // 2, rows, columns - columns // 2)
        return np.concatenate([_warp(cube, source, target.window(*h)) for h in halves], int(rows <= columns))

    values = _padded(cube, *box)
    planes, (present, valid) = np.moveaxis(values, 2, 0), bands_and_pixels(np.isfinite(values))
    # The warper would average whatever is valid under a pixel, however little. So validity is warped too.
    stack = np.concatenate([np.where(valid, planes[present], 0), valid[None]], dtype=np.float32)
    made = np.zeros((len(stack), rows, columns), np.float32)
    with confined():
        warp.reproject(
            stack,
            made,
            src_transform=source.window(*box).transform,
            src_crs=_crs(source.crs),
            dst_transform=target.transform,
            dst_crs=_crs(target.crs),
            resampling=warp.Resampling.average if target.pixel_in(source) > 1.2 else warp.Resampling.lanczos,
            tolerance=0,
            XSCALE=1,
            YSCALE=1,
        )
    out = np.full((bands, rows, columns), np.nan, np.float32)
    out[present] = made[:-1] / np.where(np.abs(made[-1] - 1) <= 1 - _COVERED, made[-1], np.nan)
    return np.moveaxis(out, 0, 2)


def _padded(cube: Cube, top: int, left: int, height: int, width: int) -> Floats:
    """A window that may leave the cube, with no-data out there."""
    out = np.full((height, width, cube.shape[2]), np.nan, np.float32)
    first, last = np.clip([top, top + height], 0, cube.shape[0]).tolist()
    start, stop = np.clip([left, left + width], 0, cube.shape[1]).tolist()
    if first < last and start < stop:
        inside = slice(first, last), slice(start, stop)
        out[first - top : last - top, start - left : stop - left] = cube.values(*inside)
    return out
