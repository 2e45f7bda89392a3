"""Files that are a header and then blocks of bare values, such as npy and uncompressed tiled TIFF.

Every byte's place is known before any value is read. So threads can make blocks side by side, and any range
of the file can be sent without making the rest.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self, TypeVar

import numpy as np

from spectralift.cubes.cube import STRIP_BYTES, Cube, Raster
from spectralift.cubes.factored import Factored, unpack
from spectralift.cubes.rasters import Array, reserve
from spectralift.kernels.threads import in_chunks, one_blas_thread
from spectralift.rounding import ceil_div, round_up

T = TypeVar("T")
U = TypeVar("U")
_TILE_SIDE = 128
_PIECE_BYTES = 2 << 20
"""A block is made in pieces of about this size, which are still in the cache when they are written."""


def tile_height(columns: int, pixel_bytes: int) -> int:
    """A row of tiles is read at once, so a wide cube of many bands gets low tiles."""
    fitting = 2 * STRIP_BYTES // (columns * pixel_bytes)
    return min(_TILE_SIDE, 1 << max(16, fitting).bit_length() - 1)


def ahead(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Like `map`, but another thread works on the next item while the caller uses a result."""
    with ThreadPoolExecutor(1, thread_name_prefix="ahead") as pool:
        waiting = []
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 1:
                yield waiting.pop(0).result()
        yield from (last.result() for last in waiting)


