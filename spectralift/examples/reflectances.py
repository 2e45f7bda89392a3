"""The measured reflectances that the synthetic scenes are painted with, from 400 to 700 nm."""

from functools import cache

from spectralift.cubes.cube import Floats
from spectralift.prior.libraries import VISIBLE, on_visible_bands
from spectralift.sensors.curves import colour_science

WAVELENGTHS = tuple(VISIBLE.tolist())


@cache
def chart_reflectances(chart: str) -> Floats:
    """(patches, 31) of a colour chart, such as `BabelColor Average` (the ColorChecker) or `PMC`."""
    return on_visible_bands(colour_science().SDS_COLOURCHECKERS[chart].values())
