"""Algorithm 1's coding step, with each patch on its own candidate atoms. Lanes run across candidates.

`patch_codes_numpy` has the same steps in plain NumPy. Here a patch's state is four planes of (pixels,
candidates), since the argument of a soft threshold gives both its split variable and its multiplier:

    sparse = G − U1, of (9)     jumps = V2Rᵀ − U3, of (11)     smooth = V2     multiplier = U2
"""

import numpy as np
from numba.extending import register_jitable

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.dense import product, scratch, transposed_product
from spectralift.kernels.pursuit import Floats, Indices
from spectralift.kernels.simd import LANES, load, maximum, minimum, splat, store, take, total


@register_jitable
def _matrix(rows: int, columns: int) -> Floats:
    return scratch(1, rows, columns)[0]


@inline
def _clip(argument: Floats, limit: float) -> Floats:
    """−U, where V = soft(argument, limit): what the threshold takes away."""
    return minimum(maximum(argument, -limit), limit)


@inline
def _reflect(argument: Floats, limit: float) -> Floats:
    """V + U"""
    return argument - 2.0 * _clip(argument, limit)


@kernel
def _invert(matrix: Floats) -> None:
    """Gauss-Jordan in place. The matrix is positive definite, so no pivoting is needed."""
    width = len(matrix)
    for pivot in range(width):
        scale = np.float32(1.0) / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for at in range(pivot * width, (pivot + 1) * width, LANES):
            store(matrix, at, load(matrix, at) * scale)
        for row in range(width):
            if row != pivot:
                factor = matrix[row, pivot]
                matrix[row, pivot] = 0.0
                for lane in range(0, width, LANES):
                    at = row * width + lane
                    store(matrix, at, load(matrix, at) - load(matrix, pivot * width + lane) * factor)


@kernel
def _split(codes: Floats, state: Floats, links: Floats, pivots: Floats, limits: tuple[float, float]) -> None:
    """Equations 9, 10, 11 and 14, given G in `codes`. Leaves there V1 + U1 + V2 + U2 for the next G."""
    sparse, jumps, smooth, multiplier = state[0], state[1], state[2], state[3]
    (pixels, width), (code_limit, jump_limit) = codes.shape, limits
    for lane in range(0, width, LANES):
        carried = before = splat(0.0)
        for pixel in range(pixels):
            at = pixel * width + lane
            code = load(codes, at)
            store(sparse, at, code + _clip(load(sparse, at), code_limit))  # (9), and U1 of (14)
            # (10) is tridiagonal. On the way forwards, the planes of V2 and U2 hold its partial results.
            target = code - load(multiplier, at)
            pull = _reflect(load(jumps, at), jump_limit) * links[pixel]
            eliminated = (target + before - pull + carried) * pivots[pixel]
            store(multiplier, at, target)
            store(smooth, at, eliminated)
            carried, before = eliminated * links[pixel], pull
        after = splat(0.0)
        for pixel in range(pixels - 1, -1, -1):
            at = pixel * width + lane
            value = load(smooth, at) + after * (links[pixel] * pivots[pixel])  # (10)
            jump = after - value + _clip(load(jumps, at), jump_limit)  # (11), and U3 of (14)
            gap = value - load(multiplier, at)  # U2 of (14)
            store(smooth, at, value)
            store(jumps, at, jump * links[pixel])
            store(multiplier, at, gap)
            store(codes, at, _reflect(load(sparse, at), code_limit) + value + gap)
            after = value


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
    sparseness, smoothness, penalty = weights
    limits = np.float32(sparseness / penalty), np.float32(smoothness / penalty)
    columns, gram, inverse = _matrix(bands, width), _matrix(width, width), _matrix(width, width)
    correlations, pulls, work = _matrix(pixels, width), _matrix(pixels, width), _matrix(pixels, width)
    pivots = np.empty(pixels, np.float32)
    for patch in range(patches):
        signal, state, link, code = signals[patch], states[patch], links[patch], codes[patch]
        sparse, smooth, multiplier = state[0], state[2], state[3]
        for slot in range(width):
            for band in range(bands):
                columns[band, slot] = atoms[chosen[patch, slot], band]
        product(signal, columns, correlations)  # DᵀZ
        transposed_product(columns, columns, gram)  # DᵀD
        for at in range(0, gram.size, LANES):
            store(inverse, at, load(gram, at))
        for slot in range(width):
            inverse[slot, slot] += 2 * penalty
        _invert(inverse)
        carried = 0.0
        for pixel in range(pixels):  # The pivots of I + RᵀR.
            pivots[pixel] = 1.0 / (1.0 + link[pixel] + carried)
            carried = link[pixel] * (1.0 - pivots[pixel])

        for at in range(0, work.size, LANES):
            store(work, at, _reflect(load(sparse, at), limits[0]) + (load(smooth, at) + load(multiplier, at)))
        for _ in range(steps):
            for at in range(0, work.size, LANES):
                store(pulls, at, load(correlations, at) + load(work, at) * penalty)
            product(pulls, inverse, work)  # (8)
            _split(work, state, link, pivots, limits)

        for at in range(0, work.size, LANES):
            store(code, at, load(sparse, at) - _clip(load(sparse, at), limits[0]))  # V1
        product(code, gram, work)
        cost, energy = splat(0.0), np.float32(0.0)
        for pixel in range(pixels):
            for at in range(pixel * width, (pixel + 1) * width, LANES):
                value = load(code, at)
                cost += value * (0.5 * load(work, at) - load(correlations, at)) + abs(value) * sparseness
                if link[pixel]:
                    cost += abs(load(code, at + width) - value) * smoothness
        for at in range(signal.size):
            energy += take(signal, at) * take(signal, at)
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
    added, rows, residual = _matrix(runs, width), _matrix(width, padded), _matrix(runs, padded)
    correlations, energy, scores = _matrix(runs, count), _matrix(1, width)[0], _matrix(1, count)[0]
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
        product(added, rows, residual)
        for index in range(runs):
            misfit = np.float32(0.0)
            for band in range(bands):
                difference = sums[patch, index, band] - residual[index, band]
                residual[index, band] = difference
                misfit += difference * difference
            misfits[patch, index] = misfit / max(lengths[patch, index], 1)
        product(residual, columns, correlations)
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
    pairs, products = _matrix(width, width), _matrix(bands, width)
    for patch in range(patches):
        code, slots = codes[patch], chosen[patch]
        transposed_product(code, code, pairs)
        transposed_product(signals[patch], code, products)
        for slot in range(width):
            if pairs[slot, slot] > 0:
                for other in range(width):
                    gram[slots[slot], slots[other]] += pairs[slot, other]
                for band in range(bands):
                    cross[slots[slot], band] += products[band, slot]
