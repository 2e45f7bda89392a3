"""Sentinel-2 Level-1C and Level-2A in ESA's SAFE layout, and its tiles as AWS and Earth Search ship them."""

import re
from dataclasses import replace
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.labels import natural
from spectralift.cubes.rasters import Array, Lazy
from spectralift.formats import markup
from spectralift.layers.fill import probes
from spectralift.layers.legends import MSK_CLASSI, SCL
from spectralift.layers.quality import Openers, with_quality
from spectralift.products import band_files
from spectralift.products.common import described, holds_counts, lacking, only, sensor_fields
from spectralift.products.containers import Files
from spectralift.products.marks import TILE_METADATA, matching
from spectralift.sensors.curves import BUILT_IN

_BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
"""In the order of the metadata's `band_id`."""
_LAYER = re.compile(r"(?:^|[/_])(B\d\d|B8A|SCL|AOT|WVP)(?:_\d\dm)?\.(?:jp2|tiff?)$", re.I)
_MASK = re.compile(r"(^|[/_])MSK_[^/]*$|(^|/)(qi|preview)/", re.I)
"""The previews and the masks of each band's detectors and quality, which are named after the band."""
_NO_DATA, _SATURATED = 0, 65535
_UNIT, _OFFSET, _FIRST_OFFSET_BASELINE = 10000, -1000, 4
_TILE_ID = re.compile(r"S2(?P<satellite>[A-D])_\w+_MSI_L(?P<level>1C|2A)_TL_\w+_N(?P<baseline>\d\d)\.\d\d")
_TAKEN_OFF = re.compile(rb'boa_offset_applied"\s*:\s*true')
"""What Earth Search's STAC item says of its GeoTIFFs. Its `false` is often wrong."""


def from_files(files: Files) -> Cube | None:
    layers: dict[str, list[str]] = {}
    for name in sorted(files.members, key=natural):
        if (match := _LAYER.search(name)) and not _MASK.search(name):
            layers.setdefault(match[1].upper(), []).append(name)
    bands = {band: layers.pop(band) for band in _BANDS if band in layers}
    text = only(r"MTD_MSIL(1C|2A)\.xml$", files) or only(r"product_metadata\.xml$", files)
    tile = None if text else _tile(files)
    if not bands or not (text or tile or matching(r"T\d\d[A-Z]{3}_\d{8}T", files.members)):
        return None
    metadata = markup.parse(files.text(text), "The product's metadata") if text else _as_metadata(tile)
    sensor, options = _sensor(metadata, files), files.source.options
    cube = band_files.stack(files, bands, layers, sensor_fields(sensor, list(bands))["wavelengths"])
    names = cube.info.band_names or ()
    cube = described(cube, **sensor_fields(sensor, names))
    if set(names) <= set(_BANDS) and holds_counts(cube):
        cube = _calibrated(cube, metadata, files)
        if not matching(r"\.jp2$", bands[names[0]]):
            cube = _with_offset_once(cube, files)
    if "SCL" in layers or not matching(r"MSK_CL(ASSI|OUDS)_B00", files.members):
        cube = with_quality(cube, band_files.openers(files, layers), options, SCL)
    else:
        cube = with_quality(cube, _level_1_clouds(files, cube), options, MSK_CLASSI)
    return lacking(cube, [band for band in _BANDS if band != "B10"], options)


def _tile(files: Files) -> re.Match[str] | None:
    starts = (files.start(name, 1 << 16).decode("latin-1") for name in matching(TILE_METADATA, files.members))
    return next(filter(None, map(_TILE_ID.search, starts)), None)


def _as_metadata(tile: re.Match[str] | None) -> Element:
    """A tile without its product's metadata has the values that ESA gives every product of its baseline."""
    metadata = Element("product")
    if tile:
        unit, offset = ("BOA_", "BOA") if tile["level"] == "2A" else ("", "RADIO")
        SubElement(metadata, "SPACECRAFT_NAME").text = f"Sentinel-2{tile['satellite']}"
        SubElement(metadata, f"{unit}QUANTIFICATION_VALUE").text = str(_UNIT)
        for band in range(len(_BANDS)) if int(tile["baseline"]) >= _FIRST_OFFSET_BASELINE else ():
            SubElement(metadata, f"{offset}_ADD_OFFSET", band_id=str(band)).text = str(_OFFSET)
    return metadata


