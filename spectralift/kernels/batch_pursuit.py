"""Orthogonal matching pursuit on many bands, a signal at a time, with the vector lanes along bands or atoms.

As in Batch-OMP (Rubinstein, Zibulevsky and Elad, 2008), Dᵀr is Dᵀy less rows of DᵀD times the weights. That
difference loses digits, and Dᵀy may be taken along the atoms' leading principal axes alone. So it only gives
a shortlist of the atoms that may be the best, and those are scored against the residual itself.

A residual or a basis vector is its bands, padded to whole vectors, and then its weights, as in `pursuit`.
"""

from typing import Any

import numpy as np

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.dense import PLAIN, multiply, scratch
from spectralift.kernels.pursuit import DEPENDENT, ROUNDING, Floats, Indices
from spectralift.kernels.simd import (
    LANES,
    bits,
    highest,
    load,
    load_first,
    lowest_bit,
    maximum,
    put,
    splat,
    spread,
    store,
    take,
    total,
)

SPAN = 4 * LANES
"""Atoms are searched this many at a time, and are padded with zero atoms to a multiple of it."""
MOST_ATOMS = 64 * SPAN
"""Each span has a bit of one integer. DᵀD of more atoms would be too large anyway."""
_GROUP = 16
"""Signals whose Dᵀy is one matrix product."""
_CANCELLED = 1e-6
"""The rounding error of a correlation, as a share of the terms that it is the difference of."""


@inline
def _dot(first: Floats, first_at: int, second: Floats, second_at: int, count: int) -> Any:
    even = odd = splat(0)
    for at in range(0, count - LANES, 2 * LANES):
        even += load(first, first_at + at) * load(second, second_at + at)
        odd += load(first, first_at + at + LANES) * load(second, second_at + at + LANES)
    if count & LANES:
        even += load(first, first_at + count - LANES) * load(second, second_at + count - LANES)
    return total(even + odd)


@inline
def _add(target: Floats, target_at: int, share: Any, source: Floats, source_at: int, count: int) -> None:
    for at in range(0, count, LANES):
        store(target, target_at + at, load(target, target_at + at) + share * load(source, source_at + at))


@inline
def _take_in(signals: Floats, number: int, residual: Floats) -> Any:
    """Copy a signal at a peak of 1, so that no square overflows or vanishes. Gives the peak, or NaN."""
    bands, peak, poison = signals.shape[1], splat(1e-37), splat(0)
    for at in range(0, len(residual), LANES):
        value = load_first(signals, number * bands + at, bands - at)
        store(residual, at, value)
        peak, poison = maximum(abs(value), peak), poison + value * 0
    size = highest(peak) + total(poison)
    for at in range(0, bands, LANES):
        store(residual, at, load(residual, at) * (np.float32(1) / size))
    return size


