"""How far off a result is expected to be, as one figure and in plain words."""

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.options import Options
from spectralift.reconstruction.plan import Plan
from spectralift.reconstruction.report import Report
from spectralift.reconstruction.strips import run_strip
from spectralift.rounding import ceil_div

_PIXELS, _VALUES = 1 << 15, 1 << 23
"""Of a result with more pixels or more values, about so many are looked at."""
_WINDOWS, _WIDEST = 16, 128


def with_expected_error(report: Report, cube: Cube, pair: Pair, plan: Plan) -> Report:
    """The report with the root mean square of the expected-error map, over an even sample of the result."""
    rows, columns = plan.request.window
    height, width, most = len(rows), len(columns), min(_PIXELS, _VALUES // pair.record.high.bands)
    if height * width > most:
        height = min(height, ceil_div(most, _WINDOWS * min(width, _WIDEST)))
        width = min(width, ceil_div(most, _WINDOWS * height))
    down, across = len(rows) // height, len(columns) // width
    squares = np.zeros(3)
    # Under cloud the first windows may find no valid pixel.
    for count in (_WINDOWS, 16 * _WINDOWS):
        # Steps of the golden ratio spread the windows across the columns.
        steps = np.arange(min(count, down * across)) + 0.5
        for top, left in zip(steps / len(steps) * down, steps * 0.618 % 1 * across, strict=True):
            corner = rows[int(top) * height], columns[int(left) * width]
            squares += _squares(cube, pair, plan, (*corner, height, width))
        if squares[0]:
            error, size = np.sqrt(squares[1:] / squares[0]).tolist()
            summary = _in_words(error, size, plan, pair)
            return report.replace(
                expected_rmse=error, summary=" ".join(filter(None, [summary, plan.warning]))
            )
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


def _in_words(error: float, size: float, plan: Plan, pair: Pair) -> str:
    figure = f"{float(f'{error:.2g}'):g}"  # two digits, and 180 rather than 1.8e+02
    unit = " in reflectance" if (pair.record.reflectance or 0) * plan.units == 1 else ""
    share = f", which is {error / size:.1%} of a typical value" if size else ""
    words = f"Expect an error of about {figure}{unit} (root mean square){share}."
    if (unfamiliar := plan.unfamiliar) >= 0.25:
        words += f" It may be larger: {unfamiliar:.0%} of the pixels are unlike anything that the pair knows."
    return words
