"""Algorithm 1's coding step, with each patch on its own candidate atoms. Lanes run across candidates.

A patch's `state` is (4, pixels, candidates). Planes 0 and 1 hold the arguments of the soft thresholds (9) and
(11): each gives both a split variable and its multiplier. Planes 2 and 3 hold V2 and U2.
"""

import numpy as np
from numpy.typing import NDArray

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.simd import LANES, load, maximum, minimum, splat, spread, store, total

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]


@kernel
def _scratch(size: int) -> Floats:
    spare = np.empty(size + LANES, np.float32)
    skip = LANES - np.intp(spare.ctypes.data) // 4 % LANES
    return spare[skip : skip + size]


@kernel
def _multiply(
    left: Floats, down: int, across: int, right: Floats, out: Floats, rows: int, width: int
) -> None:
    """`out = left @ right` on flat arrays. `down` and `across` are the strides of `left`."""
    inner = right.size // width
    for lane in range(0, width, LANES):
        for a in range(0, rows, 4):
            b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
            first = second = third = fourth = splat(0.0)
            for k in range(inner):
                factor = load(right, k * width + lane)
                first += spread(left, a * down + k * across) * factor
                second += spread(left, b * down + k * across) * factor
                third += spread(left, c * down + k * across) * factor
                fourth += spread(left, d * down + k * across) * factor
            store(out, a * width + lane, first)
            store(out, b * width + lane, second)
            store(out, c * width + lane, third)
            store(out, d * width + lane, fourth)


@inline
def _clip(value: Floats, limit: float) -> Floats:
    return minimum(maximum(value, -limit), limit)


@kernel
def _invert(matrix: Floats, width: int) -> None:
    """Gauss-Jordan in place. The matrix is positive definite, so no pivoting is needed."""
    for pivot in range(width):
        scale = np.float32(1.0) / matrix[pivot * width + pivot]
        matrix[pivot * width + pivot] = 1.0
        for at in range(pivot * width, (pivot + 1) * width, LANES):
            store(matrix, at, load(matrix, at) * scale)
        for row in range(width):
            if row != pivot:
                factor = matrix[row * width + pivot]
                matrix[row * width + pivot] = 0.0
                for lane in range(0, width, LANES):
                    at = row * width + lane
                    store(matrix, at, load(matrix, at) - load(matrix, pivot * width + lane) * factor)


@kernel
def _split(
    codes: Floats, state: Floats, links: Floats, pivots: Floats, shrink: float, flatten: float, width: int
) -> None:
    """Equations 9, 10, 11 and 14, given G in `codes`. Leaves there V1 + U1 + V2 + U2 for the next G."""
    plane = codes.size
    for lane in range(0, width, LANES):
        carried = before = splat(0.0)
        for pixel in range(links.size):
            at = pixel * width + lane
            code, jump = load(codes, at), load(state, plane + at)
            store(state, at, code + _clip(load(state, at), shrink))
            pull = (jump - 2.0 * _clip(jump, flatten)) * links[pixel]
            target = code - load(state, 3 * plane + at)
            store(state, 3 * plane + at, target)
            eliminated = (target + before - pull + carried) * pivots[pixel]
            store(state, 2 * plane + at, eliminated)
            carried, before = eliminated * links[pixel], pull
        after = splat(0.0)
        for pixel in range(links.size - 1, -1, -1):
            at = pixel * width + lane
            smooth = load(state, 2 * plane + at) + after * (links[pixel] * pivots[pixel])
            multiplier = smooth - load(state, 3 * plane + at)
            jump = after - smooth + _clip(load(state, plane + at), flatten)
            store(state, plane + at, jump * links[pixel])
            store(state, 2 * plane + at, smooth)
            store(state, 3 * plane + at, multiplier)
            sparse = load(state, at)
            store(codes, at, sparse - 2.0 * _clip(sparse, shrink) + smooth + multiplier)
            after = smooth


