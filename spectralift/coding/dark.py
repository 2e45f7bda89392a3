"""The dark level of a real sensor: haze or a black offset, which no linear map can follow.

A fixed offset would break scale freedom. So it is given in the units of the training cubes, and a gauge reads
from a cube's mean spectrum how many of those units the cube has.
"""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.pair import Pair


def dark_units(cells: Floats, pair: Pair) -> float:
    """How many times the pair's dark level a sample of (cells, 16, bands) has: 0 if the pair has none."""
    if "dark_gauge" not in pair.arrays or not len(cells):
        return 0.0
    return float(np.nanmean(cells, (0, 1), np.float64) @ pair.arrays["dark_gauge"])


def without_dark(values: Floats, pair: Pair, units: float) -> Floats:
    """Input less its dark level. A pixel of zeros is fill, and stays zero."""
    if not units:
        return values
    return values - values.any(-1, keepdims=True) * (pair.arrays["low_dark"] * np.float32(units))


def add_dark(out: Floats, values: Floats, pair: Pair, units: float) -> None:
    """Give the result for `values`, from which `without_dark` took it, the many-band side's dark level."""
    if units:
        np.add(
            out, pair.arrays["high_dark"] * np.float32(units), out=out, where=values.any(-1, keepdims=True)
        )
