"""Passes that update a dictionary one atom at a time. Atoms are the unit rows of (atoms, bands)."""

import numpy as np
from numpy.typing import NDArray

from spectralift.kernels.compile import inline, kernel

Floats = NDArray[np.float32]


@inline
def _normalise_into(atom: Floats, direction: Floats) -> None:
    energy = np.float32(0.0)
    for band in range(atom.size):
        energy += direction[band] * direction[band]
    if energy > 0:
        for band in range(atom.size):
            atom[band] = direction[band] / np.sqrt(energy)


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
def refit_rank_one(
    atoms: Floats, starts: NDArray[np.int32], users: NDArray[np.int32], weights: Floats, residual: Floats
) -> None:
    """K-SVD: refit each atom and its weights to its signals, by one power iteration from the present atom.

    Atom k codes the signals `users[starts[k]:starts[k + 1]]`. `weights` and `residual` are kept up to date.
    """
    count, bands = atoms.shape
    direction, before = np.empty(bands, np.float32), np.empty(bands, np.float32)
    for atom in range(count):
        for band in range(bands):
            direction[band], before[band] = 0.0, atoms[atom, band]
        for at in range(starts[atom], starts[atom + 1]):
            error, weight = residual[users[at]], weights[at]
            for band in range(bands):
                error[band] += weight * before[band]
                direction[band] += weight * error[band]
        _normalise_into(atoms[atom], direction)
        for at in range(starts[atom], starts[atom + 1]):
            error, weight = residual[users[at]], np.float32(0.0)
            for band in range(bands):
                weight += error[band] * atoms[atom, band]
            for band in range(bands):
                error[band] -= weight * atoms[atom, band]
            weights[at] = weight
