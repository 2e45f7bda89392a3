"""A date is measured once, and then reconstructed tile by tile. These are the tasks that Dask runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from spectralift.archives.stacks import Stack
from spectralift.coders.auto.corrector import CorrectorFrame
from spectralift.coders.auto.denoiser import DenoiserFrame
from spectralift.cubes.cube import Cube, CubeInfo, Floats
from spectralift.cubes.factored import Factored
from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput
from spectralift.kernels.threads import in_chunks, one_blas_thread
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.in_process import plan_job
from spectralift.reconstruction.inputs import Inputs
from spectralift.reconstruction.job import Form, Job
from spectralift.reconstruction.plan import Plan
from spectralift.reconstruction.request import Request
from spectralift.rounding import round_up

_SAMPLED_RUNS, _RUN = 22, 96
"""Of more rows or columns than their product, so many runs of this length are measured."""
_BLOCK = 8
"""The denoiser's blocks lie on a grid that divides this."""
_SHARPENING_REACH = 8
"""In the largest of a sensor's pixels."""
_USUAL_COARSEST = 6
"""Sentinel-2's 60 m on its 10 m grid. A stack need not state that its coarser bands are repeated."""
_FEWEST_ROWS, _PIXELS_A_RUN, _PIXELS_AT_ONCE = 64, 1 << 18, 8192


class Span(NamedTuple):
    """A tile's rows or columns."""

    wanted: range
    read: slice
    """With the surroundings that its values depend on."""


class Measured(NamedTuple):
    """What a date's tiles share, so that no value depends on how the date is cut."""

    info: CubeInfo
    plan: Plan


def spans(wanted: range, extent: int, side: int, info: CubeInfo, request: Request) -> list[Span]:
    """One axis's tiles. Each reads the widest margin that any plan needs, out to whole blocks."""
    grid, coarsest = math.lcm(request.parsed.grid, _BLOCK), max(info.pixel_sizes or [_USUAL_COARSEST])
    margin = CorrectorFrame.margin + DenoiserFrame.margin + _SHARPENING_REACH * coarsest
    found = []
    for start in range(0, len(wanted), side):
        tile = wanted[start : start + side]
        first, last = max(0, tile.start - margin) // grid * grid, round_up(tile.stop + margin, grid)
        found.append(Span(tile, slice(first, min(last, extent))))
    return found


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
    outputs: dict[str, slice]
    """Which of a tile's bands each output has."""

    @property
    def depth(self) -> int:
        return max(bands.stop for bands in self.outputs.values())

    def measure(self, pixels: Array, date: tuple[int, ...]) -> Measured | None:
        """From a date's sampled (planes, rows, columns). There is nothing to measure if none is valid."""
        cube = self.stack.cube(pixels, date)
        if not _has_values(cube):
            return None
        try:
            job = plan_job(cube, self.pair, self.method, self.given)
            return Measured(job.inputs.cube.info, job.plan)
        except InvalidInput as error:
            where = ", ".join(f"{name}={index}" for name, index in zip(self.stack.dates, date, strict=True))
            detail = f"At {where}: {error.detail}" if where else error.detail
            raise InvalidInput(detail, error.code, error.field, error.choices) from None

    def tile(
        self,
        pixels: Array,
        date: tuple[int, ...],
        measured: Measured | None,
        place: Sequence[Span],
        out: Floats | None = None,
    ) -> Floats:
        """(depth, rows, columns) from the pixels that its two spans read. Leading axes of 1 are kept."""
        shape = self.depth, *(len(span.wanted) for span in place)
        out = np.empty((*pixels.shape[:-3], *shape), np.float32) if out is None else out
        cube = self.stack.cube(pixels, date)
        # A small clearing in a large clouded date may lie between the sampled runs.
        measured = measured or self.measure(pixels, date)
        if measured is None or not _has_values(cube):
            out[:] = np.nan
            return out
        corner = [at - span.read.start for at, span in zip(measured.info.pixel_corner, place, strict=True)]
        cube = replace(cube, info=measured.info.replace(shape=cube.shape, pixel_corner=corner))
        job = Job(Inputs(cube, self.pair), measured.plan)
        rows, columns = (range(wanted.start - read.start, wanted.stop - read.start) for wanted, read in place)
        step = max(_FEWEST_ROWS, _PIXELS_A_RUN // len(columns))
        for top in range(0, len(rows), step):
            for name, values in job.run(rows[top : top + step], columns).outputs.items():
                _bands_first(
                    values, job.forms.get(name), out.reshape(shape)[self.outputs[name], top : top + step]
                )
        return out


def _has_values(cube: Cube) -> bool:
    return any(np.isfinite(cube.values(rows)).any() for rows in cube.strips(1 << 20))


@one_blas_thread()
def _bands_first(values: Floats, form: Form | None, out: Floats) -> None:
    """Fill (bands, rows, columns) from (rows, columns, bands), or from coefficients in a `form`."""
    pixels, planes = values.reshape(-1, values.shape[2]), out.reshape(len(out), -1)

    def fill(start: int, stop: int) -> None:
        if form:
            Factored(values, **form._asdict()).expand(pixels[start:stop], planes[:, start:stop], planar=True)
        else:
            planes[:, start:stop] = pixels[start:stop].T

    in_chunks(fill, len(pixels), _PIXELS_AT_ONCE)
