"""Adaptive blocks: split a block in two along its main spectral direction until it is homogeneous.

Splits follow a guide, the block after an edge-preserving blur: on the pixels themselves they would follow
the noise. Planes hold one band each, so a vector is 16 neighbouring pixels.
"""

from math import sqrt

import numpy as np

from spectralift.kernels.compile import kernel
from spectralift.kernels.pursuit import Floats, Indices
from spectralift.kernels.simd import (
    LANES,
    load,
    load_first,
    maximum,
    put,
    splat,
    spread,
    store,
    store_first,
    take,
    total,
)

REACH = 2
"""The blur's radius in pixels."""
_DOWN, _RIGHT = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1)
_NEARNESS = np.exp(-(_DOWN**2 + _RIGHT**2) / (2 * 1.2**2)).astype(np.float32)
WINDOW = len(_NEARNESS)
_EDGE = 60.0
"""Pixels whose mean squared difference is this many noise variances are not blurred together."""
_OUTSIDE = 1e9
"""Stands for masked pixels and the border: it is too far from any pixel, whose peak is 1, to be mixed in."""
_HOMOGENEOUS = 0.5
"""A block stays whole if its guide varies by at most this many noise variances in every direction."""
_SMALL = 8
"""So does a block of at most this many pixels."""
_TIE = 1e-6
"""Whole-number data has exact ties. This margin keeps rounding from deciding them."""


@kernel
def _blur(planes: Floats, blurred: Floats, side: int, noise: float, shares: Floats) -> None:
    """A bilateral filter on the square of `side` pixels inside the planes' border."""
    (bands, area), pitch = planes.shape, side + 2 * REACH
    steepness = 1 / (_EDGE * bands * noise**2)
    for at in range(REACH * pitch + REACH, (side + REACH) * pitch - REACH, LANES):
        added = splat(0)
        for neighbour in range(WINDOW):
            step, distance = _DOWN[neighbour] * pitch + _RIGHT[neighbour], splat(0)
            for band in range(bands):
                gap = load(planes, band * area + at + step) - load(planes, band * area + at)
                distance += gap * gap
            likeness = maximum(1 - distance * steepness, 0)
            share = likeness * likeness * _NEARNESS[neighbour]
            store(shares, neighbour * LANES, share)
            added += share
        for band in range(bands):
            mixed = splat(0)
            for neighbour in range(WINDOW):
                step = _DOWN[neighbour] * pitch + _RIGHT[neighbour]
                mixed += load(shares, neighbour * LANES) * load(planes, band * area + at + step)
            store(blurred, band * area + at, mixed / added)


@kernel
def _main_direction(guide: Floats, start: int, count: int, direction: Floats, scores: Floats) -> float:
    """Centre part of a guide, score its pixels along their main direction, and return the variance there."""
    bands, pitch = guide.shape
    widest, most = 0, 0.0
    for band in range(bands):
        at, added, squares = band * pitch + start, splat(0), splat(0)
        for place in range(0, count, LANES):
            added += load_first(guide, at + place, count - place)
        mean = total(added) / count
        for place in range(0, count, LANES):
            store_first(guide, at + place, load(guide, at + place) - mean, count - place)
        for place in range(0, count, LANES):
            value = load_first(guide, at + place, count - place)
            squares += value * value
        if total(squares) > most * (1 + 1000 * _TIE):
            widest, most = band, total(squares)
    for place in range(0, count, LANES):
        store(scores, place, load_first(guide, widest * pitch + start + place, count - place))

    # Power iteration, from the band that varies most.
    squares = splat(0)
    for _ in range(2):
        length = 1e-60
        for band in range(bands):
            added = splat(0)
            for place in range(0, count, LANES):
                added += load(scores, place) * load(guide, band * pitch + start + place)
            direction[band] = total(added)
            length += np.float64(direction[band]) ** 2
        squares = splat(0)
        for place in range(0, count, LANES):
            score = splat(0)
            for band in range(bands):
                value = load_first(guide, band * pitch + start + place, count - place)
                score += spread(direction, band) * value
            score *= 1 / sqrt(length)
            store(scores, place, score)
            squares += score * score
    return total(squares) / count


@kernel
def _split(
    guides: Floats, allowed: float, members: Indices, parts: Indices, space: Floats, spare: Indices
) -> None:
    """Split `members` until no part's guide has a variance above `allowed`, first part first.

    A split moves a part's guide to the other of the two `guides`.
    """
    _, bands, pitch = guides.shape
    scores, direction, targets, moved, copies = space[0], space[1], spare[0], spare[1], spare[2]
    start, parts[0], copies[0] = 0, len(members), 0
    while start < len(members):
        count, copy, front = parts[start], copies[start], 0
        if count > _SMALL and _main_direction(guides[copy], start, count, direction, scores) > allowed:
            for place in range(count):
                front += take(scores, place) > _TIE
        if front == 0 or front == count:
            start += count
            continue
        low, high = start, start + front
        for place in range(count):
            ahead = take(scores, place) > _TIE
            put(targets, place, low if ahead else high)
            put(moved, place, take(members, start + place))
            low, high = low + ahead, high + 1 - ahead
        for place in range(count):
            put(members, take(targets, place), take(moved, place))
        for band in range(bands):
            source, target = (copy * bands + band) * pitch + start, ((1 - copy) * bands + band) * pitch
            for place in range(count):
                put(guides, target + take(targets, place), take(guides, source + place))
        parts[start], parts[start + front] = front, count - front
        copies[start] = copies[start + front] = 1 - copy


@kernel
def split_boxes(
    pixels: Floats,
    gains: Floats,
    noise: float,
    columns: int,
    side: int,
    boxes: Indices,
    chain: Indices,
    starts: Indices,
    counts: Indices,
    parts: Indices,
    planes: Floats,
    space: Floats,
    spare: Indices,
) -> None:
    """Reorder each box's stretch of `chain` into homogeneous blocks, each still in the snake's order.

    `parts`, zeros shaped like `chain`, gets each block's count at its start. The rest is working space:
    `planes` (4, bands, bordered square + LANES), `space` (2, enough for a plane, a pixel or WINDOW vectors)
    and `spare` (3, side²).
    """
    _, bands, area = planes.shape
    sharp, guide, spots = planes[2], planes[0], spare[0]
    for box in range(len(boxes)):
        members, peak = chain[starts[box] : starts[box] + counts[box]], max(noise, 1e-30)
        for place in range(len(members)):
            pixel = take(members, place)
            row, column = pixel // columns - boxes[box, 0], pixel % columns - boxes[box, 1]
            put(spots, place, (row + REACH) * (side + 2 * REACH) + column + REACH)
            for band in range(bands):
                peak = max(peak, abs(take(pixels, pixel * bands + band) * take(gains, band)))
        for at in range(bands * area):
            put(sharp, at, _OUTSIDE)
        for band in range(bands):
            factor = gains[band] / peak
            for place in range(len(members)):
                value = take(pixels, take(members, place) * bands + band) * factor
                put(sharp, band * area + take(spots, place), value)
        source = sharp
        if noise > 1e-6 * peak:
            source = planes[3]
            _blur(sharp, source, side, noise / peak, space[0])
        for band in range(bands):
            for place in range(len(members)):
                put(guide, band * area + place, take(source, band * area + take(spots, place)))
        if len(members):
            allowed = max(_HOMOGENEOUS * (noise / peak) ** 2, 1e-8)
            _split(planes[:2], allowed, members, parts[starts[box] :], space, spare)
