"""A tile as `auto`'s filters hold it: planes, in several views of each pixel and its surroundings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.kernels.network import RUN
from spectralift.kernels.planes import split_bands
from spectralift.kernels.simd import LANES, aligned, read_only
from spectralift.rounding import ceil_div
from spectralift.survey.noise import Statistics


@dataclass(frozen=True)
class Frame(ABC):
    """The components, or planes, in which a cube is filtered."""

    statistics: Statistics

    views: ClassVar[int]
    margin: ClassVar[int]
    """How far a pixel's context reaches."""
    rim: ClassVar[int]
    """The image gets a rim of masked pixels, where the filters may read and write."""
    tile_values: ClassVar[int]
    """About how many input values a tile holds."""

    @property
    @abstractmethod
    def forward(self) -> Doubles:
        """Takes the input, divided by its scale, to the planes."""

    @abstractmethod
    def filter(self, stack: Floats, valid: Floats, corner: tuple[int, int], width: int) -> None:
        """Turn the bands in `stack[0]` into all the views. The tile starts at the image's pixel `corner`."""

    @cached_property
    def backward(self) -> Doubles:
        """Takes the planes to the input's units."""
        return np.linalg.inv(self.forward) * self.statistics.scale


@dataclass(frozen=True)
class Tile:
    stack: Floats
    """(views, planes, rows, pitch). The first view is the best estimate of the pixels."""
    valid: Floats
    """(rows, pitch): 1, or 0 at no-data and outside the image."""
    inner: tuple[slice, slice]
    """Where the pixels that were asked for lie."""
    has_gaps: bool

    @property
    def corner(self) -> int:
        """The flat index of the first pixel that was asked for."""
        return self.inner[0].start * self.valid.shape[1] + self.inner[1].start

    def estimate(self, frame: Frame) -> Floats:
        """The best estimate in the input's units, (rows, columns, bands)."""
        return np.tensordot(self.stack[0, :, *self.inner], floats(frame.backward), (0, 0))


class Workspace:
    """Memory for one thread's tiles, kept from one to the next because fresh pages are slow."""

    def __init__(self) -> None:
        self._memory = aligned(0)

    def build(
        self, values: Floats, frame: Frame, held: Window | None = None, wanted: Window | None = None
    ) -> Tile:
        """The context of the window `wanted`, which is sound until the next call.

        `values` holds the image's window `held`. Both windows are by default all of `values`.
        """
        held = held or Window.of(values)
        wanted = wanted or held
        outer = Window(
            *(
                range(
                    max(w.start - frame.margin, h.start - frame.rim),
                    min(w.stop + frame.margin, h.stop + frame.rim),
                )
                for w, h in zip(wanted, held, strict=True)
            )
        )
        (height, width), bands = outer.shape, values.shape[2]
        # An odd count of vectors keeps neighbouring rows from competing for one set of the cache.
        pitch = (ceil_div(width, LANES) + 2 | 1) * LANES
        size = (frame.views * bands + 1) * height * pitch
        # Kernels read a little before the first plane and after the last.
        if len(self._memory) < size + 2 * RUN:
            self._memory = aligned(size + 2 * RUN)
        planes = self._memory[RUN : RUN + size].reshape(-1, height, pitch)
        valid, stack = planes[0], planes[1:].reshape(frame.views, bands, height, pitch)
        top, left = (axis.start for axis in outer.slices(held))
        gaps = split_bands(read_only(values), top, left, width, frame.statistics.scale, stack[0], valid)
        frame.filter(stack, valid, (outer.rows.start, outer.columns.start), width)
        return Tile(stack, valid, wanted.slices(outer), gaps)


def floats(array: Doubles | Floats) -> Floats:
    return np.ascontiguousarray(array, np.float32)
