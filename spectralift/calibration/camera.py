"""Estimate a camera's response under its light from a ColorChecker, by Gaussian process regression.

The response is taken to be the pair's sensor under one of the CIE's illuminants, with its bands mixed and
with a smooth departure from that. Each such guess counts by how well it explains the chart.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from spectralift.cubes.cube import Doubles
from spectralift.sensors.charts import LONGEST_NM
from spectralift.sensors.lights import cie_lights, light_at

_DEPARTURES = ((1e-4, 1e-5), (1, 0.01), (1, 1), (1, 10))
"""The variances of the mixing and of the smooth part, from the pair's own camera to quite another."""
_NOISES = np.array([0.001, 0.004, 0.015, 0.05, 0.12])
"""How far a patch may be from its published value, as a share of it."""
_SMOOTH_NM = 25
_OWN_LIGHT_ODDS = 20
_DARK = 0.1
"""Below this reflectance, a patch's error no longer falls with its value."""


class Camera(NamedTuple):
    response: Doubles
    """(many bands, few bands), with the light and the exposure in it."""
    noise: float
    light: str | None
    """The likeliest illuminant, or None for the pair's own."""
    seen: Doubles
    """The likeliest of the published charts, as the pair's sensor would see it under that light."""


def estimate_camera(
    patches: Doubles, charts: list[Doubles], response: Doubles, wavelengths: Doubles, any_light: bool
) -> Camera:
    """`patches` are linear values with no black level, and `charts` their published spectra."""
    powers: dict[str | None, Doubles] = {None: np.ones(len(wavelengths))}
    powers |= {name: light_at(name, wavelengths) for name in cie_lights() if any_light}
    sizes = np.sqrt(np.square(patches).mean(0)).clip(1e-30)
    reach = np.abs(response).sum(1)
    reach = (reach + 0.2 * reach[wavelengths <= LONGEST_NM].mean()) * (wavelengths <= LONGEST_NM)
    smooth = np.exp(-0.5 * np.square((wavelengths[:, None] - wavelengths) / _SMOOTH_NM))
    guesses, evidence = [], []
    for (light, power), chart in product(powers.items(), charts):
        if not ((white := power @ response) > 0).all():
            continue
        lit, envelope = response * power[:, None] / white, reach * power / (reach @ power)
        weights = 1 / (chart.mean(1, keepdims=True) + _DARK)
        spectra, values = chart * weights, patches / sizes * weights
        seen = spectra @ lit
        gains = (seen * values).sum(0) / np.square(seen).sum(0)
        # The covariances of the response with the patches' values.
        parts = np.array([9 * lit @ seen.T, envelope[:, None] * (smooth @ (spectra * envelope).T)])
        crosses = np.tensordot(_DEPARTURES, parts, 1)
        energies, axes = np.linalg.eigh(spectra @ crosses)
        rest = axes.mT @ (values - seen * gains)
        for noise in _NOISES:
            variances = (energies.clip(0) + noise**2)[..., None]
            evidence += list(-0.5 * (np.square(rest) / variances + np.log(variances)).sum((1, 2)))
            found = (lit * gains + crosses @ (axes @ (rest / variances))) * sizes
            guesses += [Camera(each, noise, light, chart @ lit * response.sum(0)) for each in found]
    odds = np.exp(np.subtract(evidence, max(evidence))) * [1 if g.light else _OWN_LIGHT_ODDS for g in guesses]
    mean = np.average([guess.response for guess in guesses], 0, odds)
    return guesses[odds.argmax()]._replace(response=mean)
