"""Two cubes of the same ground, brought onto one pixel grid: the coarser one's, over their overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from affine import Affine
from numpy.typing import NDArray

from spectralift.cubes.cube import ALL, Cube, CubeInfo, Floats
from spectralift.cubes.rasters import Lazy
from spectralift.cubes.validity import bands_and_pixels
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput

SLACK = 1e-3
"""In pixels. Files round their map positions, so smaller differences mean nothing."""
_SOURCE_VALUES = 4 << 20
"""The most values that are read for one call of the warper, unless one pixel needs more."""
_COVERED = 0.95
"""A pixel is no-data unless valid pixels make up this share of it."""
_MARGIN = 4
"""In pixels. The Lanczos kernel reaches three."""

Points = NDArray[np.float64]
"""(2, points): columns and rows, with (0, 0) at the outer corner of the first pixel."""


@dataclass(frozen=True)
class Grid:
    """Where pixels lie: on a map or, with no CRS, in units that two grids share."""

    rows: int
    columns: int
    transform: Affine
    crs: str | None = None

    def window(self, top: float, left: float, height: int, width: int) -> "Grid":
        return Grid(height, width, self.transform @ Affine.translation(left, top), self.crs)

    def locate(self, points: Points, other: "Grid") -> Points:
        """Where points of this grid lie in the other; not finite where its CRS cannot hold them."""
        places = self.transform @ tuple(points)
        if self.crs != other.crs:
            from spectralift.geo.warping import in_other_crs

            places = in_other_crs(places, self.crs, other.crs)
        with np.errstate(invalid="ignore"):
            return np.array(~other.transform @ tuple(places))

    def extent_in(self, other: "Grid") -> tuple[float, float, float, float]:
        """The top, left, bottom and right of this grid's outline, in the other's pixels."""
        steps = np.linspace(0, 1, 9)
        outline = np.reshape(np.meshgrid(steps * self.columns, steps * self.rows), (2, -1))
        points = self.locate(outline, other)
        points = points[:, np.isfinite(points).all(0)]
        (left, top), (right, bottom) = points.min(1, initial=1e15), points.max(1, initial=-1e15)
        return top, left, bottom, right

    def pixel_in(self, other: "Grid") -> float:
        """The side of this grid's middle pixel, in the other's pixels."""
        middle = np.array([[self.columns / 2], [self.rows / 2]])
        corners = self.locate(middle + np.array([[0, 1, 0], [0, 0, 1]]), other)
        with np.errstate(invalid="ignore"):
            return float(np.sqrt(abs(np.linalg.det(corners[:, 1:] - corners[:, :1]))))

    def offset_in(self, other: "Grid") -> tuple[int, int] | None:
        """The other's row and column of this grid's first pixel, if the two have the very same pixels."""
        corners = np.array([[0, self.columns, 0], [0, 0, self.rows]], np.float64)
        moves = self.locate(corners, other) - corners
        whole = np.rint(moves[:, :1])
        return (int(whole[1, 0]), int(whole[0, 0])) if (np.abs(moves - whole) < SLACK).all() else None


def grids_of(first: CubeInfo, second: CubeInfo, names: Sequence[str]) -> tuple[Grid, Grid]:
    """Both grids, by their map positions. Without those, sizes in a whole ratio are the same ground."""
    (rows, columns, _), (height, width, _) = first.shape, second.shape
    if first.transform and second.transform:
        grids = (
            Grid(rows, columns, Affine(*first.transform), first.crs or second.crs),
            Grid(height, width, Affine(*second.transform), second.crs or first.crs),
        )
        if not any(grid.transform.is_degenerate for grid in grids):
            return grids
    if first.table or second.table:
        if (rows, columns) != (height, width):
            raise InvalidInput(
                f"There are {rows * columns} spectra in {names[0]}, but {height * width} in {names[1]}. "
                "Each must have one spectrum for each sample.",
                "size_mismatch",
            )
    elif rows * width != columns * height or max(rows, height) % min(rows, height):
        raise InvalidInput(
            f"There are {rows}×{columns} pixels in {names[0]}, but {height}×{width} in {names[1]}. "
            "With no map position on both, they must have the same pixels, or sizes in a whole ratio.",
            "size_mismatch",
        )
    return Grid(rows, columns, Affine.identity()), Grid(height, width, Affine.scale(rows / height))


def check_overlap(first: CubeInfo, second: CubeInfo, names: Sequence[str]) -> None:
    """Refuse what can be refused without GDAL: grids in two CRSs are compared only when they are read."""
    grids = grids_of(first, second, names)
    if grids[0].crs == grids[1].crs:
        Overlap.of(grids, names)


@dataclass(frozen=True)
class Overlap:
    """The ground that two grids share, in the pixels of the coarser. Of equal ones, the first is kept."""

    grids: tuple[Grid, Grid]
    names: Sequence[str]
    kept: int
    """Which of the two, 0 or 1, keeps its pixels."""
    window: tuple[int, int, int, int]
    """The top, left, height and width of the overlap in that one."""

    @classmethod
    def of(cls, grids: tuple[Grid, Grid], names: Sequence[str]) -> "Overlap":
        kept = int(grids[1].pixel_in(grids[0]) > 1.02)
        coarse = grids[kept]
        top, left, bottom, right = grids[1 - kept].extent_in(coarse)
        top, left = (int(max(0, np.floor(edge + SLACK))) for edge in (top, left))
        bottom = int(min(coarse.rows, np.ceil(bottom - SLACK)))
        right = int(min(coarse.columns, np.ceil(right - SLACK)))
        if bottom <= top or right <= left:
            raise InvalidInput(
                f"On the map, {names[0]} and {names[1]} do not overlap. "
                "Check that they are of the same place, and that each states its true CRS.",
                "no_overlap",
            )
        return cls(grids, names, kept, (top, left, bottom - top, right - left))

    @property
    def grid(self) -> Grid:
        return self.grids[self.kept].window(*self.window)

    @property
    def decisions(self) -> tuple[str, ...]:
        kept, other = self.grids[self.kept], self.grids[1 - self.kept]
        sentences = []
        if self.grid.offset_in(other) is None:
            sentences.append(
                f"The pixels of {self.names[1 - self.kept]} were resampled onto those of "
                f"{self.names[self.kept]}, which are {kept.pixel_in(other):.3g} times as wide."
            )
        size = self.window[2:]
        if size != (kept.rows, kept.columns) or not (sentences or size == (other.rows, other.columns)):
            sentences.append(
                f"Only the overlap of {self.names[0]} and {self.names[1]} was used: "
                f"{size[0]}×{size[1]} pixels."
            )
        return tuple(sentences)

    def cubes(self, first: Cube, second: Cube, shift: Sequence[float] = (0, 0)) -> tuple[Cube, Cube]:
        """Both cubes on the common grid. Nothing is read.

        `shift` is how many of that grid's rows and columns further on the second cube shows the same ground.
        """
        kept, other = (first, second) if self.kept == 0 else (second, first)
        down, across = np.multiply(shift, -1 if self.kept else 1).tolist()
        target, source = self.grid.window(down, across, *self.window[2:]), self.grids[1 - self.kept]
        kept = kept if self.window[2:] == kept.shape[:2] else cut(kept, self.window)
        if (target.rows, target.columns) == other.shape[:2] and target.offset_in(source) == (0, 0):
            moved = _in_sample_order(other, kept.info)
        else:
            moved = _warped(other, source, target)
        return (kept, moved) if self.kept == 0 else (moved, kept)


def _in_sample_order(table: Cube, like: CubeInfo) -> Cube:
    """Two tables that name the same samples are matched by those names, and otherwise row by row."""
    ours, theirs = table.info.sample_names, like.sample_names
    if not (ours and theirs) or ours == theirs or len(set(ours)) < len(ours) or set(ours) != set(theirs):
        return table
    places = {name: row for row, name in enumerate(ours)}
    order = [places[name] for name in theirs]
    mask = None if table.mask is None else table.mask[ALL, ALL][order]
    return Cube(table.data[ALL, ALL][order], table.info.replace(sample_names=theirs), mask)


def _warped(cube: Cube, source: Grid, target: Grid) -> Cube:
    """The cube's physical values on `target`: averaged if its pixels are larger, and else interpolated."""

    def fetch(rows: slice, columns: slice) -> Floats:
        part = target.window(rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start)
        return _warp(cube, source, part)[:: rows.step, :: columns.step]

    shape = (target.rows, target.columns, cube.shape[2])
    bands = {name: getattr(cube.info, name) for name in ("wavelengths", "fwhm", "band_names", "bad_bands")}
    return Cube(Lazy(shape, np.float32, fetch), CubeInfo(shape=shape, dtype="float32", **bands))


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
    from spectralift.geo.warping import reprojected

    places = (source.window(*box).transform, source.crs), (target.transform, target.crs)
    made = reprojected(stack, *places, (rows, columns), average=target.pixel_in(source) > 1.2)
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
