"""Synthetic files in the forms that users get them in: a Sentinel-2 product, and a camera's frames."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

import spectralift
from spectralift.cubes.cube import Cube
from spectralift.prior.config import DEFAULT_PRIOR
from spectralift.prior.libraries import WAVELENGTHS
from spectralift.prior.spectra import land_spectra
from spectralift.sensors.charts import COLUMNS, ROWS, chart_spectra
from spectralift.sensors.lights import light_at
from spectralift.sensors.simulation import simulate

_FIELDS, _FIELD_SIDE = 8, 15
_UNIT, _OFFSET = 10_000, -1000
_VEGETATION, _CLOUD = 4, 9
"""Classes of Sentinel-2's scene classification."""
_PATCH, _CHART_TOP, _CHART_LEFT = 10, 70, 10


def write_sentinel_2(path: Path) -> None:
    """A zip in the layout of a Level-2A product: square fields of the prior's spectra, and one cloud."""
    spectra = land_spectra(_FIELDS**2, DEFAULT_PRIOR, np.random.default_rng(1))
    land = spectra.reshape(_FIELDS, _FIELDS, -1).repeat(_FIELD_SIDE, 0).repeat(_FIELD_SIDE, 1)
    rows, columns = np.indices(land.shape[:2])
    cloud = np.hypot(rows - 30, (columns - 85) / 1.6) < 14
    land[cloud] = 0.8
    seen = simulate(Cube.from_array(land, wavelengths=WAVELENGTHS), "sentinel-2a")
    counts = np.rint(seen.values() * _UNIT - _OFFSET).astype(np.uint16)
    # B2 is called B02 in a product's file names, and B8A stays as it is.
    layers = {f"B{name[1:]:0>2}": counts[..., n] for n, name in enumerate(seen.info.band_names or ())}
    layers["SCL"] = np.where(cloud, _CLOUD, _VEGETATION).astype(np.uint8)
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{band}">{_OFFSET}</BOA_ADD_OFFSET>' for band in range(13))
    place: dict[str, Any] = {"crs": "EPSG:32633", "transform": (20, 0, 400_000, 0, -20, 5_800_000)}
    with TemporaryDirectory() as folder, ZipFile(path, "w", ZIP_DEFLATED) as product:
        product.writestr(
            "S2A_EXAMPLE.SAFE/MTD_MSIL2A.xml",
            "<Product><SPACECRAFT_NAME>Sentinel-2A</SPACECRAFT_NAME>"
            f"<BOA_QUANTIFICATION_VALUE>{_UNIT}</BOA_QUANTIFICATION_VALUE>{offsets}</Product>",
        )
        for name, values in layers.items():
            file = Path(folder, f"T33UUU_{name}_20m.tif")
            spectralift.write(Cube.from_array(values[..., None], **place), file)
            product.write(file, f"S2A_EXAMPLE.SAFE/GRANULE/L2A/IMG_DATA/R20m/{file.name}")


def with_chart(scene: Cube) -> Cube:
    """The scene with a ColorChecker in front of it."""
    values, wavelengths = scene.values().copy(), scene.info.wavelengths or ()
    patch = np.pad(np.ones((_PATCH - 2,) * 2), 1)[..., None]
    chart = np.maximum(np.kron(chart_spectra(wavelengths)[0].reshape(ROWS, COLUMNS, -1), patch), 0.02)
    values[_CHART_TOP : _CHART_TOP + len(chart), _CHART_LEFT : _CHART_LEFT + chart.shape[1]] = chart
    return Cube(values, scene.info)


def under_tungsten(scene: Cube) -> Cube:
    """A Nikon D5100's linear RGB of the scene under a tungsten lamp, with no white balance."""
    light = light_at("A", np.array(scene.info.wavelengths))
    return simulate(
        Cube((scene.values() * light / light.max()).astype(np.float32), scene.info), "nikon-d5100"
    )
