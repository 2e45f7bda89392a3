"""What can be checked about a training before any pixel is read. Free of numba."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spectralift.coding.bands import pick_bands
from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.sensors import Sensor, sensor_response
from spectralift.errors import InvalidInput
from spectralift.methods import LEARNERS
from spectralift.methods.coders import checked_sparsity
from spectralift.methods.learners import TrainingParams
from spectralift.pair import Side
from spectralift.prior.pairs import prior_bands


def check_training(
    high: Sequence[CubeInfo],
    low: Sequence[CubeInfo] | None,
    sensor: Sensor | None,
    method: str,
    params: Mapping[str, Any],
) -> TrainingParams:
    """The parsed parameters if the cubes fit together; otherwise raises `InvalidInput`."""
    parsed = LEARNERS.parse(method, params)
    if not high and (low or sensor is None):
        raise InvalidInput("Training needs at least one hyperspectral cube, or a sensor alone.")
    if sensor and not high:
        checked_sparsity(parsed.sparsity, prior_bands(sensor)[1].bands, parsed.atoms)
        return parsed
    side, _ = common_bands(high, "Hyperspectral")
    if sensor is not None and low is None:
        bands = sensor_response(sensor, side.wavelengths, np.ones(side.bands, bool)).matrix.shape[1]
    elif low is not None and sensor is None:
        _check_sizes(high, low)
        bands = common_bands(low, "Few-band")[0].bands
    else:
        raise InvalidInput(
            "Give either a few-band cube for each hyperspectral cube, or a sensor, and not both."
        )
    checked_sparsity(parsed.sparsity, bands, parsed.atoms)
    return parsed


def common_bands(cubes: Sequence[CubeInfo], kind: str) -> tuple[Side, list[tuple[int, ...]]]:
    """The first cube's bands, and where each cube has them."""
    first = cubes[0]
    side = Side(
        bands=first.shape[2], wavelengths=first.wavelengths, fwhm=first.fwhm, band_names=first.band_names
    )
    return side, [pick_bands(info, side, f"{kind} cube {n}", "the first") for n, info in enumerate(cubes, 1)]


def _check_sizes(high: Sequence[CubeInfo], low: Sequence[CubeInfo]) -> None:
    if len(high) != len(low):
        raise InvalidInput(
            f"There are {len(high)} hyperspectral cubes and {len(low)} few-band cubes. Give them in pairs.",
            "size_mismatch",
        )
    for number, (many, few) in enumerate(zip(high, low, strict=True), 1):
        if many.shape[:2] != few.shape[:2]:
            raise InvalidInput(
                f"The cubes of pair {number} differ in size: {many.shape[0]}×{many.shape[1]} and "
                f"{few.shape[0]}×{few.shape[1]} pixels. Bring them to one grid first.",
                "size_mismatch",
            )
