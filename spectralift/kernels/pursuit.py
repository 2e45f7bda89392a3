"""Orthogonal matching pursuit, with one signal in each vector lane.

A basis is (sparsity, bands + sparsity, LANES). Each of its vectors holds an orthonormal direction, followed
by the weights that make this direction from the chosen atoms. So Gram-Schmidt yields the least-squares
weights with no triangular solve, and never forms DᵀD, which near-parallel atoms make singular in float32.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.dense import scratch
from spectralift.kernels.simd import (
    AVX512,
    LANES,
    any_lane,
    lane_of,
    larger,
    load,
    maximum,
    splat,
    spread,
    sqrt,
    store,
    tag_of,
    tagged,
    where,
)
from spectralift.rounding import round_up

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]

TILE = 8 if AVX512 else 4
"""Atoms are laid out as (atoms / TILE, bands, TILE): a tile's correlations stay in registers."""
ROUNDING = 1e-6
"""A residual or correlation below this share of the signal's norm is rounding error."""
DEPENDENT = 1e-4
"""An atom whose distance from the span of the chosen ones is below this adds nothing that float32 holds."""


def tile_atoms(atoms: NDArray[Any]) -> Floats:
    """Lay (bands, atoms) out as the kernels read them, padded with zero atoms, which are never chosen."""
    bands, count = atoms.shape
    padded = np.zeros((round_up(count, TILE), bands), np.float32)
    padded[:count] = atoms.T
    return padded.reshape(-1, TILE, bands).transpose(0, 2, 1).copy()


@inline
def _dot(first: Floats, first_at: int, second: Floats, second_at: int, count: int) -> Any:
    added = splat(0)
    for offset in range(0, count * LANES, LANES):
        added += load(first, first_at + offset) * load(second, second_at + offset)
    return added


@inline
def _subtract(target: Floats, target_at: int, share: Any, source: Floats, source_at: int, count: int) -> None:
    for offset in range(0, count * LANES, LANES):
        store(
            target,
            target_at + offset,
            load(target, target_at + offset) - share * load(source, source_at + offset),
        )


@inline
def _largest(sums: Any, first_tag: int, positive: bool) -> Any:
    """The largest magnitude of four, tagged. Tags fall, so that the first of equal atoms wins."""
    a, b, c, d = sums
    if positive:
        a, b, c, d = maximum(a, 0), maximum(b, 0), maximum(c, 0), maximum(d, 0)
    front = larger(tagged(a, first_tag), tagged(b, first_tag - 1))
    return larger(front, larger(tagged(c, first_tag - 2), tagged(d, first_tag - 3)))


@inline
def _add_four(sums: Any, value: Any, tiles: Floats, at: int) -> Any:
    return (
        sums[0] + value * spread(tiles, at),
        sums[1] + value * spread(tiles, at + 1),
        sums[2] + value * spread(tiles, at + 2),
        sums[3] + value * spread(tiles, at + 3),
    )


@inline
def best_atom(residual: Floats, tiles: Floats, positive: bool) -> tuple[Any, Any]:
    """The largest |correlation|, or `positive` one, of each lane's residual with any atom, and that atom."""
    count, bands, _ = tiles.shape
    best = best_start = start = splat(0)
    at = 0
    for _ in range(count):
        front = back = (splat(0), splat(0), splat(0), splat(0))
        for band in range(bands):
            value = load(residual, band * LANES)
            front = _add_four(front, value, tiles, at)
            if TILE > 4:
                back = _add_four(back, value, tiles, at + 4)
            at += TILE
        top = _largest(front, 7, positive)
        if TILE > 4:
            top = larger(top, _largest(back, 3, positive))
        best_start = where(top > best, start, best_start)
        best = larger(top, best)
        start += TILE
    return best, best_start + 7 - tag_of(best)


@kernel
def extend_basis(basis: Floats, step: int, tiles: Floats, chosen: Floats, penalty: float) -> None:
    """Make the atoms `chosen` (LANES,) basis vector `step`: zero in lanes with -1 or a dependent atom.

    Lengths count the weights too, `penalty` times, which gives the factors of (DᵀD + penalty·I)⁻¹.
    """
    bands, length = tiles.shape[1], basis.shape[1]
    at, tail = step * length * LANES, bands * LANES
    for lane in range(LANES):
        atom = max(int(chosen[lane]), 0)
        for band in range(bands):
            basis[step, band, lane] = tiles[atom // TILE, band, atom % TILE]
    for slot in range(length - bands):
        store(basis, at + tail + slot * LANES, splat(slot == step))
    # The second pass removes what rounding left of the earlier directions.
    for _ in range(2):
        for earlier in range(step):
            other = earlier * length * LANES
            share = _dot(basis, at, basis, other, bands)
            if penalty > 0:
                share += penalty * _dot(basis, at + tail, basis, other + tail, step)
            _subtract(basis, at, share, basis, other, bands + earlier + 1)
    norm = sqrt(
        _dot(basis, at, basis, at, bands) + penalty * _dot(basis, at + tail, basis, at + tail, step + 1)
    )
    factor = where((load(chosen, 0) >= 0) & (norm > DEPENDENT), 1 / norm, 0)
    for offset in range(at, at + length * LANES, LANES):
        store(basis, offset, load(basis, offset) * factor)


@kernel
def pursue_signals(
    signals: Floats,
    tiles: Floats,
    tolerances: Floats,
    indices: Indices,
    weights: Floats,
) -> None:
    """Code `signals` (N, bands) into `indices` and `weights` (N, sparsity), with -1 and 0 in unused slots.

    A signal stops once its residual's norm is within its tolerance. A non-finite one gets NaN weights.
    """
    count, bands = signals.shape
    sparsity, length = indices.shape[1], bands + indices.shape[1]
    basis, residual = scratch(sparsity, length, LANES), scratch(1, length, LANES)[0]
    chosen = np.zeros(LANES, np.float32)
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for row in range(length):
            store(residual, row * LANES, splat(0))
        for lane in range(lanes):
            chosen[lane] = tolerances[first + lane]
            for band in range(bands):
                residual[band, lane] = signals[first + lane, band]

        # Each signal is brought to a peak of 1, so that its squares neither overflow nor vanish.
        peak, poison = splat(1e-37), splat(0)
        for band in range(bands):
            peak = maximum(abs(load(residual, band * LANES)), peak)
            poison += load(residual, band * LANES) * 0
        for band in range(bands):
            store(residual, band * LANES, where(poison == 0, load(residual, band * LANES) / peak, 0))
        norm = sqrt(_dot(residual, 0, residual, 0, bands))
        rounding = norm * ROUNDING
        enough = maximum(load(chosen, 0) / peak, rounding)

        active = norm > enough
        for step in range(sparsity):
            picked = splat(-1)
            if any_lane(active):
                correlation, atom = best_atom(residual, tiles, False)
                store(chosen, 0, where(active & (correlation > rounding * 0.1), atom, -1))
                extend_basis(basis, step, tiles, chosen, 0.0)
                at = step * length * LANES
                active = load(basis, at + (bands + step) * LANES) > 0
                picked = where(active, atom, -1)
                _subtract(residual, 0, _dot(residual, 0, basis, at, bands), basis, at, bands + step + 1)
                active &= sqrt(_dot(residual, 0, residual, 0, bands)) > enough
            for lane in range(lanes):
                indices[first + lane, step] = lane_of(picked, lane)

        for step in range(sparsity):
            weight = poison - load(residual, (bands + step) * LANES) * peak
            for lane in range(lanes):
                weights[first + lane, step] = lane_of(weight, lane)
