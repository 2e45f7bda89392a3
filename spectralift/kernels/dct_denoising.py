"""Denoise planes by thresholding the DCT coefficients of overlapping 8×8 blocks.

The 16 lanes hold 16 blocks, which start in every other column. So a line of values is kept as its even
columns, and then its odd ones.

Within a block, the planes are turned so that one component
carries the block's own main colour change: an edge between two materials then stands out of the noise once,
instead of being spread thinly over every plane.
"""

from typing import Any

import numpy as np

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.dense import scratch
from spectralift.kernels.simd import (
    LANES,
    evens,
    load,
    maximum,
    minimum,
    odds,
    splat,
    spread,
    sqrt,
    store,
    zip_back,
    zip_front,
)

SIDE = 8
REACH = SIDE - 1
STRIDE = 4
"""Rows from one line of blocks to the next. Half of it takes twice as long, for 0.03 dB.
Blocks in every column would too, for 0.01 dB."""
_BLOCK = SIDE * SIDE * LANES
_C1, _C2, _C3, _C4, _C5, _C6, _C7 = (np.float32(np.cos(k * np.pi / 16) / 2) for k in range(1, SIDE))
_CAUTION = 25.0
"""A block needs this much change, in units of the noise variance, to turn its planes half way."""
_WINDOW = np.kaiser(SIDE, 2.0).astype(np.float32)
_COVER = float(_WINDOW.sum() / SIDE) ** 2 / (2 * STRIDE)
"""A pixel's weights add up to this over the share of coefficients that its blocks keep."""


@inline
def _odd(a: Any, b: Any, c: Any, d: Any) -> Any:
    return (
        a * _C1 + b * _C3 + c * _C5 + d * _C7,
        a * _C3 - b * _C7 - c * _C1 - d * _C5,
        a * _C5 - b * _C1 + c * _C7 + d * _C3,
        a * _C7 - b * _C5 + c * _C3 - d * _C1,
    )


@inline
def _eight(array: Any, at: int, step: int, pair: int) -> Any:
    """Four pairs of vectors. The second of a pair is `step` after the first, and pairs are `pair` apart."""
    return (
        load(array, at),
        load(array, at + step),
        load(array, at + pair),
        load(array, at + pair + step),
        load(array, at + 2 * pair),
        load(array, at + 2 * pair + step),
        load(array, at + 3 * pair),
        load(array, at + 3 * pair + step),
    )


@inline
def _forward(x: Any) -> Any:
    """The orthonormal DCT-II of eight vectors."""
    a, b, c, d = x[0] + x[7], x[1] + x[6], x[2] + x[5], x[3] + x[4]
    y1, y3, y5, y7 = _odd(x[0] - x[7], x[1] - x[6], x[2] - x[5], x[3] - x[4])
    outer, inner, p, q = a + d, b + c, a - d, b - c
    return (outer + inner) * _C4, y1, p * _C2 + q * _C6, y3, (outer - inner) * _C4, y5, p * _C6 - q * _C2, y7


@inline
def _inverse(y: Any) -> Any:
    e, f, g, h = _odd(y[1], y[3], y[5], y[7])
    outer, inner = (y[0] + y[4]) * _C4, (y[0] - y[4]) * _C4
    p, q = y[2] * _C2 + y[6] * _C6, y[2] * _C6 - y[6] * _C2
    a, b, c, d = outer + p, inner + q, inner - q, outer - p
    return a + e, b + f, c + g, d + h, d - h, c - g, b - f, a - e


@kernel
def _columns(planes: Any, corner: int, width: int, spare: Any, out: Any) -> None:
    """Transform eight rows downwards from a flat index, once for all the blocks that share them."""
    bands, rows, pitch = planes.shape
    half = out.shape[2] // 2
    for band in range(bands):
        for column in range(0, width, 2 * LANES):
            for side in range(2):
                at = band * rows * pitch + corner + column + side * LANES
                dct = _forward(_eight(planes, at, pitch, 2 * pitch))
                for u in range(SIDE):
                    store(spare, (side * SIDE + u) * LANES, dct[u])
            for u in range(SIDE):
                left, right = load(spare, u * LANES), load(spare, (SIDE + u) * LANES)
                at = (band * SIDE + u) * 2 * half + column // 2
                store(out, at, evens(left, right))
                store(out, at + half, odds(left, right))


