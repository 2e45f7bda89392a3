"""Join the user's examples with the prior, where they are reflectances that it can speak for."""

from dataclasses import dataclass, replace

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.pairs.mixture import Mixture
from spectralift.prior.config import PriorConfig
from spectralift.prior.fitting import MOST_BANDS, Gaussians, example_gaussians, mixture_of, prior_gaussians
from spectralift.prior.libraries import COLOURS, WAVELENGTHS
from spectralift.prior.pairs import PriorName
from spectralift.prior.spectra import as_measured, colour_spectra, interpolation, land_spectra, unseen_spectra

_MOST_VALUES = 6 << 20
_MOST_ROWS = 48
_NEAR_INFRARED = 850
"""In nm. Cubes that end before this are mostly of things indoors, about which a land prior says nothing."""
_LAND_SHAPES, _MOST_MISFIT = 10, 0.09
"""Reflectance is within this share of a sum of so many land shapes. Radiance has the air's narrow lines."""


@dataclass(frozen=True)
class ExamplesPrior:
    """The prior on the examples' bands and in their units."""

    name: PriorName
    scale: float
    """The value that means a reflectance of 1."""
    gaussians: Gaussians
    response: Floats
    config: PriorConfig

    def joined_with(self, examples: Floats, spanned: Floats) -> Mixture:
        """The mixture with local maps for (pixels, many bands), in a basis that holds the rows `spanned`."""
        own = example_gaussians(_thinned(examples, _MOST_VALUES), self.response, self.config)
        rows = min(len(spanned) + self.config.extra_rows, _MOST_ROWS)
        return mixture_of([self.gaussians, own], self.response, max(rows, len(spanned)), spanned)


def fit_prior(
    examples: Floats,
    wavelengths: Doubles,
    response: Floats,
    scale: float,
    asked: PriorName | None,
    config: PriorConfig,
    seed: int,
) -> ExamplesPrior | str:
    """The prior for examples (pixels, many bands), or the reason why it does not apply to them.

    `scale` is a reflectance of 1. Unless a prior was `asked` for, the examples must look like land.
    """
    name = asked or "land"
    known, draw = (WAVELENGTHS, land_spectra) if name == "land" else (COLOURS, colour_spectra)
    if name == "colour":  # The examples' components need room in the mixture too.
        config = replace(config.for_colour(), components=config.components)
    covered = np.abs(wavelengths[:, None] - known).min(1) <= 10
    if covered.mean() < 0.75:
        return f"it needs spectra that lie mostly within {known[0]:g} to {known[-1]:g} nm"
    if not asked and (wavelengths.max() < _NEAR_INFRARED or covered.sum() < 2 * _LAND_SHAPES):
        return f"it needs spectra of {2 * _LAND_SHAPES} bands or more that reach the near infrared"
    if response.shape[1] > MOST_BANDS:
        return f"the sensor has more than {MOST_BANDS} bands"
    random, sample = np.random.default_rng(seed), _thinned(examples, _MOST_VALUES // 4)
    count = min(config.spectra, _MOST_VALUES // len(wavelengths))
    shared = round(count * config.example_share)
    drawn = draw(count - shared, config, random), unseen_spectra(name, count // 4, config, random)
    library = np.vstack(drawn) @ interpolation(known, wavelengths[covered])
    if not asked and not _is_like(sample[:, covered] / scale, library[: count - shared]):
        return "the training cubes do not look like reflectance of land"
    spectra = np.empty((shared + len(library), len(wavelengths)), np.float32)
    spectra[:shared] = random.choice(sample, shared) * random.uniform(0.7, 1.3, (shared, 1)) / scale
    spectra[shared:, covered] = library
    spectra[shared:, ~covered] = _extended(library, sample[:, covered], sample[:, ~covered])
    spectra = as_measured(spectra, wavelengths, config, random) * np.float32(scale)
    gaussians = prior_gaussians(spectra[:count], spectra[count:], response, config, scale)
    return ExamplesPrior(name, scale, gaussians, response, config)


def _thinned(spectra: Floats, most_values: int) -> Floats:
    return spectra[:: spectra.size // most_values + 1]


def _shapes(spectra: Doubles | Floats) -> Doubles:
    """The main directions of (spectra, bands), as rows."""
    return np.linalg.svd(_thinned(spectra.astype(np.float32), 1 << 18), full_matrices=False)[2][:_LAND_SHAPES]


def _is_like(examples: Floats, land: Doubles) -> bool:
    lit, shapes = examples[examples.any(1)].astype(np.float64), _shapes(land)
    if not len(lit):
        return False
    # Bright pixels count most, since dark ones are mostly noise.
    misfit = np.linalg.norm(lit - lit @ shapes.T @ shapes) / np.linalg.norm(lit)
    return bool(np.median(lit.max(1)) < 1.2 and misfit < _MOST_MISFIT)


def _extended(land: Doubles, known: Floats, others: Floats) -> Doubles:
    """The land spectra in bands that the libraries lack, as the examples relate those to the known ones."""
    shapes = _shapes(known)
    return land @ shapes.T @ np.linalg.lstsq(known @ shapes.T, others, rcond=0.02)[0]