@dataclass(frozen=True)
class Blocks:
    """A cube's little-endian values in blocks of `height` × `width` pixels, which follow row by row."""

    cube: Cube
    height: int
    width: int
    planar: bool
    """Whether a block holds one band after another, and is padded to its full size at the cube's edges."""

    @classmethod
    def of_pixels(cls, cube: Cube) -> Self:
        """The values in C order."""
        _, columns, bands = cube.shape
        pixels = ceil_div(_PIECE_BYTES, bands * np.dtype(cube.info.dtype).itemsize)
        return cls(cube, max(1, pixels // columns), min(pixels, columns), planar=False)

    @classmethod
    def of_tiles(cls, cube: Cube) -> Self:
        """TIFF's tiles, whose sides are multiples of 16. Those of all bands of one place lie together."""
        rows, columns, _ = cube.shape
        height = min(tile_height(columns, _read_bytes(cube)), round_up(rows, 16))
        widest = min(_TILE_SIDE**2 // height, 1024, max(16, STRIP_BYTES // (height * _read_bytes(cube))))
        return cls(cube, height, round_up(ceil_div(columns, ceil_div(columns, widest)), 16), planar=True)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.cube.info.dtype).newbyteorder("<")

    @property
    def size(self) -> int:
        """In bytes."""
        rows = self.cube.shape[0]
        return (round_up(rows, self.height) if self.planar else rows) * self._row_bytes

    def save(self, path: Path, header: bytes) -> None:
        """Write the file. Reading, making blocks and writing them overlap."""
        with path.open("w+b") as file, one_blas_thread():
            file.write(header)
            # Writing into space that is already claimed is faster.
            reserve(file, len(header) + self.size)
            for strip in ahead(self._load, self._strips(range(self.size))):
                self._save_strip(strip, file, len(header))

    def stream(self, part: range) -> Iterator[memoryview]:
        """A range of the bytes, in order. The same bytes come whatever the range.

        The cube must be cheap to read window by window, as a stored one is: little of it is held at a time.
        """
        most = max(1, STRIP_BYTES // 2 // (self.height * self.width * _read_bytes(self.cube)))
        groups = (
            row[first : first + most] for row in self._strips(part) for first in range(0, len(row), most)
        )
        for strip in map(self._load, groups):
            for top, left in strip.corners:
                at = self._offset(top, left)
                for piece in self._pieces(strip, top, left):
                    if wanted := piece[max(0, part.start - at) : max(0, part.stop - at)]:
                        yield wanted
                    at += len(piece)

    @property
    def _pixel_bytes(self) -> int:
        return self.cube.shape[2] * self.dtype.itemsize

    @property
    def _row_bytes(self) -> int:
        columns = self.cube.shape[1]
        return (round_up(columns, self.width) if self.planar else columns) * self._pixel_bytes

    def _offset(self, top: int, left: int) -> int:
        return top * self._row_bytes + left * self.height * self._pixel_bytes

    def _strips(self, part: range) -> Iterator[list[tuple[int, int]]]:
        """The corners of the blocks that hold some bytes, in groups that are read together."""
        rows, columns, _ = self.cube.shape
        line, block = self.height * self._row_bytes, self.height * self.width * self._pixel_bytes
        tops = range(
            part.start // line * self.height, min(rows, ceil_div(part.stop, line) * self.height), self.height
        )
        together = (
            1 if self.planar else max(1, STRIP_BYTES // 4 // (self.height * columns * _read_bytes(self.cube)))
        )
        for first in range(0, len(tops), together):
            yield [
                (top, left)
                for top in tops[first : first + together]
                for left in range(0, columns, self.width)
                if part.start - block < self._offset(top, left) < part.stop
            ]

    def _load(self, corners: list[tuple[int, int]]) -> "_Strip":
        (tops, lefts), data = zip(*corners, strict=True), self.cube.data
        raster: Raster = data.coefficients if isinstance(data, Factored) else data
        top, left = tops[0], min(lefts)
        values = raster[slice(top, tops[-1] + self.height), slice(left, max(lefts) + self.width)]
        return _Strip(corners, top, left, values)

    def _pieces(self, strip: "_Strip", top: int, left: int) -> Iterator[memoryview]:
        """The bytes of one block."""
        data, bands = self.cube.data, self.cube.shape[2]
        values = strip.values[top - strip.top :, left - strip.left :][: self.height, : self.width]
        if not self.planar:
            if isinstance(data, Factored):
                values = replace(data, coefficients=values)[:, :]
            yield _bytes(values, self.dtype)
            return
        values = unpack(values)
        if values.shape[:2] != (self.height, self.width):
            values = np.pad(
                values, [(0, self.height - len(values)), (0, self.width - values.shape[1]), (0, 0)]
            )
        pixels = values.reshape(-1, values.shape[2])
        step = max(1, _PIECE_BYTES // (4 * len(pixels)))
        for first in range(0, bands, step):
            out = np.empty((min(step, bands - first), len(pixels)), self.cube.info.dtype)
            if isinstance(data, Factored):
                data.with_bands(slice(first, first + step)).expand(pixels, out, planar=True)
            else:
                for start in range(0, len(pixels), 512):  # A transposition is fast while it fits the cache.
                    out[:, start : start + 512] = pixels[start : start + 512, first : first + step].T
            yield _bytes(out, self.dtype)

    def _save_strip(self, strip: "_Strip", file: IO[bytes], start: int) -> None:
        turn = threading.Lock()

        def save_block(index: int, _: int) -> None:
            at = start + self._offset(*strip.corners[index])
            for piece in self._pieces(strip, *strip.corners[index]):
                if turn.locked() and hasattr(os, "pread"):
                    # One thread writes at a time, and much of a write goes to finding memory for its pages.
                    # A read of the empty space finds that memory meanwhile.
                    os.pread(file.fileno(), len(piece), at)
                with turn:
                    file.seek(at)
                    at += file.write(piece)

        in_chunks(save_block, len(strip.corners), 1)


@dataclass(frozen=True)
class _Strip:
    corners: list[tuple[int, int]]
    top: int
    left: int
    values: Array
    """The cube's values from (top, left) on, or their coefficients."""


def _read_bytes(cube: Cube) -> int:
    """What a pixel takes while its strip is in memory."""
    if isinstance(cube.data, Factored):
        return 4 * len(cube.data.basis)
    return cube.shape[2] * np.dtype(cube.info.dtype).itemsize


def _bytes(values: Array, dtype: np.dtype[Any]) -> memoryview:
    return np.ascontiguousarray(values, dtype).reshape(-1).view(np.uint8).data
