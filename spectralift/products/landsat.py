"""Landsat 4 to 9, Collection 2, Levels 1 and 2: a file for each band, beside the MTL."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from spectralift.cubes.cube import Cube
from spectralift.cubes.labels import natural
from spectralift.errors import InvalidInput
from spectralift.formats import markup
from spectralift.layers.legends import QA_PIXEL
from spectralift.layers.quality import with_quality
from spectralift.products import band_files
from spectralift.products.common import described, holds_counts, lacking, only, sensor_fields
from spectralift.products.containers import Files
from spectralift.sensors.curves import built_in_curves

Entry = tuple[str, str, str]
"""The group, key and value of a field of the MTL."""

_SCENE = re.compile(r"(?<![A-Z0-9])L(?P<instrument>[COTEM])0?(?P<satellite>[45789])[_\d]\S*", re.I)
_LAYER = re.compile(
    # GM_B1 is a mask of the gaps in Landsat 7's band 1.
    r"(?:^|_)(?<!GM_)(?P<surface>SR_)?(?P<layer>(?:ST_)?B\d\d?(?:_VCID_\d)?|QA_[A-Z]+|[SV][AZ]A|ST_[A-Z]+)"
    r"(?:_(?:clip|crop|cut|sub|aoi)[A-Z]*)?\.TIFF?$",
    re.I,
)
_ABOVE = "top-of-atmosphere reflectance"
_LEVEL_2 = {"MULT": 2.75e-5, "ADD": -0.2}
"""The same for every band and scene of Collection 2."""
_SCANNER = {"B1": (550, 100), "B2": (650, 100), "B3": (750, 100), "B4": (950, 300)}
"""The nominal centres and widths of the Multispectral Scanner, which Landsat 4 and 5 also carried."""


def from_files(files: Files) -> Cube | None:
    found = {name: match for name in files.members if (match := _LAYER.search(PurePosixPath(name).name))}
    first = next((match for match in found.values() if re.fullmatch(r"B\d", match["layer"], re.I)), None)
    if first is None:
        return None
    entries = list(_entries(files))
    if not (scene := _SCENE.search(first.string) or _SCENE.search(_identifier(entries))):
        return None
    sensor, surface = f"landsat-{scene['satellite']}", bool(first["surface"]) or "_L2" in scene[0].upper()
    layers: dict[str, list[str]] = {}
    for name in sorted(found, key=natural):
        layers.setdefault(found[name]["layer"].upper(), []).append(name)
    for names_of_layer in layers.values():
        # A clipped copy beside the delivered file has the longer name.
        shortest = min(len(found[name].string) for name in names_of_layer)
        names_of_layer[:] = [name for name in names_of_layer if len(found[name].string) == shortest]
    scanner = scene["instrument"].upper() == "M"
    reflective = _SCANNER if scanner else [curve.name or "" for curve in built_in_curves(sensor)]
    if not (bands := {band: layers.pop(band) for band in reflective if band in layers}):
        return None
    grid = None if scanner else sensor_fields(sensor, list(bands))["wavelengths"]
    cube = band_files.stack(files, bands, layers, grid)
    names = cube.info.band_names or ()
    if not scanner:
        cube = described(cube, **sensor_fields(sensor, names))
    elif set(names) <= _SCANNER.keys():
        centres, widths = zip(*map(_SCANNER.__getitem__, names), strict=True)
        cube = described(cube, sensor=f"{sensor}-mss", wavelengths=centres, fwhm=widths)
    if holds_counts(cube) and all(name.startswith("B") for name in names):
        cube = _calibrated(described(cube, nodata=0), _metadata(entries, surface), surface, scene[0])
    cube = with_quality(cube, band_files.openers(files, layers), files.source.options, QA_PIXEL)
    # Level 2 has no cirrus band.
    return lacking(cube, [band for band in reflective if band != "B9" or not surface], files.source.options)


def _identifier(entries: list[Entry]) -> str:
    """The start of the scene's name, for files that were renamed."""
    stated = {key: value for _, key, value in reversed(entries)}
    instrument = "M" if stated.get("SENSOR_ID") == "MSS" else "C"
    made = f"L{instrument}0{stated.get('SPACECRAFT_ID', '')[-1:]}_{stated.get('PROCESSING_LEVEL', '')}"
    return stated.get("LANDSAT_PRODUCT_ID", made)


def _calibrated(cube: Cube, metadata: dict[str, str], surface: bool, scene: str) -> Cube:
    usual = _LEVEL_2 if surface and "_02_" in scene else {}
    gains, offsets = (
        [
            metadata.get(f"REFLECTANCE_{term}_BAND_{name[1:]}", usual.get(term))
            for name in cube.info.band_names or ()
        ]
        for term in ("MULT", "ADD")
    )
    if None in (*gains, *offsets) or not (surface or "SUN_ELEVATION" in metadata):
        note = "The values are left as counts, since no MTL file gives their reflectance."
        return described(cube, note, quantity=_ABOVE if "_L1" in scene.upper() else None)
    # Level 1's factors give reflectance times the sine of the sun's elevation.
    elevation = 90 if surface else float(metadata["SUN_ELEVATION"])
    if elevation <= 0:
        raise InvalidInput("The scene was taken with the sun below the horizon, so it has no reflectance.")
    sine = math.sin(math.radians(elevation))
    return described(
        cube,
        scale=[float(gain or 0) / sine for gain in gains],
        offset=[float(offset or 0) / sine for offset in offsets],
        quantity="surface reflectance" if surface else _ABOVE,
    )


def _metadata(entries: list[Entry], surface: bool) -> dict[str, str]:
    """The MTL's fields. That of Level 2 also repeats Level 1's, under the same keys."""
    fields: dict[str, str] = {}
    for group, key, value in entries:
        if not (surface and group.startswith("LEVEL1_")):
            fields.setdefault(key, value)
    return fields


def _entries(files: Files) -> Iterator[Entry]:
    """Each field, from whichever of the MTL's three forms is there."""
    if name := only(r"MTL\.xml$", files):
        for group in markup.parse(files.text(name), "The product's MTL"):
            yield from ((group.tag, field.tag, field.text or "") for field in group)
    elif name := only(r"MTL\.txt$", files):
        title = ""
        for line in files.text(name).decode(errors="replace").splitlines():
            key, _, value = (part.strip(' \t"') for part in line.partition("="))
            title = value if key == "GROUP" else title
            yield title, key, value
    elif name := only(r"MTL\.json$", files):
        for title, fields in json.loads(files.text(name))["LANDSAT_METADATA_FILE"].items():
            yield from ((title, key, value) for key, value in fields.items())
