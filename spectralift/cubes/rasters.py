"""Lazy rasters: values that are made or decoded one window at a time."""

import math
import os
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from spectralift.cubes.cube import Raster

Array = NDArray[Any]
Allocate = Callable[[tuple[int, ...], DTypeLike], Array]

SCRATCH_IN_MEMORY = 96 << 20
_THIN_BLOCK_ROWS = 16
_SMALL_BLOCK_BYTES = 32 << 20


class Lazy:
    """`fetch` gets two slices that are in range and not empty, with their start, stop and a positive step."""

    def __init__(
        self, shape: tuple[int, ...], dtype: DTypeLike, fetch: Callable[[slice, slice], Array]
    ) -> None:
        self.shape, self.dtype, self._fetch = shape, np.dtype(dtype), fetch

    def __getitem__(self, window: tuple[slice, slice], /) -> Array:
        rows, columns = (range(size)[part] for size, part in zip(self.shape, window, strict=False))
        if not (rows and columns):
            return np.empty((len(rows), len(columns), *self.shape[2:]), self.dtype)
        down, across = (1 if span.step > 0 else -1 for span in (rows, columns))
        return self._fetch(as_slice(rows[::down]), as_slice(columns[::across]))[::down, ::across]


def as_slice(span: range) -> slice:
    return slice(span[0], span[-1] + 1, span.step)


def as_range(part: slice) -> range:
    return range(part.start, part.stop, part.step or 1)


def native(array: Array) -> Raster:
    """A view of a mapped file, with its bytes swapped on access if their order is not this machine's."""
    if array.dtype.isnative:
        return array
    dtype = array.dtype.newbyteorder("=")
    return Lazy(array.shape, dtype, lambda rows, columns: np.ascontiguousarray(array[rows, columns], dtype))


def reserve(file: IO[bytes], size: int) -> None:
    """Claim disk space before mapping it: a full disk is then an error, and not a SIGBUS later."""
    file.flush()
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)
    else:
        file.truncate(size)


def scratch(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array. A large one is a mapped temporary file, so that memory stays flat."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= SCRATCH_IN_MEMORY:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        reserve(file, size)
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))


def in_blocks(
    shape: tuple[int, int, int],
    dtype: DTypeLike,
    block: tuple[int, int],
    decode: Callable[[slice, slice, Allocate], Array],
) -> Lazy:
    """A raster stored in tiles or chunks of `block` (rows, columns), which can only be decoded whole.

    The last two rows of blocks are kept, so that thin or overlapping strips decode each block once.
    `decode` is never called from two threads at once.
    """
    height, width, bands = shape
    tall = min(block[0], height)
    small = tall * min(block[1], width) * bands * np.dtype(dtype).itemsize <= _SMALL_BLOCK_BYTES
    kept: dict[int, Array] = {}
    lock = threading.Lock()

    def block_row(top: int) -> Array:
        if top not in kept:
            if len(kept) > 1:
                del kept[next(iter(kept))]
            kept[top] = decode(slice(top, min(top + tall, height)), slice(0, width), scratch)
        return kept[top]

    def fetch(rows: slice, columns: slice) -> Array:
        aligned = rows.start % tall == 0 and (rows.stop % tall == 0 or rows.stop == height)
        narrow = 2 * (columns.stop - columns.start) < width
        with lock:
            if rows.step == columns.step == 1 and small and (aligned or narrow or tall <= _THIN_BLOCK_ROWS):
                return decode(rows, columns, np.empty)
            wanted, done = as_range(rows), 0
            out = np.empty((len(wanted), len(as_range(columns)), bands), dtype)
            while done < len(wanted):
                top = wanted[done] // tall * tall
                part = block_row(top)[wanted[done] - top : rows.stop - top : rows.step, columns]
                out[done : done + len(part)] = part
                done += len(part)
            # A finished pass holds no memory: training may keep thousands of cubes open.
            if rows.stop == height and small:
                kept.clear()
            return out

    return Lazy(shape, dtype, fetch)


def resampled(raster: Raster, size: tuple[int, ...], shape: tuple[int, ...], dtype: DTypeLike) -> Raster:
    """A raster of `size` (rows, columns) on a grid of `shape` over the same ground, by nearest neighbour."""
    if size[:2] == shape[:2]:
        return raster

    def fetch(*window: slice) -> Array:
        down, across = (
            (2 * np.arange(part.start, part.stop, part.step) + 1) * old // (2 * new)
            for part, old, new in zip(window, size, shape, strict=False)
        )
        source = raster[slice(down[0], down[-1] + 1), slice(across[0], across[-1] + 1)]
        return source.take(across - across[0], axis=1).take(down - down[0], axis=0)

    return Lazy(shape, dtype, fetch)
