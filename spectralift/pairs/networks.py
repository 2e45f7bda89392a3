"""`auto`'s two sets of small networks. `kernels/network.py` says what they see."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.kernels.sizes import CORRECTOR_VIEWS, DENOISER_VIEWS, DEPTH, WIDTH, weight_rows
from spectralift.pairs.part import Doubles, Part, Stored, require, require_in_range

_LARGEST_OUTPUT = 1e12
"""Outputs are squared. A trained network cannot reach a millionth of this."""


@dataclass(frozen=True, eq=False)
class Corrector(Part):
    """An ensemble that predicts what the linear map gets wrong."""

    networks: Annotated[Floats, Stored("clean_networks", "correctors", "corrector rows", WIDTH)]
    basis: Annotated[Floats, Stored("clean_basis", WIDTH - 1, "many")]
    """A correction is a network's outputs times this. Rows that are not needed are zero, and come last."""

    def check(self, inputs: Doubles) -> None:
        _check_networks(self.networks, self.basis, inputs, *self.names())


@dataclass(frozen=True, eq=False)
class Denoiser(Part):
    """A network that predicts what the denoising filters get wrong."""

    networks: Annotated[Floats, Stored("noisy_networks", "denoisers", "denoiser rows", WIDTH)]
    basis: Annotated[Floats, Stored("noisy_basis", WIDTH - 1, "few")]

    def check(self, inputs: Doubles) -> None:
        _check_networks(self.networks, self.basis, inputs, *self.names())
        require(np.abs(self.basis).max() < 1e6, "noisy_basis is far larger than the input that it corrects")


def network_sizes(bands: int, correctors: int, denoisers: int) -> dict[str, int]:
    """The sizes of the axes above, for input of so many bands."""
    return {
        "correctors": correctors,
        "denoisers": denoisers,
        "corrector rows": weight_rows(bands, CORRECTOR_VIEWS),
        "denoiser rows": weight_rows(bands, DENOISER_VIEWS),
    }


def _check_networks(networks: Floats, basis: Floats, inputs: Doubles, name: str, basis_name: str) -> None:
    weights = np.abs(networks, dtype=np.float64)
    bound = weights[:, : -DEPTH * WIDTH].sum(1, keepdims=True)  # of each unit, for inputs of size 1
    for layer in np.split(weights[:, -DEPTH * WIDTH :], DEPTH, axis=1):
        bound = bound @ layer
    require(bound.max() < _LARGEST_OUTPUT, f"{name} holds weights so large that results would overflow")
    require_in_range(basis_name, inputs, basis, max(1, bound.max() / 1e6))
