"""Lazy rasters: values that are made or decoded one window at a time."""

import math
import os
import tempfile
import threading
from collections.abc import Callable
from io import BytesIO
from typing import IO, Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike, NDArray

from spectralift.cubes.cube import CubeInfo, Raster
from spectralift.cubes.scratch import Claim, keep_alive

Array = NDArray[Any]
Allocate = Callable[[tuple[int, ...], DTypeLike], Array]

SCRATCH_IN_MEMORY = 256 << 20
_TINY_BYTES = 256 << 10
_THIN_BLOCK_ROWS = 16
_in_memory: WeakValueDictionary[int, Array] = WeakValueDictionary()
_budget_lock = threading.Lock()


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


def stored_bytes(info: CubeInfo) -> int:
    return math.prod(info.shape) * np.dtype(info.dtype).itemsize


def npy_header(shape: tuple[int, ...], dtype: DTypeLike) -> bytes:
    """What makes an `.npy` file of values in C order when it is put before them."""
    header = BytesIO()
    fields = {"descr": np.lib.format.dtype_to_descr(np.dtype(dtype)), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def reserve(file: IO[bytes], size: int) -> None:
    """Claim disk space before mapping it: a full disk is then an error, and not a SIGBUS later."""
    file.flush()
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)
    else:
        file.truncate(size)


def scratch(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array. Past a budget that all share, it is a mapped temporary file."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= _TINY_BYTES:
        return np.empty(shape, dtype)
    with _budget_lock:
        if size + sum(array.nbytes for array in _in_memory.values()) <= SCRATCH_IN_MEMORY:
            array = np.empty(shape, dtype)
            _in_memory[id(array)] = array
            return array
    claim = Claim(size)
    with tempfile.TemporaryFile() as file:
        reserve(file, size)
        mapped = np.memmap(file, dtype, "r+", shape=shape)
    keep_alive(claim, mapped)
    return np.asarray(mapped)


def in_blocks(
    shape: tuple[int, ...],
    dtype: DTypeLike,
    block: tuple[int, int],
    decode: Callable[[slice, slice, Allocate], Array],
) -> Lazy:
    """A raster stored in tiles or chunks of `block` (rows, columns), which can only be decoded whole.

    The last two runs of blocks are kept, so that thin strips and neighbouring windows decode each block
    once. `decode` is never called from two threads at once.
    """
    height, width, bands = shape
    tall, wide = min(block[0], height), min(block[1], width)
    kept: dict[tuple[range, range], Array] = {}
    lock = threading.Lock()

    def through_blocks(rows: range, columns: range) -> Array:
        for box in kept:
            if all(
                part[0] in held and part[-1] in held for part, held in zip((rows, columns), box, strict=True)
            ):
                break
        else:
            if len(kept) > 1:
                del kept[next(iter(kept))]
            box = (_widened(rows, tall, height), _widened(columns, wide, width))
            kept[box] = decode(as_slice(box[0]), as_slice(box[1]), scratch)
        top, left = box[0].start, box[1].start
        return kept[box][
            rows[0] - top : rows[-1] - top + 1 : rows.step,
            columns[0] - left : columns[-1] - left + 1 : columns.step,
        ]

    def fetch(rows: slice, columns: slice) -> Array:
        down, across = as_range(rows), as_range(columns)
        thin = tall <= _THIN_BLOCK_ROWS and down.step == 1
        with lock:
            if across == _widened(across, wide, width) and (thin or down == _widened(down, tall, height)):
                return decode(rows, columns, np.empty)
            out, done = np.empty((len(down), len(across), bands), dtype), 0
            while rest := down[done:]:
                part = (
                    rest if thin else range(rest[0], min(rest.stop, (rest[0] // tall + 1) * tall), rest.step)
                )
                out[done : done + len(part)] = through_blocks(part, across)
                done += len(part)
            # A finished pass holds no memory, since training may keep thousands of cubes open.
            if (rows.stop, columns.stop) == (height, width) and tall < height:
                kept.clear()
            return out

    return Lazy(shape, dtype, fetch)


def _widened(span: range, side: int, extent: int) -> range:
    """The whole blocks of `side` that hold a span."""
    return range(span[0] // side * side, min((span[-1] // side + 1) * side, extent))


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
