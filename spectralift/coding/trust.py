"""How far off a result is expected to be, as one figure and in plain words."""

import numpy as np

from spectralift.coding.cells import evenly
from spectralift.coding.options import Options
from spectralift.coding.plan import Plan
from spectralift.coding.report import Report
from spectralift.coding.strips import run_strip
from spectralift.cubes.cube import Cube
from spectralift.pair import Pair
from spectralift.rounding import ceil_div

_PIXELS, _RUNS, _WIDEST = 1 << 15, 8, 4096
"""About so many pixels of a larger result are looked at, in so many runs of rows."""


def with_expected_error(report: Report, cube: Cube, pair: Pair, plan: Plan) -> Report:
    """The report with the root mean square of the expected-error map, over an even sample of the result."""
    rows, columns = plan.request.window
    width = min(len(columns), _WIDEST)
    height = len(rows) if len(rows) * width <= _PIXELS else ceil_div(_PIXELS, _RUNS * width)
    squares = np.zeros(3)
    # Under cloud the first runs may find no valid pixel.
    for runs in (_RUNS, 8 * _RUNS):
        tops = rows.start + height * evenly(len(rows) // height, runs)
        lefts = np.resize(columns.start + width * evenly(len(columns) // width, runs), len(tops))
        for top, left in zip(tops.tolist(), lefts.tolist(), strict=True):
            squares += _squares(cube, pair, plan, (top, left, height, width))
        if squares[0]:
            error, size = np.sqrt(squares[1:] / squares[0]).tolist()
            summary = _in_words(error, size, report.unfamiliar, pair)
            return report.replace(expected_rmse=error, summary=summary)
    return report


def _squares(cube: Cube, pair: Pair, plan: Plan, window: tuple[int, int, int, int]) -> tuple[float, ...]:
    """A window's valid pixels, their squared expected errors, and their mean squared values."""
    top, _, height, _ = window
    request = plan.request.for_outputs(Options(window=window, expected_error=True))
    made = run_strip(
        cube, pair, plan.replace(request=request, basis=None, strips=((top, top + height),)), 0
    ).outputs
    errors, spectra = np.asarray(made["expected_error"])[..., 0], np.asarray(made["cube"])
    valid = np.isfinite(errors)
    values = np.delete(spectra[valid], pair.record.high.missing, axis=1).astype(np.float64)
    return valid.sum(), np.square(errors[valid], dtype=np.float64).sum(), np.square(values).mean(1).sum()


def _in_words(error: float, size: float, unfamiliar: float, pair: Pair) -> str:
    figure = (
        np.format_float_positional(error, 2, fractional=False, trim="-") if error > 1e-6 else f"{error:.1e}"
    )
    unit = " in reflectance" if pair.record.reflectance == 1 and size < 2 else ""
    share = f", which is {error / size:.1%} of a typical value" if size else ""
    words = f"Expect an error of about {figure}{unit} (root mean square){share}."
    if unfamiliar >= 0.25:
        words += f" It may be larger: {unfamiliar:.0%} of the pixels are unlike anything that the pair knows."
    return words
