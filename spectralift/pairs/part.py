"""What every part of a pair can do: name its arrays, check them, and load them from a pair's file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Doubles, Floats
from spectralift.errors import InvalidInput

LARGEST = 1e30
"""No part may take typical input further than this, which leaves float32 room for brighter pixels."""


class Stored:
    """Annotates an array of a part with its name in the pair's file, and a size or a name for each axis.

    The record gives the sizes of `few`, `many` and `atoms`. An axis of any other name may have any size, but
    the same one throughout the part. A file may lack an array whose default is None.
    """

    def __init__(self, name: str, *axes: str | int) -> None:
        self.name, self.axes = name, axes


def require(sound: Any, fault: str) -> None:
    if not sound:
        raise InvalidInput(f"The pair cannot be used: {fault}.", "invalid_dictionary")


def require_in_range(name: str, *factors: Any) -> None:
    """Refuse an array if the product of these factors' largest values would overflow."""
    size = np.prod([np.abs(factor).max(initial=0) for factor in factors], dtype=np.float64)
    require(size < LARGEST, f"{name} holds values so large that results would overflow")


@dataclass(frozen=True, eq=False)
class Part:
    _layout: ClassVar[dict[str, Stored]]

    def __init_subclass__(cls) -> None:
        cls._layout = {field: hint.__metadata__[0] for field, hint in cls.__annotations__.items()}

    @classmethod
    def names(cls) -> list[str]:
        """Of this part's arrays in a pair's file."""
        return [stored.name for stored in cls._layout.values()]

    @classmethod
    def load(cls, arrays: Mapping[str, Floats], sizes: Mapping[str, int]) -> Self:
        """The part among a file's arrays. Kernels do not check bounds, so every shape must fit."""
        known, found = dict(sizes), {}
        for entry in fields(cls):
            name, axes = cls._layout[entry.name].name, cls._layout[entry.name].axes
            if name not in arrays:
                require(entry.default is None, f"the array {name} is missing")
                continue
            shape = arrays[name].shape
            wanted = [
                known.setdefault(axis, size) if isinstance(axis, str) else axis
                for axis, size in zip(axes, shape, strict=False)
            ]
            fits = len(shape) == len(axes) and list(shape) == wanted and all(shape)
            require(fits, f"the shape of {name}, {shape}, does not fit the pair's record")
            found[entry.name] = arrays[name]
        return cls(**found)

    def check(self, inputs: Doubles) -> None:
        """Raise `InvalidInput` unless results are finite for typical `inputs`, (spectra, few bands)."""

    def arrays(self) -> dict[str, Floats]:
        """By their names in a pair's file."""
        return {stored.name: array for _, stored, array in self._present()}

    def spread_over(self, bands: int, known: NDArray[np.intp]) -> Self:
        """The part for `bands` many bands, of which its own are those at `known`. The others get zeros."""
        changes = {}
        for field, stored, array in self._present():
            if "many" in stored.axes:
                axis = stored.axes.index("many")
                whole = np.zeros((*array.shape[:axis], bands, *array.shape[axis + 1 :]), np.float32)
                whole.swapaxes(0, axis)[known] = array.swapaxes(0, axis)
                changes[field] = whole
        return replace(self, **changes)

    def _present(self) -> Iterator[tuple[str, Stored, Floats]]:
        for field, stored in self._layout.items():
            if (array := getattr(self, field)) is not None:
                yield field, stored, array
