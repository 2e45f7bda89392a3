"""EMIT Level 1B radiance and Level 2A reflectance, as NASA's `emit_tools` reads them.

The cube stays in the sensor's geometry, placed by control points. Its clouds are in a file of their own.
"""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.rasters import Array, Lazy
from spectralift.cubes.source import Source
from spectralift.formats.notes import Variable, as_texts
from spectralift.layers.legends import CLOUD_MASK
from spectralift.layers.quality import with_quality
from spectralift.products.common import described, main_variable, only, placed_by_arrays
from spectralift.products.containers import Files

_QUANTITIES = {"reflectance": "surface reflectance", "radiance": "radiance"}
_CLOUD_FLAGS = ("cloud flag", "cirrus flag", "dilated cloud flag", "spectf-cloud flag")


def from_files(files: Files) -> Cube | None:
    name = only(r"EMIT_L2A_RFL_[^/]*\.nc$", files) or only(r"EMIT_L1B_RAD_[^/]*\.nc$", files)
    if name is None:
        return None
    # A granule's files share the time at which it was taken.
    taken = "".join(re.findall(r"_\d{8}T\d{6}", name)[-1:])
    mask, options = only(rf"EMIT_L2A_MASK[^/]*{taken}[^/]*\.nc$", files), files.source.options
    cube = files.open(name, options.replace(clouds="keep"))
    layers = {CLOUD_MASK.title: partial(files.open, mask, flat=True)} if mask else {}
    return with_quality(cube, layers, options, CLOUD_MASK)


def from_hdf5(file: Any, variables: Mapping[str, Variable], source: Source) -> Cube | None:
    if source.flat and "sensor_band_parameters/mask_bands" in variables:
        return _clouds(variables, source)
    name = next((name for name in _QUANTITIES if name in variables), None)
    if name is None or (cube := main_variable(name, variables, source)) is None:
        return None
    cube = placed_by_arrays(cube, variables.get("location/lon"), variables.get("location/lat"))
    cube = described(cube, sensor="emit", quantity=_QUANTITIES[name])
    return with_quality(cube, {}, source.options, CLOUD_MASK)


def _clouds(variables: Mapping[str, Variable], source: Source) -> Cube | None:
    """The MASK file as one band, which is 1 at cloud and cirrus. Versions differ in its bands' order."""
    if (layers := main_variable("mask", variables, source)) is None:
        return None
    titles = as_texts(variables["sensor_band_parameters/mask_bands"].load())
    flags = [band for band, title in enumerate(titles) if title.lower() in _CLOUD_FLAGS]

    def fetch(rows: slice, columns: slice) -> Array:
        return np.asarray((layers.data[rows, columns][..., flags] > 0).any(axis=2, keepdims=True), np.uint8)

    info = layers.info.with_bands(1, "uint8")
    return Cube(Lazy(info.shape, np.uint8, fetch), info)
