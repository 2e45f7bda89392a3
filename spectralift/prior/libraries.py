"""The spectral libraries that earthlib and colour-science ship."""

import csv
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.sensors.curves import colour_science

WAVELENGTHS = np.r_[400:1351:10, 1460:1791:10, 1960:2451:10].astype(np.float64)
"""earthlib's bands in nm. The gaps are where water vapour hides the ground."""
VISIBLE = WAVELENGTHS[WAVELENGTHS <= 700]
COLOURS = WAVELENGTHS[WAVELENGTHS <= 780]
"""The bands of the colour library."""


@cache
def land_library() -> dict[str, Floats]:
    """earthlib's (spectra, WAVELENGTHS) by class: bare, built, burned, npv (dry plants) and vegetation."""
    # The files are read without importing earthlib, which would load pandas.
    folder = Path(str(distribution("earthlib").locate_file("earthlib/data")))
    with (folder / "spectra.csv").open(encoding="utf-8") as table:
        classes = np.array([row["LEVEL_2"] for row in csv.DictReader(table)])
    spectra = np.fromfile(folder / "spectra.sli", "<f4").reshape(len(classes), len(WAVELENGTHS))
    # A few spectra have zeros where a detector failed.
    whole = (spectra > 0).all(1)
    return {name: spectra[whole & (classes == name)] for name in np.unique(classes).tolist()}


@cache
def colour_library() -> Floats:
    """(spectra, COLOURS): the 99 colour samples of CIE 224:2017 and the 190 patches of RAW to ACES."""
    colour = colour_science()
    cie = colour.quality.cfi2017.load_TCS_CIE2017(colour.SpectralShape(380, 780, 5))
    aces = colour.characterisation.read_training_data_rawtoaces_v1()
    return on_visible_bands([*cie.to_sds(), *aces.to_sds()], COLOURS)


def on_visible_bands(distributions: Iterable[Any], bands: NDArray[np.float64] = VISIBLE) -> Floats:
    """colour-science's spectral distributions as (spectra, bands)."""
    return np.array([np.interp(bands, s.wavelengths, s.values) for s in distributions], np.float32)
