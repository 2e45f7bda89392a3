"""From places on a map to a cube's pixels."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.options import Area
from spectralift.errors import InvalidInput

AnyArea = TypeVar("AnyArea", bound=Area)
_POINTS_A_SIDE = 21
"""A straight side in one CRS is a curve in another."""
_SLACK_PIXELS = 1e-3
"""Bounds that were printed from pixel edges must not take in the next pixel."""


def window_of(info: CubeInfo, area: Area) -> tuple[int, ...] | None:
    """An area's top, left, height and width. Bounds give each of the cube's pixels that they touch."""
    if area.bounds is None:
        return area.window
    west, south, east, north = area.bounds
    if info.transform is None:
        raise InvalidInput(
            "The cube is not on a map grid, so `bounds` mean nothing in it. Give a `window` in pixels.",
            "no_position",
            field="window",
        )
    # A box that ends west of its start crosses the antimeridian.
    x, y = np.linspace((west, south), (east + 360 * (east < west), north), _POINTS_A_SIDE).T
    if window := window_around(to_pixels(info, np.dstack(np.meshgrid(x, y)).reshape(-1, 2), area.crs), info):
        return window
    rows, columns, _ = info.shape
    corners = np.reshape(info.transform, (2, 3)) @ [[0, 0, columns, columns], [0, rows, 0, rows], [1] * 4]
    own = ", ".join(f"{edge:.10g}" for edge in (*corners.min(axis=1), *corners.max(axis=1)))
    raise InvalidInput(
        f"The bounds lie outside the cube, whose own are {own} (west, south, east, north) in "
        f"{(info.crs or 'its map units')[:60]}. For longitude and latitude, give crs=EPSG:4326.",
        "invalid_window",
        field="bounds",
    )


def in_pixels(options: AnyArea, info: CubeInfo) -> AnyArea:
    """The same options, with a window in place of any bounds."""
    return options.replace(window=window_of(info, options), bounds=None, crs=None)


def to_pixels(info: CubeInfo, points: ArrayLike, crs: str | None = None) -> NDArray[np.float64]:
    """(points, 2) of x and y, in `crs` or the cube's own, as column and row. NaN where they have no place."""
    x, y = np.asarray(points, np.float64).T
    if crs and not (info.crs and info.transform):
        raise InvalidInput(
            "The cube is not on a map grid with a CRS, so `crs` cannot be used.", "no_position", field="crs"
        )
    if crs and info.crs and crs != info.crs:
        from spectralift.geo.warping import in_other_crs

        x, y = in_other_crs((x, y), crs, info.crs)
    affine = np.reshape(info.transform or (1, 0, 0, 0, 1, 0), (2, 3))
    with np.errstate(invalid="ignore", over="ignore"):
        pixels = (np.column_stack([x, y]) - affine[:, 2]) @ np.linalg.pinv(affine[:, :2]).T
    return np.where(np.isfinite(pixels), pixels, np.nan)


def window_around(pixels: NDArray[np.float64], info: CubeInfo) -> tuple[int, int, int, int] | None:
    """The smallest window that holds some (column, row) points, cut to the cube. None if nothing is left."""
    pixels = pixels[~np.isnan(pixels).any(axis=1)]
    if not len(pixels):
        return None
    first = np.floor(pixels.min(axis=0) + _SLACK_PIXELS)
    last = np.maximum(np.ceil(pixels.max(axis=0) - _SLACK_PIXELS), first + 1)
    (left, top), (right, bottom) = np.clip([first, last], 0, info.shape[1::-1]).astype(int).tolist()
    return (top, left, bottom - top, right - left) if top < bottom and left < right else None
