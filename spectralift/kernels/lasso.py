"""The lasso, min ½‖y − Dg‖² + λ‖g‖₁, solved exactly by the dual active-set method.

The residual r is the point nearest to y at which no atom has |dᵀr| > λ. Goldfarb and Idnani (1983) find it by
letting the worst offender enter, and an active atom leave if its weight falls to zero on the way. Lanes share
only the search for that offender. The rest is in float64, since spectral atoms are nearly parallel.

A pixel's `state` is its residual, followed by minus its weights. As in `kernels.pursuit`, a row of its
`basis` is an orthonormal direction, followed by the weights that make this direction from the active atoms.
"""

import numpy as np
from numpy.typing import NDArray

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.pursuit import TILE, Floats, Indices, best_atom
from spectralift.kernels.simd import LANES, lane_of

Doubles = NDArray[np.float64]

_ROUNDING = 1e-9
"""A correlation that exceeds λ by less than this share of the pixel's norm is rounding error."""
_DEPENDENT = 1e-6
"""An atom this close to the span of the active ones can only enter in place of one of them."""
_MOST_ENTRIES = 50
"""For each slot. Rounding could otherwise make two atoms take turns for ever."""


@inline
def _dot(first: Doubles, second: Doubles, count: int) -> float:
    added = 0.0
    for at in range(count):
        added += first[at] * second[at]
    return added


@inline
def _orthogonalise(basis: Doubles, atoms: Doubles, slot: int) -> float:
    """Make row `slot` of the basis from that atom, and give the atom's distance from the earlier ones."""
    bands, row = atoms.shape[1], basis[slot]
    for at in range(len(row)):
        row[at] = atoms[slot, at] if at < bands else at == bands + slot
    for earlier in range(slot):
        share = _dot(row, basis[earlier], bands)
        for at in range(bands + earlier + 1):
            row[at] -= share * basis[earlier, at]
    distance = max(np.sqrt(_dot(row, row, bands)), 1e-30)
    for at in range(bands + slot + 1):
        row[at] /= distance
    return distance


@kernel
def _enter(state: Doubles, basis: Doubles, atoms: Doubles, active: Indices, count: int, limit: float) -> int:
    """Let the atom in slot `count` enter. Gives the new number of active atoms, or -1 if it cannot."""
    bands = atoms.shape[1]
    while True:
        distance = _orthogonalise(basis, atoms, count)
        excess = _dot(atoms[count], state, bands) - limit
        step, leaving = (excess / distance if distance > _DEPENDENT else 1e300), -1
        for slot in range(count):
            change = basis[count, bands + slot]
            if change < 0 and step * change < state[bands + slot]:
                step, leaving = state[bands + slot] / change, slot
        if leaving < 0 and (distance <= _DEPENDENT or count == len(active) - 1):
            return -1
        for at in range(bands + count + 1):
            state[at] -= step * basis[count, at]
        if leaving < 0:
            return count + 1
        for slot in range(leaving, count):
            active[slot], state[bands + slot] = active[slot + 1], state[bands + slot + 1]
            for band in range(bands):
                atoms[slot, band] = atoms[slot + 1, band]
        state[bands + count] = 0.0
        count -= 1
        for slot in range(leaving, count):
            _orthogonalise(basis, atoms, slot)


@kernel
def solve_lasso(
    signals: Floats,
    tiles: Floats,
    penalties: Doubles,
    non_negative: bool,
    indices: Indices,
    weights: Floats,
    residuals: Floats,
) -> None:
    """Code `signals` (N, bands), each with its own λ, into `indices` and `weights` (N, sparsity).

    Both are set only in the slots that are used. `residuals` (bands, LANES) is working space.
    """
    (total, bands), slots = signals.shape, indices.shape[1] + 1
    states, bases = np.zeros((LANES, bands + slots)), np.zeros((LANES, slots, bands + slots))
    atoms, norms = np.zeros((LANES, slots, bands)), np.zeros(LANES)
    # An active atom's index is kept as it is if its weight is positive, and else as its complement.
    active = np.zeros((LANES, slots), np.int32)
    pixels, counts, entries = np.full(LANES, -1), np.zeros(LANES, np.int64), np.zeros(LANES, np.int64)
    taken = finished = 0
    while finished < total:
        for lane in range(LANES):
            state = states[lane]
            if pixels[lane] < 0 and taken < total:  # A lane that is done takes the next pixel.
                pixels[lane], counts[lane], entries[lane], state[:] = taken, 0, 0, 0.0
                for band in range(bands):
                    state[band] = signals[taken, band]
                norms[lane] = max(np.sqrt(_dot(state, state, bands)), 1e-300)
                taken += 1
            for band in range(bands):
                residuals[band, lane] = state[band] / norms[lane]
        offenders = best_atom(residuals, tiles, non_negative)[1]

        for lane in range(LANES):
            pixel, count, state = pixels[lane], counts[lane], states[lane]
            if pixel < 0:
                continue
            index, atom = int(lane_of(offenders, lane)), atoms[lane, count]
            for band in range(bands):
                atom[band] = tiles[index // TILE, band, index % TILE]
            correlation = _dot(atom, state, bands)
            if correlation < 0 and not non_negative:
                correlation, index = -correlation, ~index
                for band in range(bands):
                    atom[band] = -atom[band]
            active[lane, count], entries[lane] = index, entries[lane] + 1
            if (
                correlation > penalties[pixel] + _ROUNDING * norms[lane]
                and entries[lane] < _MOST_ENTRIES * slots
            ):
                counts[lane] = _enter(state, bases[lane], atoms[lane], active[lane], count, penalties[pixel])
                if counts[lane] >= 0:
                    continue
            for slot in range(count):
                index, weight = active[lane, slot], max(-state[bands + slot], 0.0)
                indices[pixel, slot], weights[pixel, slot] = (
                    (index, weight) if index >= 0 else (~index, -weight)
                )
            pixels[lane], finished = -1, finished + 1
