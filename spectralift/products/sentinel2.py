"""Sentinel-2 Level-1C and Level-2A in ESA's SAFE layout."""

import re
from dataclasses import replace
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.labels import natural
from spectralift.cubes.rasters import Array, Lazy
from spectralift.formats import markup
from spectralift.products import band_files, matching
from spectralift.products.clouds import SCL, Legend, without_clouds
from spectralift.products.common import described, holds_counts, only, sensor_fields
from spectralift.products.containers import Files
from spectralift.sensors.curves import BUILT_IN

_BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
"""In the order of the metadata's `band_id`."""
_LAYER = re.compile(r"(?:^|[/_])(B\d\d|B8A|SCL|AOT|WVP)(?:_\d\dm)?\.(?:jp2|tiff?)$", re.I)
_MASK = re.compile(r"(^|[/_])MSK_[^/]*$|(^|/)qi/", re.I)
"""The masks of each band's detectors and quality, which are named after the band."""
_NO_DATA, _SATURATED = 0, 65535
_CLASSIFICATION = Legend("cloud mask", lambda values: values[..., :2].any(axis=2))
"""Level-1C's mask has a band for opaque cloud, one for cirrus and one for snow."""


def from_files(files: Files) -> Cube | None:
    layers: dict[str, list[str]] = {}
    for name in sorted(files.members, key=natural):
        if (match := _LAYER.search(name)) and not _MASK.search(name):
            layers.setdefault(match[1].upper(), []).append(name)
    bands = {band: layers.pop(band) for band in _BANDS if band in layers}
    if not bands:
        return None
    text = only(r"MTD_MSIL(1C|2A)\.xml$", files) or only(r"product_metadata\.xml$", files)
    metadata = markup.parse(files.text(text), "The product's metadata") if text else Element("none")
    sensor = _sensor(metadata, files)
    cube = band_files.stack(files, bands, layers, sensor_fields(sensor, list(bands))["wavelengths"])
    names = cube.info.band_names or ()
    cube = described(cube, **sensor_fields(sensor, names))
    if set(names) <= set(_BANDS) and holds_counts(cube):
        cube = _calibrated(cube, metadata)
    if "SCL" in layers or not matching(r"MSK_CL(ASSI|OUDS)_B00", files.members):
        legend, layer = SCL, band_files.opener(files, layers, "SCL")
    else:
        legend, layer = _CLASSIFICATION, partial(_level_1_clouds, files, cube)
    return without_clouds(cube, layer, legend, files.source.options)


def _sensor(metadata: Element, files: Files) -> str:
    """From the metadata, or else from the product's name. Bare bands are taken for Sentinel-2A's."""
    named = re.search(r"S2([A-D])_", " ".join([files.source.path.name, *files.members]))
    sensor = (metadata.findtext(".//SPACECRAFT_NAME") or f"sentinel-2{named[1] if named else 'a'}").lower()
    return sensor if sensor in BUILT_IN else "sentinel-2a"


def _calibrated(cube: Cube, metadata: Element) -> Cube:
    """Reflectance is (count + offset) / quantification value. There is no offset before baseline 04.00."""

    def unsaturated(rows: slice, columns: slice, counts: Any = cube.data) -> Array:
        stored = counts[rows, columns]
        return np.where(stored == _SATURATED, stored.dtype.type(_NO_DATA), stored)

    cube = described(replace(cube, data=Lazy(cube.shape, cube.info.dtype, unsaturated)), nodata=_NO_DATA)
    surface = [each for each in metadata.iter() if each.tag.endswith("BOA_QUANTIFICATION_VALUE")]
    if not (units := surface or metadata.findall(".//QUANTIFICATION_VALUE")):
        return described(cube, "The values are left as counts, since the product's MTD_MSIL file is missing.")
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


def _level_1_clouds(files: Files, cube: Cube) -> Cube | None:
    """A raster since baseline 04.00, and before that polygons in the tile's own CRS."""
    if raster := only(r"MSK_CLASSI_B00\.jp2$", files):
        return files.open(raster)
    if not (outlines := only(r"MSK_CLOUDS_B00\.gml$", files)) or not cube.info.transform:
        return None
    from rasterio import Affine
    from rasterio.features import rasterize

    polygons = [
        {"type": "Polygon", "coordinates": [_ring(ring) for ring in polygon.iter("posList")]}
        for polygon in markup.parse(files.text(outlines), "The product's cloud mask").iter("Polygon")
    ]
    flags = np.zeros(cube.shape[:2], np.uint8)
    if polygons:
        rasterize(polygons, out=flags, transform=Affine(*cube.info.transform))
    return Cube(flags[..., None], cube.info.with_bands(1, "uint8"))


def _ring(positions: Element) -> list[list[float]]:
    numbers = np.array((positions.text or "").split(), float)
    return numbers.reshape(-1, int(positions.get("srsDimension", 2)))[:, :2].tolist()
