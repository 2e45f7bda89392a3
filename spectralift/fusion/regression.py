"""The one way in which coarse values reach the fine grid, be they a sensor's bands or a cube's components.

1. A regression, fitted between the cells and what they see of the fine bands' features, predicts each pixel.
2. What the cells measured beyond that prediction is interpolated, so that the result gives them back.
3. Where this residual follows the fine bands from cell to cell, it is made to follow them within a cell too.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.cubes.windows import Window
from spectralift.fusion.components import bounded, held_back
from spectralift.fusion.geometry import Indices, empty, gaussian, smoothed
from spectralift.fusion.guides import Guides, Matrix
from spectralift.fusion.patches import NEIGHBOURS, Patch, cells_of, covered, local_mean
from spectralift.kernels.sharpening import FIRST, GUIDES, REACH, VALID, compare, finish, fit_slopes, split
from spectralift.kernels.simd import LANES, read_only
from spectralift.kernels.threads import in_chunks, thread_count
from spectralift.models import Model
from spectralift.pairs.part import Doubles
from spectralift.rounding import ceil_div, round_up

CONTEXT = len(NEIGHBOURS) // 2
"""In cells: how far beyond those that are interpolated the regression looks."""
_WINDOW = np.outer(*[gaussian(1.4, REACH)] * 2).astype(np.float32)
_LOCAL_RIDGE = 0.06
_LEVELS = 0.1
"""The weight of the neighbours' mean in the fit. Detail counts more, since haze does not reach it."""
_COMPONENT_PENALTY = 0.1
"""Against 1 for the other features."""
_DERIVATIVES_GAIN = 0.9
"""Times a cell's side, over the root of the cells' number: the share of the misfit that they must remove."""
_FINER = 1.4
"""Times the error within cells that the guides' own detail there would suggest."""
_NOISE_WEIGHT = 0.06
"""Of the guides' noise in a fit. It is small, since their estimate of it includes signal."""
_FEWEST_CELLS, _MOST_CELLS = 9, 12_000

