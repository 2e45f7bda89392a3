"""Geolocation arrays, which give each pixel's longitude and latitude, kept as a grid of control points."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.rasters import Array

MOST_POINTS_A_SIDE = 33


def from_arrays(longitude: ArrayLike, latitude: ArrayLike, crs: str | None = "EPSG:4326") -> dict[str, Any]:
    """Fields of `CubeInfo` for two (rows, columns) arrays of pixel centres. Fill values are left out."""
    x, y = np.asarray(longitude), np.asarray(latitude)
    rows, columns = (
        np.unique(np.linspace(0, n - 1, MOST_POINTS_A_SIDE).round().astype(int)) for n in x.shape
    )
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
    points = np.array(sorted(info.gcps or ())).reshape(-1, 5)
    down, across = np.unique(points[:, 0]), np.unique(points[:, 1])
    if min(len(down), len(across)) < 2 or len(down) * len(across) != len(points):
        return None
    from scipy.interpolate import make_interp_spline

    grid = points[:, 2:4].reshape(len(down), len(across), 2)
    for axis, (nodes, wanted) in enumerate(
        ((down, np.arange(info.shape[0])[rows]), (across, np.arange(info.shape[1])))
    ):
        grid = make_interp_spline(nodes, grid, k=min(3, len(nodes) - 1), axis=axis)(wanted + 0.5)
    return grid[..., 0], grid[..., 1]
