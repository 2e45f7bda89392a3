"""What a coarse pixel sees of the fine grid, and the way back.

A coarse pixel is called a cell. It measures the mean over a square of the scene after a Gaussian blur. Cells
are counted without end in both directions: those that the measurement lacks are no-data.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.kernels.resampling import resample
from spectralift.kernels.simd import LANES, read_only
from spectralift.models import Model

Indices = NDArray[np.int64]
_PHASES, _LOBES, _FAINT = 32, 3, 2e-3
_CORRELATION = 2.0
"""In cells: the distance over which what the fine bands do not explain stays alike."""
_DAMPING = 0.12
"""Undoing a blur in full would raise the noise."""


class Taps(NamedTuple):
    """A filter along one axis. Both arrays are (outputs, taps)."""

    places: Indices
    weights: NDArray[Any]

    def within(self, span: range) -> "Taps":
        """For an array that holds `span`, whose ends continue outwards."""
        return Taps((self.places - span.start).clip(0, len(span) - 1), read_only(self.weights))


def empty(*shape: int) -> Floats:
    """An array that starts on a cache line, as `simd.aligned` gives, but without the time to zero it."""
    spare = np.empty(math.prod(shape) + LANES, np.float32)
    skip = -spare.ctypes.data % (4 * LANES) // 4
    return spare[skip : skip + math.prod(shape)].reshape(shape)


def filtered(image: Floats, rows: Taps, columns: Taps) -> Floats:
    out = empty(len(rows.places), len(columns.places), image.shape[2])
    resample(read_only(image), *rows, *columns, out, 0, 0, False)
    return out


def smoothed(image: Floats, weights: Doubles) -> Floats:
    """The image through the same short filter along both axes."""
    offsets = np.arange(len(weights)) - len(weights) // 2
    rows, columns = (
        Taps(np.arange(extent)[:, None] + offsets, np.tile(weights, (extent, 1))).within(range(extent))
        for extent in image.shape[:2]
    )
    return filtered(image, rows, columns)


def gaussian(deviation: float, radius: int) -> Doubles:
    weights = np.exp(-0.5 * np.square(np.arange(-radius, radius + 1) / deviation))
    return weights / weights.sum()


@lru_cache(64)
def _edge(blur: float) -> tuple[Doubles, Doubles]:
    """The share of a pixel that lies before an edge, by the edge's distance from the pixel's start.

    Between pixels, their running sum is interpolated with Lanczos's kernel.
    """
    radius = math.ceil(3.2 * blur)
    distances = np.arange(-_LOBES - radius, _LOBES + radius + 1)[:, None] + np.arange(_PHASES) / _PHASES
    weights = (np.sinc(distances) * np.sinc(distances / _LOBES) * (np.abs(distances) < _LOBES)).round(12)
    if blur:
        # A narrow Gaussian's samples have less than its variance.
        deviations = np.linspace(0.2, 0.8, 25)
        sides = np.exp(-0.5 * np.square([[1], [2]] / deviations))
        sampled = np.sqrt([2, 8] @ sides / (1 + 2 * sides.sum(0)))
        deviation = np.interp(blur, sampled, deviations) if blur < sampled[-1] else blur
        weights = np.apply_along_axis(np.convolve, 0, weights, gaussian(deviation, radius), "same")
    return distances.ravel() + 1, (weights.cumsum(0) / weights.sum(0)).ravel()


@dataclass(frozen=True)
class Axis:
    """One direction of a `Geometry`."""

    size: float
    origin: float
    blur: float

    @property
    def reach(self) -> int:
        """How many cells on each side of its own have a say in a pixel. A blur takes more to undo."""
        return 2 + (self.blur > 0.3 * self.size)

    def cell_at(self, places: NDArray[Any]) -> Indices:
        """The cells that hold these places. Pixel i's centre is at i."""
        return np.floor((places + 0.5 - self.origin) / self.size).astype(np.int64)

    def cells_over(self, pixels: range) -> range:
        first, last = self.cell_at(np.array([pixels[0], pixels[-1]])).tolist()
        return range(first, last + 1)

    def down(self, cells: range) -> Taps:
        """Each cell as a mean of pixels."""
        if self.size % 1:
            return self._down(cells)
        places, weights = _first_period(Axis._down, self, range(1))
        starts = round(self.size) * np.arange(cells.start, cells.stop)[:, None]
        return Taps(starts + places, weights.repeat(len(cells), 0))

    def up(self, pixels: range) -> Taps:
        """Each pixel from the cells around it, by kriging. `down` gives those cells back."""
        if self.size % 1:
            return self._up(pixels)
        places, weights = _first_period(Axis._up, self, range(round(self.size)))
        periods, phases = np.divmod(np.arange(pixels.start, pixels.stop), round(self.size))
        return Taps(periods[:, None] + places[phases], weights[phases])

    def _down(self, cells: range) -> Taps:
        distances, shares = _edge(self.blur)
        starts = self.origin + self.size * np.array(cells)[:, None]
        steps = np.arange(-math.ceil(distances[-1]), math.ceil(self.size - distances[0]) + 1)
        places = np.floor(starts).astype(np.int64) + steps
        before, after = (np.interp(starts + end - places, distances, shares) for end in (0, self.size))
        # Far tails would cost time and margin. They are cut alike for every phase, so windows agree.
        faint = distances[np.flatnonzero(np.abs(shares) > _FAINT)[0] - 1]
        reach = starts - places
        weights = np.where((reach + self.size > faint) & (reach < 1 - faint), after - before, 0)
        used = np.flatnonzero(weights.any(0))
        kept = slice(used[0], used[-1] + 1)
        return Taps(places[:, kept], weights[:, kept] / weights.sum(1, keepdims=True))

    def _up(self, pixels: range) -> Taps:
        near = self._down(range(-self.reach, self.reach + 1))
        centres = near.places - self.origin

        def covariance(places: NDArray[Any]) -> NDArray[Any]:
            """Of places, counted from the start of the middle cell, with each near cell."""
            apart = np.abs(places[..., None, None] - centres) / (_CORRELATION * self.size)
            # The constant stands for an unknown mean.
            return ((np.exp(-apart) + 1000) * near.weights).sum(-1)

        gram = np.einsum("at,atb->ab", near.weights, covariance(centres))
        gram += (1e-6 + _DAMPING * min(self.blur / self.size, 0.5) ** 2) * np.eye(len(gram))
        cells = self.cell_at(np.array(pixels))
        phases, which = np.unique((np.array(pixels) - cells * self.size).round(6), return_inverse=True)
        weights = np.linalg.solve(gram, covariance(phases - self.origin).T).T
        weights /= weights.sum(1, keepdims=True)
        return Taps(cells[:, None] + np.arange(-self.reach, self.reach + 1), weights[which])


