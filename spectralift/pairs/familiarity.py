"""What the few-band training spectra look like.

A spectrum is familiar if its direction is close to that of a prototype from training. Directions are taken
after whitening, because real spectra all point much the same way and differ in their minor components.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.pairs.linear import unit_shapes
from spectralift.pairs.part import Part, Stored, require

_PROTOTYPES = 256
_REACH = 0.1
"""For so few spectra that each is a prototype."""


@dataclass(frozen=True, eq=False)
class Familiarity(Part):
    whitening: Annotated[Floats, Stored("whitening", "few", "few")]
    """Takes spectra of unit root mean square to about unit length. The networks see its components."""
    prototypes: Annotated[Floats, Stored("prototypes", "prototypes", "few")]
    """Whitened unit vectors."""
    reach: Annotated[Floats, Stored("reach", 1)]
    """The squared distance within which every training spectrum has a prototype."""

    def check(self, inputs: Doubles) -> None:
        gains = np.linalg.svd(self.whitening.astype(np.float64), compute_uv=False)
        require(1e-12 < gains[-1] <= gains[0] < 1e20, "whitening has no inverse, or is out of range")
        typical = np.abs(inputs @ self.whitening).max() / np.abs(inputs).max()
        require(1e-6 < typical < 1e6, "whitening does not fit low_atoms")
        require(np.abs(self.prototypes).max() < 1.01, "prototypes are not unit vectors")
        require(0 <= self.reach[0] < 4.01, "reach is not from 0 to 4")


def fit_familiarity(low: Floats) -> Familiarity:
    """Prototypes that cover (spectra, bands), each the furthest from those before."""
    whitening, low = _fit_whitening(low), low[:: len(low) // 8192 + 1]
    points = directions(low[low.any(1)] if low.any() else low, whitening)
    chosen, nearest = [0], np.full(len(points), np.inf, np.float32)
    while len(chosen) < min(_PROTOTYPES, len(points)):
        nearest = np.minimum(nearest, 2 - 2 * points @ points[chosen[-1]])
        chosen.append(int(nearest.argmax()))
    reach = max(float(nearest.max()), 1e-3) if len(points) > _PROTOTYPES else _REACH
    return Familiarity(whitening, points[chosen], np.array([reach], np.float32))


def directions(spectra: Floats, whitening: Floats) -> Floats:
    """Whitened unit vectors for (spectra, bands); zeros for zeros."""
    white = spectra.astype(np.float64) @ whitening
    return (white / np.maximum(np.linalg.norm(white, axis=1, keepdims=True), 1e-100)).astype(np.float32)


def _fit_whitening(low: Floats) -> Floats:
    """A matrix that evens out the gains and, half way, the principal components of (spectra, bands)."""
    shapes, gains = unit_shapes(low)
    energies, axes = np.linalg.eigh(shapes.T @ shapes / len(low))
    whitening = axes[:, ::-1] * np.maximum(energies[::-1], 1e-4) ** -0.25
    whitening *= np.where(whitening.sum(0) < 0, -1, 1)
    return (whitening * (np.sqrt(np.mean(gains**2) / len(gains)) / gains)[:, None]).astype(np.float32)
