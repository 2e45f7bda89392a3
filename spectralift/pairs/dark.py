"""The dark level of a real sensor: haze or a black offset, which no linear map can follow."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.pairs.part import Part, Stored, require, require_in_range


@dataclass(frozen=True, eq=False)
class DarkLevel(Part):
    low: Annotated[Floats, Stored("low_dark", "few")]
    """Taken off the input."""
    high: Annotated[Floats, Stored("high_dark", "many")]
    """Added to the result."""
    gauge: Annotated[Floats, Stored("dark_gauge", "few")]
    """A cube's mean spectrum times this tells how many of the training cubes' units it has."""

    def units(self, cells: Floats) -> float:
        """What the gauge reads for a sample of (cells, pixels, bands)."""
        return float(np.nanmean(cells, (0, 1), np.float64) @ self.gauge) if len(cells) else 0.0

    def check(self, inputs: Doubles) -> None:
        units = np.abs(inputs @ self.gauge).max()
        require(units * np.abs(self.low).max() < 1e6 * np.abs(inputs).max(), "low_dark dwarfs its input")
        require_in_range("high_dark", self.high, units)
