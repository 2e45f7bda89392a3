"""The steps of `fusion.regression`, pixel by pixel.

A pixel's lanes hold `GUIDES` components of the fine bands, then 1 if the pixel is valid, and from `FIRST`
on the values that are being sharpened. So one pass of a filter serves all three. A cell is a coarse pixel.
"""

from typing import Any

import numpy as np

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.dense import PLAIN, multiply, scratch
from spectralift.kernels.simd import (
    LANES,
    any_lane,
    lane_of,
    load,
    load_first,
    maximum,
    minimum,
    put,
    splat,
    spread,
    sqrt,
    store,
    take,
    where,
)

GUIDES = 4
VALID = GUIDES
FIRST = VALID + 1
EXTRA_FEATURES = LANES + 3 * GUIDES + 1
"""After a pixel's components come the hinges, the guides' two slopes and Laplacian, and a constant."""
REACH = 2
"""In cells: the radius of the window in which local slopes are fitted."""
_RUN, _PITCH = 64, 4 * LANES
_FARTHEST = 1e4
"""A component is held to so many standard deviations, so that the squares of a stray value stay finite."""


@inline
def _components(values: Any, row: int, left: int, used: Any, whitening: Any, flat: bool, line: Any) -> None:
    """Fill `line` for the pixels from `left` − 1 on, with NaN at no-data and at fill."""
    height, width, bands = values.shape
    start = min(max(row, 0), height - 1) * width
    for column in range(len(line)):
        at = (start + min(max(left + column - 1, 0), width - 1)) * bands
        value = load(whitening, len(used) * LANES)
        for number in range(len(used)):
            value += spread(values, at + take(used, number)) * load(whitening, number * LANES)
        # Each band is compared with the next, or else with zero.
        varied = gap = False
        for band in range(0, bands, LANES):
            own = load_first(values, at + band, bands - band)
            gap |= any_lane(own - own != 0.0)
            if flat:
                own = load_first(values, at + band, bands - band - 1)
                own -= load_first(values, at + band + 1, bands - band - 1)
            varied |= any_lane(own != 0.0)
        value = maximum(-_FARTHEST, minimum(_FARTHEST, value))
        store(line, column * LANES, value if varied and not gap else splat(np.nan))


@inline
def _or_centre(value: Any, centre: Any) -> Any:
    return where(value == value, value, centre)


@kernel
def predict(
    values: Any,
    top: int,
    left: int,
    used: Any,
    whitening: Any,
    flat: bool,
    softening: float,
    hinges: Any,
    weights: Any,
    out: Any,
) -> None:
    """Fill `out` with the features of the pixels from (top, left) on, times `weights`. No-data gives zeros.

    `whitening` takes the `used` bands, and `hinges` the components, to a vector. The last row of each is a
    constant. A pixel of zeros is fill and, if `flat`, so is any with one value in all bands.
    """
    height, width, lanes = out.shape
    count = len(hinges) - 1
    lines, features = scratch(3, width + 2, LANES), scratch(1, _RUN, _PITCH)[0]
    pixels = out.reshape(height * width, lanes)
    for row in range(-2, height):
        above, middle, below = lines[(row + 2) % 3], lines[(row + 3) % 3], lines[(row + 4) % 3]
        _components(values, top + row + 1, left, used, whitening, flat, below)
        for start in range(0, width if row >= 0 else 0, _RUN):
            run = min(_RUN, width - start)
            for pixel in range(run):
                at, to = (start + pixel + 1) * LANES, pixel * _PITCH
                centre = load(middle, at)
                valid = centre == centre
                north, south = _or_centre(load(above, at), centre), _or_centre(load(below, at), centre)
                west = _or_centre(load(middle, at - LANES), centre)
                east = _or_centre(load(middle, at + LANES), centre)
                curve = north + south + west + east - centre * 4
                # Each store overwrites the lanes that the one before did not need.
                store(features, to, where(valid, centre + curve * softening, 0.0))
                to += count + LANES
                store(features, to, where(valid, (south - north) * 0.5, 0.0))
                store(features, to + GUIDES, where(valid, (east - west) * 0.5, 0.0))
                store(features, to + 2 * GUIDES, where(valid, curve, 0.0))
                store(features, to + 3 * GUIDES, where(valid, 1.0, 0.0))
            for to in range(0, run * _PITCH, _PITCH):
                side = load(hinges, count * LANES)
                for component in range(count):
                    side += spread(features, to + component) * load(hinges, component * LANES)
                constant = spread(features, to + count + EXTRA_FEATURES - 1)
                store(features, to + count, sqrt(side * side + 0.5) * constant)
            multiply(features, _PITCH, 1, run, len(weights), weights, 0, pixels, row * width + start, PLAIN)


@kernel
def compare(seen: Any, measured: Any, places: Any, first: int, trust: Any) -> None:
    """Turn `seen` into trust × (measured − seen), with the trust in lane `VALID`. A gap gets no trust.

    The lanes from `first` on are measured in the channels `places`. The others count as measured to be zero.
    """
    lanes, channels = seen.shape[2], measured.shape[2]
    for cell in range(trust.size):
        at, weight, size = cell * lanes, take(trust, cell), np.float32(0)
        for place in places:
            size += take(measured, cell * channels + place)
        if not (weight > 0 and abs(size) < 1e15):
            weight = np.float32(0)
            put(trust, cell, weight)
        factor = -weight / take(seen, at + VALID) if weight else weight
        for lane in range(at, at + lanes, LANES):
            store(seen, lane, load(seen, lane) * factor)
        put(seen, at + VALID, weight)
        for number in range(len(places) if weight else 0):
            value = take(measured, cell * channels + take(places, number))
            put(seen, at + first + number, take(seen, at + first + number) + weight * value)


