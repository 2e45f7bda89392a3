"""The units that a header gives its values."""

import re
from dataclasses import replace

import numpy as np

from spectralift.cubes.cube import Cube

IN_PERCENT = "The file states its values in percent, so they were divided by 100."
_PERCENT = re.compile(r"(^|[\s(\[])(%|per ?cent(age)?)([\s)\]]|$)", re.I)
_RADIANCE = re.compile(r"(?<![a-z])[mukµμ]?(w|watts?)(?![a-z]).*(?<![a-z])(sr|ster(adian)?)(?![a-z])", re.I)


def with_units(cube: Cube, units: str, standard_name: str = "") -> Cube:
    """Percent becomes a fraction, and radiance is known for it. `units` are those after any scale."""
    info, units = cube.info, units[:200]
    if _RADIANCE.search(units):
        return replace(cube, info=info.replace(quantity="radiance"))
    if standard_name == "toa_bidirectional_reflectance":
        info = info.replace(quantity="top-of-atmosphere reflectance")
    # Some headers say percent beside a scale that leads to fractions, with which no count could mean 100.
    most = np.iinfo(info.dtype).max if "int" in info.dtype else 65535
    if _PERCENT.search(units) and most * np.max(info.scale) >= 100 and IN_PERCENT not in info.decisions:
        scale, offset = (np.divide(term, 100).tolist() for term in (info.scale, info.offset))
        decisions = (*info.decisions, IN_PERCENT)
        info = info.replace(scale=scale, offset=offset, stated=("scale", "offset"), decisions=decisions)
    return replace(cube, info=info)
