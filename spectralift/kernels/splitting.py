"""Adaptive blocks: split a block in two along its main spectral direction until it is homogeneous.

Splits follow a guide, the block after an edge-preserving blur: on the pixels themselves they would follow
the noise. Planes hold one band each, so a vector is 16 neighbouring pixels.
"""

from math import exp, sqrt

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
_OUTSIDE = 1e9
"""Stands for masked pixels and the border: it is too far from any pixel, whose peak is 1, to be mixed in."""


@kernel
def draw_guide(
    pixels: Floats,
    gains: Floats,
    columns: int,
    corner: int,
    side: int,
    members: Indices,
    noise: float,
    guide: Floats,
    spots: Indices,
    planes: Floats,
    shares: Floats,
    knobs: Floats,
) -> float:
    """Fill `guide` (bands, members) for the square whose first pixel is `corner`, and return its unit.

    `spots` (members,), `planes` (2, bands, bordered square + LANES) and `shares` (window, LANES) are working
    space.
    """
    _, bands, area = planes.shape
    pitch, peak = side + 2 * REACH, 1e-30
    for place in range(len(members)):
        row, column = divmod(members[place] - corner, columns)
        spots[place] = (row + REACH) * pitch + column + REACH
        for band in range(bands):
            peak = max(peak, abs(take(pixels, members[place] * bands + band) * take(gains, band)))
    for at in range(bands * area):
        put(planes, at, _OUTSIDE)
    for band in range(bands):
        factor = gains[band] / peak
        for place in range(len(members)):
            put(
                planes,
                band * area + take(spots, place),
                take(pixels, take(members, place) * bands + band) * factor,
            )

    blurred, window = 0, 2 * REACH + 1
    if noise > 1e-6 * peak:
        blurred, steepness = bands * area, 1 / (knobs[0] * bands * (noise / peak) ** 2)
        for neighbour in range(window * window):
            down, right = neighbour // window - REACH, neighbour % window - REACH
            shares[neighbour, 1, 0] = exp(-(down * down + right * right) / (2 * knobs[1] ** 2))
            shares[neighbour, 1, 1] = down * pitch + right
        for at in range(spots[0] // pitch * pitch + REACH, (side + REACH) * pitch - REACH, LANES):
            added = splat(0)
            for neighbour in range(window * window):
                step, distance = int(shares[neighbour, 1, 1]), splat(0)
                for plane in range(at, blurred, area):
                    gap = load(planes, plane + step) - load(planes, plane)
                    distance += gap * gap
                likeness = maximum(1 - distance * steepness, 0)
                share = likeness * likeness * shares[neighbour, 1, 0]
                store(shares, neighbour * 2 * LANES, share)
                added += share
            for plane in range(at, blurred, area):
                mixed = splat(0)
                for neighbour in range(window * window):
                    mixed += load(shares, neighbour * 2 * LANES) * load(
                        planes, plane + int(shares[neighbour, 1, 1])
                    )
                store(planes, blurred + plane, mixed / added)
    for band in range(bands):
        for place in range(len(members)):
            put(
                guide, band * guide.shape[1] + place, take(planes, blurred + band * area + take(spots, place))
            )
    return peak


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
        if total(squares) > most:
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
            length += float(direction[band]) ** 2
        squares = splat(0)
        for place in range(0, count, LANES):
            score = splat(0)
            for band in range(bands):
                score += spread(direction, band) * load_first(
                    guide, band * pitch + start + place, count - place
                )
            score *= 1 / sqrt(length)
            store(scores, place, score)
            squares += score * score
    return total(squares) / count


@kernel
def split_boxes(
    pixels: Floats,
    gains: Floats,
    columns: int,
    boxes: Indices,
    side: int,
    noise: float,
    chain: Indices,
    counts: Indices,
    parts: Indices,
    guides: Floats,
    planes: Floats,
    shares: Floats,
    direction: Floats,
    spare: Indices,
    knobs: Floats,
) -> None:
    """Reorder each box's stretch of `chain` into homogeneous blocks, each still in the snake's order.

    `parts`, zeros shaped like `chain`, gets each block's count at its start. The rest is working space:
    `guides` (2, bands, side² + LANES), `direction` (bands,), `spare` (3, side²) and that of `draw_guide`.
    """
    _, bands, pitch = guides.shape
    targets, moved, copies = spare[0], spare[1], spare[2]
    first = 0
    for box in range(len(boxes)):
        last = first + counts[box]
        if last == first:
            continue
        corner = boxes[box, 0] * columns + boxes[box, 1]
        unit = draw_guide(
            pixels,
            gains,
            columns,
            corner,
            side,
            chain[first:last],
            noise,
            guides[0],
            targets,
            planes,
            shares,
            knobs,
        )
        allowed = max(knobs[2] * (noise / unit) ** 2, 1e-8)
        start, parts[first], copies[0] = 0, counts[box], 0
        while first + start < last:
            count, copy, front = parts[first + start], copies[start], 0
            scores = planes[0, 0]
            if count > knobs[3] and _main_direction(guides[copy], start, count, direction, scores) > allowed:
                for place in range(count):
                    front += take(scores, place) > 0
            if front == 0 or front == count:
                start += count
                continue
            low, high = start, start + front
            for place in range(count):
                ahead = take(scores, place) > 0
                put(targets, place, low if ahead else high)
                put(moved, place, take(chain, first + start + place))
                low, high = low + ahead, high + 1 - ahead
            for place in range(count):
                put(chain, first + take(targets, place), take(moved, place))
            for band in range(bands):
                source, target = (copy * bands + band) * pitch + start, ((1 - copy) * bands + band) * pitch
                for place in range(count):
                    put(guides, target + take(targets, place), take(guides, source + place))
            parts[first + start], parts[first + start + front] = front, count - front
            copies[start] = copies[start + front] = 1 - copy
        first = last
