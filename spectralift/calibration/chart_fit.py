"""Fit a matrix that takes a camera's values of a ColorChecker to what a pair's sensor would see of it."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.calibration.camera import Camera, estimate_camera
from spectralift.cubes.cube import Doubles
from spectralift.pairs.pair import Pair
from spectralift.sensors.charts import ORDERS, PATCHES, chart_spectra

_RIDGES = (1e-8, 1e-5, 1e-4, 1e-3, 1e-2, 1e3)
"""How hard the matrix is pulled towards a gain for each band. The last leaves only the gains."""
_CLEARLY = 0.8
"""A black level must cut the residual to this share."""
_MOST_LEFT_OUT = 3
_EXPONENTS = np.geomspace(1 / 2.8, 2.8, 61).round(2).tolist()


@dataclass(frozen=True)
class ChartFit:
    exponent: float
    matrix: Doubles
    offset: Doubles
    residual: float
    way: str
    """How the chart lay, as a key of `ORDERS`."""
    left_out: list[int]
    """The patches that had no say, counted from 1."""
    illuminant: str | None


def fit_chart(patches: Doubles, pair: Pair, response: Doubles) -> ChartFit:
    """`patches` are (24, few bands), and `response` is the pair's, (many bands, few bands)."""
    wavelengths = np.array(pair.record.high.wavelengths)
    spectra = chart_spectra(wavelengths)
    way = min(ORDERS, key=lambda way: _fit(patches[ORDERS[way]], spectra[0] @ response).residual)
    patches = patches[ORDERS[way]]
    exponent = _exponent(patches, spectra[0] @ response)
    patches = raised(patches, exponent)
    kept = _trusted_patches(patches, spectra[0] @ response)
    charts, patches = [published[kept] for published in spectra], patches[kept]
    # A response that was only fitted to the pair's atoms is too rough to tell lights apart.
    known = response, wavelengths, pair.linear.response is not None
    camera = estimate_camera(patches, charts, *known)
    fit, black = _fit(patches, camera.seen), np.zeros(patches.shape[1])
    if fit.offset.any():
        black = -fit.offset @ np.linalg.pinv(fit.matrix)
        camera = estimate_camera(patches - black, charts, *known)
        fit = _fit(patches, camera.seen)
    matrix = _matrix(camera, np.concatenate(spectra), pair, response)
    left_out = (np.setdiff1d(range(PATCHES), kept) + 1).tolist()
    return ChartFit(exponent, matrix, -black @ matrix, fit.residual, way, left_out, camera.light)


def _matrix(camera: Camera, chart: Doubles, pair: Pair, response: Doubles) -> Doubles:
    """From the camera to the pair's sensor. No matrix suits all spectra, so it is fitted to likely ones.

    These are what the pair makes of the chart's colours. A prior may know the user's materials no better
    than the chart does, so then the chart's own spectra count as much.
    """
    spectra = np.concatenate([chart @ response @ pair.linear.matrix, *[chart] * bool(pair.record.prior)])
    values, target = spectra @ camera.response, spectra @ response
    energies = np.square(values).sum(0).clip(1e-30)
    gains = np.diag((values * target).sum(0) / energies)
    gram = values.T @ values + np.diag(energies * (camera.noise / 4) ** 2)
    return gains + np.linalg.solve(gram, values.T @ (target - values @ gains))


def raised(values: NDArray[Any], exponent: float) -> NDArray[Any]:
    """The values to a power. Those that noise has made negative stay so."""
    return np.sign(values) * np.abs(values) ** exponent


def _exponent(values: Doubles, target: Doubles) -> float:
    """The power that makes the values linear in light, as when a file's gamma is not the one it states."""

    def residual(exponent: float, kept: NDArray[np.intp]) -> float:
        return _fit(raised(values[kept], exponent), target[kept]).residual

    kept = _trusted_patches(values, target)
    best = min(_EXPONENTS, key=lambda exponent: residual(exponent, kept))
    return best if residual(best, kept) < _CLEARLY**2 * residual(1, kept) else 1.0


@dataclass(frozen=True)
class _Fit:
    """From a chart's values to the ones that it should have."""

    matrix: Doubles
    offset: Doubles
    errors: Doubles
    """Of each patch, when it is left out of the fit."""
    residual: float
    """Their root mean square, as a share of the patches' values."""


def _fit(values: Doubles, target: Doubles) -> _Fit:
    """The best of several linear fits, judged by leaving out each patch in turn."""
    sizes = np.sqrt(np.square(values).mean(0))
    sizes = np.where(sizes > 0, sizes, 1)
    inputs = np.column_stack([values / sizes, np.ones(len(values))])
    gains = (inputs[:, :-1] * target).mean(0)
    rest, fits = target - inputs[:, :-1] * gains, []
    for black, ridge in product((False, True), _RIDGES):
        penalty = np.diag([ridge * len(values)] * len(gains) + [0 if black else 1e12])
        solver = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T)
        weights, leverage = solver @ rest, np.vecdot(inputs, solver.T)
        errors = np.sqrt(np.square(rest - inputs @ weights).mean(1)) / np.maximum(1 - leverage, 1e-6)
        residual = float(np.sqrt(np.square(errors).mean() / np.square(target).mean()))
        fit = _Fit((np.diag(gains) + weights[:-1]) / sizes[:, None], weights[-1] * black, errors, residual)
        fits.append((residual / (_CLEARLY if black else 1), fit))
    return min(fits, key=lambda scored: scored[0])[1]


def _trusted_patches(values: Doubles, target: Doubles) -> NDArray[np.intp]:
    """Leave out the few patches, such as a clipped white or one with glare, that the others contradict."""
    kept = np.arange(PATCHES)
    for _ in range(_MOST_LEFT_OUT):
        fit = _fit(values[kept], target[kept])
        rest = np.delete(kept, fit.errors.argmax())
        if fit.residual < 0.02 or _fit(values[rest], target[rest]).residual > 0.7 * fit.residual:
            break
        kept = rest
    return kept
