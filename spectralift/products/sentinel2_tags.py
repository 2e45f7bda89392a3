"""A GeoTIFF that GDAL's SENTINEL2 driver made, which keeps the product's calibration in tags."""

from dataclasses import replace
from typing import Any

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.labels import designation
from spectralift.cubes.source import Source, with_flags
from spectralift.cubes.views import cut
from spectralift.layers.legends import SCL
from spectralift.layers.quality import with_quality
from spectralift.products.common import described, holds_counts, sensor_fields
from spectralift.sensors.curves import BUILT_IN

_SPECIAL_VALUES = {"NODATA": 0, "SATURATED": 65535}


def from_tiff(cube: Cube, dataset: Any, source: Source) -> Cube:
    """Reflectance is (count + offset) / quantification value. Layers that are no bands are left out."""
    shared = dataset.tags()
    surface = "BOA_QUANTIFICATION_VALUE" in shared
    unit = float(shared.get("BOA_QUANTIFICATION_VALUE") or shared["QUANTIFICATION_VALUE"])
    tags = [shared | dataset.tags(band) for band in dataset.indexes[: cube.shape[2]]]
    names = [
        band.get("BANDNAME") or (text or "").partition(",")[0]
        for band, text in zip(tags, dataset.descriptions, strict=False)
    ]
    bands = [place for place, name in enumerate(names) if designation(name) or not name]
    if not bands or not unit:
        return cube
    whole = cube = replace(cube, info=cube.info.replace(band_names=names if all(names) else None))
    cube = cut(whole, bands=bands) if len(bands) < len(names) else whole
    if (sensor := shared.get("DATATAKE_1_SPACECRAFT_NAME", "").lower()) in BUILT_IN and all(names):
        cube = described(cube, **sensor_fields(sensor, cube.info.band_names or ()))
    # Tags outlive a conversion to reflectance, which must not be made twice.
    if holds_counts(cube):
        key = "BOA_ADD_OFFSET" if surface else "RADIO_ADD_OFFSET"
        cube = described(
            cube,
            scale=1 / unit,
            offset=[float(tags[band].get(key, 0)) / unit for band in bands],
            quantity="surface reflectance" if surface else "top-of-atmosphere reflectance",
        )
        marks = [float(shared.get(f"SPECIAL_VALUE_{kind}", usual)) for kind, usual in _SPECIAL_VALUES.items()]
        cube = described(cube, nodata=marks[0]) if cube.info.nodata is None else cube
        cube = with_flags(cube, lambda counts: np.isin(counts, marks), source)
    if "SCL" not in names:
        return cube
    return with_quality(cube, {"SCL": lambda: cut(whole, bands=["SCL"])}, source.options, SCL)
