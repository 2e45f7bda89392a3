"""Matrix products for tall, thin operands, on the caller's thread."""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.simd import (
    AVX512,
    LANES,
    aligned,
    aligned_zeros,
    load,
    maximum,
    put,
    read_only,
    splat,
    spread,
    store_first,
    take,
    where,
)
from spectralift.kernels.sizes import WIDTH

ROWS = 8 if AVX512 else 2
"""Rows computed at once: as many as the CPU has registers for."""
_NARROW_ROWS = max(ROWS, 4)
"""The same where only one vector of columns is left."""
_RUN = 7 * WIDTH
"""Pixels that are turned at once. At a power of two, their rows would fall in the same cache sets."""

PLAIN, RECTIFY, ACCUMULATE, GATE = range(4)
"""What `multiply` does with a product: store it, store its positive part, add it to the output, or store it
where the output is positive (and zero elsewhere)."""


def padded(matrix: NDArray[Any]) -> NDArray[np.float32]:
    """An aligned copy with zero columns up to a multiple of `WIDTH`."""
    rows, columns = matrix.shape
    copy = aligned(rows, columns + -columns % WIDTH)
    copy[:, :columns] = matrix
    return copy


@kernel
def _zeros(planes: int, rows: int, columns: int) -> Any:
    return aligned_zeros(planes * rows * columns).reshape(planes, rows, columns)


@register_jitable
def scratch(planes: int, rows: int, columns: int) -> Any:
    """Zeros that start on a cache line, inside a kernel."""
    # Numba would compile the callee again for every constant that it is passed.
    return _zeros(np.int64(planes), np.int64(rows), np.int64(columns))


@inline
def _add(sums: Any, factor: Any, first: Any, second: Any) -> Any:
    return sums[0] + factor * first, sums[1] + factor * second


@inline
def _finish(out: Any, at: int, value: Any, count: int, mode: int) -> None:
    if mode == RECTIFY:
        value = maximum(value, 0.0)
    elif mode == ACCUMULATE:
        value += load(out, at)
    elif mode == GATE:
        value = where(load(out, at) > 0.0, value, 0.0)
    store_first(out, at, value, count)


@inline
def _columns(left: Any, right: Any, out: Any, layout: Any, column: int, height: int, both: bool) -> None:
    """One or `both` vectors of the product's columns, `height` rows at a time."""
    down, across, rows, depth, skip, top, mode = layout
    width, columns, last = right.shape[1], out.shape[1], rows - 1
    for row in range(0, rows, height):
        # Rows past the end repeat the last one, and are not stored.
        a, b = row * down, min(row + 1, last) * down
        c, d = min(row + 2, last) * down, min(row + 3, last) * down
        e, f = min(row + 4, last) * down, min(row + 5, last) * down
        g, h = min(row + 6, last) * down, min(row + 7, last) * down
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = (splat(0.0), splat(0.0))
        for k in range(depth):
            line, step = (skip + k) * width + column, k * across
            first = load(right, line)
            second = load(right, line + LANES) if both else first
            s0 = _add(s0, spread(left, a + step), first, second)
            s1 = _add(s1, spread(left, b + step), first, second)
            if height > 2:
                s2 = _add(s2, spread(left, c + step), first, second)
                s3 = _add(s3, spread(left, d + step), first, second)
            if height > 4:
                s4 = _add(s4, spread(left, e + step), first, second)
                s5 = _add(s5, spread(left, f + step), first, second)
                s6 = _add(s6, spread(left, g + step), first, second)
                s7 = _add(s7, spread(left, h + step), first, second)
        at, count = (top + row) * columns + column, columns - column
        sums = (s0, s1, s2, s3, s4, s5, s6, s7)
        for i in range(height):
            if row + i < rows:
                _finish(out, at + i * columns, sums[i][0], count, mode)
                if both:
                    _finish(out, at + i * columns + LANES, sums[i][1], count - LANES, mode)


@kernel
def _multiply(left: Any, right: Any, out: Any, layout: Any) -> None:
    for column in range(0, out.shape[1], WIDTH):
        if out.shape[1] - column > LANES:
            _columns(left, right, out, layout, column, ROWS, True)
        else:
            _columns(left, right, out, layout, column, _NARROW_ROWS, False)


@inline
def multiply(
    left: Any,
    down: int,
    across: int,
    rows: int,
    depth: int,
    right: Any,
    skip: int,
    out: Any,
    top: int,
    mode: int,
) -> None:
    """out[top + i] = Σₖ left.flat[i·down + k·across]·right[skip + k], for i < rows and k < depth.

    The two strides let `left` be read as it is or transposed. `right` is padded to whole vectors, and so is
    `out` unless the mode is `PLAIN` or `RECTIFY`.
    """
    n = np.int64  # as in `scratch`
    _multiply(left, right, out, (n(down), n(across), n(rows), n(depth), n(skip), n(top), n(mode)))


@inline
def product(left: Any, right: Any, out: Any) -> None:
    """out = left @ right. Columns of `left` beyond the rows of `right` are padding."""
    multiply(left, left.shape[1], 1, len(out), len(right), right, 0, out, 0, PLAIN)


@inline
def transposed_product(left: Any, right: Any, out: Any) -> None:
    """out = left.T @ right"""
    multiply(left, 1, left.shape[1], len(out), len(right), right, 0, out, 0, PLAIN)


@kernel
def map_pixels(pixels: Any, matrix: Any, out: Any) -> None:
    """out = pixels @ matrix, with NaN throughout for a pixel that has a non-finite band."""
    count, bands = pixels.shape
    for top in range(0, count, 64):
        rows = min(64, count - top)
        multiply(pixels[top:], bands, 1, rows, bands, matrix, 0, out, top, PLAIN)
        for row in range(top, top + rows):
            if not np.isfinite(out[row, 0]):
                out[row] = np.nan


@kernel
def _to_planes(pixels: Any, matrix: Any, least: float, out: Any, pitch: int) -> None:
    (count, depth), bands = pixels.shape, len(matrix)
    turned, made = scratch(1, depth, _RUN)[0], scratch(1, ROWS, _RUN)[0]
    for start in range(0, count, _RUN):
        run = min(_RUN, count - start)
        for pixel in range(run):
            for k in range(depth):
                put(turned, k * _RUN + pixel, take(pixels, (start + pixel) * depth + k))
        for first in range(0, bands, ROWS):
            rows = min(ROWS, bands - first)
            multiply(matrix[first:], depth, 1, rows, depth, turned, 0, made, 0, PLAIN)
            for row in range(rows):
                for at in range(0, run, LANES):
                    value = maximum(splat(least), load(made, row * _RUN + at))
                    store_first(out, (first + row) * pitch + start + at, value, run - at)


def map_to_planes(pixels: NDArray[Any], matrix: NDArray[Any], least: float, out: NDArray[np.float32]) -> None:
    """out = matrix @ pixels.T, raised to `least`. NaN stays. `out` may be some columns of a wider array."""
    pitch = out.strides[0] // out.itemsize
    span = as_strided(out, [(len(out) - 1) * pitch + len(pixels)], [out.itemsize])
    _to_planes(read_only(pixels), read_only(matrix), least, span, pitch)
