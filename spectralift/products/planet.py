"""PlanetScope and SkySat scenes: one GeoTIFF, whose name says whether it is reflectance or radiance."""

import re
from pathlib import PurePosixPath

from spectralift.cubes.cube import Cube
from spectralift.products.common import described, holds_counts, sensor_fields

_NAME = re.compile(
    r"_(?:analytic(?:ms)?|bgrn(?=_sr))((?:_(?:sr|8b|clip|harmonized|toar|reproject|file_format))*)$", re.I
)
_DOVE = ("blue", "green", "red", "nir")
_SUPERDOVE = ("coastal_blue", "blue", "green_i", "green", "yellow", "red", "rededge", "nir")


def applied(cube: Cube, filename: str, every_band: bool = True) -> Cube:
    """Reflectance is stored × 10000, and radiance × 100.

    The XML is not asked: it describes the radiance, and is delivered beside the reflectance too.
    """
    match = _NAME.search(PurePosixPath(filename).stem)
    if not match or cube.info.quantity or cube.shape[2] > len(_SUPERDOVE) or not holds_counts(cube):
        return cube
    marks = match[1].lower().split("_")
    if "sr" in marks or "toar" in marks:
        quantity = "surface reflectance" if "sr" in marks else "top-of-atmosphere reflectance"
        cube = described(cube, scale=1e-4, quantity=quantity)
    else:
        cube = described(cube, scale=0.01, quantity="radiance")
    if every_band and not cube.info.band_names:
        cube = described(cube, band_names={4: _DOVE, 8: _SUPERDOVE}.get(cube.shape[2]))
    if cube.info.band_names == _SUPERDOVE:
        cube = described(cube, **sensor_fields("planetscope-superdove", _SUPERDOVE))
    return cube
