"""A rectangle of pixels."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

from spectralift.rounding import ceil_div


class Window(NamedTuple):
    """Rows and columns of an image. They may lie outside it."""

    rows: range
    columns: range

    @classmethod
    def of(cls, image: Any) -> "Window":
        """All of an array or a cube."""
        return cls(range(image.shape[0]), range(image.shape[1]))

    @classmethod
    def around(cls, windows: Iterable["Window"]) -> "Window":
        axes = zip(*windows, strict=True)
        return cls(*(range(min(a.start for a in spans), max(a.stop for a in spans)) for spans in axes))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def widened(self, margin: int, shape: Sequence[int] | None = None) -> "Window":
        """With a margin, as far as any image of this shape goes."""
        wider = Window(*(range(span.start - margin, span.stop + margin) for span in self))
        return wider.clipped(shape) if shape else wider

    def clipped(self, shape: Sequence[int]) -> "Window":
        """The part that lies on an image of this shape, or else the image's nearest row or column."""
        axes = zip(self, shape, strict=False)
        return Window(*(range(min(max(a.start, 0), end - 1), max(min(a.stop, end), 1)) for a, end in axes))

    def corner(self, outer: "Window | None" = None) -> tuple[int, int]:
        """The first row and column in the image, or in an array that holds `outer`."""
        top, left = (outer.rows.start, outer.columns.start) if outer else (0, 0)
        return self.rows.start - top, self.columns.start - left

    def slices(self, outer: "Window | None" = None) -> tuple[slice, slice]:
        """Where the window lies in the image, or in an array that holds `outer`."""
        top, left = self.corner(outer)
        return slice(top, top + len(self.rows)), slice(left, left + len(self.columns))

    def tiles(self, height: int, width: int) -> list["Window"]:
        """Equal parts of at most this size, row by row."""
        return [Window(*tile) for tile in product(parts(self.rows, height), parts(self.columns, width))]


def parts(span: range, most: int) -> list[range]:
    """A span in equal parts of at most this length."""
    count = ceil_div(len(span), most)
    return [span[a:b] for a, b in pairwise(len(span) * part // count for part in range(count + 1))]
