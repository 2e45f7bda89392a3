"""How likely some pixels are as a pair's input: the one measure by which readings are compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import lgamma

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Doubles
from spectralift.pairs.density import Density
from spectralift.pairs.linear import band_gains
from spectralift.pairs.pair import Pair

BRIGHT_REFLECTANCE = 0.3
TOO_BRIGHT = 8
"""Times the pair's level. Snow under a pair from a forest stays below this."""
_BRIGHT_PIXEL = 2.5
"""About how many times the mean pixel a bright one is."""
_FAINTEST = 5e-4
"""Of a bright pixel: for reflectance, one or two counts in 10000."""
_UNKNOWN = 0.03
"""The density of unknown materials, for each factor e in brightness."""
_BELOW_ZERO = 0.015
"""How far the correction for the atmosphere may take a reflectance."""


@dataclass(frozen=True)
class Expectation:
    """What is known of the values to come, in a pair's own units."""

    level: float
    """The root mean square of a bright pixel, less any dark level."""
    places: Doubles
    """Each band's wavelength, or else its index."""
    gains: Doubles
    """Each band's usual size, against the others'."""
    density: Density | None = None
    dark: Doubles | float = 0.0
    white: float | None = None
    """The value that means a reflectance of 1, if that is known."""
    land: bool = False
    """Whether the values are reflectance of the ground. A camera's depend on its exposure."""
    infrared: bool = False
    """Whether the spectra reach past 1000 nm, where files hold reflectance and not a camera's counts."""

    @classmethod
    def of(cls, pair: Pair) -> "Expectation":
        record, atoms = pair.record, pair.low_atoms
        # Training scales unit atoms by the size of each band.
        energy = (record.low.bands + record.high.bands) * np.square(atoms, dtype=np.float64).mean()
        level = BRIGHT_REFLECTANCE * (record.reflectance or 0) or _BRIGHT_PIXEL * float(np.sqrt(energy))
        density = pair.input_density
        if density and pair.mixture and (own := pair.mixture.from_examples > 0).any():
            # A scene of other ground than the examples' is no less likely to be given correctly.
            totals = np.where(own, density.weights[own].sum(), density.weights[~own].sum())
            density = replace(density, weights=density.weights / totals)
        return cls(
            level=record.level or level,
            places=np.array(record.low.wavelengths or range(len(atoms)), np.float64),
            gains=np.ones(len(atoms)) if record.prior else band_gains(atoms.T),
            density=density,
            dark=pair.dark.low.astype(np.float64) if pair.dark else 0.0,
            white=record.reflectance,
            land=record.prior == "land",
            infrared=record.prior == "land" or max(record.high.wavelengths or [0]) > 1000,
        )

    @property
    def bright(self) -> float:
        """About the value of a bright pixel, with its dark level."""
        own = max(self.level, BRIGHT_REFLECTANCE * (self.white or 0))
        return own + max(float(np.mean(self.dark)), 0)

    @property
    def faintest(self) -> float:
        """No scene stays below this throughout, so values that do are in other units."""
        return max(_FAINTEST * self.bright, float(np.mean(self.dark)) / 6)

    def log_likelihood(self, pixels: Doubles) -> Doubles:
        """Of each of (pixels, bands), as a material that the pair knows or as an unknown one."""
        signal = pixels - self.dark
        found = self.unknown(signal)
        if self.density:
            found = np.logaddexp(found, self.density.log_likelihood(signal))
        # Values out of range are unlikely, whatever their shape.
        most: Doubles | float = TOO_BRIGHT * self.bright
        if self.land:
            pixels = pixels / (self.white or 1)
            # Only what is bright in the blue too, as snow and cloud that face the sun, goes well past 1.
            most = 1.1 + np.clip(pixels[:, self.places.argmin()] - 0.4, 0, 1)
            found -= np.minimum(2 * np.square(np.minimum(pixels.min(1) / _BELOW_ZERO + 1, 0)), 30)
        return found - 25 * np.log(np.maximum(pixels.max(1) / most, 1))

    def is_unfamiliar(self, pixels: Doubles) -> NDArray[np.bool_]:
        """Which pixels are likelier to be unknown materials than known ones. Black has no shape."""
        known = self.density.log_likelihood(pixels) if self.density else -np.inf
        return (known < self.unknown(pixels)) & (np.abs(pixels).max(1) > self.level / 10)

    def unknown(self, pixels: Doubles) -> Doubles:
        """The log density of any fairly smooth spectrum. It is the same at every brightness."""
        whitening, bands = self._whitening, pixels.shape[1]
        squares = np.square(pixels @ whitening.T).sum(1) + 1e-200
        sphere = lgamma(bands / 2) - bands / 2 * np.log(np.pi)
        return np.log(_UNKNOWN) + sphere + np.log(whitening.diagonal()).sum() - bands / 2 * np.log(squares)

    @cached_property
    def _whitening(self) -> Doubles:
        """For a grey spectrum with a Matérn process on it, and each band's own error."""
        places = np.log1p(self.places) if self.places.min() else self.places
        apart = np.abs(places[:, None] - places) / (np.ptp(places) or 1) * 4
        covariance = 1 + 0.15 * (1 + apart) * np.exp(-apart) + 0.0015 * np.eye(len(places))
        return np.linalg.inv(np.linalg.cholesky(covariance)) / self.gains
