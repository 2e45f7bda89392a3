"""Passes over a tile held as planes, (bands, rows, pitch), with neighbouring pixels in the vector lanes.

A pass spoils a rim as wide as its reach, so a tile has a margin. The pitch leaves two spare vectors after
each row's `width`, and zeros lie before `valid`. Pixels outside the image count as masked.
"""

from typing import Any

import numpy as np

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.dense import PLAIN, multiply, scratch
from spectralift.kernels.simd import (
    LANES,
    any_lane,
    load,
    load_first,
    maximum,
    splat,
    spread,
    store,
    transpose,
    where,
)

FILL_REACH = 7
_UNFILLED = 4
_LARGEST = 1e12
"""Beyond this many times the cube's scale, a value is a marker of no-data, and its square would overflow."""


@kernel
def split_bands(values: Any, top: int, left: int, width: int, scale: float, planes: Any, valid: Any) -> bool:
    """Copy the window of (rows, columns, bands) at (top, left) into planes, divided by `scale`.

    `valid` gets 1, or 0 where a pixel is no-data or zero in every band, as unflagged fill is. Tells whether
    there was no-data.
    """
    rows, columns, bands = values.shape
    _, height, pitch = planes.shape
    first, last, factor = max(0, -left), min(width, columns - left), np.float32(1 / scale)
    square, gaps = scratch(1, LANES, LANES), False
    for row in range(height):
        for at in range(row * pitch, (row + 1) * pitch, LANES):
            store(valid, at, splat(0.0))
            for band in range(bands):
                store(planes, band * height * pitch + at, splat(0.0))
        for column in range(first, last if 0 <= top + row < rows else 0, LANES):
            at, count, size = row * pitch + column, min(LANES, last - column), splat(0.0)
            source = ((top + row) * columns + left + column) * bands
            for start in range(0, bands, LANES):
                for pixel in range(LANES):
                    taken = bands - start if pixel < count else 0
                    store(square, pixel * LANES, load_first(values, source + pixel * bands + start, taken))
                transpose(square, 0)
                for band in range(start, min(start + LANES, bands)):
                    value = load(square, (band - start) * LANES) * factor
                    size += abs(value)
                    store(planes, band * height * pitch + at, value)
            sound = size < _LARGEST
            store(valid, at, where(sound & (size > 0.0), 1.0, 0.0))
            if any_lane(where(sound, 0.0, 1.0) > 0.0):
                gaps = True
                for place in range(at, planes.size, height * pitch):
                    store(planes, place, where(sound, load(planes, place), 0.0))
    return gaps


@kernel
def join_bands(planes: Any, corner: int, matrix: Any, out: Any, left: int, columns: int) -> None:
    """Write the pixels from the flat index `corner` on, times `matrix`, into some columns of `out`."""
    bands, rows, pitch = planes.shape
    for row in range(len(out)):
        pixels = planes.reshape(-1)[corner + row * pitch :]
        multiply(pixels, 1, rows * pitch, columns, bands, matrix, 0, out[row], left, PLAIN)


@kernel
def fill_masked(planes: Any, valid: Any, width: int) -> None:
    """Give masked pixels within `FILL_REACH` of valid ones their mean, so that no false edge arises."""
    bands, rows, _ = planes.shape
    age = np.empty((rows, width), np.uint8)
    for row in range(rows):
        for column in range(width):
            age[row, column] = 0 if valid[row, column] else _UNFILLED
    for turn in range(1, _UNFILLED):
        step = 1 << (turn - 1)
        for row in range(rows):
            for column in range(width):
                if age[row, column] < _UNFILLED:
                    continue
                count = 0
                for r in (row - step, row, row + step):
                    for c in (column - step, column, column + step):
                        if 0 <= r < rows and 0 <= c < width and age[r, c] < turn:
                            count += 1
                            for band in range(bands):
                                planes[band, row, column] += planes[band, r, c]
                if count:
                    age[row, column] = turn
                    for band in range(bands):
                        planes[band, row, column] /= count


@kernel
def mix_bands(planes: Any, matrix: Any) -> None:
    """planes[j] = Σᵢ planes[i]·matrix[i, j], in place."""
    _, rows, pitch = planes.shape
    inputs, outputs = matrix.shape
    size, mixed = rows * pitch, np.empty(outputs * LANES, np.float32)
    for at in range(0, size, LANES):
        for j in range(outputs):
            value = splat(0.0)
            for i in range(inputs):
                value += load(planes, i * size + at) * spread(matrix, i * outputs + j)
            store(mixed, j * LANES, value)
        for j in range(outputs):
            store(planes, j * size + at, load(mixed, j * LANES))