@kernel
def _blocks(columns: Any, block: int, out: Any) -> None:
    bands, _, span = columns.shape
    for line in range(bands * SIDE):
        dct = _forward(_eight(columns, line * span + block, span // 2, 1))
        for v in range(SIDE):
            store(out, (line * SIDE + v) * LANES, dct[v])


@kernel
def _main_change(guide: Any, noisy: bool, variance: Any, direction: Any) -> None:
    """A unit vector over the planes: each plane's regression on the first one, within the block."""
    bands = len(guide)
    for band in range(bands):
        even = odd = splat(0.0)
        for k in range(LANES, _BLOCK - LANES, 2 * LANES):
            even += load(guide, band * _BLOCK + k) * _clear(load(guide, k), noisy, variance)
            odd += load(guide, band * _BLOCK + k + LANES) * _clear(load(guide, k + LANES), noisy, variance)
        store(direction, band * LANES, even + odd)
    store(direction, 0, load(direction, 0) + variance * _CAUTION)
    first = 1.0 / load(direction, 0)
    length = splat(0.0)
    for band in range(bands):
        length += (load(direction, band * LANES) * first) * (load(direction, band * LANES) * first)
    first /= sqrt(length)
    for band in range(bands):
        store(direction, band * LANES, load(direction, band * LANES) * first)


@inline
def _clear(coefficient: Any, noisy: bool, variance: Any) -> Any:
    return coefficient * _step(coefficient * coefficient, variance) if noisy else coefficient


@inline
def _gain(guide: Any, variance: Any, noisy: bool) -> Any:
    """A smooth threshold if the guide is itself noisy, else Wiener's gain."""
    energy = guide * guide
    return energy / (energy + variance) if not noisy else _step(energy, variance)


@inline
def _step(energy: Any, variance: Any) -> Any:
    # A hard threshold would let rounding flip a coefficient, and with it break scale freedom.
    return minimum(maximum((energy - variance * 5.0) * (1.0 / (variance * 6.0)), 0.0), 1.0)


@kernel
def _attenuate(dct: Any, guide: Any, noisy: bool, direction: Any, variance: Any, main: Any) -> Any:
    """Attenuate all but each plane's mean, along `direction` and across it. Gives the blocks' weights."""
    bands = len(dct)
    along, kept = splat(0.0), splat(1.0)
    for band in range(bands):
        along += load(direction, band * LANES) * load(direction, band * LANES) * load(variance, band * LANES)
    for k in range(LANES, _BLOCK, LANES):
        value = pilot = splat(0.0)
        for band in range(bands):
            value += load(direction, band * LANES) * load(dct, band * _BLOCK + k)
            pilot += load(direction, band * LANES) * load(guide, band * _BLOCK + k)
        gain = _gain(pilot, along, noisy)
        kept += gain * gain
        store(main, k, value)
        store(main, _BLOCK + k, pilot)
        store(main, 2 * _BLOCK + k, value * gain)
    for band in range(bands):
        part, noise = load(direction, band * LANES), load(variance, band * LANES)
        for k in range(LANES, _BLOCK, LANES):
            at = band * _BLOCK + k
            gain = _gain(load(guide, at) - part * load(main, _BLOCK + k), noise, noisy)
            kept += gain * gain
            store(
                dct,
                at,
                (load(dct, at) - part * load(main, k)) * gain + part * load(main, 2 * _BLOCK + k),
            )
    return 1.0 / kept


@kernel
def denoise_blocks(planes: Any, guide: Any, noisy: bool, noise: Any, phase: Any, width: int, out: Any) -> Any:
    """Denoise `planes` into `out`. `guide` sets the gains: the planes themselves (`noisy`), or an estimate.

    A plane's noise variance is noise[0, plane] + Σ means[i]·noise[1 + i, plane], about 1. Blocks start
    where `STRIDE` divides row + phase[0], and 2 divides column + phase[1]. Gives the share of a block's
    coefficients that was kept around each pixel, (rows, pitch).
    """
    bands, rows, pitch = planes.shape
    left = phase[1] % 2
    width -= left
    blocks, span = (width - SIDE) // 2 + 1, (width + -width % (2 * LANES)) + 2 * LANES
    columns, guide_columns = scratch(bands, SIDE, span), scratch(bands, SIDE, span)
    summed = scratch(bands + 1, SIDE, span)
    dct, pilot = scratch(bands, _BLOCK, 1), scratch(bands, _BLOCK, 1)
    direction, variance, main = scratch(bands, LANES, 1), scratch(bands, LANES, 1), scratch(3, _BLOCK, 1)
    weights = np.zeros((rows, pitch), np.float32)
    starts = np.zeros(span, np.float32)
    starts[:blocks] = 1  # Or the result would depend on where a tile's vectors end.
    if noisy:
        pilot = dct
    out[:] = 0
    for row in range(-phase[0] % STRIDE, rows - REACH, STRIDE):
        _columns(planes, row * pitch + left, width, main, columns)
        if not noisy:
            _columns(guide, row * pitch + left, width, main, guide_columns)
        summed[:] = 0
        for block in range(0, blocks, LANES):
            _blocks(columns, block, dct)
            if not noisy:
                _blocks(guide_columns, block, pilot)
            for band in range(bands):
                level = splat(0.0)
                for other in range(bands):
                    level += load(dct, other * _BLOCK) * spread(noise, (1 + other) * bands + band)
                store(variance, band * LANES, maximum(level * (1 / SIDE), 0.0) + spread(noise, band))
            _main_change(pilot, noisy, load(variance, 0), direction)
            weight = _attenuate(dct, pilot, noisy, direction, variance, main)
            _add_blocks(dct, weight * load(starts, block), block, summed)
        _add_rows(summed, row * pitch + left, width, main, out, weights)
    for at in range(0, rows * pitch, LANES):
        share = 1.0 / maximum(load(weights, at), 1e-20)
        for band in range(bands):
            store(out, band * rows * pitch + at, load(out, band * rows * pitch + at) * share)
        store(weights, at, minimum(share * _COVER, bands))
    return weights


@kernel
def _add_blocks(dct: Any, weight: Any, block: int, summed: Any) -> None:
    """Transform the blocks back across, and add them up by column. The last plane adds up the weights."""
    bands, span = len(dct), summed.shape[2]
    for line in range(bands * SIDE):
        pixels = _inverse(_eight(dct, line * SIDE * LANES, LANES, 2 * LANES))
        for x in range(SIDE):
            store(dct, (line * SIDE + x) * LANES, pixels[x])
    # Line by line within each offset, so that no load overlaps the store just before it.
    for x in range(SIDE):
        share, column = weight * _WINDOW[x], x % 2 * (span // 2) + block + x // 2
        for line in range(bands * SIDE):
            at = line * span + column
            store(summed, at, load(summed, at) + load(dct, (line * SIDE + x) * LANES) * share)
        at = bands * SIDE * span + column
        store(summed, at, load(summed, at) + share)


@kernel
def _add_rows(summed: Any, corner: int, width: int, spare: Any, out: Any, weights: Any) -> None:
    bands, rows, pitch = out.shape
    span = summed.shape[2]
    for band in range(bands):
        for column in range(0, width, 2 * LANES):
            for side in range(2):
                at = band * SIDE * span + (side * span + column) // 2
                pixels = _inverse(_eight(summed, at, span, 2 * span))
                for y in range(SIDE):
                    store(spare, (side * SIDE + y) * LANES, pixels[y])
            for y in range(SIDE):
                even, odd = load(spare, y * LANES), load(spare, (SIDE + y) * LANES)
                _add_zipped(out, (band * rows + y) * pitch + corner + column, even, odd, _WINDOW[y])
    for y in range(SIDE):
        for column in range(0, width, 2 * LANES):
            at = bands * SIDE * span + column // 2
            even, odd = load(summed, at), load(summed, at + span // 2)
            _add_zipped(weights, y * pitch + corner + column, even, odd, _WINDOW[y])


@inline
def _add_zipped(out: Any, at: int, even: Any, odd: Any, share: Any) -> None:
    store(out, at, load(out, at) + zip_front(even, odd) * share)
    store(out, at + LANES, load(out, at + LANES) + zip_back(even, odd) * share)
