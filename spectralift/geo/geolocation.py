"""Geolocation arrays, which give each pixel's longitude and latitude, kept as a grid of control points."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.rasters import Array

_POINTS_A_SIDE = (33, 65, 97)
"""The grids to try. A GeoTIFF holds at most 10,922 control points."""
_CLOSE_PIXELS = 0.5


def from_arrays(longitude: ArrayLike, latitude: ArrayLike, crs: str | None = "EPSG:4326") -> dict[str, Any]:
    """Fields of `CubeInfo` for two (rows, columns) arrays of pixel centres. Fill values are left out."""
    return _grid(np.asarray(longitude), np.asarray(latitude), crs, _POINTS_A_SIDE[0])


def following_terrain(longitude: Array, latitude: Array) -> tuple[dict[str, Any], str | None]:
    """The same with as fine a grid as the terrain calls for, and a sentence on how closely it follows."""
    for side in _POINTS_A_SIDE:
        fields = _grid(longitude, latitude, "EPSG:4326", side)
        grid = _interpolated(fields.get("gcps"), *map(np.arange, longitude.shape))
        if grid is None:
            return fields, None
        if (miss := _largest_miss(grid, longitude, latitude)) <= _CLOSE_PIXELS:
            break
    return fields, (
        f"The scene is placed by {len(fields['gcps']):,} control points, which give each pixel's "
        f"stated position to within {miss:.1f} pixels."
    )


def _largest_miss(grid: tuple[Array, Array], longitude: Array, latitude: Array) -> float:
    """In pixels, over those that are not fill."""
    shrink = np.cos(np.radians(grid[1].mean()))
    pixel = np.median(np.hypot(np.diff(grid[0]) * shrink, np.diff(grid[1])))
    misses = np.hypot(((grid[0] - longitude + 180) % 360 - 180) * shrink, grid[1] - latitude)
    return float(misses[np.abs(latitude) <= 90].max() / pixel) if pixel else 0.0


def _grid(x: Array, y: Array, crs: str | None, side: int) -> dict[str, Any]:
    rows, columns = (np.unique(np.linspace(0, n - 1, side).round().astype(int)) for n in x.shape)
    x, y = (array[np.ix_(rows, columns)].astype(float) for array in (x, y))
    valid = (np.abs(x) <= 360) & (np.abs(y) <= 90) if crs == "EPSG:4326" else np.isfinite(x + y)
    if valid.sum() < 3:
        return {}
    if crs == "EPSG:4326" and np.ptp(x[valid]) > 180:
        # A swath across the antimeridian stays in one piece.
        centre = x[valid][valid.sum() // 2]
        x = x - 360 * np.round((x - centre) / 360)
    points = [(rows[i] + 0.5, columns[j] + 0.5, x[i, j], y[i, j], 0.0) for i, j in np.argwhere(valid)]
    return {"crs": crs, "gcps": np.array(points).tolist()}


def to_arrays(info: CubeInfo, rows: slice = slice(None)) -> tuple[Array, Array] | None:
    """The x and y of each pixel centre in some rows, if the control points make a whole grid."""
    return _interpolated(info.gcps, np.arange(info.shape[0])[rows], np.arange(info.shape[1]))


def _interpolated(gcps: Any, rows: Array, columns: Array) -> tuple[Array, Array] | None:
    points = np.array(sorted(gcps or ())).reshape(-1, 5)
    down, across = np.unique(points[:, 0]), np.unique(points[:, 1])
    if min(len(down), len(across)) < 2 or len(down) * len(across) != len(points):
        return None
    from scipy.interpolate import make_interp_spline

    grid = points[:, 2:4].reshape(len(down), len(across), 2)
    for axis, (nodes, wanted) in enumerate(((down, rows), (across, columns))):
        grid = make_interp_spline(nodes, grid, k=min(3, len(nodes) - 1), axis=axis)(wanted + 0.5)
    return grid[..., 0], grid[..., 1]
