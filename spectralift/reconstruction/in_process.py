"""Reconstruct in this process: into one array, or strip by strip as a result is read."""

from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Cube, Floats, Raster, as_cube
from spectralift.cubes.rasters import Array, Lazy, scratch
from spectralift.errors import InvalidInput
from spectralift.pairs.pair import Pair
from spectralift.prior.pairs import built_in_pair, sensor_of
from spectralift.progress import OnProgress, Progress, ignore_progress
from spectralift.reconstruction.inputs import Inputs
from spectralift.reconstruction.job import Job
from spectralift.reconstruction.options import OTHER_CUBES, Options
from spectralift.reconstruction.outputs import BY_OPTION
from spectralift.reconstruction.plan import make_plan
from spectralift.reconstruction.report import Report, StripReport
from spectralift.reconstruction.request import check_request
from spectralift.reconstruction.trust import make_report, require_a_pixel
from spectralift.survey.bands import with_empty_bands_flagged


def reconstruct(
    cube: Cube | ArrayLike, pair: Pair | str | None = None, method: str = "auto", **given: Any
) -> Floats:
    """Turn (rows, columns, few bands) into float32 (rows, columns, many bands), with NaN at no-data.

    `pair` may be a built-in sensor's name, and may be left out beside a `coarse` cube.
    `given` holds the method's parameters and fields of `Options`, such as `window` and `derive`.
    """
    if any(map(given.get, BY_OPTION)):
        raise InvalidInput(
            "`reconstruct` gives one array. For codes or the expected error beside it, "
            "pass the same arguments to `spectralift.Reconstruction` and read its `outputs`.",
            "invalid_parameter",
        )
    job = plan_job(cube, pair, method, given, factored=False)
    info, plan = job.plan.request.outputs["cube"], job.plan
    out, top = np.empty(info.shape, np.float32), plan.request.corner[0]
    parts = (job.strip(index, out[a - top : b - top]) for index, (a, b) in enumerate(plan.strips))
    require_a_pixel(plan, [part.report for part in parts])
    return out.reshape(info.array_shape)


def plan_job(
    cube: Cube | ArrayLike,
    pair: Pair | str | None,
    method: str,
    given: Mapping[str, Any],
    factored: bool = True,
) -> Job:
    """Check and plan what `reconstruct` takes. Unless `factored`, the job gives the result's own values."""
    if isinstance(pair, str) and sensor_of(pair):
        pair = built_in_pair(pair)
    options, params = Options.split(given)
    if not isinstance(pair, Pair) and (pair is not None or options.coarse is None):
        raise InvalidInput(
            "Give a Pair or the name of a built-in sensor, such as `sentinel-2a`. "
            "`spectralift.Pair.load(path)` opens a pair's file."
        )
    others = {name: as_cube(other) for name in OTHER_CUBES if (other := getattr(options, name)) is not None}
    inputs = Inputs(with_empty_bands_flagged(as_cube(cube)), pair, others)
    infos = {name: other.info for name, other in others.items()}
    request = check_request(inputs.cube.info, pair.record if pair else None, method, params, options, **infos)
    return Job(inputs, make_plan(inputs, request, factored))


class Reconstruction:
    """Outputs that are computed as they are read, so that they need not fit in memory.

    `given` holds the method's parameters and the fields of `Options`, which say what `outputs` has. Pass an
    output to `spectralift.write` or `np.asarray`. Read the result first: the smaller outputs are kept as it
    is computed, so no strip is computed twice.
    """

    def __init__(
        self,
        cube: Cube | ArrayLike,
        pair: Pair | str | None = None,
        method: str = "auto",
        *,
        on_progress: OnProgress = ignore_progress,
        **given: Any,
    ) -> None:
        self._job, self._on_progress = plan_job(cube, pair, method, given), on_progress
        self._again = partial(Reconstruction, cube, pair, method, on_progress=on_progress, **given)
        self.plan = self._job.plan
        request = self.plan.request
        self._edges = [top - request.corner[0] for top, _ in self.plan.strips] + [len(request.window[0])]
        self._reports: dict[int, StripReport] = {}
        self._last: dict[int, Floats] = {}
        # Scoring reads the result again, so with a reference that is kept too.
        self._kept = {
            name: scratch(self._shape(name), info.dtype)
            for name, info in request.outputs.items()
            if name != "cube" or "reference" in self._job.inputs.others
        }

    @property
    def outputs(self) -> dict[str, Cube]:
        """`cube`, and whichever others were asked for, such as `expected_error`."""
        outputs = {}
        for name in self.plan.request.outputs:
            info = self._job.info(name)
            data: Raster = Lazy(self._shape(name), info.dtype, partial(self._read, name))
            if form := self._job.forms.get(name):
                data = form.over(data)
            outputs[name] = Cube(data, info)
        return outputs

    @property
    def cube(self) -> Cube:
        """The result."""
        return self.outputs["cube"]

    @cached_property
    def expected_error(self) -> Cube:
        """In the result's units: what the option `expected_error` asked for, or else one value a pixel.

        Unless that option was given, this takes a pass of its own.
        """
        asked = self if self.plan.request.options.expected_error else self._again(expected_error=True)
        return asked.outputs["expected_error"]

    def report(self) -> Report:
        """The expected error, the noise and, with a reference, the metrics. Those need every strip."""
        require_a_pixel(self.plan, list(self._reports.values()))
        return make_report(self._job, self.cube)

    def _shape(self, name: str) -> tuple[int, int, int]:
        """Of what the strips hold for an output."""
        return *self.plan.request.outputs[name].shape[:2], self._job.depth(name)

    def _read(self, name: str, rows: slice, columns: slice) -> Array:
        strips = range(bisect_right(self._edges, rows.start) - 1, bisect_right(self._edges, rows.stop - 1))
        if name in self._kept:
            self._complete(strips)
            return self._kept[name][rows, columns]
        top, bottom = self._edges[strips[0] : strips[0] + 2]
        if len(strips) == 1 and rows.stop - rows.start < bottom - top:
            return self._strip(strips[0])[rows.start - top : rows.stop - top : rows.step, columns]
        out = np.empty((rows.stop - rows.start, *self._shape(name)[1:]), np.float32)
        for index in strips:
            top, bottom = self._edges[index : index + 2]
            first, last = max(top, rows.start), min(bottom, rows.stop)
            part = out[first - rows.start : last - rows.start]
            if (first, last) == (top, bottom) and index not in self._last:
                self._compute(index, part)
                continue
            part[:] = self._strip(index)[first - top : last - top]
        return out[:: rows.step, columns]

    def _strip(self, index: int) -> Floats:
        """A reader's next rows most likely fall in this strip too, so it is kept."""
        if index not in self._last:
            self._last.clear()
            self._last[index] = self._compute(index)
        return self._last[index]

    def _complete(self, strips: range) -> None:
        for index in strips:
            if index not in self._reports:
                self._compute(index)

    def _compute(self, index: int, out: Floats | None = None) -> Floats:
        strip = self._job.strip(index, out)
        for name, kept in self._kept.items():
            kept[self._edges[index] : self._edges[index + 1]] = strip.outputs[name]
        self._reports[index] = strip.report
        # A result with no valid pixel fails here, before a writer can finish its file.
        require_a_pixel(self.plan, list(self._reports.values()))
        self._on_progress(Progress(stage="strips", done=len(self._reports), total=len(self.plan.strips)))
        return strip.outputs["cube"]
