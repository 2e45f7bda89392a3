"""Reconstruct in this process: into one array, or strip by strip as a result is read."""

from bisect import bisect_right
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Cube, Floats, Raster, as_cube
from spectralift.cubes.factored import Factored
from spectralift.cubes.rasters import Array, Lazy, scratch
from spectralift.errors import InvalidInput
from spectralift.pairs.pair import Pair
from spectralift.prior.pairs import built_in_pair, sensor_of
from spectralift.progress import OnProgress, Progress, ignore_progress
from spectralift.reconstruction.options import Options, OutputName
from spectralift.reconstruction.plan import make_plan
from spectralift.reconstruction.report import Report, StripReport
from spectralift.reconstruction.request import check_request
from spectralift.reconstruction.strips import expansion, run_strip, score, summarise
from spectralift.reconstruction.trust import with_expected_error
from spectralift.survey.bands import as_seen


def reconstruct(cube: Cube | ArrayLike, pair: Pair | str, method: str = "auto", **given: Any) -> Floats:
    """Turn (rows, columns, few bands) into float32 (rows, columns, many bands), with NaN at no-data.

    `pair` may be a built-in sensor's name.
    `given` holds the method's parameters and fields of `Options`, such as `window` and `bands`.
    """
    if given.get("expected_error") or given.get("codes"):
        raise InvalidInput(
            "`reconstruct` gives one array. For codes or the expected error beside it, "
            "pass the same arguments to `spectralift.Reconstruction` and read its `outputs`.",
            "invalid_parameter",
        )
    return np.asarray(_InMemory(cube, pair, method, **given).cube)


class Reconstruction:
    """Outputs that are computed as they are read, so that they need not fit in memory.

    `given` holds the method's parameters and the fields of `Options`, which say what `outputs` has. Pass an
    output to `spectralift.write` or `np.asarray`. Read the result first: the smaller outputs are kept as it
    is computed, so no strip is computed twice.
    """

    _factored = True

    def __init__(
        self,
        cube: Cube | ArrayLike,
        pair: Pair | str,
        method: str = "auto",
        *,
        on_progress: OnProgress = ignore_progress,
        **given: Any,
    ) -> None:
        if isinstance(pair, str) and sensor_of(pair):
            pair = built_in_pair(pair)
        if not isinstance(pair, Pair):
            raise InvalidInput(
                "Give a Pair or the name of a built-in sensor, such as `sentinel-2a`. "
                "`spectralift.Pair.load(path)` opens a pair's file."
            )
        options, params = Options.split(given)
        self._input, self._pair, self._on_progress = as_cube(cube), pair, on_progress
        self._reference = None if options.reference is None else as_cube(options.reference)
        self._again = partial(Reconstruction, self._input, pair, method, on_progress=on_progress, **given)
        truth = self._reference.info if self._reference else None
        request = check_request(self._input.info, pair.record, method, params, options, truth)
        self._input = as_seen(self._input, pair, options.match)
        self._pair = pair = pair.on_bands(request.pair_bands)
        self.plan = make_plan(self._input, pair, request, self._factored)
        self._edges = [top - request.corner[0] for top, _ in self.plan.strips] + [len(request.window[0])]
        self._reports: dict[int, StripReport] = {}
        self._last: dict[int, Floats] = {}
        # Scoring reads the result again, so with a reference that is kept too.
        self._kept = {
            name: scratch(self._shape(name), info.dtype)
            for name, info in request.outputs.items()
            if name != "cube" or self._reference
        }

    @property
    def outputs(self) -> dict[OutputName, Cube]:
        """`cube`, and whichever of `expected_error`, `indices` and `weights` were asked for."""
        plan, outputs = self.plan, {}
        for name, info in plan.request.outputs.items():
            data: Raster = Lazy(self._shape(name), info.dtype, partial(self._read, name))
            if name == "cube" and plan.basis:
                data = Factored(data, expansion(self._pair, plan), plan.nonnegative)
            outputs[name] = Cube(data, info)
        return outputs

    @property
    def cube(self) -> Cube:
        """The result."""
        return self.outputs["cube"]

    @cached_property
    def expected_error(self) -> Cube:
        """One band: each pixel's expected root mean square error, in the result's units.

        Unless `expected_error=True` was given, this takes a pass of its own.
        """
        asked = self if self.plan.request.options.expected_error else self._again(expected_error=True)
        return asked.outputs["expected_error"]

    def report(self) -> Report:
        """The expected error, the noise and, with a reference, the metrics. Those need every strip."""
        metrics = self._reference and score(self.plan.request, self.cube, self._reference)
        report = summarise(self.plan, list(self._reports.values())).replace(metrics=metrics)
        return with_expected_error(report, self._input, self._pair, self.plan)

    def _shape(self, name: OutputName) -> tuple[int, int, int]:
        """Of what the strips hold for an output."""
        shape = self.plan.request.outputs[name].shape
        return (*shape[:2], self.plan.depth) if name == "cube" else shape

    def _read(self, name: OutputName, rows: slice, columns: slice) -> Array:
        strips = range(bisect_right(self._edges, rows.start) - 1, bisect_right(self._edges, rows.stop - 1))
        if name in self._kept:
            self._complete(strips)
            return self._kept[name][rows, columns]
        out = np.empty((rows.stop - rows.start, *self._shape(name)[1:]), np.float32)
        for index in strips:
            top, bottom = self._edges[index : index + 2]
            first, last = max(top, rows.start), min(bottom, rows.stop)
            part = out[first - rows.start : last - rows.start]
            if (first, last) == (top, bottom) and index not in self._last:
                self._compute(index, part)
                continue
            if index not in self._last:
                # A reader's next rows most likely fall in this strip too.
                self._last.clear()
                self._last[index] = self._compute(index)
            part[:] = self._last[index][first - top : last - top]
        return out[:: rows.step, columns]

    def _complete(self, strips: range) -> None:
        for index in strips:
            if index not in self._reports:
                self._compute(index)

    def _compute(self, index: int, out: Floats | None = None) -> Floats:
        strip = run_strip(self._input, self._pair, self.plan, index, out)
        for name, kept in self._kept.items():
            kept[strip.top : self._edges[index + 1]] = strip.outputs[name]
        self._reports[index] = strip.report
        if len(self._reports) == len(self.plan.strips):
            # A result with no valid pixel fails here, before a writer can finish its file.
            summarise(self.plan, list(self._reports.values()))
        self._on_progress(Progress(stage="strips", done=len(self._reports), total=len(self.plan.strips)))
        return strip.outputs["cube"]


class _InMemory(Reconstruction):
    """All spectra are wanted at once, so the methods write them where they belong."""

    _factored = False
