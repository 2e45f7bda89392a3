"""The mean and spread of the spectra in a window, in polygons, or under each label of a mask."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BeforeValidator

from spectralift.cubes.cube import ALL, Cube, Floats, as_cube
from spectralift.cubes.mixing import usable_bands
from spectralift.cubes.options import Area, Bands
from spectralift.cubes.rasters import resampled
from spectralift.cubes.views import check_same_ground, cut
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.geo.areas import window_around, window_of
from spectralift.geo.polygons import as_plain, shapes_in
from spectralift.models import Model
from spectralift.tables.cells import csv_line

_STRIP_BYTES = 8 << 20
_MOST_VALUES = 2_000_000
"""Regions times bands."""
Spectrum = tuple[float | None, ...]


class StatisticsOptions(Area):
    bands: Bands | None = None
    """The bands to describe: names, indices counted from 0, or wavelengths such as 550nm and 400-700nm."""
    polygon: Annotated[Any, BeforeValidator(as_plain)] = None
    """GeoJSON with a region for each feature, or a list of (x, y) corners in `crs` or the cube's own."""


class Region(Model):
    """Values are physical ones, a band each. They are null in a band with no data, or with no valid pixel."""

    name: str
    pixels: int
    """How many valid pixels it holds. The statistics are theirs."""
    masked: int = 0
    """How many more it holds that are no-data or masked."""
    mean: Spectrum
    std: Spectrum
    """The standard deviation over those pixels, with their count as the divisor."""
    min: Spectrum
    max: Spectrum


class Statistics(Model):
    wavelengths: tuple[float, ...] | None
    band_names: tuple[str, ...] | None
    regions: tuple[Region, ...]

    def to_csv(self) -> str:
        """A row for each region and band."""
        lines = [csv_line(["region", "band", "wavelength", "pixels", "mean", "std", "min", "max", "masked"])]
        for region in self.regions:
            for band, values in enumerate(zip(region.mean, region.std, region.min, region.max, strict=True)):
                name = self.band_names[band] if self.band_names else band
                wavelength = self.wavelengths[band] if self.wavelengths else None
                numbers = (value and float(f"{value:.7g}") for value in values)
                lines.append(
                    csv_line([region.name, name, wavelength, region.pixels, *numbers, region.masked])
                )
        return "".join(lines)


def statistics(
    source: Cube | ArrayLike, *, labels: Cube | ArrayLike | None = None, **options: Any
) -> Statistics:
    """Describe the valid spectra of a cube's regions, reading only as much as they cover.

    `options` are the fields of `StatisticsOptions`. `labels` has one band of whole numbers, and each value
    but 0 is a region. With neither labels nor a polygon, the window or the whole cube is the one region.
    """
    whole, chosen = as_cube(source), StatisticsOptions.parse(options)
    window = window_of(whole.info, chosen)
    cube = cut(whole, window, chosen.bands)
    regions: Iterator[tuple[str, _Sums]]
    if chosen.polygon is None:
        layer = None if labels is None else cut(_label_layer(labels, whole), window)
        regions = _by_label(cube, layer) if layer else _all_pixels(cube, "window" if window else "all")
    elif labels is None and window is None:
        regions = _by_polygon(cube, chosen)
    else:
        raise InvalidInput("Give a polygon alone, with no labels, window or bounds.", "invalid_parameter")
    described = tuple(sums.region(name) for name, sums in regions)
    return Statistics(wavelengths=cube.info.wavelengths, band_names=cube.info.band_names, regions=described)


class _Sums:
    """Moments about the first spectrum, so that a large mean does not drown a small spread."""

    def __init__(self, bands: int) -> None:
        self.pixels = self.masked = 0
        self.origin, self.linear, self.squared, self.least, self.most = np.full((5, bands), np.nan)

    def add(self, values: Floats, valid: NDArray[np.bool_], places: NDArray[np.intp]) -> None:
        """Count the pixels at some places of a strip's (pixels, bands), and sum the valid ones."""
        spectra = values[places[valid[places]]]
        self.masked += len(places) - len(spectra)
        if not len(spectra):
            return
        if not self.pixels:
            self.origin, self.linear, self.squared = (
                spectra[0].astype(float),
                *np.zeros((2, spectra.shape[1])),
            )
        with np.errstate(invalid="ignore"):
            apart = spectra - self.origin
        self.pixels += len(spectra)
        self.linear += apart.sum(axis=0)
        self.squared += np.einsum("pb,pb->b", apart, apart)
        self.least, self.most = (
            np.fmin(self.least, spectra.min(axis=0)),
            np.fmax(self.most, spectra.max(axis=0)),
        )

    def region(self, name: str) -> Region:
        shift = self.linear / max(self.pixels, 1)
        spread = np.sqrt(np.maximum(self.squared / max(self.pixels, 1) - shift**2, 0))
        values = np.stack([self.origin + shift, spread, self.least, self.most])
        mean, std, least, most = np.where(np.isfinite(values).all(axis=0), values, np.array(None)).tolist()
        return Region(
            name=name, pixels=self.pixels, masked=self.masked, mean=mean, std=std, min=least, max=most
        )