def _sensor(metadata: Element, files: Files) -> str:
    """From the metadata, or else from the product's name. Bare bands are taken for Sentinel-2A's."""
    named = re.search(r"S2([A-D])_", " ".join([files.source.path.name, *files.members]))
    sensor = (metadata.findtext(".//SPACECRAFT_NAME") or f"sentinel-2{named[1] if named else 'a'}").lower()
    return sensor if sensor in BUILT_IN else "sentinel-2a"


def _calibrated(cube: Cube, metadata: Element, files: Files) -> Cube:
    """Reflectance is (count + offset) / quantification value. There is no offset before baseline 04.00."""

    def unsaturated(rows: slice, columns: slice, counts: Any = cube.data) -> Array:
        stored = counts[rows, columns]
        return np.where(stored == _SATURATED, stored.dtype.type(_NO_DATA), stored)

    cube = described(replace(cube, data=Lazy(cube.shape, cube.info.dtype, unsaturated)), nodata=_NO_DATA)
    surface = [each for each in metadata.iter() if each.tag.endswith("BOA_QUANTIFICATION_VALUE")]
    if not (units := surface or metadata.findall(".//QUANTIFICATION_VALUE")):
        # Only Level-1C's bands have no pixel size in their names.
        above = matching(r"_\d{8}T\d{6}_B\d[\dA]\.jp2$", files.members)
        note = "The values are left as counts, since the product's MTD_MSIL file is missing."
        return described(cube, note, quantity="top-of-atmosphere reflectance" if above else None)
    unit, stated = (
        float(units[0].text or ""),
        metadata.iter("BOA_ADD_OFFSET" if surface else "RADIO_ADD_OFFSET"),
    )
    offsets = {_BANDS[int(each.attrib["band_id"])]: float(each.text or "") for each in stated}
    return described(
        cube,
        scale=1 / unit,
        offset=[offsets.get(name, 0) / unit for name in cube.info.band_names or ()],
        quantity="surface reflectance" if surface else "top-of-atmosphere reflectance",
    )


def _with_offset_once(cube: Cube, files: Files) -> Cube:
    """Whoever converted ESA's JPEG 2000 may have taken the offset off, and kept the metadata that states it.

    Over dark water, reflectance may be a little under 0. It is not far under, nor in much of a scene.
    """
    if not np.any(cube.info.offset) or files.source.options.offset is not None:
        return cube
    if any(_TAKEN_OFF.search(files.start(name, 1 << 20)) for name in matching(r"\.json$", files.members)):
        reason = "the STAC item says"
    else:
        sample = np.concatenate([cube.values(*window).reshape(-1, cube.shape[2]) for window in probes(cube)])
        measured = np.isfinite(sample).sum(axis=0)
        shares = ((-0.05, 0.02), (-0.025, 0.3))
        if not any(((sample < level).sum(axis=0) > share * measured).any() for level, share in shares):
            return cube
        reason = "counts far under 1000 show"
    note = f"The metadata's offset is off already, as {reason}. To take it off again, give `offset`."
    return described(cube, note, offset=0)


def _level_1_clouds(files: Files, cube: Cube) -> Openers:
    """A raster since baseline 04.00, and before that polygons in the tile's own CRS."""
    if raster := only(r"MSK_CLASSI_B00\.jp2$", files):
        return files.layers([raster])
    outlines = only(r"MSK_CLOUDS_B00\.gml$", files)
    return {"MSK_CLASSI_B00": partial(_drawn, outlines, files, cube)} if outlines else {}


def _drawn(outlines: str, files: Files, cube: Cube) -> Cube:
    from rasterio import Affine
    from rasterio.features import rasterize

    polygons = [
        {"type": "Polygon", "coordinates": [_ring(ring) for ring in polygon.iter("posList")]}
        for polygon in markup.parse(files.text(outlines), "The product's cloud mask").iter("Polygon")
    ]
    flags = np.zeros(cube.shape[:2], np.uint8)
    if polygons and cube.info.transform:
        rasterize(polygons, out=flags, transform=Affine(*cube.info.transform))
    return Cube(flags[..., None], cube.info.with_bands(1, "uint8"))


def _ring(positions: Element) -> list[list[float]]:
    numbers = np.array((positions.text or "").split(), float)
    return numbers.reshape(-1, int(positions.get("srsDimension", 2)))[:, :2].tolist()
