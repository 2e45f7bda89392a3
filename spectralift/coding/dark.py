"""The dark level of a real sensor: haze or a black offset, which no linear map can follow.

A fixed offset would break scale freedom. So it is given in the units of the training cubes, and a gauge reads
from a cube's mean spectrum how many of those units the cube has.
"""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.pair import Pair


def dark_units(cells: Floats, pair: Pair) -> float:
    """How many times the pair's dark level a sample of (cells, 16, bands) has: 0 if the pair has none."""
    if pair.dark is None or not len(cells):
        return 0.0
    return float(np.nanmean(cells, (0, 1), np.float64) @ pair.dark.gauge)


def without_dark(values: Floats, pair: Pair, units: float) -> Floats:
    """Input less its dark level. A pixel of zeros is fill, and stays zero."""
    if pair.dark is None or not units:
        return values
    return values - values.any(-1, keepdims=True) * (pair.dark.low * np.float32(units))


def add_dark(out: Floats, values: Floats, units: float, level: Floats | None) -> None:
    """Add `level`, the many-band side's dark level, to the result for `values`."""
    if level is not None and units:
        np.add(out, level * np.float32(units), out=out, where=values.any(-1, keepdims=True))
