"""Estimate a cube's noise band by band, and how it grows with the signal.

Noise is white in space and independent between bands, while texture is mostly coarse and shared by the bands.
So the estimate takes the finest DCT coefficients of the flattest cells, and removes what the bands share.
"""

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Doubles, Floats
from spectralift.models import Model
from spectralift.pairs.linear import band_gains
from spectralift.survey.cells import SIDE

_LEVELS = 6
"""Classes of brightness, each with an estimate of its own."""
_FEWEST_CELLS = 8
_GROWTH = 1.3
"""The least ratio of variances, bright to dark, that counts as noise growing with the signal."""


def _dct_matrix(side: int) -> Doubles:
    """The orthonormal DCT-II, a frequency a row."""
    basis = np.cos(np.pi * np.outer(np.arange(side), np.arange(side) + 0.5) / side)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


_ORDER = np.add.outer(np.arange(SIDE), np.arange(SIDE)).ravel()
_TRANSFORM = np.kron(_dct_matrix(SIDE), _dct_matrix(SIDE))[np.argsort(_ORDER, kind="stable")].astype(
    np.float32
)
_FINE = int((_ORDER < SIDE).sum())
"""Where the finest frequencies start among `_TRANSFORM`'s rows."""


class Statistics(Model):
    """Of a whole cube. All but `scale` are of the values divided by `scale`."""

    scale: float
    """The values' root mean square, or 1 if they are all zero."""
    bright: float
    """The root mean square of a bright pixel, by which the networks judge brightness."""
    moments: tuple[tuple[float, ...], ...]
    """The mean of y yᵀ."""
    detail: tuple[tuple[float, ...], ...]
    """The covariance of pixels about their cell's mean."""
    variance: tuple[float, ...]
    """Each band's mean noise variance."""
    floor: tuple[float, ...]
    slope: tuple[float, ...]
    """A band's noise variance at the value y is floor + slope·y."""
    table: bool = False
    """Whether the pixels are the rows of a table, and so have no neighbours."""

    @property
    def noise(self) -> Doubles:
        """Each band's mean standard deviation, in the cube's units."""
        return np.sqrt(self.variance) * self.scale

    @property
    def snr(self) -> float | None:
        """In dB over all bands; None if no noise was found."""
        noise = sum(self.variance) / len(self.variance)
        return float(10 * np.log10(max(1 - noise, 1e-3) / noise)) if noise > 0 else None

    @property
    def least_variance(self) -> Doubles:
        """What to assume of each band when dividing by its noise: one with none would weigh endlessly."""
        return 1e-7 * np.diagonal(self.moments) + 1e-20

    def share(self, low_atoms: Floats) -> float:
        """The share of the energy that is noise, with each band in units of its size in a pair's atoms."""
        weights = band_gains(low_atoms.T) ** -2
        return float(weights @ self.variance / (weights @ np.diagonal(self.moments) or 1))

    @property
    def wiener_filter(self) -> Doubles:
        """The (bands, bands) matrix that best takes the noise out of a pixel on its own."""
        moments = np.array(self.moments)
        deviation = np.sqrt(np.maximum(self.variance, 1e-12 * moments.diagonal() + 1e-60))
        energies, axes = np.linalg.eigh(moments / np.outer(deviation, deviation))
        return (axes * (1 - 1 / np.maximum(energies, 1))) @ axes.T * (deviation / deviation[:, None])

    def at_level(self, level: float) -> "Statistics":
        """The same with a bright pixel of this size in the cube's units, in place of its own brightest 1%."""
        return self.model_copy(update={"bright": level / self.scale})

    def with_noise(self, deviation: Doubles | tuple[float, ...]) -> "Statistics":
        """The same with known noise, given in the cube's units."""
        variance = tuple(np.minimum(np.square(np.divide(deviation, self.scale)), 1e12).tolist())
        return self.model_copy(
            update={"variance": variance, "floor": variance, "slope": (0.0,) * len(variance)}
        )


