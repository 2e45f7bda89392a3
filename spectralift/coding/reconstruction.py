"""Reconstruct in this process: into one array, or strip by strip as a result is read."""

from bisect import bisect_right
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.coding.plan import make_plan
from spectralift.coding.report import Report, StripReport
from spectralift.coding.request import check_request
from spectralift.coding.strips import run_strip, summarise
from spectralift.cubes.cube import ALL, Cube, CubeInfo, Floats, as_cube
from spectralift.cubes.rasters import Lazy
from spectralift.errors import InvalidInput
from spectralift.pair import Pair
from spectralift.progress import OnProgress, Progress, ignore_progress


def reconstruct(cube: Cube | ArrayLike, pair: Pair, method: str = "auto", **params: Any) -> Floats:
    """Turn (rows, columns, few bands) into float32 (rows, columns, many bands), with NaN at no-data."""
    return Reconstruction(cube, pair, method, **params).cube.data[ALL, ALL]


class Reconstruction:
    """A result that is computed as it is read, so that it need not fit in memory.

    `cube` is the result, and `expected_error` has one band: each pixel's expected root mean square error, in
    the result's units. Pass either to `spectralift.write` or `np.asarray`.
    """

    def __init__(
        self,
        cube: Cube | ArrayLike,
        pair: Pair,
        method: str = "auto",
        *,
        reference: Cube | ArrayLike | None = None,
        on_progress: OnProgress = ignore_progress,
        **params: Any,
    ) -> None:
        if not isinstance(pair, Pair):
            raise InvalidInput("Give a Pair here. `spectralift.Pair.load(path)` opens a pair's file.")
        self._input, self._pair, self._on_progress = as_cube(cube), pair, on_progress
        self._reference = None if reference is None else as_cube(reference)
        truth = self._reference.info if self._reference else None
        request = check_request(self._input.info, pair.record, method, params, truth)
        self.plan = make_plan(self._input, pair, request, self._reference)
        self._reports: dict[int, StripReport] = {}
        self._last: dict[tuple[int, bool], Floats] = {}

    @property
    def cube(self) -> Cube:
        return self._lazy(self.plan.request.result, errors=False)

    @property
    def expected_error(self) -> Cube:
        result = self.plan.request.result
        info = CubeInfo(
            shape=(*result.shape[:2], 1), dtype="float32", crs=result.crs, transform=result.transform
        )
        return self._lazy(info, errors=True)

    def report(self) -> Report:
        """The noise that was found and, with a reference, the metrics. Those need every strip computed."""
        if self._reference:
            for index in range(len(self.plan.strips)):
                if index not in self._reports:
                    self._strip(index, errors=False)
        return summarise(self.plan, (self._reports[index] for index in sorted(self._reports)))

    def _lazy(self, info: CubeInfo, errors: bool) -> Cube:
        def fetch(rows: slice, columns: slice) -> Floats:
            return self._read(rows.start, rows.stop, errors)[:: rows.step, columns]

        return Cube(Lazy(info.shape, np.float32, fetch), info)

    def _read(self, start: int, stop: int, errors: bool) -> Floats:
        _, columns, bands = self.plan.request.result.shape
        out = np.empty((stop - start, columns, 1 if errors else bands), np.float32)
        tops = [top for top, _ in self.plan.strips]
        for index in range(bisect_right(tops, start) - 1, bisect_right(tops, stop - 1)):
            top, bottom = self.plan.strips[index]
            first, last = max(top, start), min(bottom, stop)
            part = out[first - start : last - start]
            if (first, last) == (top, bottom) and not errors:
                self._compute(index, part, None)
            else:
                part[:] = self._strip(index, errors)[first - top : last - top]
        return out

    def _strip(self, index: int, errors: bool) -> Floats:
        """A whole strip, kept because a reader's next rows most likely fall in it too."""
        if (index, errors) not in self._last:
            top, bottom = self.plan.strips[index]
            self._last = {}
            out = np.empty((bottom - top, *self.plan.request.result.shape[1:]), np.float32)
            expected = np.empty(out.shape[:2], np.float32) if errors else None
            self._compute(index, out, expected)
            self._last = {(index, errors): out if expected is None else expected[..., None]}
        return self._last[index, errors]

    def _compute(self, index: int, out: Floats, errors: Floats | None) -> None:
        strips = self.plan.strips
        self._reports[index] = run_strip(
            self._input, self._pair, self.plan, strips[index], out, errors=errors, reference=self._reference
        )
        self._on_progress(Progress(stage="strips", done=index + 1, total=len(strips)))