@inline
def _without_noise(value: Any, gain: Any, noise: Any) -> Any:
    """Wiener's estimate, unless the value stands out from the noise, as a rare material's does."""
    chance = noise * 9 / (value * value + 1e-37)
    return value * maximum(gain, splat(1.0) - chance * chance)


@kernel
def split(residuals: Any, means: Any, filters: Any) -> None:
    """From `compare`'s result and its local sums, make `means` the correction and `residuals` the detail.

    The correction is the residual without noise, and the neighbours' mean as far as a cell is not trusted.
    The detail is √trust × (residual − mean), with √trust in lane `VALID`. The rows of `filters` are the gain
    and the noise's variance of the mean, and then those of the detail.
    """
    lanes = residuals.shape[2]
    for at in range(0, residuals.size, lanes):
        trust = take(residuals, at + VALID)
        # The constant lets the correction fade out where no neighbour is trusted.
        own, others = 1 / max(trust, np.float32(1e-20)), 1 / (take(means, at + VALID) + np.float32(0.003))
        for lane in range(0, lanes, LANES):
            mean = load(means, at + lane) * others
            detail = load(residuals, at + lane) * own - mean
            low = _without_noise(mean, load(filters, lane), load(filters, lanes + lane))
            high = _without_noise(detail, load(filters, 2 * lanes + lane), load(filters, 3 * lanes + lane))
            store(means, at + lane, low + high * trust)
            store(residuals, at + lane, detail * np.sqrt(trust))
        put(means, at + VALID, np.float32(0))
        put(residuals, at + VALID, np.sqrt(trust))


@inline
def _eliminated(rows: Any, gram: Any, pivot: int, penalty: np.float32) -> Any:
    """One step of Gauss and Jordan's on four rows, which then move up so that the next pivot is the first."""
    top = rows[0] * (np.float32(1) / (lane_of(gram[0], pivot) + penalty))
    second, third = rows[1] - top * lane_of(gram[1], pivot), rows[2] - top * lane_of(gram[2], pivot)
    return second, third, rows[3] - top * lane_of(gram[3], pivot), top


@inline
def _solved(gram: Any, rows: Any, penalty: np.float32) -> Any:
    """(G + penalty × I)⁻¹ rows, where the matrix G is in the first four lanes of `gram`."""
    for pivot in range(GUIDES):
        gram, rows = _eliminated(gram, gram, pivot, penalty), _eliminated(rows, gram, pivot, penalty)
    return rows


@kernel
def fit_slopes(
    details: Any, skip: int, window: Any, ridge: float, floor: float, gains: Any, slopes: Any, energy: Any
) -> None:
    """Regress each lane's detail on the guides', in a window around each cell but the outermost `skip`.

    `slopes` is (rows, columns, GUIDES, lanes), and `energy` gets the window's sums of squares. The penalty
    is `ridge` times the sum of the guides' energy and `floor`.
    """
    height, width, lanes = energy.shape
    pitch, side = details.shape[1] * lanes, 2 * REACH + 1
    for row in range(height):
        for column in range(width):
            cell, middle = row * width + column, (row + skip) * pitch + (column + skip) * lanes
            gram, penalty = (splat(0.0), splat(0.0), splat(0.0), splat(0.0)), np.float32(0)
            for lane in range(0, lanes, LANES):
                first = second = third = fourth = squares = splat(0.0)
                for down in range(side):
                    for across in range(side):
                        at = middle + (down - REACH) * pitch + (across - REACH) * lanes
                        detail = load(details, at + lane)
                        weighted = detail * spread(window, down * side + across)
                        first += weighted * spread(details, at)
                        second += weighted * spread(details, at + 1)
                        third += weighted * spread(details, at + 2)
                        fourth += weighted * spread(details, at + 3)
                        squares += weighted * detail
                store(energy, cell * lanes + lane, squares)
                sums = first, second, third, fourth
                if lane == 0:
                    gram, level = sums, np.float32(floor)
                    for guide in range(GUIDES):
                        level += lane_of(squares, guide)
                    penalty = np.float32(ridge) * level
                factor = load(gains, lane) * take(details, middle + VALID) ** 2
                solved = _solved(gram, sums, penalty)
                for guide in range(GUIDES):
                    store(slopes, (cell * GUIDES + guide) * lanes + lane, solved[guide] * factor)


@kernel
def finish(
    pixels: Any,
    top: int,
    left: int,
    slopes: Any,
    cells: Any,
    places: Any,
    out: Any,
    down: int,
    across: int,
    valid: Any,
) -> None:
    """Add the slopes' share to the valid pixels from (top, left) on, and put them into channels `places`.

    `cells` has each pixel's flat index in `slopes`. The pixels go into `out` from (down, across) on, and
    `valid` tells which they are.
    """
    height, width = cells.shape
    lanes, channels = pixels.shape[2], out.shape[2]
    line = scratch(1, width, lanes)
    for row in range(height):
        start = ((top + row) * pixels.shape[1] + left) * lanes
        for column in range(width):
            at, cell = start + column * lanes, take(cells, row * width + column) * GUIDES * lanes
            for lane in range(0, lanes, LANES):
                value = load(pixels, at + lane)
                # The slopes were fitted to the guides' residuals, which are their negatives.
                for guide in range(GUIDES):
                    value -= spread(pixels, at + guide) * load(slopes, cell + guide * lanes + lane)
                store(line, column * lanes + lane, value)
        for column in range(width):
            to = ((down + row) * out.shape[1] + across + column) * channels
            present = take(pixels, start + column * lanes + VALID) > 0.5
            valid[row, column] = present
            for number in range(len(places) if present else 0):
                put(out, to + take(places, number), take(line, column * lanes + FIRST + number))