@lru_cache(256)
def _first_period(make: Callable[[Axis, range], Taps], axis: Axis, span: range) -> Taps:
    """With a whole size the taps repeat, and making them for each tile would take as long as using them."""
    return make(axis, span)


class Geometry(Model):
    """Where a measurement's cells lie. All is in fine pixels, and pairs are of rows and columns."""

    size: tuple[float, float]
    corner: tuple[float, float]
    """Where cell (0, 0) is said to start."""
    shift: tuple[float, float] = (0.0, 0.0)
    """How much further on the cells show what the fine pixels do."""
    blur: float = 0.0
    """The standard deviation of the blur that the cells have beyond the fine pixels' own."""

    @property
    def axes(self) -> tuple[Axis, Axis]:
        rows, columns = (Axis(self.size[i], self.corner[i] - self.shift[i], self.blur) for i in (0, 1))
        return rows, columns

    def cells_over(self, pixels: Window) -> Window:
        rows, columns = self.axes
        return Window(rows.cells_over(pixels.rows), columns.cells_over(pixels.columns))


@dataclass(frozen=True)
class Footprints:
    """A window of cells on a fine image of `shape`, whose rows and columns run as theirs do."""

    geometry: Geometry
    shape: tuple[int, int]
    cells: Window

    def over(self, pixels: Window, context: int = 0) -> "Footprints":
        """The cells over these pixels, with those that `add_up` needs and `context` more."""
        return replace(self, cells=self.cells_over(pixels).widened(self.reach + context))

    def cells_over(self, pixels: Window) -> Window:
        return self.geometry.cells_over(pixels)

    @property
    def reach(self) -> int:
        return max(axis.reach for axis in self.geometry.axes)

    @property
    def steps(self) -> Doubles:
        """The rows and columns of pixels from one cell to the next: down, and then across, as columns."""
        return np.diag(self.geometry.size)

    @property
    def side(self) -> float:
        """Of a cell, in pixels."""
        return float(np.sqrt(np.abs(np.linalg.det(self.steps))))

    @cached_property
    def pixels(self) -> Window:
        """The pixels that the cells see."""
        return self.under.clipped(self.shape)

    @property
    def context(self) -> Window:
        """The pixels that must be read for the cells. Features look one pixel further."""
        return self.pixels.widened(1, self.shape)

    @property
    def under(self) -> Window:
        """The pixels that the cells would see of an image without end."""
        return Window(*(range(taps.places[0, 0], taps.places[-1, -1] + 1) for taps in self._taps))

    @cached_property
    def _taps(self) -> list[Taps]:
        return [axis.down(cells) for axis, cells in zip(self.geometry.axes, self.cells, strict=True)]

    def down(self, image: Floats, held: Window) -> Floats:
        """What the cells see of an image that holds the pixels `held`."""
        return filtered(image, *(taps.within(span) for taps, span in zip(self._taps, held, strict=True)))

    def inside(self) -> Floats:
        """The share of each cell that lies on the fine image."""
        rows, columns = (
            (weights * ((places >= 0) & (places < extent))).sum(1, dtype=np.float32)
            for (places, weights), extent in zip(self._taps, self.shape, strict=True)
        )
        return np.outer(rows, columns)

    def add_up(self, values: Floats, wanted: Window, image: Floats, held: Window) -> None:
        """Add the cells' values to the `wanted` pixels of an image that holds the pixels `held`."""
        rows, columns = (
            axis.up(pixels).within(cells)
            for axis, pixels, cells in zip(self.geometry.axes, wanted, self.cells, strict=True)
        )
        resample(read_only(values), *rows, *columns, image, *wanted.corner(held), True)

    def cell_of(self, wanted: Window) -> tuple[Indices, Indices]:
        """Each pixel's row and column among the cells, as arrays that broadcast."""
        each = zip(self.geometry.axes, wanted, self.cells, strict=True)
        rows, columns = (axis.cell_at(np.arange(a.start, a.stop)) - cells.start for axis, a, cells in each)
        return rows[:, None], columns[None]
