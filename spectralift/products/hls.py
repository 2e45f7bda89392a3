"""Harmonized Landsat and Sentinel-2, version 2.0 (HLS), with a file for each band."""

import re

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.labels import natural
from spectralift.products import band_files
from spectralift.products.clouds import Legend, without_clouds
from spectralift.products.common import described, holds_counts, sensor_fields
from spectralift.products.containers import Files

_LAYER = re.compile(r"HLS\.(?P<kind>[LS])30\.[^/]*\.(?P<layer>\w+)\.tif$", re.I)
_SENSORS = {"L": "landsat-8", "S": "sentinel-2a"}
_THERMAL = {"L": ("B10", "B11"), "S": ()}
_FILL = 255
_FMASK = Legend(
    "Fmask",
    # Bits 1 to 3 are cloud, next to cloud or shadow, and cloud shadow.
    lambda values: values[..., 0].astype(np.uint8) & 0b1110 != 0,
    lambda values: values[..., 0] == _FILL,
)


def from_files(files: Files) -> Cube:
    layers: band_files.Layers = {}
    for name in sorted(files.members, key=natural):
        if match := _LAYER.search(name):
            kind = match["kind"].upper()
            layers.setdefault(match["layer"].upper(), []).append(name)
    names = [name for name in sorted(layers, key=natural) if name[0] == "B" and name not in _THERMAL[kind]]
    bands = {name: layers.pop(name) for name in names}
    cube = band_files.stack(files, bands, layers, sensor_fields(_SENSORS[kind], names).get("wavelengths"))
    chosen = cube.info.band_names or ()
    cube = described(cube, **sensor_fields(_SENSORS[kind], chosen))
    if set(chosen) <= set(names):
        counts = {"scale": 1e-4, "nodata": -9999} if holds_counts(cube) else {}
        cube = described(cube, quantity="surface reflectance", **counts)
    return without_clouds(cube, band_files.opener(files, layers, "FMASK"), _FMASK, files.source.options)
