"""Lazy changes to a cube: a window, some of its bands, a further mask."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spectralift.cubes.bands import band_indices
from spectralift.cubes.cube import Cube, CubeInfo, Raster
from spectralift.cubes.factored import Factored
from spectralift.cubes.options import ExportOptions
from spectralift.cubes.rasters import Lazy, as_slice, resampled
from spectralift.errors import InvalidInput


def cut(cube: Cube, window: Sequence[int] | None = None, bands: Sequence[int | str] | None = None) -> Cube:
    """The `window` (top, left, height, width) and `bands` of a cube. Nothing is read."""
    chosen = ExportOptions.parse({"window": window, "bands": bands})
    if chosen.window:
        cube = _windowed(cube, *chosen.window)
    if chosen.bands:
        cube = _with_bands(cube, chosen_bands(cube.info, chosen.bands))
    return cube


def chosen_bands(info: CubeInfo, bands: Sequence[int | str]) -> list[int]:
    return band_indices(bands, info.shape[2], info.band_names, info.wavelengths)


def _windowed(cube: Cube, top: int, left: int, height: int, width: int) -> Cube:
    rows, columns, bands = cube.shape
    if not (height and width) or top + height > rows or left + width > columns:
        raise InvalidInput(
            f"The window {top},{left},{height},{width} (top, left, height, width) is empty "
            f"or leaves the cube, which has {rows} rows and {columns} columns.",
            "invalid_window",
        )
    names = cube.info.sample_names
    info = cube.info.replace(
        shape=(height, width, bands),
        sample_names=names and names[top : top + height],
        **_place_from(cube.info, top, left),
    )
    down, across = range(top, top + height), range(left, left + width)

    def moved(raster: Raster, shape: tuple[int, ...], dtype: str) -> Lazy:
        return Lazy(
            shape, dtype, lambda rows, columns: raster[as_slice(down[rows]), as_slice(across[columns])]
        )

    mask = None if cube.mask is None else moved(cube.mask, (height, width), "bool")
    if isinstance(data := cube.data, Factored):
        coefficients = moved(data.coefficients, (height, width, len(data.basis)), "float32")
        return Cube(replace(data, coefficients=coefficients), info, mask)
    return Cube(moved(data, info.shape, info.dtype), info, mask)


def _place_from(info: CubeInfo, top: int, left: int) -> dict[str, Any]:
    """The position on the ground, for rows and columns that are counted from (top, left)."""
    place: dict[str, Any] = {}
    if info.pixel_sizes:
        place["pixel_corner"] = (info.pixel_corner[0] - top, info.pixel_corner[1] - left)
    if info.transform:
        a, b, c, d, e, f = info.transform
        place["transform"] = (a, b, c + a * left + b * top, d, e, f + d * left + e * top)
    if info.gcps:
        place["gcps"] = [(row - top, column - left, *ground) for row, column, *ground in info.gcps]
    if rpcs := info.rpcs:
        shifts = {"LINE_OFF": top, "SAMP_OFF": left}
        place["rpcs"] = rpcs | {key: repr(float(rpcs[key]) - shift) for key, shift in shifts.items()}
    return place


def _with_bands(cube: Cube, bands: list[int]) -> Cube:
    per_band = {
        field: tuple(values[band] for band in bands)
        for field in ("wavelengths", "fwhm", "band_names", "scale", "offset", "pixel_sizes")
        if isinstance(values := getattr(cube.info, field), tuple)
    }
    bad = set(cube.info.bad_bands)
    per_band["bad_bands"] = tuple(place for place, band in enumerate(bands) if band in bad)
    info = cube.info.replace(shape=(*cube.shape[:2], len(bands)), **per_band)
    if isinstance(cube.data, Factored):
        return Cube(cube.data.with_bands(bands), info, cube.mask)
    data = Lazy(info.shape, info.dtype, lambda rows, columns: cube.data[rows, columns][..., bands])
    return Cube(data, info, cube.mask)


def masked(cube: Cube, clouds: Cube) -> Cube:
    """Mask the pixels where the one-band `clouds` is not zero. It may be on a coarser or finer grid."""
    if clouds.shape[2] != 1:
        raise InvalidInput(f"A mask has one band, but this one has {clouds.shape[2]}.", "invalid_mask")
    check_same_ground(cube.info, clouds.info, "The mask", "invalid_mask")
    flags = resampled(clouds.data, clouds.shape, (*cube.shape[:2], 1), clouds.info.dtype)
    clear = Lazy(cube.shape[:2], bool, lambda rows, columns: flags[rows, columns][..., 0] == 0)
    return replace(cube, mask=all_of([clear, cube.mask], cube.shape[:2]))


def all_of(masks: Sequence[Raster | None], size: tuple[int, int]) -> Raster | None:
    given = [mask for mask in masks if mask is not None]
    if not given:
        return None
    return Lazy(size, bool, lambda *window: np.logical_and.reduce([mask[window] for mask in given]))


def check_same_ground(grid: CubeInfo, layer: CubeInfo, name: str, code: str) -> None:
    """Refuse a layer that stretching would not bring onto `grid`, to within about one of its pixels."""
    (rows, columns, _), (height, width, _) = grid.shape, layer.shape
    if grid.transform and layer.transform:
        ours, theirs = (np.reshape(info.transform or (), (2, 3)) for info in (grid, layer))
        corners = ours @ [[0, columns], [0, rows], [1, 1]] - theirs @ [[0, width], [0, height], [1, 1]]
        pixel = max(np.abs(ours[:, :2]).max(), np.abs(theirs[:, :2]).max())
        if np.abs(corners).max() > 0.99 * pixel or (grid.crs and layer.crs and grid.crs != layer.crs):
            raise InvalidInput(
                f"{name} covers other ground than the cube. Bring both to one extent and CRS.", code
            )
        return
    # With no map to go by, one grid must be a whole multiple of the other, give or take its last pixel.
    (fine_rows, fine_columns), (coarse_rows, coarse_columns) = sorted([(rows, columns), (height, width)])[
        ::-1
    ]
    times = round((fine_rows + fine_columns) / (coarse_rows + coarse_columns))
    if max(abs(fine_rows - times * coarse_rows), abs(fine_columns - times * coarse_columns)) >= times:
        raise InvalidInput(
            f"{name} has {height} × {width} pixels, which is not the cube's {rows} × {columns} "
            "at another resolution.",
            code,
        )
