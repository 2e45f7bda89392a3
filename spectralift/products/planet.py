"""PlanetScope and SkySat scenes: one GeoTIFF, whose name says whether it is reflectance or radiance."""

import re
from pathlib import PurePosixPath

from spectralift.cubes.cube import Cube
from spectralift.layers.names import words
from spectralift.products.common import described, holds_counts, sensor_fields
from spectralift.products.containers import Files
from spectralift.products.marks import matching

_NAME = re.compile(
    r"_(analytic(ms)?|bgrn(?=_sr))(_(sr|8b|clip|harmonized|toar|reproject|file_format))*( ?\(\d+\))?$", re.I
)
_CORRECTED = re.compile(rb"atmosphericCorrectionApplied>\s*(true|false)")
_DOVE = ("blue", "green", "red", "nir")
_SUPERDOVE = ("coastal_blue", "blue", "green_i", "green", "yellow", "red", "rededge", "nir")


def is_named(filename: str) -> bool:
    return bool(_NAME.search(PurePosixPath(filename).stem))


def applied(cube: Cube, filename: str, files: Files) -> Cube:
    """Reflectance is stored × 10000, and radiance × 100."""
    if cube.info.quantity or cube.shape[2] > len(_SUPERDOVE):
        return cube
    if not (quantity := _quantity(PurePosixPath(filename).stem, files)) or not holds_counts(cube):
        return cube
    cube = described(cube, scale=0.01 if quantity == "radiance" else 1e-4, quantity=quantity)
    if not files.source.options.bands and not cube.info.band_names:
        cube = described(cube, band_names={4: _DOVE, 8: _SUPERDOVE}.get(cube.shape[2]))
    if cube.info.band_names == _SUPERDOVE:
        cube = described(cube, **sensor_fields("planetscope-superdove", _SUPERDOVE))
    return cube


def _quantity(name: str, files: Files) -> str | None:
    """The name goes before the XML, since the radiance's XML may lie beside the reflectance too."""
    corrected = False
    if not _NAME.search(name):
        texts = (files.start(each, 1 << 16) for each in matching(r"metadata(_clip)?\.xml$", files.members))
        if not (stated := next(filter(None, map(_CORRECTED.search, texts)), None)):
            return None
        corrected = stated[1] == b"true"
    marks = words(name).split()
    if corrected or "sr" in marks or "reflectance" in marks:
        return "surface reflectance"
    return "top-of-atmosphere reflectance" if "toar" in marks else "radiance"
