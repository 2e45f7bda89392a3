"""Passes that update a dictionary. Atoms are the unit rows of (atoms, bands).

Sparse codes come as the three arrays of a compressed sparse matrix: `starts`, indices and `weights`.
"""

import numpy as np

from spectralift.kernels.compile import inline, kernel
from spectralift.kernels.pursuit import Floats, Indices
from spectralift.kernels.simd import LANES, load, load_first, prefetch, put, splat, store, take, total

_AHEAD = 8


@inline
def _normalise_into(atom: Floats, direction: Floats) -> None:
    energy = np.float32(0.0)
    for band in range(atom.size):
        energy += direction[band] * direction[band]
    if energy > 0:
        for band in range(atom.size):
            atom[band] = direction[band] / np.sqrt(energy)


@inline
def _add_row(target: Floats, row: int, weight: float, source: Floats, source_row: int) -> None:
    """target[row] += weight · source[source_row]"""
    bands = source.shape[1]
    to, at, whole = row * bands, source_row * bands, bands // LANES * LANES
    for band in range(0, whole, LANES):
        store(target, to + band, load(target, to + band) + load(source, at + band) * weight)
    for band in range(whole, bands):
        put(target, to + band, take(target, to + band) + take(source, at + band) * weight)


@kernel
def subtract_codes(starts: Indices, chosen: Indices, weights: Floats, atoms: Floats, signals: Floats) -> None:
    """Turn `signals` into their residual. Signal i has the atoms `chosen[starts[i]:starts[i + 1]]`."""
    for signal in range(len(signals)):
        for at in range(starts[signal], starts[signal + 1]):
            _add_row(signals, signal, -weights[at], atoms, chosen[at])


@kernel
def add_code_moments(
    starts: Indices, chosen: Indices, weights: Floats, signals: Floats, gram: Floats, cross: Floats
) -> None:
    """Add CCᵀ to `gram` (atoms, atoms) and CZᵀ to `cross` (atoms, bands)."""
    for signal in range(len(signals)):
        for at in range(starts[signal], starts[signal + 1]):
            _add_row(cross, chosen[at], weights[at], signals, signal)
            for other in range(starts[signal], starts[signal + 1]):
                gram[chosen[at], chosen[other]] += weights[at] * weights[other]


@kernel
def update_atoms(atoms: Floats, gram: Floats, cross: Floats, damping: float) -> None:
    """Equation 13 on the residual, from `gram` = GGᵀ and `cross` = GZᵀ, with δ = `damping`."""
    count, bands = atoms.shape
    direction = np.empty(bands, np.float32)
    for atom in range(count):
        for band in range(bands):
            direction[band] = cross[atom, band] + np.float32(damping) * atoms[atom, band]
        for other in range(count):
            shared = gram[atom, other]
            if shared != 0 and other != atom:
                for band in range(bands):
                    direction[band] -= shared * atoms[other, band]
        _normalise_into(atoms[atom], direction)


@kernel
def refit_rank_one(atoms: Floats, starts: Indices, users: Indices, weights: Floats, residual: Floats) -> None:
    """K-SVD: refit each atom and its weights to its signals, by one power iteration from the present atom.

    Atom k codes the signals `users[starts[k]:starts[k + 1]]`. `weights` and `residual` are kept up to date.
    """
    count, bands = atoms.shape
    direction = np.empty((1, bands), np.float32)
    for atom in range(count):
        direction[:] = 0.0
        for at in range(starts[atom], starts[atom + 1]):
            for band in range(0, bands + LANES - 1, LANES):
                prefetch(residual, take(users, min(at + _AHEAD, len(users) - 1)) * bands + band)
            _add_row(residual, users[at], weights[at], atoms, atom)
            _add_row(direction, 0, weights[at], residual, users[at])
        _normalise_into(atoms[atom], direction[0])
        for at in range(starts[atom], starts[atom + 1]):
            products = splat(0)
            for band in range(0, bands, LANES):
                error = load_first(residual, users[at] * bands + band, bands - band)
                products += error * load_first(atoms, atom * bands + band, bands - band)
            weights[at] = total(products)
            _add_row(residual, users[at], -weights[at], atoms, atom)
