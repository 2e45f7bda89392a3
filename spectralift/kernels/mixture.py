"""A mixture of local linear maps, pixel by pixel. The lanes of two vectors run across its components."""

from typing import Any

import numpy as np

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.dense import PLAIN, multiply, scratch
from spectralift.kernels.simd import LANES, load, maximum, minimum, put, splat, spread, store, take, total
from spectralift.kernels.sizes import WIDTH

_RUN = 64
"""Pixels that go through each step together, so that no step waits for the one before."""
_NEGLIGIBLE = 0.01
"""This is taken off every weight, which leaves a pixel only a few maps to apply."""


@inline
def _distances(pixels: Any, at: int, whitening: Any) -> Any:
    """The squared Mahalanobis distance of the pixel at a flat index from each component."""
    first = second = splat(0.0)
    row = 0
    for axis in range(pixels.shape[1]):
        low, high = load(whitening, row), load(whitening, row + LANES)
        for band in range(axis + 1):
            row += WIDTH
            value = spread(pixels, at + band)
            low, high = low + value * load(whitening, row), high + value * load(whitening, row + LANES)
        row += WIDTH
        first, second = first + low * low, second + high * high
    return minimum(first, 1e24), minimum(second, 1e24)


@inline
def _shares(first: Any, second: Any) -> Any:
    scale = np.float32(1) / total(first + second)
    return first * scale, second * scale


@inline
def _weights(first: Any, second: Any, heights: Any, freedom: np.float32) -> Any:
    """Each component's share of a pixel at these distances. The density is (height ÷ (ν + distance))⁸."""
    first, second = _shares(load(heights, 0) / (first + freedom), load(heights, LANES) / (second + freedom))
    for _ in range(3):
        first, second = first * first, second * second
    first, second = _shares(first, second)
    return _shares(maximum(first - _NEGLIGIBLE, 0.0), maximum(second - _NEGLIGIBLE, 0.0))


@kernel
def mix_pixels(
    pixels: Any,
    whitening: Any,
    heights: Any,
    freedom: float,
    maps: Any,
    deferring: Any,
    given: Any,
    matrix: Any,
    out: Any,
    terms: Any,
    amounts: Any,
) -> None:
    """Fill `out`, (pixels, n), with each pixel's coefficients times `matrix`.

    `whitening` has, for each axis, a row of offsets and then a row for each band up to that axis. `maps` is
    (components, 1 + bands, padded coefficients). If `given` has rows, they stand in for the components that
    `deferring` marks with 1, whose maps must be zero. If `amounts` has rows, it gets the weighted sum of the
    components' `terms`.
    """
    count, bands = pixels.shape
    width = maps.shape[2]
    distances, weights = scratch(1, _RUN, WIDTH), scratch(1, _RUN, WIDTH)
    coefficients, active = scratch(1, _RUN, width)[0], np.empty(WIDTH + 1, np.int64)
    for top in range(0, count, _RUN):
        run = min(_RUN, count - top)
        for pixel in range(run):
            first, second = _distances(pixels, (top + pixel) * bands, whitening)
            store(distances, pixel * WIDTH, first)
            store(distances, pixel * WIDTH + LANES, second)
        for at in range(0, run * WIDTH, WIDTH):
            first, second = _weights(
                load(distances, at), load(distances, at + LANES), heights, np.float32(freedom)
            )
            store(weights, at, first)
            store(weights, at + LANES, second)
        for pixel in range(run):
            start, at, size = (top + pixel) * bands, pixel * WIDTH, np.float32(0)
            for band in range(bands):
                size += abs(take(pixels, start + band))
            # A pixel of zeros is fill, and stays zero. One with a non-finite band is no-data.
            factor = np.float32(size > 0) if np.isfinite(size) else np.float32(np.nan)
            used = 0
            for component in range(len(maps)):
                put(active, used, component)
                used += take(weights, at + component) > 0
            first, second = load(weights, at), load(weights, at + LANES)
            trust = total(first * load(deferring, 0) + second * load(deferring, LANES))
            for column in range(0, width, WIDTH):
                low = high = splat(0.0)
                if len(given):
                    row = (top + pixel) * width + column
                    low, high = load(given, row) * trust, load(given, row + LANES) * trust
                for number in range(used):
                    component = take(active, number)
                    row = component * (bands + 1) * width + column
                    left, right = load(maps, row), load(maps, row + LANES)
                    for band in range(bands):
                        row += width
                        value = spread(pixels, start + band)
                        left, right = left + value * load(maps, row), right + value * load(maps, row + LANES)
                    weight = spread(weights, at + component)
                    low, high = low + weight * left, high + weight * right
                store(coefficients, pixel * width + column, low * factor)
                store(coefficients, pixel * width + column + LANES, high * factor)
            if len(amounts):
                # A map errs more on a pixel that lies further out than its component's usually do.
                for lane in range(at, at + WIDTH, LANES):
                    far = load(distances, lane) / bands * (splat(1.0) - load(deferring, lane - at))
                    store(weights, lane, load(weights, lane) * maximum(far, 1.0) * factor)
        multiply(coefficients, width, 1, run, len(matrix), matrix, 0, out, top, PLAIN)
        if len(amounts):
            multiply(weights[0], WIDTH, 1, run, len(terms), terms, 0, amounts, top, PLAIN)
