"""Bring a cube's bands of larger pixels to the size of its finest."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Cube, Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.fusion.coarse import LARGEST_RATIO
from spectralift.fusion.fitting import fit_regression
from spectralift.fusion.geometry import Footprints, Geometry, Indices, Taps, filtered
from spectralift.fusion.guides import Guides
from spectralift.fusion.patches import Patch
from spectralift.fusion.regression import CONTEXT, Regression, Step, on_threads, shared_out, sharpen
from spectralift.fusion.repeats import FINE, Lattice, lattices
from spectralift.fusion.samples import fullest, spread_over
from spectralift.fusion.shifts import find_geometry
from spectralift.kernels.simd import read_only
from spectralift.kernels.threads import one_blas_thread
from spectralift.models import Model
from spectralift.rounding import ceil_div

_SIDE, _TRIES = 96, 256
_SEARCHED, _SETTLED = 4000, 0.015
"""In cells: enough to find a shift and a blur, and a step too small to be worth the time of another."""
_FEWEST_WINDOWS, _MOST_WINDOWS, _PIXELS_A_WINDOW = 4, 16, 1 << 18
_TILE, _ROWS_READ = 512, 1024
_MASKED = 0.02
"""A cell with more than this share under a mask may hold some of the cloud."""
_SLIGHT_BLUR, _SLIGHT_SHIFT = 0.41, 0.2
"""In pixels. Bands on one grid differ by as much, so less than this is the band's own, and it keeps it."""


class Group(Model):
    """Bands that have the same cells."""

    bands: tuple[int, ...]
    """Their places among the bands that are read."""
    geometry: Geometry
    """Its corner counts from the cube's `pixel_corner`, so that it holds for any crop of the cube too."""
    regression: Regression

    @property
    def error_shape(self) -> Doubles:
        """(bands, bands): the covariance of the bands' errors, scaled to a mean variance of 1."""
        detail = np.array(self.regression.detail)
        return detail / (detail.diagonal().mean() or 1)


class Sharpening(Model):
    groups: tuple[Group, ...]
    decisions: tuple[str, ...]

    @property
    def margin(self) -> int:
        """The most pixels around a window that are read for it."""
        margins = []
        for group in self.groups:
            start, shape = 1 << 16, (1 << 17, 1 << 17)
            for at in range(start, start + round(group.geometry.size[0])):
                pixel = Window(range(at, at + 1), range(at, at + 1))
                read = _context(Footprints(group.geometry, shape, pixel).over(pixel, CONTEXT))
                margins += [end for span in read for end in (at - span[0], span[-1] - at)]
        return max(margins)

    @one_blas_thread()
    def values(
        self, cube: Cube, rows: range, columns: range, bands: Sequence[int], variance: Floats | None = None
    ) -> Floats:
        """A window's physical values, (rows, columns, bands), with every band at the finest pixel size.

        `bands` are those that this was found for. No-data and fill stay as they are. `variance`, (rows,
        columns, groups), gets the multiple of each group's `error_shape` that is a pixel's covariance.
        """
        window, corner = Window(rows, columns), cube.info.pixel_corner
        out = np.empty((*window.shape, len(bands)), np.float32)
        grids = [Footprints(_moved(group.geometry, corner), cube.shape[:2], window) for group in self.groups]

        def fill(values: Floats, held: Window, tile: Window) -> None:
            place = tile.slices(window)
            out[place] = values[tile.slices(held)]
            steps = [
                Step(group.regression, _patch(values, held, grid.over(tile, CONTEXT)), group.bands)
                for group, grid in zip(self.groups, grids, strict=True)
            ]
            _, doubts = sharpen(steps, tile, out, window)
            if variance is not None:
                for number, ((model, _, own, _), doubt) in enumerate(zip(steps, doubts, strict=True)):
                    within, unmeasured = model.variances(doubt)
                    sizes = [float(np.trace(each)) / len(own) for each in (model.detail, model.residual)]
                    variance[*place, number] = within * sizes[0] + unmeasured * sizes[1]

        # Whole rows are read at once, since a file's blocks would be decoded again for each tile.
        for part in window.tiles(_ROWS_READ, len(columns)):
            held = Window.around([part, *(_context(grid.over(part, CONTEXT)) for grid in grids)])
            values = read_only(cube.values(*held.slices(), bands))
            on_threads(partial(fill, values, held), shared_out(part, _TILE))
        return out


