"""The linear map and prototypes that every pair has, fitted to spectra or to a bare pair's atoms."""

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats

RIDGES = (1e-9, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2)
"""Relative to each band's energy. The first only keeps duplicate bands solvable."""
PROTOTYPES = 256
_REACH = 0.1


def fit_linear(high: Floats, low: Floats, ridge: float = RIDGES[0], response: Floats | None = None) -> Floats:
    """The (few, many) matrix that best maps rows of `low` to rows of `high`.

    With a response, the map's result gives its input back through that response.
    """
    gains = band_gains(low)
    inputs = low / gains
    gram = inputs.T @ inputs + ridge * len(low) * np.eye(len(gains))
    matrix = np.linalg.solve(gram, inputs.T @ high) / gains[:, None]
    if response is not None:
        matrix += (np.eye(len(gains)) - matrix @ response) @ np.linalg.pinv(response.astype(np.float64), 1e-6)
    return matrix.astype(np.float32)


def band_gains(spectra: Floats) -> NDArray[np.float64]:
    """Each band's root mean square; a band of zeros gets the largest of the others, or 1."""
    gains = np.sqrt(np.square(spectra, dtype=np.float64).mean(0))
    return np.where(gains > 0, gains, gains.max() or 1.0)


def fit_whitening(low: Floats) -> Floats:
    """A matrix that evens out the gains and, half way, the principal components of (spectra, bands).

    It takes spectra of unit root mean square to about unit length.
    """
    gains = band_gains(low)
    shapes = low / gains
    shapes /= np.maximum(np.linalg.norm(shapes, axis=1, keepdims=True), 1e-30)
    energies, axes = np.linalg.eigh(shapes.T @ shapes / len(low))
    whitening = axes[:, ::-1] * np.maximum(energies[::-1], 1e-4) ** -0.25
    whitening *= np.where(whitening.sum(0) < 0, -1, 1)
    return (whitening * (np.sqrt(np.mean(gains**2) / len(gains)) / gains)[:, None]).astype(np.float32)


def directions(spectra: Floats, whitening: Floats) -> Floats:
    """Whitened unit vectors for (spectra, bands); zeros for zeros."""
    white = spectra.astype(np.float64) @ whitening
    return (white / np.maximum(np.linalg.norm(white, axis=1, keepdims=True), 1e-100)).astype(np.float32)


def fit_prototypes(low: Floats, whitening: Floats) -> tuple[Floats, float]:
    """Directions that cover the spectra, each the furthest from those before; and their squared reach."""
    points = directions(low[low.any(1)] if low.any() else low, whitening)
    chosen, nearest = [0], np.full(len(points), np.inf, np.float32)
    while len(chosen) < min(PROTOTYPES, len(points)):
        nearest = np.minimum(nearest, 2 - 2 * points @ points[chosen[-1]])
        chosen.append(int(nearest.argmax()))
    return points[chosen], float(nearest.max()) if len(points) > PROTOTYPES else _REACH


def fit_basics(
    high: Floats, low: Floats, ridge: float = RIDGES[0], response: Floats | None = None
) -> dict[str, Floats]:
    """A pair's basic arrays from rows of both sides."""
    linear, whitening = fit_linear(high, low, ridge, response), fit_whitening(low)
    prototypes, reach = fit_prototypes(low[:: len(low) // 8192 + 1], whitening)
    # Without a network, a pixel's expected error is a fixed share of its whitened length.
    lengths = np.linalg.norm(low.astype(np.float64) @ whitening) or 1
    error = np.linalg.norm(high - low.astype(np.float64) @ linear) / np.sqrt(high.shape[1]) / lengths
    trust = np.array([error, 0], np.float32)
    return {
        "linear": linear,
        "whitening": whitening,
        "prototypes": prototypes,
        "reach": np.array([max(reach, 1e-3)], np.float32),
        "clean_trust": trust,
        "noisy_trust": np.zeros(2, np.float32),
    } | ({} if response is None else {"response": response})
