"""The two coupled dictionaries, which the sparse coders use."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.pairs.part import Part, Stored, require, require_in_range


@dataclass(frozen=True, eq=False)
class Dictionaries(Part):
    high: Annotated[Floats, Stored("high_atoms", "many", "atoms")]
    """In the units of the many-band training cubes."""
    low: Annotated[Floats, Stored("low_atoms", "few", "atoms")]
    """In the units of the few-band cubes."""

    def check(self, inputs: Doubles) -> None:
        lengths = np.linalg.norm(self.low.astype(np.float64), axis=0)
        require(lengths.any(), "low_atoms is all zero")
        require_in_range("low_atoms", lengths)
        # Coders scale each atom until its few-band half has length 1.
        scaled = np.abs(self.high).max(0)[lengths > 0] / lengths[lengths > 0]
        require_in_range("high_atoms", scaled, max(1, lengths.max()))