@one_blas_thread()
def find_sharpening(cube: Cube, bands: Sequence[int]) -> Sharpening | None:
    """How to sharpen these bands, from a sample of the whole cube. None if they have one pixel size."""
    if cube.info.table or min(cube.shape[:2]) < 2 or len(bands) < 2:
        return None
    found = lattices(cube, bands)
    finest = min(filter(None, found)) if cube.info.pixel_sizes else FINE
    coarser = sorted({lattice for lattice in found if lattice and finest[0] < lattice[0] <= LARGEST_RATIO})
    if not coarser or finest not in found:
        return None
    side = max(_SIDE, 8 * coarser[-1][0])
    windows = (
        (read_only(cube.values(*w.slices(), bands)), w) for w in spread_over(Window.of(cube), side, _TRIES)
    )
    wanted = cube.shape[0] * cube.shape[1] // _PIXELS_A_WINDOW
    sample = fullest(windows, min(max(wanted, _FEWEST_WINDOWS), _MOST_WINDOWS))
    fine = [place for place, lattice in enumerate(found) if lattice == finest]
    guides = Guides.fit([values for values, _ in sample], fine) if sample else None
    if guides is None:
        return None
    guides = guides.replace(flat_is_fill=len(bands) > 4)
    groups, decisions = list[Group](), []
    for lattice in coarser:
        places = [place for place, own in enumerate(found) if own == lattice]
        if group := _fit_group(guides, sample, lattice, places, groups[-1] if groups else None):
            groups.append(group.replace(geometry=_moved(group.geometry, np.negative(cube.info.pixel_corner))))
            decisions.append(_describe(group, cube, bands))
    return Sharpening(groups=groups, decisions=decisions) if groups else None


def _fit_group(
    guides: Guides,
    sample: Sequence[tuple[Floats, Window]],
    lattice: Lattice,
    places: Sequence[int],
    before: Group | None,
) -> Group | None:
    def patches(geometry: Geometry, count: int) -> list[Patch]:
        made = []
        for values, window in islice(sample, count):
            # Each window stands alone, as an image of its own.
            moved = _moved(geometry, [-span.start for span in window])
            held = Window.of(values)
            cells = moved.replace(shift=(0, 0)).cells_over(held)
            patch = _patch(values, held, Footprints(moved, values.shape[:2], cells))
            made.append(patch._replace(measured=patch.measured[..., places]))
        return made

    stated = Geometry(size=(lattice[0], lattice[0]), corner=lattice[1:])
    searched = patches(
        stated, min(ceil_div(_SEARCHED * lattice[0] ** 2, sample[0][0][..., 0].size), _FEWEST_WINDOWS)
    )
    found = find_geometry(guides, searched, before.geometry.shift if before else (0, 0), _SETTLED)
    slight = found.blur < _SLIGHT_BLUR
    shift = found.shift if max(map(abs, found.shift)) >= _SLIGHT_SHIFT else (0, 0)
    geometry = stated.replace(shift=shift, blur=0 if slight else found.blur)
    # Cells hardly see the finest detail, of which such a band has less again: the variance counts twice.
    guides = before.regression.guides if before else guides.replace(softening=found.blur**2 * slight)
    regression = fit_regression(guides, patches(geometry, len(sample)), _MASKED)
    return Group(bands=places, geometry=geometry, regression=regression) if regression else None


def _moved(geometry: Geometry, by: ArrayLike) -> Geometry:
    return geometry.replace(corner=(np.add(geometry.corner, by) % geometry.size).tolist())


def _middles(footprints: Footprints) -> list[Indices]:
    """The one or two rows, and the columns, at the middle of each cell as the cube gives it."""
    geometry = footprints.geometry
    return [
        (corner + size * np.arange(cells.start, cells.stop)[:, None] + [(size - 1) // 2, size // 2]).astype(
            np.int64
        )
        for corner, size, cells in zip(geometry.corner, geometry.size, footprints.cells, strict=True)
    ]


def _context(footprints: Footprints) -> Window:
    """The pixels that the cells see, and those that hold their values."""
    middles = Window(*(range(places[0, 0], places[-1, 1] + 1) for places in _middles(footprints)))
    return Window.around([footprints.context, middles.clipped(footprints.shape)])


def _patch(values: Floats, held: Window, footprints: Footprints) -> Patch:
    """With each cell's value, from its middle. Even a smoothly resampled band keeps it best there."""
    middles, half = _middles(footprints), footprints.geometry.size[0] // 2
    taps = (Taps(at, np.full(at.shape, 0.5)).within(span) for at, span in zip(middles, held, strict=True))
    measured = filtered(values, *taps)
    rows, columns = (
        (at[:, 0] + half < 0) | (at[:, 1] - half >= end)
        for at, end in zip(middles, footprints.shape, strict=True)
    )
    measured[rows], measured[:, columns] = np.nan, np.nan
    return Patch(values, held, footprints, measured)


def _describe(group: Group, cube: Cube, bands: Sequence[int]) -> str:
    names, geometry = cube.info.band_names, group.geometry
    listed = ", ".join(names[bands[place]] if names else str(bands[place]) for place in group.bands)
    words = f"Band {listed} has" if len(group.bands) == 1 else f"Bands {listed} have"
    words += f" pixels {geometry.size[0]:g} times as wide as the cube's"
    words += "" if cube.info.pixel_sizes else ", as the repeated values show"
    taken = [f"a shift of {geometry.shift[0]:g} rows and {geometry.shift[1]:g} columns"] * any(geometry.shift)
    taken += [f"a blur of {geometry.blur:g} pixels"] * bool(geometry.blur)
    return f"{words}. The finer bands sharpened them{', taking out ' * bool(taken)}{' and '.join(taken)}."
