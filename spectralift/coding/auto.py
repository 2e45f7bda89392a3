"""`auto`: the default method."""

import numpy as np

from spectralift.coding import linear
from spectralift.coding.noise import Statistics
from spectralift.cubes.cube import Floats
from spectralift.pair import Pair


def margin(noisy: bool) -> int:
    """How many pixels around a pixel bear on its result."""
    return 0


def describe(pair: Pair, noisy: bool) -> str:
    return "Wiener filter, linear map" if noisy else "linear map"


def run(
    values: Floats,
    top: int,
    pair: Pair,
    statistics: Statistics,
    noisy: bool,
    out: Floats,
    errors: Floats | None,
) -> None:
    """Fill `out` and `errors` for the rows of `values` from `top` on."""
    linear.prepare(pair, statistics, noisy)(values[top : top + len(out)], out)
    if errors is not None:
        errors[:] = np.abs(out).mean(2) * pair.arrays["relative_error"][0]
