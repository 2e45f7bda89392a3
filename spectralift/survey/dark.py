"""Take a pair's dark level off the input, and put it on the result, `units` times as it was learned."""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.pairs.pair import Pair


def without_dark(values: Floats, pair: Pair, units: float) -> Floats:
    """Input less its dark level. A pixel of zeros is fill, and stays zero."""
    if pair.dark is None or not units:
        return values
    return values - values.any(-1, keepdims=True) * (pair.dark.low * np.float32(units))


def add_dark(out: Floats, values: Floats, units: float, level: Floats | None) -> None:
    """Add `level`, the many-band side's dark level, to the result for `values`."""
    if level is not None and units:
        np.add(out, level * np.float32(units), out=out, where=values.any(-1, keepdims=True))
