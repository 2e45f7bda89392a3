"""Bring examples that are in plainly different units, such as 0–1 and 0–4095, to the same ones."""

import numpy as np
from numpy.typing import NDArray

_USUAL_FACTORS = np.array([100, 255, 1000, 1023, 4095, 10_000, 65_535])
"""Percent, reflectance as an integer, and the full scales of common converters."""
_APART, _APART_FROM_REFLECTANCE = 30, 8
_MOST_REFLECTANCE = 2


def unit_factors(levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """What to divide each source by, given how bright its bright pixels are. Most sources keep their units.

    Sources whose levels have no wide gap between them share their units, so they share their factor.
    """
    order = np.argsort(levels)[(levels <= 0).sum() :]
    factors, rising = np.ones(len(levels)), levels[order]
    leaves_reflectance = (rising[:-1] <= _MOST_REFLECTANCE) & (rising[1:] > 2 * _MOST_REFLECTANCE)
    gaps = rising[1:] / rising[:-1] > np.where(leaves_reflectance, _APART_FROM_REFLECTANCE, _APART)
    groups = np.split(order, np.flatnonzero(gaps) + 1)
    usual = max(groups, key=len)
    for group in groups:
        if group is not usual:
            ratio = np.median(levels[group]) / np.median(levels[usual])
            candidates = np.r_[_USUAL_FACTORS, 1 / _USUAL_FACTORS]
            nearest = candidates[np.abs(np.log(candidates / ratio)).argmin()]
            factors[group] = nearest if 1 / 4 < nearest / ratio < 4 else ratio
    return factors
