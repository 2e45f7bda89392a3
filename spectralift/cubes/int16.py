"""Physical values as int16 multiples of one step, which halves a file."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.errors import InvalidInput

NODATA = -32768
MOST = 32767


def largest_size(values: NDArray[np.float32]) -> float:
    """The largest absolute value among those that are finite, or 0."""
    size = max(np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0))
    return float(size if size < np.inf else np.abs(values[np.isfinite(values)]).max(initial=0))


def finest_scale(peak: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that brings `peak` within int16."""
    needed = peak / MOST or 1.0
    power = math.floor(math.log10(needed))
    return next(step for digit in (1, 2, 5, 10) if (step := float(f"{digit}e{power}")) >= needed)


def require_fit(peak: float, scale: float) -> None:
    if peak / scale >= MOST + 0.5:
        raise InvalidInput(
            f"With scale={scale:g}, int16 holds values up to {MOST * scale:g}, but the cube has one of "
            f"{peak:g}. Give a larger scale, or none.",
            "invalid_parameter",
        )


def round_steps(steps: NDArray[np.float32], scale: float, out: NDArray[Any], signed: bool = True) -> None:
    """Round values that have been divided by `scale` into `out`. They are overwritten."""
    if not -MOST <= (steps.min(initial=0) if signed else 0) <= steps.max(initial=0) <= MOST:
        require_fit(largest_size(steps) * scale, scale)
        np.copyto(steps, np.float32(NODATA), where=~np.isfinite(steps))
    np.rint(steps, out=out, casting="unsafe")