def _strips(cube: Cube) -> Iterator[tuple[slice, Floats, NDArray[np.bool_]]]:
    """Each strip's rows, (pixels, bands) and valid pixels. Bands with no data at all are set aside."""
    usable = usable_bands(cube)
    for rows in cube.strips(_STRIP_BYTES):
        values = cube.values(rows).reshape(-1, cube.shape[2])
        yield rows, values, np.asarray((np.isfinite(values) | ~usable).all(axis=1) & usable.any())


def _all_pixels(cube: Cube, name: str) -> Iterator[tuple[str, _Sums]]:
    sums = _Sums(cube.shape[2])
    for _, values, valid in _strips(cube):
        sums.add(values, valid, np.arange(len(valid)))
    yield name, sums


def _by_polygon(cube: Cube, options: StatisticsOptions) -> Iterator[tuple[str, _Sums]]:
    shapes = shapes_in(cube.info, options.polygon, options.crs)
    _check_count(len(shapes), cube)
    windows = [window_around(shape.corners, cube.info) for shape in shapes]
    if not any(windows):
        raise InvalidInput(
            "The polygon lies outside the cube. Check its `crs`.", "invalid_window", field="crs"
        )
    for shape, window in zip(shapes, windows, strict=True):
        sums = _Sums(cube.shape[2])
        if window:
            top, left, _, width = window
            for rows, values, valid in _strips(cut(cube, window)):
                inside = shape.covers(top + rows.start, left, rows.stop - rows.start, width)
                sums.add(values, valid, np.flatnonzero(inside))
        yield shape.name, sums


def _label_layer(labels: Cube | ArrayLike, cube: Cube) -> Cube:
    """The labels on the cube's grid."""
    if not isinstance(labels, Cube):
        array = np.atleast_3d(np.reshape(labels, (-1, 1)) if np.ndim(labels) == 1 else labels)
        labels = Cube.from_array(array.view(np.uint8) if array.dtype == bool else array)
    if labels.shape[2] != 1:
        raise InvalidInput(f"Labels have one band, but these have {labels.shape[2]}.", "invalid_mask")
    check_same_ground(cube.info, labels.info, "The label image", "invalid_mask")
    info = labels.info.with_bands(1, labels.info.dtype, nodata=labels.info.nodata, shape=(*cube.shape[:2], 1))
    return Cube(resampled(labels.data, labels.shape, info.shape, info.dtype), info)


def _by_label(cube: Cube, layer: Cube) -> Iterator[tuple[str, _Sums]]:
    sums: dict[int, _Sums] = defaultdict(lambda: _Sums(cube.shape[2]))
    for rows, values, valid in _strips(cube):
        labels = layer.data[rows, ALL][..., 0]
        labelled = np.isfinite(labels) & (labels != 0) & ~layer.info.marks_nodata(labels)
        order = np.flatnonzero(labelled)[np.argsort(labels[labelled], kind="stable")]
        found, starts = np.unique(labels.ravel()[order], return_index=True)
        if (found != np.round(found)).any():
            raise InvalidInput("Labels are whole numbers, one for each region.", "invalid_mask")
        _check_count(len(sums.keys() | set(found.tolist())), cube)
        for label, pixels in zip(found.tolist(), np.split(order, starts[1:]), strict=False):
            sums[int(label)].add(values, valid, pixels)
    return ((str(label), sums[label]) for label in sorted(sums))


def _check_count(regions: int, cube: Cube) -> None:
    if regions > (most := min(50_000, _MOST_VALUES // cube.shape[2])):
        raise LimitExceeded(f"There are more than {most:,} regions, the limit for {cube.shape[2]} bands.")