@kernel
def smooth(planes: Any, valid: Any, step: int, limit: Any, relative: float, out: Any) -> None:
    """A 3×3 binomial mean of valid pixels `step` apart. Repeated with doubling steps, it widens cheaply.

    A neighbour's weight falls to zero as its squared distance from the pixel reaches
    limit[0] + pixel·limit[1:] + `relative`·|pixel|², so the mean stops at edges.
    """
    bands, rows, pitch = planes.shape
    size = rows * pitch
    for row in range(rows):
        # Past the first and last rows, the row itself stands in, with no weight.
        up, down = step * pitch * (row >= step), step * pitch * (row + step < rows)
        high, low = np.float32(0.25 if up else 0), np.float32(0.25 if down else 0)
        for at in range(row * pitch, (row + 1) * pitch, LANES):
            if not any_lane(load(valid, at) > 0.0):
                for band in range(bands):
                    store(out, band * size + at, splat(0.0))
                continue
            energy = level = splat(0.0)
            for band in range(bands):
                centre = load(planes, band * size + at)
                energy, level = energy + centre * centre, level + centre * spread(limit, 1 + band)
            e = 1.0 / (energy * relative + maximum(level, 0.0) + spread(limit, 0) + 1e-30)
            d0, d1, d2, d3 = _weights(planes, valid, at, (-up - step, -up, -up + step, -step), e)
            d4, d5, d6, d7 = _weights(planes, valid, at, (step, down - step, down, down + step), e)
            d0, d1, d2, d3 = d0 * high, d1 * (high + high), d2 * high, d3 * 0.5
            d4, d5, d6, d7 = d4 * 0.5, d5 * low, d6 * (low + low), d7 * low
            share = 1.0 / (d0 + d1 + d2 + d3 + d4 + d5 + d6 + d7 + 1.0)
            for band in range(bands):
                p = band * size + at
                above = (
                    d0 * load(planes, p - up - step)
                    + d1 * load(planes, p - up)
                    + d2 * load(planes, p - up + step)
                )
                beside = d3 * load(planes, p - step) + load(planes, p) + d4 * load(planes, p + step)
                below = (
                    d5 * load(planes, p + down - step)
                    + d6 * load(planes, p + down)
                    + d7 * load(planes, p + down + step)
                )
                store(out, p, (above + beside + below) * share * load(valid, at))


@kernel
def restore_brightness(planes: Any, means: Any, floor: float) -> None:
    """Scale each of the `means` to its own pixel, as far as its squared length is above `floor`.

    Shading changes within a material, so a wide mean knows a pixel's colour better than its brightness.
    """
    size = planes[0].size
    for at in range(0, size, LANES):
        shared = energy = splat(floor)
        for place in range(at, planes.size, size):
            mean = load(means, place)
            shared, energy = shared + mean * load(planes, place), energy + mean * mean
        gain = shared / energy
        for place in range(at, planes.size, size):
            store(means, place, load(means, place) * gain)


@inline
def _weights(planes: Any, valid: Any, at: int, offsets: Any, inverse_limit: Any) -> Any:
    """Of four neighbours: the sums for more would not fit in AVX2's registers."""
    a = b = c = d = splat(0.0)
    for place in range(at, planes.size, valid.size):
        centre = load(planes, place)
        a = _apart(a, centre, load(planes, place + offsets[0]))
        b = _apart(b, centre, load(planes, place + offsets[1]))
        c = _apart(c, centre, load(planes, place + offsets[2]))
        d = _apart(d, centre, load(planes, place + offsets[3]))
    return (
        _weight(a, inverse_limit, valid, at + offsets[0]),
        _weight(b, inverse_limit, valid, at + offsets[1]),
        _weight(c, inverse_limit, valid, at + offsets[2]),
        _weight(d, inverse_limit, valid, at + offsets[3]),
    )


@inline
def _apart(distance: Any, centre: Any, neighbour: Any) -> Any:
    difference = neighbour - centre
    return distance + difference * difference


@inline
def _weight(distance: Any, inverse_limit: Any, valid: Any, at: int) -> Any:
    closeness = maximum(1.0 - distance * inverse_limit, 0.0)
    return closeness * closeness * load(valid, at)
