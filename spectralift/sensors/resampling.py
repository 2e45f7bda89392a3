"""A cube on another band grid: its own bands where it has the wanted ones, and else resampled spectra."""

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Cube, CubeInfo, Floats
from spectralift.cubes.mixing import mixed, usable_bands
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.sensors.curves import gaussians
from spectralift.sensors.matching import BandLabels, BandMatch, is_spectrometer, match_bands
from spectralift.sensors.sensor import LEAST_COVERED, Sampling

_UNSTATED_WIDTH_NM = 10
"""The widest that a band is taken to be if its width is not stated, however far apart the bands are."""
_SAME_BAND = 0.1
"""Centres within this share of the step between bands are those of one band."""


def fit_bands(info: CubeInfo, wanted: BandLabels, name: str, owner: str) -> BandMatch:
    """How a cube gives the wanted bands. `simulated` is set if its spectra have to be resampled."""
    own = np.array(info.wavelengths or ())
    if not (is_spectrometer(info) and wanted.wavelengths):
        return match_bands(info, wanted, name, owner)
    centres = np.array(wanted.wavelengths)
    nearest = np.abs(centres[:, None] - own).argmin(axis=1)
    if (np.abs(own[nearest] - centres) <= _SAME_BAND * _steps(own)[nearest]).all():
        unused = f"{name} has {len(own)} bands, of which those of {owner} were used: {len(centres)}."
        return match_bands(info, wanted, name, owner).replace(decisions=[unused] * (len(own) > len(centres)))
    covered = _weights(info, wanted, ~np.isin(np.arange(len(own)), info.bad_bands)).any(axis=0)
    if not covered.any():
        raise InvalidInput(
            f"{name} has bands from {own.min():g} to {own.max():g} nm, and {owner} from {centres.min():g} "
            f"to {centres.max():g} nm. They share no part of the spectrum.",
            "band_mismatch",
        )
    lacking = "" if covered.all() else f" It does not cover {(~covered).sum()} of them."
    decision = f"{name} was resampled from its {len(own)} bands to the {len(centres)} of {owner}.{lacking}"
    return BandMatch(bands=tuple(range(len(centres))), simulated=True, decisions=(decision,))


def on_bands(cube: Cube, wanted: BandLabels, match: BandMatch) -> Cube:
    """The cube with the wanted bands, as `fit_bands` found them. Those that it does not cover are no-data."""
    if not match.simulated:
        return cube if match.bands == tuple(range(cube.shape[2])) else cut(cube, bands=match.bands)
    weights = _weights(cube.info, wanted, usable_bands(cube))
    uncovered = np.flatnonzero(~weights.any(axis=0)).tolist()
    return mixed(cube, weights, wavelengths=wanted.wavelengths, fwhm=wanted.fwhm, bad_bands=uncovered)


def _steps(wavelengths: NDArray[np.float64]) -> NDArray[np.float64]:
    """The distance from each band to its nearer neighbour in the file, but at most the usual one."""
    if len(wavelengths) < 2:
        return np.zeros(1)
    steps = np.abs(np.diff(wavelengths))
    return np.minimum(np.minimum(np.r_[steps, np.inf], np.r_[np.inf, steps]), 2 * np.median(steps))


def _weights(info: CubeInfo, wanted: BandLabels, usable: NDArray[np.bool_]) -> Floats:
    """(cube's bands, wanted bands): linear interpolation, or a Gaussian mean where wanted bands are wider."""
    own, centres = np.array(info.wavelengths), np.array(wanted.wavelengths)
    order = np.argsort(own)
    own_widths = np.interp(centres, own[order], np.array(info.fwhm or _steps(own))[order])
    widths = np.array(wanted.fwhm or np.minimum(_steps(centres), _UNSTATED_WIDTH_NM))
    extra = np.where(widths > 1.5 * own_widths, np.sqrt(np.abs(widths**2 - own_widths**2)), 0)
    sampling, weights = Sampling(own, usable), np.zeros((len(own), len(centres)), np.float32)
    shapes = zip(gaussians(centres, np.maximum(extra, 0.1)), gaussians(centres, [0.1]), strict=True)
    for band, (wide, narrow) in enumerate(shapes):
        column, covered = sampling.integrate(wide)
        # At the end of the cube's range, or of a gap, a mean would be lopsided.
        if covered < 0.95:
            column, covered = sampling.integrate(narrow)
        if covered >= LEAST_COVERED:
            weights[:, band] = column / column.sum()
    return weights
