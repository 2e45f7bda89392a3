"""The one way in which coarse values reach the fine grid, be they a sensor's bands or a cube's components.

1. A regression, fitted between the cells and what they see of the fine bands' features, predicts each pixel.
2. What the cells measured beyond that prediction is interpolated, so that the result gives them back.
3. Where this residual follows the fine bands from cell to cell, it is made to follow them within a cell too.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.fusion.geometry import Indices, empty, gaussian, smoothed
from spectralift.fusion.guides import Guides, Matrix
from spectralift.fusion.patches import NEIGHBOURS, Patch, covered
from spectralift.kernels.sharpening import FIRST, GUIDES, REACH, VALID, compare, finish, fit_slopes, split
from spectralift.kernels.simd import LANES, read_only
from spectralift.kernels.threads import in_chunks, thread_count
from spectralift.models import Model
from spectralift.rounding import ceil_div, round_up

CONTEXT = len(NEIGHBOURS) // 2
"""In cells: how far beyond those that are interpolated the regression looks."""
_WINDOW = np.outer(*[gaussian(1.4, REACH)] * 2).astype(np.float32)
_LOCAL_RIDGE = 0.06

Check = Callable[[Floats, Floats, Floats], Floats]
"""From what cells see of the guides, what they measured and the trust in them, to the trust that is left."""


class Doubt(NamedTuple):
    """What is known of the errors in a window."""

    row: Indices
    column: Indices
    """Of each pixel's cell in the arrays below."""
    detail: Floats
    """(rows, columns, n): the sums of squares of the residual's detail, around each cell."""
    weight: Floats
    """Of the cells in those sums."""
    trust: Floats

    @property
    def cells(self) -> Indices:
        return self.row * self.trust.shape[1] + self.column


class Regression(Model):
    guides: Guides
    weights: Matrix
    """(features, n)"""
    masked: float
    """A cell with this share under a mask is not trusted."""
    noise: tuple[float, ...]
    """The variance of each measured value's noise."""
    energy: float
    """The guides' mean squared detail between cells, summed."""
    finer: float
    """The variance of a pixel's error, for each unit of the residual's detail between cells."""
    detail: Matrix
    """(n, n): the covariance of the residual's detail."""
    level: tuple[float, ...]
    """The variance of the neighbours' mean of the residual."""
    residual: Matrix
    """(n, n): the covariance of the residual."""

    def filters(self) -> Doubles:
        """(4, n): Wiener's gain and the noise's variance for the neighbours' mean, then for the detail."""
        squares, own = np.square(NEIGHBOURS).sum() ** 2, NEIGHBOURS.max() ** 2
        noise = np.outer([squares, 1 - 2 * own + squares], self.noise)
        gains = 1 - noise / np.maximum(np.array([self.level, np.diag(self.detail)]), noise + 1e-60)
        return np.array([gains[0], noise[0], gains[1], noise[1]])

    def correct(
        self, step: "Step", first: int, pixels: Floats, held: Window, wanted: Window
    ) -> tuple[Floats, Doubt]:
        """Add the residual to the `wanted` pixels' lanes from `first` on, and give its local slopes."""
        footprints, lanes, own = (
            step.patch.footprints,
            pixels.shape[2],
            slice(first, first + len(step.channels)),
        )
        details = footprints.down(pixels, held)
        trust = covered(footprints, details, self.masked)
        if step.check:
            seen = details[..., :GUIDES] / details[..., VALID, None].clip(0.01)
            trust = step.check(seen, step.patch.measured, trust)
        compare(details, read_only(step.patch.measured), np.array(step.channels), first, trust)
        # Other measurements' lanes stay as they are. The first also leaves the guides only their detail.
        filters = np.tile(np.array([[0], [np.inf], [0], [np.inf]], np.float32), lanes)
        filters[::2, :GUIDES], filters[:, own] = first == FIRST, self.filters()
        corrections = smoothed(details, NEIGHBOURS)
        split(details, corrections, filters)
        footprints.add_up(corrections, wanted, pixels, held)

        skip = CONTEXT + REACH
        height, width = (len(span) - 2 * skip for span in footprints.cells)
        slopes, energy = empty(height, width, GUIDES, lanes), empty(height, width, lanes)
        fit_slopes(details, skip, _WINDOW, _LOCAL_RIDGE, self.energy, filters[2], slopes, energy)
        row, column = footprints.cell_of(wanted)
        return slopes, Doubt(
            row - skip, column - skip, energy[..., own], energy[..., VALID], trust[skip:-skip, skip:-skip]
        )

    def variances(self, doubt: Doubt) -> tuple[Floats, Floats]:
        """For each pixel, the multiples of `detail` and of `residual` that make its covariance."""
        local = np.einsum("rcn->rc", doubt.detail) / np.float32(np.trace(self.detail) + 1e-30)
        # A window's few cells tell little, so the whole scene's count too.
        within, cells = self.finer * (local + 0.3) / (doubt.weight + 0.3), doubt.cells
        return within.take(cells), (1 - doubt.trust).take(cells)


class Step(NamedTuple):
    """One measurement to sharpen."""

    regression: Regression
    patch: Patch
    channels: Sequence[int]
    """Which of the patch's measured values. They go into the same channels of the result."""
    check: Check | None = None


def sharpen(
    steps: Sequence[Step], wanted: Window, out: Floats, shown: Window
) -> tuple[NDArray[np.bool_], list[Doubt]]:
    """Fill the valid ones of the `wanted` pixels in `out`, which holds `shown`, and tell which those are.

    The steps share their fine pixels and their guides, so one pass predicts for all. The first has the
    smallest cells. Only it gets local slopes: around larger cells the ground is too varied for them.
    """
    guides, (values, given, _, _) = steps[0].regression.guides, steps[0].patch
    firsts = np.cumsum([FIRST, *(len(step.channels) for step in steps)]).tolist()
    weights = np.zeros((guides.count, round_up(firsts[-1], LANES)))
    weights[[*range(GUIDES), -1], range(FIRST)] = 1
    weights[:, FIRST : firsts[-1]] = np.hstack([step.regression.weights for step in steps])
    held = Window.around([wanted, *(step.patch.footprints.pixels for step in steps)])
    pixels = guides.times(weights, values, given, held)
    made = [
        step.regression.correct(step, first, pixels, held, wanted)
        for step, first in zip(steps, firsts, strict=False)
    ]
    channels, (slopes, doubt) = np.concatenate([step.channels for step in steps]), made[0]
    valid = np.empty(wanted.shape, bool)
    finish(pixels, *wanted.corner(held), slopes, doubt.cells, channels, out, *wanted.corner(shown), valid)
    return valid, [doubt for _, doubt in made]


def shared_out(window: Window, side: int) -> list[Window]:
    """Tiles of at most this side. They are as large as leaves each thread one, since margins cost time."""
    down = ceil_div(len(window.rows), side)
    across = ceil_div(round_up(down * ceil_div(len(window.columns), side), thread_count()), down)
    return window.tiles(side, max(ceil_div(len(window.columns), across), side // 4))


def on_threads(task: Callable[[Window], None], tiles: Sequence[Window]) -> None:
    in_chunks(lambda index, _: task(tiles[index]), len(tiles), 1)
