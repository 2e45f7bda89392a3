"""`auto`'s small networks. `kernels/network.py` says what they see."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.kernels.sizes import DEPTH, WIDTH
from spectralift.pairs.part import Part, Stored, require, require_in_range

_LARGEST_OUTPUT = 1e12
"""Outputs are squared. A trained network cannot reach a millionth of this."""


@dataclass(frozen=True, eq=False)
class Corrector(Part):
    """An ensemble that predicts what the linear map gets wrong."""

    networks: Annotated[Floats, Stored("clean_networks", "correctors", "corrector rows", WIDTH)]
    basis: Annotated[Floats, Stored("clean_basis", WIDTH - 1, "many")]
    """A correction is a network's outputs times this. Rows that are not needed are zero, and come last."""

    def check(self, inputs: Doubles) -> None:
        weights = np.abs(self.networks, dtype=np.float64)
        bound = weights[:, : -DEPTH * WIDTH].sum(1, keepdims=True)  # of each unit, for inputs of size 1
        for layer in np.split(weights[:, -DEPTH * WIDTH :], DEPTH, axis=1):
            bound = bound @ layer
        require(
            bound.max() < _LARGEST_OUTPUT, "clean_networks holds weights so large that results would overflow"
        )
        require_in_range("clean_basis", inputs, self.basis, max(1, bound.max() / 1e6))