@kernel
def solve(
    signals: Floats,
    links: Floats,
    atoms: Floats,
    chosen: Indices,
    states: Floats,
    weights: tuple[float, float, float],
    steps: int,
    codes: Floats,
    objectives: Floats,
) -> None:
    """Advance each patch by `steps` of ADMM, with `weights` = (λ, μ, b).

    `signals` is (patches, pixels, bands). `links` (patches, pixels) is 1 where a pixel joins the next.
    `chosen` (patches, candidates) indexes the rows of `atoms`, whose last row is zero, for the empty slot -1.
    Fills `codes` (patches, pixels, candidates) with V1, and `objectives` (patches,) with its cost.
    """
    patches, pixels, bands = signals.shape
    width = chosen.shape[1]
    plane = pixels * width
    sparseness, smoothness, penalty = weights
    shrink, flatten = np.float32(sparseness / penalty), np.float32(smoothness / penalty)
    columns, gram, inverse = _scratch(bands * width), _scratch(width * width), _scratch(width * width)
    correlations, pulls, work, pivots = _scratch(plane), _scratch(plane), _scratch(plane), _scratch(pixels)
    one = min(width, 1)  # A literal would make numba compile `_multiply` once for each call.
    for patch in range(patches):
        signal, state, link = signals[patch].reshape(-1), states[patch].reshape(-1), links[patch]
        for slot in range(width):
            for band in range(bands):
                columns[band * width + slot] = atoms[chosen[patch, slot], band]
        _multiply(signal, bands, one, columns, correlations, pixels, width)
        _multiply(columns, one, width, columns, gram, width, width)
        for at in range(0, gram.size, LANES):
            store(inverse, at, load(gram, at))
        for slot in range(width):
            inverse[slot * width + slot] += 2 * penalty
        _invert(inverse, width)
        carried = 0.0
        for pixel in range(pixels):
            pivots[pixel] = 1.0 / (1.0 + link[pixel] + carried)
            carried = link[pixel] * (1.0 - pivots[pixel])

        for at in range(0, plane, LANES):
            sparse, smooth = load(state, at), load(state, 2 * plane + at) + load(state, 3 * plane + at)
            store(work, at, sparse - 2.0 * _clip(sparse, shrink) + smooth)
        for _ in range(steps):
            for at in range(0, plane, LANES):
                store(pulls, at, load(correlations, at) + load(work, at) * penalty)
            _multiply(pulls, width, one, inverse, work, pixels, width)
            _split(work, state, link, pivots, shrink, flatten, width)

        code = codes[patch].reshape(-1)
        for at in range(0, plane, LANES):
            store(code, at, load(state, at) - _clip(load(state, at), shrink))
        _multiply(code, width, one, gram, work, pixels, width)
        cost, energy = splat(0.0), np.float32(0.0)
        for pixel in range(pixels):
            for at in range(pixel * width, (pixel + 1) * width, LANES):
                value = load(code, at)
                cost += value * (0.5 * load(work, at) - load(correlations, at)) + abs(value) * sparseness
                if link[pixel]:
                    cost += abs(load(code, at + width) - value) * smoothness
        for at in range(signal.size):
            energy += signal[at] * signal[at]
        objectives[patch] = max(0.0, 0.5 * energy + total(cost))


@kernel
def _violations(correlations: Floats, lengths: Floats, sparseness: float, edge: float, out: Floats) -> None:
    """For each atom, how fast the objective falls when it enters on its best stretch of runs, of either sign.

    A stretch gains its correlation with the residual, and pays λ a pixel and μ at each end inside the patch.
    """
    for lane in range(0, out.size, LANES):
        rising = falling = splat(edge)
        best = splat(0.0)
        for run in range(lengths.size):
            value, price = load(correlations, run * out.size + lane), sparseness * lengths[run]
            rising = maximum(rising, 0.0) + (value - price)
            falling = maximum(falling, 0.0) - (value + price)
            best = maximum(best, maximum(rising, falling))
        store(out, lane, maximum(best, maximum(rising, falling) + edge) - 2 * edge)


