"""Each scene's sides on the pair's bands and on the same pixels, as lazy cubes for `tiles` to sample."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from spectralift.cubes.cube import Cube, CubeInfo, Floats
from spectralift.cubes.rasters import Lazy
from spectralift.fusion.shifts import find_shift
from spectralift.geo.grids import Overlap, grids_of
from spectralift.learning.examples.layout import Layout
from spectralift.learning.examples.tiles import SIDE, Source
from spectralift.progress import OnProgress, Progress
from spectralift.rounding import ceil_div
from spectralift.sensors.resampling import on_bands
from spectralift.survey.bands import labels_of

_GLIMPSED_VALUES = 1 << 20


def glimpse(cube: Cube) -> Floats:
    """(spectra, bands): some of a table's rows, or pixels from the middle of a picture, in one quick read."""
    rows, columns, bands = cube.shape
    if cube.info.table:
        return cube.values(slice(None, None, rows * bands // _GLIMPSED_VALUES + 1))[:, 0]
    down, across = (
        slice(max(0, size - SIDE) // 2, min(size, (size + SIDE) // 2)) for size in (rows, columns)
    )
    pixels = cube.values(down, across).reshape(-1, bands)
    return pixels[:: len(pixels) // 256 | 1].copy()


def own_order(*sides: Sequence[tuple[Cube, Floats]]) -> list[int]:
    """An order of the scenes that follows from their cubes and glimpses, and not from how they were given."""

    def rank(number: int) -> list[tuple[object, ...]]:
        scene = [side[number] for side in sides if side]
        values = [(float(seen[np.isfinite(seen)].sum(dtype=np.float64)), seen.tobytes()) for _, seen in scene]
        return [*values, *((cube.shape, cube.filename or "") for cube, _ in scene)]

    return sorted(range(len(sides[0])), key=rank)


def on_own_bands(cubes: Sequence[Cube], layout: Layout) -> tuple[list[Cube], list[str]]:
    """The cubes of one side on that side's bands, and what was resampled."""
    wanted = labels_of(layout.side)
    made = [on_bands(cube, wanted, match) for cube, match in zip(cubes, layout.matches, strict=True)]
    return made, [decision for match in layout.matches for decision in match.decisions]


def aligned(
    high: Sequence[Cube],
    low: Sequence[Cube],
    names: Sequence[tuple[str, str]],
    shifted: bool,
    on_progress: OnProgress,
) -> tuple[list[Source], list[str]]:
    """Pairs on one pixel grid each, less any shift if they may be `shifted`; and what was done to them."""
    sources: list[Source] = []
    decisions: list[str] = []
    for many, few, both in zip(high, low, names, strict=True):
        overlap = Overlap.of(grids_of(many.info, few.info, both), both)
        decisions += overlap.decisions
        shift = find_shift(*overlap.cubes(many, few)) if shifted else (0.0, 0.0)
        if any(shift):
            decisions.append(
                f"A shift of {shift[0]:g} rows and {shift[1]:g} columns was taken out of {both[1]}."
            )
        sources.append(overlap.cubes(many, few, shift))
        on_progress(Progress(stage="aligning", done=len(sources), total=len(high)))
    return sources, decisions


def folded(table: Cube) -> Cube:
    """A table's rows, line by line, as a picture that fills tiles. They are still not neighbours."""
    samples, _, bands = table.shape
    width = min(SIDE, isqrt(samples - 1) + 1)

    def fetch(rows: slice, columns: slice) -> Floats:
        lines = np.full(((rows.stop - rows.start) * width, bands), np.nan, np.float32)
        values = table.values(slice(rows.start * width, rows.stop * width))[:, 0]
        lines[: len(values)] = values
        return lines.reshape(-1, width, bands)[:: rows.step, columns]

    info = CubeInfo(shape=(ceil_div(samples, width), width, bands), dtype="float32")
    return Cube(Lazy(info.shape, np.float32, fetch), info)
