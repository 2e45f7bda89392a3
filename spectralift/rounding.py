"""Whole-number division that rounds up, for counting tiles, strips and vectors."""

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np

Count = TypeVar("Count", int, "np.ndarray")


def ceil_div(count: Count, size: Count | int) -> Count:
    """How many groups of `size` it takes to hold `count`."""
    return (count + size - 1) // size


def round_up(count: int, size: int) -> int:
    """The smallest multiple of `size` that is at least `count`."""
    return ceil_div(count, size) * size