@kernel
def choose(
    sums: Floats,
    lengths: Floats,
    run: int,
    atoms: Floats,
    columns: Floats,
    codes: Floats,
    weights: tuple[float, float, float],
    swaps: int,
    chosen: Indices,
    states: Floats,
    misfits: Floats,
) -> None:
    """Swap each patch's weakest candidates for the atoms that most violate the optimality conditions.

    These are tested on runs of `run` pixels: `sums` (patches, runs, bands) adds up `lengths` (patches, runs)
    valid pixels. `atoms` and `columns` (its transpose) are padded to whole vectors. Fills `misfits`
    (patches, runs) with the squared error that one new atom could remove from each run.
    """
    patches, runs, bands = sums.shape
    pixels, width, padded, count = codes.shape[1], codes.shape[2], atoms.shape[1], columns.shape[1]
    added, energy, rows = _scratch(runs * width), _scratch(width), _scratch(width * padded)
    residual, correlations, scores = _scratch(runs * padded), _scratch(runs * count), _scratch(count)
    one = min(width, 1)
    for patch in range(patches):
        code, slots = codes[patch], chosen[patch]
        for lane in range(0, width, LANES):
            squares = splat(0.0)
            for index in range(runs):
                summed = splat(0.0)
                for pixel in range(index * run, min(pixels, (index + 1) * run)):
                    value = load(code, pixel * width + lane)
                    summed, squares = summed + value, squares + value * value
                store(added, index * width + lane, summed)
            store(energy, lane, squares)
        for slot in range(width):
            for lane in range(0, padded, LANES):
                store(rows, slot * padded + lane, load(atoms[slots[slot]], lane))
        _multiply(added, width, one, rows, residual, runs, padded)
        for index in range(runs):
            misfit = np.float32(0.0)
            for band in range(bands):
                difference = sums[patch, index, band] - residual[index * padded + band]
                residual[index * padded + band] = difference
                misfit += difference * difference
            misfits[patch, index] = misfit / max(lengths[patch, index], 1)
        _multiply(residual, padded, one, columns.reshape(-1), correlations, runs, count)
        _violations(correlations, lengths[patch], weights[0], weights[1], scores)

        for slot in range(width):
            if slots[slot] < 0:
                energy[slot] = -1.0
            else:
                scores[slots[slot]] = 0.0
        state = states[patch].reshape(-1)
        for _ in range(swaps):
            atom, best, weakest = -1, np.float32(0.0), 0
            for other in range(count):
                if scores[other] > best:
                    atom, best = other, scores[other]
            if atom < 0:
                break
            for slot in range(width):
                if energy[slot] < energy[weakest]:
                    weakest = slot
            slots[weakest], scores[atom], energy[weakest] = atom, 0.0, np.inf
            for at in range(weakest, state.size, width):
                state[at] = 0.0


@kernel
def add_moments(signals: Floats, codes: Floats, chosen: Indices, gram: Floats, cross: Floats) -> None:
    """Add GGᵀ to `gram` (atoms, atoms) and GZᵀ to `cross` (atoms, bands)."""
    patches, _, bands = signals.shape
    width = chosen.shape[1]
    pairs, products, one = _scratch(width * width), _scratch(bands * width), min(width, 1)
    for patch in range(patches):
        code, slots = codes[patch].reshape(-1), chosen[patch]
        _multiply(code, one, width, code, pairs, width, width)
        _multiply(signals[patch].reshape(-1), one, bands, code, products, bands, width)
        for slot in range(width):
            if pairs[slot * width + slot] > 0:
                for other in range(width):
                    gram[slots[slot], slots[other]] += pairs[slot * width + other]
                for band in range(bands):
                    cross[slots[slot], band] += products[band * width + slot]
