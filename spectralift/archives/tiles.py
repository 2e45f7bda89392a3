"""A date is measured once, and then reconstructed tile by tile. These are the tasks that Dask runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from spectralift.archives.stacks import Stack
from spectralift.coders.auto.corrector import CorrectorFrame
from spectralift.coders.auto.denoiser import DenoiserFrame
from spectralift.cubes.cube import Cube, CubeInfo, Floats
from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput
from spectralift.kernels.dct_denoising import STRIDE
from spectralift.kernels.simd import read_only
from spectralift.kernels.threads import in_chunks
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.in_process import plan_job
from spectralift.reconstruction.inputs import Inputs
from spectralift.reconstruction.job import Form, Job
from spectralift.reconstruction.plan import Plan
from spectralift.rounding import round_up

WIDEST_MARGIN = CorrectorFrame.margin + DenoiserFrame.margin + 64
"""What any plan may need, in pixels. The last term is for sharpening bands of ten times the pixel size."""
_SAMPLED_RUNS, _RUN = 22, 96
"""Of more rows or columns than their product, so many runs of this length are measured."""
_FEWEST_ROWS, _PIXELS_A_RUN, _PIXELS_AT_ONCE = 64, 1 << 18, 8192

Date = tuple[int, ...]
Chunks = Mapping[tuple[int, int], Array]
"""Parts of a date's (planes, rows, columns), by their first row and column."""


class Measured(NamedTuple):
    """What a date's tiles share, so that no value depends on how the date is cut."""

    info: CubeInfo
    plan: Plan
    margin: int


def sampled(extent: int) -> list[slice]:
    """The rows or columns that are measured, so that no worker has to hold a large date whole."""
    if extent <= _SAMPLED_RUNS * _RUN:
        return [slice(0, extent)]
    starts = np.linspace(0, extent // _RUN - 1, _SAMPLED_RUNS).round().astype(int) * _RUN
    return [slice(start, start + _RUN) for start in starts.tolist()]


@dataclass(frozen=True)
class Work:
    stack: Stack
    pair: Pair
    method: str
    given: dict[str, Any]
    """The options and the method's parameters, with no area."""
    size: tuple[int, int]
    """A date's rows and columns."""
    grid: int
    """The side of the method's blocks."""
    outputs: dict[str, slice]
    """Which of a tile's bands each output has."""

    @property
    def depth(self) -> int:
        return max(bands.stop for bands in self.outputs.values())

    def around(self, tile: Sequence[range], margin: int = WIDEST_MARGIN) -> list[range]:
        """A tile with a margin, out to where the method's and the denoiser's blocks start."""
        grid = math.lcm(self.grid, STRIDE)
        return [
            range(max(0, span.start - margin) // grid * grid, min(extent, round_up(span.stop + margin, grid)))
            for span, extent in zip(tile, self.size, strict=True)
        ]

    def measure(self, pixels: Array, date: Date) -> Measured | None:
        """From a date's sampled pixels. There is nothing to measure if none is valid."""
        cube = self.stack.cube(pixels, date)
        if not _has_values(cube):
            return None
        try:
            job = plan_job(cube, self.pair, self.method, self.given)
        except InvalidInput as error:
            where = ", ".join(f"{name}={index}" for name, index in zip(self.stack.dates, date, strict=True))
            detail = f"At {where}: {error.detail}" if where else error.detail
            raise InvalidInput(detail, error.code, error.field, error.choices) from None
        return Measured(job.inputs.cube.info, job.plan, min(job.belief.margin, WIDEST_MARGIN))

    def run(
        self,
        chunks: Chunks,
        date: Date,
        measured: Measured | None,
        tile: Sequence[range],
        out: Floats | None = None,
    ) -> Floats:
        """A tile as (1 for each of the date's axes, depth, rows, columns), from the chunks `around` it."""
        shape = self.depth, *map(len, tile)
        out = np.empty(shape, np.float32) if out is None else out
        # The readers would take a single row or column for no picture.
        read = self.around(tile, max(1, measured.margin if measured else 0))
        cube = self.stack.cube(pixels := _joined(chunks, *read), date)
        corner = [span.start for span in read]
        if measured is None:
            # A small clearing in a large clouded date may lie between the sampled runs.
            measured, corner = self.measure(pixels, date), [0, 0]
        if measured and _has_values(cube):
            moved = np.subtract(measured.info.pixel_corner, corner).tolist()
            cube = replace(cube, info=measured.info.replace(shape=cube.shape, pixel_corner=moved))
            inside = (range(a.start - b.start, a.stop - b.start) for a, b in zip(tile, read, strict=True))
            self._fill(Job(Inputs(cube, self.pair), measured.plan), out, *inside)
        else:
            out[:] = np.nan
        return out.reshape((1,) * len(date) + shape)

    def _fill(self, job: Job, out: Floats, rows: range, columns: range) -> None:
        step = max(_FEWEST_ROWS, 3 * job.belief.margin, _PIXELS_A_RUN // len(columns))
        for top in range(0, len(rows), step):
            for name, values in job.run(rows[top : top + step], columns).outputs.items():
                _bands_first(values, job.forms.get(name), out[self.outputs[name]], top)


def _joined(chunks: Chunks, rows: range, columns: range) -> Array:
    """A window of the chunks, with no copy if one of them holds it."""
    lines: dict[int, list[Array]] = {}
    for (top, left), chunk in sorted(chunks.items()):
        down, across = (
            slice(max(0, span.start - first), max(0, span.stop - first))
            for span, first in ((rows, top), (columns, left))
        )
        if (part := chunk[..., down, across]).size:
            lines.setdefault(top, []).append(part)
    parts = list(lines.values())
    return parts[0][0] if len(parts) == len(parts[0]) == 1 else np.block(parts)


def _has_values(cube: Cube) -> bool:
    return any(np.isfinite(cube.values(rows)).any() for rows in cube.strips(1 << 18))


def _bands_first(values: Floats, form: Form | None, out: Floats, top: int) -> None:
    """Fill (bands, rows, columns) from row `top` on with pixels, or with their coefficients in a `form`."""
    pixels, planes = read_only(values).reshape(-1, values.shape[2]), out.reshape(len(out), -1)
    left = top * out.shape[2]

    def fill(start: int, stop: int) -> None:
        part = planes[:, left + start : left + stop]
        if form:
            form.over(values).expand(pixels[start:stop], part, planar=True)
        else:
            part[:] = pixels[start:stop].T

    in_chunks(fill, len(pixels), _PIXELS_AT_ONCE)
