"""The ColorChecker Classic: its 24 patches in a picture, and their published spectra."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectralift.cubes.cube import Cube, as_cube
from spectralift.errors import InvalidInput
from spectralift.sensors.curves import colour_science

ROWS, COLUMNS = 4, 6
PATCHES = ROWS * COLUMNS
LONGEST_NM = 780
"""No published spectrum of the chart goes further."""

_BORDERS = (0.0, 0.15, 0.3, 0.5, -0.5)
"""In patches: how far outside the patches the given corners may lie. −0.5 is the corner patches' middles."""
_READ_SIDE = 600
_IN_PATCH = np.linspace(-0.25, 0.25, 9)
_PLACES = np.arange(PATCHES)
ORDERS = {
    f"{way}{listing}": np.ravel(places[::down, ::across])
    for listing, places in (
        ("", _PLACES.reshape(ROWS, COLUMNS)),
        (", listed by columns", _PLACES.reshape(COLUMNS, ROWS).T),
    )
    for way, down, across in (
        ("upright", 1, 1),
        ("upside down", -1, -1),
        ("mirrored", 1, -1),
        ("mirrored and upside down", -1, 1),
    )
}
"""For each way that a chart may lie, where its patches are among 24 rows, from dark skin to black."""


def chart_spectra(wavelengths: ArrayLike) -> list[NDArray[np.float64]]:
    """(24, wavelengths) reflectances, once for each published measurement. Charts vary by as much."""
    published, at = colour_science().SDS_COLOURCHECKERS, np.asarray(wavelengths, np.float64)
    return [
        np.array([np.interp(at, patch.wavelengths, patch.values) for patch in published[name].values()])
        for name in ("ColorChecker N Ohta", "BabelColor Average")
    ]


def check_corners(corners: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """The four (row, column) corners, clockwise from the top left, if they make a box inside the picture."""
    points = np.asarray(corners, np.float64)
    if points.shape != (4, 2) or not ((points >= -1) & (points <= shape[:2])).all():
        raise _refusal(f"Give four corners as (row, column), inside the {shape[0]}×{shape[1]} pixels.")
    points = points[np.argsort(np.arctan2(*(points - points.mean(0)).T))]
    sides = np.roll(points, -1, 0) - points
    turns = sides[:, 1] * np.roll(sides[:, 0], -1) - sides[:, 0] * np.roll(sides[:, 1], -1)
    if turns.min() < PATCHES / 2:
        raise _refusal("The chart's four corners must enclose its 24 patches.")
    return points


def read_chart(cube: Cube | ArrayLike, corners: ArrayLike) -> NDArray[np.float64]:
    """The (24, bands) physical values of a ColorChecker, row by row from one of its corners.

    `corners` are four (row, column), in any order. Pass the values on as `calibration={"chart": values}`.
    """
    picture = as_cube(cube)
    points = check_corners(corners, picture.shape)
    reach = np.ptp(points, axis=0) / 3
    first = np.maximum(points.min(0) - reach, 0).astype(int)
    last = np.minimum(points.max(0) + reach + 1, picture.shape[:2]).astype(int)
    step = (last - first).max() // _READ_SIDE + 1
    values = picture.values(slice(first[0], last[0], step), slice(first[1], last[1], step))
    present = np.isfinite(values).any((0, 1))
    best, patches = np.inf, None
    # Which side is the long one, and how much border the corners take in, shows in how even the patches are.
    for turn, down, across in product((0, 1), _BORDERS, _BORDERS):
        places = (_patch_points(np.roll(points, turn, 0), down, across) - first) / step
        row, column = np.rint(places).astype(int).clip(0, np.array(values.shape[:2]) - 1).transpose(2, 0, 1)
        samples = values[row, column]
        middles = np.median(samples, axis=1)
        unevenness = np.abs(samples - middles[:, None])[..., present].mean() / (
            middles[:, present].std() or np.nan
        )
        if unevenness < best * 0.9:
            best, patches = unevenness, middles
    if patches is None:
        raise _refusal("Between these corners the picture is blank or has no-data, so it shows no chart.")
    return np.nan_to_num(patches).astype(np.float64)


def _patch_points(corners: NDArray[np.float64], down: float, across: float) -> NDArray[np.float64]:
    """(24, points, 2): rows and columns in the middle of each patch, by the perspective of the corners."""
    # The perspective map that takes the unit square's corners to these.
    whole = np.column_stack([corners, np.ones(4)])
    origin, right, below = whole[[0, 1, 3]] * np.linalg.solve(whole[[0, 1, 3]].T, whole[2])[:, None]
    perspective = np.array([below + origin, right + origin, -origin])
    row, column, near_row, near_column = np.meshgrid(
        range(ROWS), range(COLUMNS), _IN_PATCH, _IN_PATCH, indexing="ij"
    )
    v = (row + 0.5 + near_row + down) / (ROWS + 2 * down)
    u = (column + 0.5 + near_column + across) / (COLUMNS + 2 * across)
    places = np.stack([v, u, np.ones_like(u)], -1).reshape(PATCHES, -1, 3) @ perspective
    return places[..., :2] / places[..., 2:]


def _refusal(detail: str) -> InvalidInput:
    return InvalidInput(detail, "invalid_calibration", "calibration.corners")
