"""The units of a training's examples: each is read as if the others had made a pair."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from spectralift.cubes.cube import CubeInfo, Doubles, Floats
from spectralift.pairs.density import Density
from spectralift.prior.config import DEFAULT_PRIOR
from spectralift.prior.fitting import fit_density
from spectralift.prior.libraries import WAVELENGTHS
from spectralift.prior.spectra import land_spectra
from spectralift.survey.cells import Sample, brightness, evenly, is_lit, summarise
from spectralift.survey.judging import ranked_scales
from spectralift.survey.likelihood import BRIGHT_REFLECTANCE, TOO_BRIGHT, Expectation
from spectralift.survey.readings import FRACTIONS

_PIXELS = 4096
_LAND_BANDS = np.array([450, 560, 660, 780, 870, 1050, 1250, 1650, 2200])
"""In nm. They lie in the atmosphere's windows, where field spectra are sound."""
_NEAR_INFRARED = 870


def example_units(samples: Sequence[Floats], infos: Sequence[CubeInfo]) -> tuple[Doubles, float]:
    """What to divide each source's (pixels, bands) by, and the value that then means a reflectance of 1.

    The result does not depend on the sources' order.
    """
    factors = np.ones(len(samples))
    sources = {
        at: found for at, given in enumerate(zip(samples, infos, strict=True)) if (found := _read(*given))
    }
    if not sources:
        return factors, 1.0
    fractions = [at for at, (sample, _) in sources.items() if sample.top <= FRACTIONS]
    most = fractions if 2 * len(fractions) >= len(sources) else [at for at in sources if at not in fractions]
    # Darkness is no evidence, so the brightest of the commoner kind speaks for all of that kind.
    first = max(most, key=lambda at: sources[at][0].bright)
    leader, own = sources[first]

    def units(at: int, white: float | None, level: float) -> float:
        sample, expected = sources[at]
        density = _land_density(tuple(expected.places), white) if expected.land and white else None
        known = replace(expected, level=level, white=white, density=density, land=bool(density))
        # A stated scale gives physical values, which the other sources need not share.
        info = infos[at].replace(stated=(), scale=1.0, encoding="linear", sensor=None)
        return ranked_scales(sample, info, known)[0][1].units

    white = 1.0 if most is fractions else units(first, 1.0, BRIGHT_REFLECTANCE)
    for at, (sample, _) in sources.items():
        if not leader.bright / TOO_BRIGHT < sample.bright < leader.bright * TOO_BRIGHT:
            # A camera's full scale is only known by what the sources show together.
            factors[at] = units(at, white if own.land or most is fractions else None, leader.bright)
    return factors, white


def _read(pixels: Floats, info: CubeInfo) -> tuple[Sample, Expectation] | None:
    """A few bands of a source, and what they are expected to hold as reflectance from 0 to 1."""
    pixels = pixels[evenly(len(pixels), _PIXELS)]
    present = np.flatnonzero(np.isfinite(pixels).any(0))
    bands, nm = present[evenly(len(present), len(_LAND_BANDS))], np.empty(0)
    if info.wavelengths and len(info.wavelengths) == pixels.shape[1] and len(present):
        apart = np.abs(np.take(info.wavelengths, present) - _LAND_BANDS[:, None])
        near = apart.min(1) < 15
        if near.sum() >= 4 and _LAND_BANDS[near].max() >= _NEAR_INFRARED:
            bands, nm = present[apart.argmin(1)[near]], _LAND_BANDS[near]
    cells = pixels[np.isfinite(pixels[:, bands]).all(1)][:, None, bands]
    if not cells.size or not (sample := summarise(cells, is_lit(brightness(cells)))):
        return None
    expected = Expectation(
        BRIGHT_REFLECTANCE, np.arange(len(bands), dtype=np.float64), np.ones(len(bands)), white=1
    )
    return sample, replace(expected, places=nm, land=True, infrared=True) if len(nm) else expected


@lru_cache(8)
def _land_density(wavelengths: tuple[float, ...], white: float) -> Density | None:
    spectra = land_spectra(2000, DEFAULT_PRIOR, np.random.default_rng(0))
    return fit_density(white * spectra[:, np.abs(WAVELENGTHS[:, None] - wavelengths).argmin(0)])
