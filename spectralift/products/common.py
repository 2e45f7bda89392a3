"""Steps that several products share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spectralift.cubes.bands import listed
from spectralift.cubes.cube import Cube
from spectralift.cubes.labels import band_key
from spectralift.cubes.options import ReadOptions
from spectralift.cubes.source import Source, describe
from spectralift.errors import InvalidInput
from spectralift.formats.notes import Variable
from spectralift.formats.variables import read_variables
from spectralift.geo import geolocation
from spectralift.layers.fill import probes
from spectralift.layers.quality import noted
from spectralift.products.containers import Files
from spectralift.products.marks import matching
from spectralift.sensors.curves import built_in_curves

_LARGEST_REFLECTANCE = 100
"""Even in percent."""


def described(cube: Cube, *decisions: str, **fields: Any) -> Cube:
    """The cube with what its product states. None stands for not stated."""
    known = dict(cube.info) | {name: value for name, value in fields.items() if value is not None}
    known["stated"] = [*cube.info.stated, *(k for k in ("scale", "offset") if fields.get(k) is not None)]
    known["decisions"] = (*cube.info.decisions, *decisions)
    return replace(cube, info=describe(**known))


def only(pattern: str, files: Files) -> str | None:
    """The file that fits a pattern. Two mean that there are two scenes."""
    found = matching(pattern, files.members)
    if len(found) > 1:
        raise InvalidInput(
            f"The {files.kind} holds more than one scene: {listed(found)}. Give one at a time.",
            "several_scenes",
        )
    return found[0] if found else None


def lacking(cube: Cube, expected: Iterable[str], options: ReadOptions) -> Cube:
    """Name the bands that a product should have and has not. A user may have downloaded only some."""
    missing = [] if options.bands else [name for name in expected if name not in (cube.info.band_names or ())]
    return noted(cube, f"The product has no file for {', '.join(missing)}.") if missing else cube


def sensor_fields(sensor: str, names: Sequence[str]) -> dict[str, Any]:
    """A built-in sensor's name, and the centres and widths of the named bands if it has them all."""
    curves = {band_key(curve.name or ""): curve for curve in built_in_curves(sensor)}
    found = [curves[key] for key in map(band_key, names) if key in curves]
    if len(found) < len(names):
        return {"sensor": sensor}
    return {"sensor": sensor, "wavelengths": [c.centre for c in found], "fwhm": [c.fwhm for c in found]}


def holds_counts(cube: Cube) -> bool:
    """Whether the values are as delivered, if only as floats, and not converted or given a scale since."""
    if (cube.info.scale, cube.info.offset) != (1, 0):
        return False
    if np.dtype(cube.info.dtype).kind in "iu":
        return True
    sample = np.concatenate([cube.values(*window).ravel() for window in probes(cube)])
    sample = sample[np.isfinite(sample) & (sample > 0)]
    return bool(sample.size and sample.max() > _LARGEST_REFLECTANCE and not (sample % 1).any())


def main_variable(name: str, variables: Mapping[str, Variable], source: Source) -> Cube | None:
    """A product's cube in an HDF5 file, unless the user asks for another variable."""
    if source.options.variable and not is_asked_for(name, source):
        return None
    options = source.options.replace(variable=name, layout=source.options.layout or "hwc")
    return read_variables(variables, replace(source, options=options))


def is_asked_for(name: str, source: Source) -> bool:
    return f"/{name}".lower().endswith(f"/{(source.options.variable or '').strip('/')}".lower())


def placed_by_arrays(cube: Cube, longitude: Variable | None, latitude: Variable | None) -> Cube:
    """The cube with control points from each pixel's longitude and latitude."""
    if longitude is None or latitude is None or not longitude.shape == latitude.shape == cube.shape[:2]:
        return cube
    fields, decision = geolocation.following_terrain(longitude.load(), latitude.load())
    return described(cube, *filter(None, [decision]), **fields)
