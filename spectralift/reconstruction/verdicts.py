"""Whether a derived value is a finding: its expected error beside its spread over the scene."""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.reconstruction.report import DerivedReport

_FEWEST_PIXELS = 5
# fmt: off
_VERDICTS = (
    (1 / 3, "measured", "The sensor measured it, so its differences over the scene are real."),
    (1, "constrained", "The sensor constrains it: large differences are real, and small ones may not be."),
    (np.inf, "unseen", "The sensor cannot see it in this scene. Its values are a guess, and not a finding."),
)
# fmt: on
"""The largest ratio of error to spread for each."""


def judge(name: str, values: Floats, errors: Floats) -> DerivedReport:
    """Quantiles are used, since a ratio of two dark bands can take any value in a few pixels."""
    known = np.isfinite(values) & np.isfinite(errors)
    error = spread = verdict = None
    words = "no pixel has a value."
    if known.any():
        error = float(np.median(errors[known]))
        words = f"the error is about {in_figures(error)}. The pixels are too few to have a spread."
    if error is not None and known.sum() >= _FEWEST_PIXELS:
        spread = float(np.ptp(np.quantile(values[known], (1 / 6, 5 / 6)))) / 2
        ratio = error / spread if spread else np.inf
        verdict, meaning = next(row[1:] for row in _VERDICTS if ratio <= row[0])
        words = f"the error is about {in_figures(error)}, beside a spread of {in_figures(spread)}. {meaning}"
    return DerivedReport(name=name, error=error, spread=spread, verdict=verdict, summary=f"{name}: {words}")


def in_figures(value: float) -> str:
    """Two digits, and 180 rather than 1.8e+02."""
    return f"{float(f'{value:.2g}'):g}"