Belief = Callable[[Floats, Floats, Floats], Floats]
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

    @classmethod
    def fit(
        cls,
        guides: Guides,
        patches: Sequence[Patch],
        masked: float,
        noise: Sequence[float] = (),
        belief: Belief | None = None,
    ) -> Self | None:
        """None if too few cells are trusted."""
        count, side = guides.count, patches[0].footprints.side
        order = [*range(GUIDES), count - 1, *range(GUIDES, count - 1)]
        cells, trusted = cells_of(guides, patches, np.eye(count)[:, order], masked)
        trusted = belief(cells[..., :GUIDES], cells[..., count:], trusted) if belief else trusted
        if not trusted.any():
            return None
        # A stray value would spoil its neighbours' details too.
        measured = cells[..., count:][trusted > 0]
        trusted[trusted > 0] *= (
            held_back(measured - np.median(measured[:: len(measured) // 500 + 1], 0), 10) == 1
        )
        means = local_mean(cells, trusted)
        strength = np.square(cells[..., :GUIDES] - means[..., :GUIDES]) @ np.ones((GUIDES, 1), np.float32)
        kept = np.flatnonzero(trusted)
        kept = kept[:: len(kept) // _MOST_CELLS + 1]
        values, mean, strength, trust = (
            each.reshape(trusted.size, -1).take(kept, 0)
            for each in (cells, means, local_mean(strength, trusted), trusted)
        )
        strength, trust = strength[:, 0], trust[:, 0]
        if trust.sum() < _FEWEST_CELLS or not strength.any():
            return None
        energy = float(np.average(np.square(bounded(np.sqrt(strength)[:, None]))[:, 0], weights=trust))
        # Errors grow with the contrast, so cells on strong edges would otherwise decide everything.
        weight = trust / (strength / energy + 0.3)
        weight *= np.square(held_back(values[:, count:] - mean[:, count:], 6))
        centre = weight @ values / weight.sum()
        contrasts = (values - (1 - _LEVELS) * mean - _LEVELS * centre) * np.sqrt(weight)[:, None]
        freedom = np.ones((2, count))
        freedom[:, : guides.components], freedom[:, -1] = 1 / _COMPONENT_PENALTY, 0
        freedom[0, guides.derivatives] = 0
        # A Laplacian would undo the softening.
        freedom[1, guides.derivatives[-GUIDES:]] = not guides.softening
        contrasts = contrasts.astype(np.float64)
        gram = contrasts.T @ contrasts
        # A cell averages the guides' noise away, but a pixel gets all of it.
        passed = guides.noise_covariance()[np.ix_(order, order)]
        gram[:count, :count] += _NOISE_WEIGHT * weight.sum() / side**2 * passed
        (plain, usual), (rich, better) = (_ridge(gram, each[order], float(trust.sum())) for each in freedom)
        # Cells see little of the derivatives, so a chance fit to them would cost much more within cells.
        slopes = np.where(better < usual * (1 - _DERIVATIVES_GAIN * side / np.sqrt(trust.sum())), rich, plain)
        slopes[VALID] = centre[count:] - centre[:count] @ slopes
        to_residual = np.vstack([-slopes, np.eye(slopes.shape[1])]).astype(np.float32)
        residual, detail = (
            side @ to_residual * np.sqrt(trust / trust.sum())[:, None] for side in (values, values - mean)
        )
        broad = mean - local_mean(means, trusted).reshape(trusted.size, -1).take(kept, 0)
        rougher = _roughness(values - mean, broad, to_residual, sum(noise)) ** (1 + np.log2(side))
        return cls(
            guides=guides,
            weights=slopes[np.argsort(order)].tolist(),
            masked=masked,
            noise=noise or [0] * slopes.shape[1],
            energy=energy,
            finer=_FINER * rougher * _within_cells(guides, patches[0], cells, means, trusted),
            detail=_covariance(detail),
            level=np.square(residual - detail, dtype=np.float64).sum(0).tolist(),
            residual=_covariance(residual),
        )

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
        if step.belief:
            seen = details[..., :GUIDES] / details[..., VALID, None].clip(0.01)
            trust = step.belief(seen, step.patch.measured, trust)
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
    belief: Belief | None = None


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


def _within_cells(guides: Guides, patch: Patch, seen: Floats, mean: Floats, trust: Floats) -> float:
    """What interpolation misses of the guides within the first patch's cells, over their detail."""
    footprints, held, own = patch.footprints, patch.footprints.pixels, Window.of(patch.measured).slices()
    seen, mean, trust = seen[own][..., :GUIDES], mean[own][..., :GUIDES], trust[own]
    pixels = guides.times(np.eye(guides.count)[:, :GUIDES], patch.values, patch.held, held)
    footprints.add_up(-np.where(trust[..., None] > 0, seen, mean), held, pixels, held)
    row, column = footprints.cell_of(held)
    kept = np.pad(trust > 0.9, 1)[(row + 1).clip(0, len(trust) + 1), (column + 1).clip(0, trust.shape[1] + 1)]
    within, between = (np.square(bounded(rows)) for rows in (pixels[kept], (seen - mean)[trust > 0.9]))
    return float(within.mean() / between.mean()) if kept.any() and between.any() else 1.0


def _roughness(narrow: Floats, broad: Floats, to_residual: Floats, noise: float) -> float:
    """How much faster than the guides the residual gains detail towards finer scales, from 1 to 2.

    The cells' `narrow` and `broad` details show it, and it is taken to go on so within the cells.
    """
    mean = np.outer(*[np.pad(NEIGHBOURS, CONTEXT)] * 2)
    twice = np.outer(*[np.convolve(NEIGHBOURS, NEIGHBOURS)] * 2)
    ratios = []
    for rows, taps in ((narrow, np.pad([[1]], 2 * CONTEXT) - mean), (broad, mean - twice)):
        guides, residual = (
            np.square(bounded(each)).sum(1).mean() for each in (rows[:, :GUIDES], rows @ to_residual)
        )
        signal = float(max(residual - 0.85 * noise * np.square(taps).sum(), 0.15 * residual))
        ratios.append(signal / (float(guides) + 1e-30) + 1e-60)
    return float(np.clip(ratios[0] / ratios[1], 1, 2))


def _ridge(gram: Doubles, freedom: Doubles, samples: float) -> tuple[Doubles, Doubles]:
    """Regress the last columns on the first, each with the penalty that generalised cross-validation picks.

    `freedom` is each feature's prior variance. It gives the slopes, and each column's score.
    """
    count, scale = len(freedom), np.sqrt(freedom)[:, None]
    sizes, axes = np.linalg.eigh(gram[:count, :count] * scale * scale.T)
    sizes, fitted = sizes.clip(0), axes.T @ (gram[:count, count:] * scale)
    penalties = np.logspace(-6, 1, 15)[:, None] * gram.diagonal()[:GUIDES].mean()
    inverse = 1 / (sizes + penalties)
    left = gram.diagonal()[count:] - (inverse * (2 - sizes * inverse)) @ np.square(fitted)
    # Neighbouring cells are not independent, so each degree of freedom counts twice.
    spare = np.maximum(samples - 2 * (sizes * inverse).sum(1), 1e-3 * np.arange(1, len(penalties) + 1))
    scores = left.clip(1e-9 * gram.diagonal()[count:]) / np.square(spare)[:, None]
    return scale * (axes @ (inverse[scores.argmin(0)].T * fitted)), scores.min(0)


def _covariance(rows: Floats) -> list[list[float]]:
    """Of rows whose weights sum to one, with strays held back."""
    rows = bounded(rows.astype(np.float64), 5)
    return (rows.T @ rows).tolist()