@inline
def _bound(
    correlations: Floats,
    gram: Floats,
    support: Indices,
    weights: Floats,
    rests: Floats,
    doubt: Any,
    out: Floats,
) -> Any:
    """Fill `out` with the most that each |correlation| can be, and then each span's largest, by lane."""
    best, (atoms, pitch) = splat(0), gram.shape
    for first in range(0, atoms, SPAN):
        a, b = load(correlations, first), load(correlations, first + LANES)
        c, d = load(correlations, first + 2 * LANES), load(correlations, first + 3 * LANES)
        for slot in range(len(support)):
            at, weight = take(support, slot) * pitch + first, spread(weights, slot)
            a, b = a + weight * load(gram, at), b + weight * load(gram, at + LANES)
            c, d = c + weight * load(gram, at + 2 * LANES), d + weight * load(gram, at + 3 * LANES)
        top = splat(0)
        for number, value in enumerate((a, b, c, d)):
            most = abs(value) + doubt * load(rests, first + number * LANES) if doubt else abs(value)
            store(out, first + number * LANES, most)
            top = maximum(top, most)
        store(out, atoms + first // 4, top)
        best = maximum(best, top)
    return highest(best)


@inline
def _shortlist(bounds: Floats, least: Any, out: Indices) -> int:
    """List the atoms whose bound reaches `least`, in order, and give their number."""
    atoms, spans, count = len(out), 0, 0
    for span in range(atoms // SPAN):
        spans |= int(bits(load(bounds, atoms + span * LANES) >= least) != 0) << span
    while spans:
        first, found, spans = lowest_bit(spans) * SPAN, 0, spans & (spans - 1)
        for at in range(0, SPAN, LANES):
            found |= bits(load(bounds, first + at) >= least) << at
        while found:
            put(out, count, np.int32(first + lowest_bit(found)))
            count, found = count + 1, found & (found - 1)
    return count


@inline
def _better(found: Any, residual: Floats, rows: Floats, bounds: Floats, least: Any, listed: Indices) -> Any:
    """Improve on a |correlation| and its atom with the atoms whose bound reaches `least`."""
    (best, atom), width = found, rows.shape[1]
    for number in range(_shortlist(bounds, least, listed)):
        other = take(listed, number)
        put(bounds, other, np.float32(-np.inf))
        score = abs(_dot(rows, other * width, residual, 0, width))
        best, atom = max(score, best), other if score > best else atom
    return best, atom


@inline
def _extend(basis: Floats, step: int, atom: Floats, shares: Floats, energies: Floats) -> None:
    """Make an atom basis vector `step`, by two passes of Gram-Schmidt. `energies` gets its squared length."""
    width, length = len(atom), basis.shape[1]
    at = step * length
    for band in range(0, length, LANES):
        store(basis, at + band, load(atom, band) if band < width else splat(0))
    put(basis, at + width + step, np.float32(1))
    for _ in range(2):
        for earlier in range(step):
            put(shares, earlier, _dot(basis, at, basis, earlier * length, width) / take(energies, earlier))
        for band in range(0, length * (step > 0), 2 * LANES):
            low, high = load(basis, at + band), load(basis, at + band + LANES)
            for earlier in range(step):
                share, other = spread(shares, earlier), earlier * length + band
                low, high = low - share * load(basis, other), high - share * load(basis, other + LANES)
            store(basis, at + band, low)
            store(basis, at + band + LANES, high)
    energies[step] = _dot(basis, at, basis, at, width)


@inline
def _pursue(
    residual: Floats,
    correlations: Floats,
    atoms: Any,
    doubt: Any,
    tolerance: Any,
    space: Any,
    support: Indices,
) -> None:
    """Fill `support`, and leave the negated weights at the end of `residual`."""
    (rows, gram, rests), (basis, bounds, listed, shares, energies) = atoms, space
    width, length = rows.shape[1], len(residual)
    norm = left = np.sqrt(_dot(residual, 0, residual, 0, width))
    for step in range(len(support)):
        if not left > max(tolerance, norm * ROUNDING):
            break
        terms = norm
        for slot in range(step):
            terms += abs(take(residual, width + slot))
        top = _bound(correlations, gram, support[:step], residual[width:], rests, doubt, bounds)
        found = np.float32(0), np.int32(0)
        if doubt > 0:
            found = _better(found, residual, rows, bounds, top, listed)
            top = found[0]
        best, atom = _better(found, residual, rows, bounds, top - terms * _CANCELLED, listed)
        _extend(basis, step, rows[atom], shares, energies)
        if not (best > norm * ROUNDING * 0.1 and energies[step] > DEPENDENT**2):
            break
        share = _dot(basis, step * length, residual, 0, width) / energies[step]
        _add(residual, 0, -share, basis, step * length, length)
        left, support[step] = np.sqrt(_dot(residual, 0, residual, 0, width)), atom


@kernel
def pursue_batch(
    signals: Floats,
    atoms: tuple[Floats, Floats, Floats],
    axes: Floats,
    heads: Floats,
    tolerances: Floats,
    indices: Indices,
    weights: Floats,
) -> None:
    """As `pursue_signals`. `heads` is the atoms' coordinates on `axes` (bands, rank), or D if the rank is 0.

    `atoms` is Dᵀ (atoms, padded bands), DᵀD, and the most that the other axes add to each atom's
    correlation, for each unit of the signal's length along them.
    """
    (count, bands), (size, width) = signals.shape, atoms[0].shape
    sparsity, rank = indices.shape[1], axes.shape[1]
    length = width + sparsity + -(width + sparsity) % (2 * LANES)
    residuals, correlations = scratch(1, _GROUP, length)[0], scratch(1, _GROUP, size + LANES)[0]
    turned, peaks = scratch(1, _GROUP, rank)[0] if rank else residuals, np.empty(_GROUP, np.float32)
    basis, bounds = scratch(1, sparsity, length)[0], scratch(1, 1, 2 * size)[0, 0]
    space = (
        basis,
        bounds,
        np.empty(size, np.int32),
        np.empty(sparsity, np.float32),
        np.empty(sparsity, np.float32),
    )
    indices[:] = -1
    for first in range(0, count, _GROUP):
        group = min(_GROUP, count - first)
        for row in range(group):
            peaks[row] = _take_in(signals, first + row, residuals[row])
        if rank:
            multiply(residuals, length, 1, group, bands, axes, 0, turned, 0, PLAIN)
        multiply(turned, turned.shape[1], 1, group, len(heads), heads, 0, correlations, 0, PLAIN)
        for row in range(group):
            number, residual = first + row, residuals[row]
            rest = _dot(residual, 0, residual, 0, width) * (1 + ROUNDING) - _dot(
                turned[row], 0, turned[row], 0, rank
            )
            doubt = np.float32(np.sqrt(max(rest, 0)) if rank else 0)
            _pursue(
                residual,
                correlations[row],
                atoms,
                doubt,
                tolerances[number] / peaks[row],
                space,
                indices[number],
            )
            for slot in range(sparsity):
                weights[number, slot] = 0 - residual[width + slot] * peaks[row]
