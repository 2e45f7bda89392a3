"""The scale of the expected error, as measured on data that the networks did not see."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.pairs.familiarity import Familiarity
from spectralift.pairs.linear import LinearMap
from spectralift.pairs.part import Part, Stored, require_in_range


@dataclass(frozen=True, eq=False)
class ErrorCalibration(Part):
    """It weighs the networks' own estimate of their error, and then their disagreement."""

    corrector: Annotated[Floats, Stored("clean_trust", 2)]

    def check(self, inputs: Doubles) -> None:
        require_in_range("clean_trust", inputs, self.corrector)


def fit_linear_error(
    high: Floats, low: Floats, linear: LinearMap, familiarity: Familiarity
) -> ErrorCalibration:
    """Without networks, a pixel's expected error is a fixed share of its whitened length."""
    inputs = low.astype(np.float64)
    lengths = np.linalg.norm(inputs @ familiarity.whitening) or 1
    error = np.linalg.norm(high - inputs @ linear.matrix) / np.sqrt(high.shape[1]) / lengths
    return ErrorCalibration(np.array([error, 0], np.float32))
