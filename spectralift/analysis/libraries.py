"""A spectral library on a cube's bands, for unmixing."""

import numpy as np

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.mixing import usable_bands
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.sensors.matching import BandLabels
from spectralift.sensors.resampling import fit_bands, on_bands


def with_endmembers(cube: Cube, library: Cube) -> tuple[Cube, Floats]:
    """The cube with only the bands that the library covers, and the library there as (bands, samples)."""
    if not library.info.table:
        raise InvalidInput('A library is a table of spectra: read it with layout="table".', field="layout")
    wanted = BandLabels.of(cube.info)
    spectra = on_bands(library, wanted, fit_bands(library.info, wanted, "The library", "the cube")).values()
    shared = np.flatnonzero(np.isfinite(spectra).all(axis=(0, 1)) & usable_bands(cube)).tolist()
    if not shared:
        raise InvalidInput("No band has values in the cube and in every spectrum of the library.")
    return cut(cube, bands=shared), spectra[:, 0, shared].T
