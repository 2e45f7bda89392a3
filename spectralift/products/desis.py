"""DESIS Levels 1B, 1C and 2A, as ACOLITE and the EnMAP-Box read them."""

from spectralift.cubes.cube import Cube
from spectralift.cubes.views import cut
from spectralift.products import dlr
from spectralift.products.clouds import Legend, without_clouds
from spectralift.products.containers import Files

_TAGS = ("wavelengthCenterOfBand", "wavelengthWidthOfBand", "gainOfBand", "offsetOfBand")
_QUALITY = Legend("QL_QUALITY-2", lambda values: (values[..., [0, 5, 6]] == 1).any(axis=2))
"""Its first band flags shadow, and its sixth and seventh flag cloud over land and over water."""


def from_files(files: Files) -> Cube | None:
    if not (found := dlr.spectral_image(files, "desis", _TAGS)):
        return None
    cube, options = found[0], files.source.options
    clear = without_clouds(cube, lambda: dlr.layer(files, "QL_QUALITY-2"), _QUALITY, options)
    return cut(clear, bands=options.bands)
