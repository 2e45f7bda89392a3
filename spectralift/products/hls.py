"""Harmonized Landsat and Sentinel-2, version 2.0 (HLS), with a file for each band."""

import re

from spectralift.cubes.cube import Cube
from spectralift.cubes.labels import natural
from spectralift.layers.legends import FMASK
from spectralift.layers.quality import with_quality, without_uncorrected
from spectralift.products import band_files
from spectralift.products.common import described, holds_counts, lacking, sensor_fields
from spectralift.products.containers import Files

_LAYER = re.compile(
    r"HLS\.?(?P<kind>[LS])30[._][^/]*?(?<=[._])(?P<layer>B\d[\dA]?|Fmask|[SV][AZ]A)[._]", re.I
)
_SENSORS = {"L": "landsat-8", "S": "sentinel-2a"}
_SURFACE = {
    "L": ("B01", "B02", "B03", "B04", "B05", "B06", "B07"),
    "S": ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12"),
}
_TOP_OF_ATMOSPHERE = {"L": ("B09",), "S": ("B09", "B10")}
_AS_LANDSAT = {"B01": "B1", "B02": "B2", "B03": "B3", "B04": "B4", "B8A": "B5", "B11": "B6", "B12": "B7"}
"""S30's bands that were adjusted to the responses of Landsat 8's."""


def from_files(files: Files) -> Cube | None:
    layers: band_files.Layers = {}
    for name in sorted(files.rasters, key=natural):
        if match := _LAYER.search(name):
            kind = match["kind"].upper()
            layers.setdefault(re.sub(r"^B(\d)$", r"B0\1", match["layer"].upper()), []).append(name)
    if not layers:
        return None
    sensor, above, options = _SENSORS[kind], _TOP_OF_ATMOSPHERE[kind], files.source.options
    names = [name for name in sorted(layers, key=natural) if name in (*_SURFACE[kind], *above)]
    bands = {name: layers.pop(name) for name in names}
    cube = band_files.stack(files, bands or layers, layers, sensor_fields(sensor, names).get("wavelengths"))
    chosen = cube.info.band_names or ()
    fields = sensor_fields(sensor, chosen)
    for band, name in enumerate(chosen if kind == "S" and "fwhm" in fields else ()):
        if name in _AS_LANDSAT:
            adjusted = sensor_fields(_SENSORS["L"], [_AS_LANDSAT[name]])
            fields["wavelengths"][band], fields["fwhm"][band] = adjusted["wavelengths"] + adjusted["fwhm"]
    cube = described(cube, **fields)
    if set(chosen) <= set(names):
        counts = {"scale": 1e-4, "offset": 0, "nodata": -9999} if holds_counts(cube) else {}
        quantity = "top-of-atmosphere reflectance" if set(chosen) <= set(above) else "surface reflectance"
        cube = without_uncorrected(described(cube, quantity=quantity, **counts))
    cube = with_quality(cube, band_files.openers(files, layers), options, FMASK)
    return lacking(cube, _SURFACE[kind], options)