def measure(cells: Floats, noise: bool = True) -> Statistics:
    """Statistics of (cells, 16, bands), with NaN at masked pixels. Without `noise`, none is looked for."""
    bands = cells.shape[2]
    masked = np.isnan(cells[..., 0])
    pixels = cells[~masked] if masked.any() else cells.reshape(-1, bands)
    peak = np.float32(max(pixels.max(initial=0), -pixels.min(initial=0)) or 1)
    pixels = pixels / peak
    moments = (pixels.T @ pixels).astype(np.float64) / max(len(pixels), 1)
    energy = np.trace(moments) / bands or 1.0
    complete = ~masked.any(1)
    if complete.all() or complete.sum() < len(cells) // 50:
        # Among many gaps, valid pixels that follow one another stand in for cells. They are still near.
        whole = pixels[: len(pixels) // SIDE**2 * SIDE**2].reshape(-1, SIDE**2, bands)
    else:
        whole = cells[complete] / peak
    spectrum = (_TRANSFORM / np.float32(np.sqrt(energy))) @ whole
    detail = spectrum[:, 1:].reshape(-1, bands)
    floor, slope, variance = (
        _fit_noise(spectrum, np.diagonal(moments) / energy) if noise else np.zeros((3, bands))
    )
    detail = detail.T @ detail / max(len(detail), 1)
    if variance.any() and _is_table(spectrum[:, 0] / SIDE, detail.diagonal(), variance):
        floor = slope = variance = np.zeros(bands)
    return Statistics(
        scale=float(peak * np.sqrt(energy)),
        bright=_bright(cells, peak) / np.sqrt(energy) or 1.0,
        moments=(moments / energy).tolist(),
        detail=detail.tolist(),
        variance=variance.tolist(),
        floor=floor.tolist(),
        slope=slope.tolist(),
    )


def _is_table(means: NDArray[np.floating], detail: Floats, variance: Doubles) -> bool:
    """Whether neighbours are unrelated, as in a list of spectra. What passes for noise there is signal."""
    # The mean of unrelated pixels has a sixteenth of their variance; in a picture it has far more.
    unrelated = np.median(means.var(0) * SIDE**2 / np.maximum(detail, 1e-30)) < 2
    return bool(unrelated and np.median(variance / np.maximum(detail, 1e-30)) < 0.5)


def _bright(cells: Floats, unit: np.float32) -> float:
    # A cell's middle pixels serve as well as all of them.
    pixels = (
        cells[:, 5:11:5].reshape(-1, cells.shape[2])
        if len(cells) > 1024
        else cells.reshape(-1, cells.shape[2])
    )
    energies = np.square(pixels / unit) @ np.ones(cells.shape[2], np.float32) / cells.shape[2]
    energies = np.sort(energies[energies > 0])
    return float(np.sqrt(energies[len(energies) * 99 // 100])) if len(energies) else 0.0


def _fit_noise(spectrum: Floats, energy: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """Floor, slope and mean of each band's variance, from the cells' DCT, (cells, frequencies, bands)."""
    bands = spectrum.shape[2]
    weights = (1 / np.maximum(energy, 1e-20)).astype(np.float32)
    # The coarse frequencies choose the cells, so the choice does not bias the noise in the fine ones.
    texture = np.einsum("ckb,ckb->cb", spectrum[:, 1:_FINE], spectrum[:, 1:_FINE]) @ weights
    means = spectrum[:, 0] / SIDE
    brightness = means @ np.sqrt(weights)
    # Saturated or filled cells hold no noise, and say nothing about the rest.
    live = np.flatnonzero(texture > 1e-11 * brightness**2)
    levels = min(_LEVELS, len(live) // max(8 * _FEWEST_CELLS, 2 * bands)) or 1
    size = len(live) // levels
    if size < _FEWEST_CELLS or size // 2 * (SIDE * SIDE - _FINE) < 2 * bands:
        return np.zeros(bands), np.zeros(bands), np.zeros(bands)
    classes = live[np.argsort(brightness[live])][: levels * size].reshape(levels, size)
    flattest = np.take_along_axis(classes, np.argsort(texture[classes])[:, : size // 2], 1)
    variances = _independent_variance(spectrum[flattest, _FINE:].reshape(levels, -1, bands), energy)
    floor, slope = _fit_line(means[flattest].mean(1, dtype=np.float64), variances)
    return floor, slope, floor + slope * np.maximum(means[live], 0).mean(0)


def _independent_variance(samples: Floats, energy: Doubles) -> Doubles:
    """The variance that each band shares with no other, by factor analysis of (levels, samples, bands)."""
    _, count, bands = samples.shape
    doubles = samples.astype(np.float64)
    covariance = doubles.mT @ doubles / count + np.diag(1e-14 * energy + 1e-40)
    # What regression on the other bands leaves. It is too large by the noise that those bands bring along.
    residual = 1 / np.linalg.inv(covariance).diagonal(0, 1, 2) * count / (count - bands + 1)
    variance, factors = residual, (bands - 1) // 2
    chance = 1.1 * (1 + np.sqrt(bands / count)) ** 2  # the largest eigenvalue of pure noise, and a little
    for _ in range(3 if factors else 0):
        deviation = np.sqrt(variance)
        values, vectors = np.linalg.eigh(covariance / (deviation[:, :, None] * deviation[:, None, :]))
        values, vectors = values[:, -factors:], vectors[:, :, -factors:]
        shared = np.where(values > chance, 1 - 1 / np.maximum(values, 1), 0)
        variance = residual * np.maximum(1 - np.einsum("lbk,lk->lb", vectors**2, shared), 0.05)
    return variance


def _fit_line(means: Doubles, variances: Doubles) -> tuple[Doubles, Doubles]:
    """Fit variance = floor + slope·mean to (levels, bands) by relative error, with neither term negative."""
    flat = np.exp(np.log(variances).mean(0))
    if np.exp(np.log(variances[-1] / variances[0]).mean()) < _GROWTH:
        return flat, np.zeros_like(flat)
    means = np.maximum(means, 0)
    weights = (flat / variances) ** 2
    centre, level = (np.average(terms, 0, weights) for terms in (means, variances))
    spread = np.average((means - centre) ** 2, 0, weights) + 1e-30
    slope = np.average((means - centre) * variances, 0, weights) / spread
    slope = np.clip(slope, 0, 0.99 * level / np.maximum(centre, 1e-15))
    return level - slope * centre, slope
