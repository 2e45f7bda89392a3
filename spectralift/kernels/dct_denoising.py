"""Denoise planes by thresholding the DCT coefficients of overlapping 8×8 blocks.

The 16 lanes hold 16 neighbouring blocks. Within a block, the planes are turned so that one component
carries the block's own main colour change: an edge between two materials then stands out of the noise once,
instead of being spread thinly over every plane.
"""

from typing import Any

import numpy as np

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.dense import scratch
from spectralift.kernels.simd import LANES, load, maximum, minimum, splat, spread, sqrt, store

SIDE = 8
REACH = SIDE - 1
STRIDE = 4
"""Rows from one line of blocks to the next. Half of it takes twice as long, for 0.03 dB."""
_BLOCK = SIDE * SIDE * LANES
_C1, _C2, _C3, _C4, _C5, _C6, _C7 = (np.float32(np.cos(k * np.pi / 16) / 2) for k in range(1, SIDE))
_CAUTION = 25.0
"""A block needs this much change, in units of the noise variance, to turn its planes half way."""
_WINDOW = np.kaiser(SIDE, 2.0).astype(np.float32)
_COVER = float(_WINDOW.sum() / SIDE) ** 2 / STRIDE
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
def _eight(array: Any, at: int, step: int) -> Any:
    return (
        load(array, at),
        load(array, at + step),
        load(array, at + 2 * step),
        load(array, at + 3 * step),
        load(array, at + 4 * step),
        load(array, at + 5 * step),
        load(array, at + 6 * step),
        load(array, at + 7 * step),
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
def _columns(planes: Any, row: int, out: Any) -> None:
    """Transform eight rows downwards, once for all the blocks that share them."""
    bands, rows, pitch = planes.shape
    span = out.shape[2]
    for band in range(bands):
        for column in range(0, span, LANES):
            dct = _forward(_eight(planes, (band * rows + row) * pitch + column, pitch))
            for u in range(SIDE):
                store(out, (band * SIDE + u) * span + column, dct[u])


@kernel
def _blocks(columns: Any, column: int, out: Any) -> None:
    bands, _, pitch = columns.shape
    for line in range(bands * SIDE):
        dct = _forward(_eight(columns, line * pitch + column, 1))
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
def denoise_blocks(planes: Any, guide: Any, noisy: bool, noise: Any, phase: int, width: int, out: Any) -> Any:
    """Denoise `planes` into `out`. `guide` sets the gains: the planes themselves (`noisy`), or an estimate.

    A plane's noise variance is noise[0, plane] + Σ means[i]·noise[1 + i, plane], about 1. Blocks start in
    every column, and in the rows where `STRIDE` divides row + phase. Gives the share of a block's
    coefficients that was kept around each pixel, (rows, pitch).
    """
    bands, rows, pitch = planes.shape
    span = (width - SIDE) // LANES * LANES + 2 * LANES
    columns, guide_columns = scratch(bands, SIDE, span), scratch(bands, SIDE, span)
    summed = scratch(bands + 1, SIDE, span)
    dct, pilot = scratch(bands, _BLOCK, 1), scratch(bands, _BLOCK, 1)
    direction, variance, main = scratch(bands, LANES, 1), scratch(bands, LANES, 1), scratch(3, _BLOCK, 1)
    weights = np.zeros((rows, pitch), np.float32)
    starts = np.zeros(span, np.float32)
    starts[: width - REACH] = 1  # Or the result would depend on where a tile's vectors end.
    if noisy:
        pilot = dct
    out[:] = 0
    for row in range(-phase % STRIDE, rows - REACH, STRIDE):
        _columns(planes, row, columns)
        if not noisy:
            _columns(guide, row, guide_columns)
        summed[:] = 0
        for column in range(0, width - REACH, LANES):
            _blocks(columns, column, dct)
            if not noisy:
                _blocks(guide_columns, column, pilot)
            for band in range(bands):
                level = splat(0.0)
                for other in range(bands):
                    level += load(dct, other * _BLOCK) * spread(noise, (1 + other) * bands + band)
                store(variance, band * LANES, maximum(level * (1 / SIDE), 0.0) + spread(noise, band))
            _main_change(pilot, noisy, load(variance, 0), direction)
            weight = _attenuate(dct, pilot, noisy, direction, variance, main)
            _add_blocks(dct, weight * load(starts, column), column, summed)
        _add_rows(summed, row, out, weights)
    for at in range(0, rows * pitch, LANES):
        share = 1.0 / maximum(load(weights, at), 1e-20)
        for band in range(bands):
            store(out, band * rows * pitch + at, load(out, band * rows * pitch + at) * share)
        store(weights, at, minimum(share * _COVER, bands))
    return weights


@kernel
def _add_blocks(dct: Any, weight: Any, column: int, summed: Any) -> None:
    """Transform the blocks back across, and add them up by column. The last plane adds up the weights."""
    bands, pitch = len(dct), summed.shape[2]
    for line in range(bands * SIDE):
        pixels = _inverse(_eight(dct, line * SIDE * LANES, LANES))
        for x in range(SIDE):
            store(dct, (line * SIDE + x) * LANES, pixels[x])
    # Line by line within each offset, so that no load overlaps the store just before it.
    for x in range(SIDE):
        share = weight * _WINDOW[x]
        for line in range(bands * SIDE):
            at = line * pitch + column + x
            store(summed, at, load(summed, at) + load(dct, (line * SIDE + x) * LANES) * share)
        at = bands * SIDE * pitch + column + x
        store(summed, at, load(summed, at) + share)


@kernel
def _add_rows(summed: Any, row: int, out: Any, weights: Any) -> None:
    bands, rows, pitch = out.shape
    span = summed.shape[2]
    for band in range(bands):
        for column in range(0, span, LANES):
            pixels = _inverse(_eight(summed, band * SIDE * span + column, span))
            for y in range(SIDE):
                at = (band * rows + row + y) * pitch + column
                store(out, at, load(out, at) + pixels[y] * _WINDOW[y])
    for y in range(SIDE):
        for column in range(0, span, LANES):
            at = (row + y) * pitch + column
            store(weights, at, load(weights, at) + load(summed, bands * SIDE * span + column) * _WINDOW[y])
