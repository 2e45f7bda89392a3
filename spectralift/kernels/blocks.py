"""Algorithm 2's passes over blocks of pixels.

Pixels are rows of a flat (pixels, bands) array. A block is the `count` entries of `chain` from its `start`.
Sixteen blocks make a group, one in each lane, and a group's weights are (its longest count, sparsity, LANES).
"""

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.pursuit import Floats, Indices, extend_basis
from spectralift.kernels.simd import (
    LANES,
    any_lane,
    load,
    load_first,
    put,
    splat,
    store,
    store_first,
    take,
    transpose,
)


@inline
def _finite(pixels: Floats, start: int, count: int) -> bool:
    poison = splat(0)
    for at in range(0, count, LANES):
        poison += load_first(pixels, start + at, count - at) * 0
    return not any_lane(poison != 0)


@kernel
def chain_boxes(
    pixels: Floats, columns: int, boxes: Indices, chain: Indices, starts: Indices, counts: Indices
) -> int:
    """List the valid pixels of each box (top, left, height, width) as a snake, and return their number.

    Masked pixels fill `chain` from its end. The snake steps over them: to cut it there would leave a block
    beside a no-data collar in short rows, which hardly smooth.
    """
    bands, front, back = pixels.shape[1], 0, len(chain)
    for block in range(len(boxes)):
        top, left, height, width = boxes[block, 0], boxes[block, 1], boxes[block, 2], boxes[block, 3]
        starts[block] = front
        for row in range(height):
            first = (top + row) * columns + left
            pixel, way = (first + width - 1, -1) if row % 2 else (first, 1)
            if _finite(pixels, first * bands, width * bands):
                for column in range(width):
                    put(chain, front + column, pixel + way * column)
                front += width
                continue
            for _ in range(width):
                if _finite(pixels, pixel * bands, bands):
                    put(chain, front, pixel)
                    front += 1
                else:
                    back -= 1
                    put(chain, back, pixel)
                pixel += way
        counts[block] = front - starts[block]
    return front


@kernel
def average_blocks(pixels: Floats, chain: Indices, starts: Indices, counts: Indices, means: Floats) -> None:
    """Each block's mean pixel; zeros for an empty block."""
    bands = pixels.shape[1]
    for block in range(len(counts)):
        for band in range(0, bands, LANES):
            added = splat(0)
            for place in range(starts[block], starts[block] + counts[block]):
                added += load_first(pixels, take(chain, place) * bands + band, bands - band)
            store_first(means, block * bands + band, added / max(counts[block], 1), bands - band)


@kernel
def invert_supports(supports: Floats, tiles: Floats, penalty: float, solvers: Floats, basis: Floats) -> None:
    """For the atoms D of each block, write (DᵀD + penalty·I)⁻¹ [Dᵀ I] to `solvers`.

    `supports` is (groups, sparsity, LANES) and `solvers` (groups, sparsity, bands + sparsity, LANES), with
    zeros for unused slots. `basis` is working space, shaped like one group's solver.
    """
    groups, sparsity, length, _ = solvers.shape
    bands = length - sparsity
    for group in range(groups):
        for step in range(sparsity):
            extend_basis(basis, step, tiles, supports[group, step], penalty)
        for slot in range(sparsity):
            for row in range(length):
                added = splat(0)
                for step in range(slot, sparsity):
                    at = step * length * LANES
                    added += load(basis, at + (bands + slot) * LANES) * load(basis, at + row * LANES)
                store(solvers, ((group * sparsity + slot) * length + row) * LANES, added)


@kernel
def fit_blocks(
    pixels: Floats,
    chain: Indices,
    starts: Indices,
    counts: Indices,
    solvers: Floats,
    offsets: Indices,
    weights: Floats,
    turned: Floats,
) -> None:
    """Apply each block's solver to its pixels. `turned` (bands + LANES, LANES) is working space.

    Group g fills `weights` from `offsets[g]` to `offsets[g + 1]`.
    """
    bands = pixels.shape[1]
    groups, sparsity, length, _ = solvers.shape
    row, pitch = sparsity * LANES, bands * LANES
    for group in range(groups):
        first, lanes = group * LANES, min(LANES, len(counts) - group * LANES)
        for place in range((offsets[group + 1] - offsets[group]) // row):
            for band in range(0, bands, LANES):
                for lane in range(lanes):
                    values = splat(0)
                    if place < take(counts, first + lane):
                        pixel = take(chain, take(starts, first + lane) + place)
                        values = load_first(pixels, pixel * bands + band, bands - band)
                    store(turned, (band + lane) * LANES, values)
                transpose(turned, band * LANES)
            for slot in range(sparsity):
                at, added = (group * sparsity + slot) * length * LANES, splat(0)
                for band in range(0, pitch, LANES):
                    added += load(solvers, at + band) * load(turned, band)
                store(weights, offsets[group] + place * row + slot * LANES, added)
