"""Measured reflectances that colour-science ships, on 31 bands from 400 to 700 nm."""

import warnings
from functools import cache
from typing import Any

import numpy as np

from spectralift.cubes.cube import Floats

# Importing colour-science warns of its optional packages and changes how numpy prints.
with warnings.catch_warnings(action="ignore"), np.printoptions():
    import colour
    from colour.characterisation import read_training_data_rawtoaces_v1
    from colour.quality.cfi2017 import load_TCS_CIE2017

WAVELENGTHS = tuple(float(nm) for nm in range(400, 701, 10))


@cache
def training_reflectances() -> Floats:
    """(samples, 31): the 99 colour samples of CIE 224:2017 and the 190 patches of RAW to ACES."""
    cie = load_TCS_CIE2017(colour.SpectralShape(380, 780, 5))
    return _resample([*cie.to_sds(), *read_training_data_rawtoaces_v1().to_sds()])


@cache
def chart_reflectances(chart: str) -> Floats:
    """(patches, 31) of a colour chart, such as `BabelColor Average` (the ColorChecker) or `PMC`."""
    return _resample(list(colour.SDS_COLOURCHECKERS[chart].values()))


def _resample(spectra: list[Any]) -> Floats:
    return np.array([np.interp(WAVELENGTHS, s.wavelengths, s.values) for s in spectra], np.float32)
