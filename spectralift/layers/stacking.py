"""One cube from layers of one band each, whose pixels may differ in size."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from spectralift.cubes.bands import name_fields
from spectralift.cubes.cube import Cube, CubeInfo, Raster
from spectralift.cubes.labels import common_name, designation
from spectralift.cubes.rasters import Array, Lazy, as_range, resampled
from spectralift.cubes.source import Source, describe
from spectralift.cubes.views import all_of, check_same_ground
from spectralift.errors import InvalidInput

_SMALLEST_METRES = 0.005
"""A grid with smaller pixels is in degrees."""


class _Footprint(NamedTuple):
    """How a layer lies on a finer grid: the side of its pixels, and where its first one starts."""

    side: int
    top: int
    left: int


class Planes(Lazy):
    """Bands that are stored apart, so that one can be read without the others."""

    def __init__(self, rasters: Sequence[Raster], size: tuple[int, int], dtype: DTypeLike) -> None:
        def fetch(rows: slice, columns: slice) -> Array:
            planes = np.empty((len(rasters), len(as_range(rows)), len(as_range(columns))), dtype)
            for plane, raster in zip(planes, rasters, strict=True):
                plane[:] = raster[rows, columns][..., 0]
            return planes.transpose(1, 2, 0)

        super().__init__((*size, len(rasters)), dtype, fetch)
        self.first = rasters[0]


def stacked(names: list[str], bands: list[Cube], source: Source) -> Cube:
    """The bands on the finest grid among them. A coarser band's values are repeated."""
    infos = [band.info for band in bands]
    grid = max(infos, key=lambda info: info.shape[0] * info.shape[1])
    for name, info in zip(names, infos, strict=True):
        check_same_ground(grid, info, f"The band {name[:120]}", "grid_mismatch")
    size, shape = grid.shape[:2], (*grid.shape[:2], len(bands))
    dtype = np.result_type(*(info.dtype for info in infos))
    source.check(shape, dtype)
    rasters = [on_grid(band.data, band.info, grid, (*size, 1), band.info.dtype) for band in bands]

    def valid(band: Cube) -> Raster:
        finite = Lazy(band.shape[:2], bool, lambda *window: np.isfinite(band.values(*window)[..., 0]))
        return on_grid(
            band.mask if agreed and band.mask is not None else finite, band.info, grid, size, "bool"
        )

    # A cube has one no-data value, so bands that disagree on it become a mask.
    agreed = len({info.nodata for info in infos}) == 1
    masks = [valid(band) for band in bands if band.mask is not None or not agreed]
    # What a file says of its band, as in XMP, counts for more than a name that only numbers it.
    inner = [info.band_names[0] for info in infos if info.band_names and common_name(info.band_names[0])]
    labels = inner if len(set(inner)) == len(names) and not all(map(designation, names)) else names
    fields: dict[str, Any] = (
        dict(grid.with_bands(len(bands), dtype.name)) | name_fields(names) | {"band_names": labels}
    )
    for key in ("wavelengths", "fwhm"):
        if all(getattr(info, key) for info in infos):
            fields[key] = [getattr(info, key)[0] for info in infos]
    for key in ("nodata", "sensor", "quantity", "stated"):
        if len(values := {getattr(info, key) for info in infos}) == 1:
            fields[key] = values.pop()
    fields |= {"scale": [info.scale for info in infos], "offset": [info.offset for info in infos]}
    fields["bad_bands"] = [band for band, info in enumerate(infos) if info.bad_bands]
    return Cube(Planes(rasters, size, dtype), describe(**fields | _sizes(infos, grid)), all_of(masks, size))


def on_grid(raster: Raster, layer: CubeInfo, grid: CubeInfo, shape: tuple[int, ...], dtype: str) -> Raster:
    """A layer's values or mask on a grid over the same ground: repeated where it nests, or else stretched."""
    place = _footprint(layer, grid)
    if place is None or layer.shape[:2] == shape[:2]:
        return resampled(raster, layer.shape, shape, dtype)

    def fetch(*window: slice) -> Array:
        down, across = (
            np.clip((np.arange(part.start, part.stop, part.step) - start) // place.side, 0, count - 1)
            for part, start, count in zip(window, place[1:], layer.shape, strict=False)
        )
        source = raster[slice(down[0], down[-1] + 1), slice(across[0], across[-1] + 1)]
        return source.take(across - across[0], axis=1).take(down - down[0], axis=0)

    return Lazy(shape, dtype, fetch)


def _footprint(layer: CubeInfo, grid: CubeInfo) -> _Footprint | None:
    """None unless each of the layer's pixels covers a square of whole pixels of the grid."""
    if layer.shape[:2] == grid.shape[:2]:
        return _Footprint(1, 0, 0)
    if layer.transform and grid.transform:
        ours, theirs = (np.reshape([*each, 0, 0, 1], (3, 3)) for each in (grid.transform, layer.transform))
        between = np.linalg.solve(ours, theirs)[:2]
        side, left, top = (round(value) for value in (between[0, 0], *between[:, 2]))
        drift = np.abs(between - [[side, 0, left], [0, side, top]]) @ [layer.shape[1], layer.shape[0], 1]
        if side and drift.max() < 0.1:
            return _Footprint(side, top, left)
    # Without a map, or on one that gives pixels' centres for their corners, the shapes tell.
    side = round(sum(grid.shape[:2]) / sum(layer.shape[:2]))
    spare = max(abs(fine - side * own) for fine, own in zip(grid.shape[:2], layer.shape, strict=False))
    return _Footprint(side, 0, 0) if side > 1 and spare < (1 if layer.transform else side) else None


def _sizes(infos: Sequence[CubeInfo], grid: CubeInfo) -> dict[str, Any]:
    places = [place for info in infos if (place := _footprint(info, grid))]
    if len(places) < len(infos) or (largest := max(places)).side == 1:
        return {}
    if any((largest.top - top) % side or (largest.left - left) % side for side, top, left in places):
        return {}
    return {"pixel_sizes": [place.side for place in places], "pixel_corner": largest[1:]}


def in_pixels(sizes: Sequence[float], info: CubeInfo) -> tuple[int, ...]:
    """A user's pixel sizes, which are metres or ratios, in the cube's own pixels."""
    side = math.hypot(info.transform[0], info.transform[3]) if info.transform else 0
    if min(sizes) == 1 or (max(sizes) < side and all(size % 1 == 0 for size in sizes) and min(sizes) < 10):
        side = 1
    elif side < _SMALLEST_METRES:
        side = min(sizes)
    ratios = np.maximum(np.divide(sizes, side), 1)
    if np.abs(ratios / ratios.round() - 1).max() > 0.1 or ratios.max() > max(info.shape[:2]):
        raise InvalidInput(
            f"Each of `pixel_sizes` must be a whole number of the cube's pixels, which measure {side:g}, "
            "and fit in the cube. Give metres as in 10,20,60, or ratios as in 1,2,6.",
            "invalid_parameter",
            "pixel_sizes",
        )
    return tuple(ratios.round().astype(int).tolist())
