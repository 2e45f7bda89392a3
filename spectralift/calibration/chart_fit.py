"""Fit a matrix that takes a camera's values of a ColorChecker to what a pair's sensor would see of it."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.pairs.pair import Pair
from spectralift.sensors.charts import ORDERS, PATCHES, chart_spectra
from spectralift.sensors.lights import cie_lights, light_at

Doubles = NDArray[np.float64]

_RIDGES = (1e-8, 1e-5, 1e-4, 1e-3, 1e-2, 1e3)
"""How hard the matrix is pulled towards a gain for each band. The last leaves only the gains."""
_CLEARLY = 0.8
"""A black level, or a light other than the pair's, must cut the residual to this share."""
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
    # The light that best explains the chart tells how the patches' errors carry over to other spectra.
    # A response that was only fitted to the pair's atoms is too rough to tell lights apart.
    responses: dict[str | None, Doubles] = {None: response}
    if pair.linear.response is not None:
        responses |= _under_lights(response, wavelengths)
    fits = [
        (light, _fit(patches[kept], published[kept] @ lit))
        for light, lit in responses.items()
        for published in spectra
    ]
    light, fit = min(fits, key=lambda entry: entry[1].residual / (_CLEARLY if entry[0] else 1))
    # The linear map's result for the calibrated values should give back what the camera saw under that light.
    linear = pair.linear.matrix.astype(np.float64)
    relit = np.linalg.pinv(linear @ responses[light]) @ linear @ response if light else np.eye(len(linear))
    left_out = (np.setdiff1d(range(PATCHES), kept) + 1).tolist()
    return ChartFit(exponent, fit.matrix @ relit, fit.offset @ relit, fit.residual, way, left_out, light)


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


def _under_lights(response: Doubles, wavelengths: Doubles) -> dict[str | None, Doubles]:
    """The response under each of the CIE's illuminants, balanced for white."""
    lit = {name: response * light_at(name, wavelengths)[:, None] for name in cie_lights()}
    return {
        name: seen * response.sum(0) / seen.sum(0) for name, seen in lit.items() if (seen.sum(0) > 0).all()
    }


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
