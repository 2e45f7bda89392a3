"""Images from one grid onto another. The lanes of a vector run across a pixel's channels."""

from typing import Any

import numpy as np

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.simd import (
    LANES,
    aligned_zeros,
    load,
    load_first,
    splat,
    spread,
    store,
    store_first,
    take,
)


@inline
def _add(out: Any, at: int, value: Any, count: int, adding: bool) -> None:
    if adding:
        value += load(out, at) if count >= LANES else load_first(out, at, count)
    store_first(out, at, value, count)


@inline
def _across(line: Any, taps: Any, wide: int, channels: int, out: Any, to: Any) -> None:
    (columns, weights, skip), (start, count, adding) = taps, to
    for column in range(len(columns)):
        value = splat(0.0)
        for tap in range(wide):
            at = column * wide + tap
            value += spread(weights, at) * load(line, take(columns, at) * channels + skip)
        _add(out, start + column * channels, value, count, adding)


@kernel
def resample(
    image: Any,
    rows: Any,
    row_weights: Any,
    columns: Any,
    column_weights: Any,
    out: Any,
    top: int,
    left: int,
    adding: bool,
) -> None:
    """A separable filter: out[top + i, left + j] = Σ row_weights[i, a]·column_weights[j, b]·image[r, c].

    Here r is rows[i, a] and c is columns[j, b]. If `adding`, the result is added to what `out` holds.
    """
    _, width, channels = image.shape
    tall, wide, first = rows.shape[1], columns.shape[1], columns.min()
    length = (columns.max() + 1 - first) * channels
    line = aligned_zeros(length + 2 * LANES)
    for row in range(len(rows)):
        for tap in range(tall):
            start = (take(rows, row * tall + tap) * width + first) * channels
            weight = spread(row_weights, row * tall + tap)
            for at in range(0, length, LANES):
                whole = at + LANES <= length
                value = load(image, start + at) if whole else load_first(image, start + at, length - at)
                store(line, at, weight * value + load(line, at) if tap else weight * value)
        for channel in range(0, channels, LANES):
            start = ((top + row) * out.shape[1] + left) * channels + channel
            taps, to = (
                (columns, column_weights, channel - first * channels),
                (start, channels - channel, adding),
            )
            # The usual lengths are unrolled.
            if wide == 5:
                _across(line, taps, 5, channels, out, to)
            elif wide == 2:
                _across(line, taps, 2, channels, out, to)
            else:
                _across(line, taps, wide, channels, out, to)


@inline
def _cubic(t: float) -> Any:
    """Keys's weights for the four samples around a place that is `t` past the second."""
    return (
        ((2 - t) * t - 1) * t / 2,
        ((3 * t - 5) * t * t + 2) / 2,
        ((4 - 3 * t) * t + 1) * t / 2,
        (t - 1) * t * t / 2,
    )


@kernel
def interpolate(image: Any, rows: Any, columns: Any, out: Any, top: int, left: int, adding: bool) -> None:
    """As `resample`, but by cubic convolution at any places, where pixel i's centre is at i.

    The image's edges continue outwards.
    """
    height, width, channels = image.shape
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            y, x = rows[row, column], columns[row, column]
            above, before = int(np.floor(y)), int(np.floor(x))
            down, across = _cubic(y - above), _cubic(x - before)
            to = ((top + row) * out.shape[1] + left + column) * channels
            for channel in range(0, channels, LANES):
                value, count = splat(0.0), channels - channel
                for a in range(4):
                    start = min(max(above + a - 1, 0), height - 1) * width
                    for b in range(4):
                        at = (start + min(max(before + b - 1, 0), width - 1)) * channels + channel
                        value += load_first(image, at, count) * (down[a] * across[b])
                _add(out, to + channel, value, count, adding)
