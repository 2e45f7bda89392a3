"""Writing tiled GeoTIFF."""

import errno
import math
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from spectralift.cubes.cube import ALL, STRIP_BYTES, Cube, CubeInfo
from spectralift.cubes.formats import gdal
from spectralift.cubes.rasters import stored_bytes

_TILE = 256


def write(cube: Cube, path: Path) -> None:
    info, (rows, columns, bands) = cube.info, cube.shape
    dtype = np.dtype(info.dtype)
    # A row of tiles is written at once, so a wide cube of many bands gets low, wide tiles.
    height = _tile_side(min(STRIP_BYTES // (columns * bands * dtype.itemsize), _TILE), rows)
    width = _tile_side(min(_TILE**2 // height, 4 * _TILE), columns)
    profile = {
        "height": rows,
        "width": columns,
        "count": bands,
        "dtype": dtype.name,
        "nodata": math.nan if info.nodata is None and dtype.kind == "f" else info.nodata,
        "tiled": True,
        "blockysize": height,
        "blockxsize": width,
        # A viewer can then show three bands without reading the others.
        "interleave": "band",
        # Otherwise GDAL takes a fourth 8-bit band for alpha.
        "photometric": "RGB" if info.encoding == "srgb" and bands == 3 else "MINISBLACK",
    }
    with gdal.confined():
        profile |= gdal.position_options(info.crs, info.transform)
        with gdal.open_dataset(path, "w", driver="GTiff", **profile) as dataset:
            _describe(dataset, info)
            for top in range(0, rows, height):
                strip = slice(top, min(top + height, rows))
                values = cube.data[strip, ALL]
                for left in range(0, columns, width):
                    tile = values[:, left : left + width]
                    dataset.write(tile.transpose(2, 0, 1), window=Window(left, top, tile.shape[1], len(tile)))
                if cube.mask is not None:
                    dataset.write_mask(cube.mask[strip, ALL], window=Window(0, top, columns, len(values)))
    # What fails while GDAL closes a file is only logged.
    if path.stat().st_size < stored_bytes(info):
        raise OSError(errno.ENOSPC, "The GeoTIFF could not be written in full")


def _tile_side(most: int, extent: int) -> int:
    """A multiple of 16, as TIFF asks, that leaves little of the last tile empty."""
    tiles = math.ceil(extent / max(16, most // 16 * 16))
    return 16 * math.ceil(extent / tiles / 16)


def _describe(dataset: Any, info: CubeInfo) -> None:
    """Wavelengths go under both GDAL's standard keys and ENVI's, which QGIS plugins read."""
    bands = info.shape[2]
    if info.scale != 1 or info.offset != 0:
        dataset.scales, dataset.offsets = (
            np.broadcast_to(t, bands).tolist() for t in (info.scale, info.offset)
        )
    if info.encoding == "srgb":
        dataset.update_tags(encoding="srgb")
    if names := info.band_names or [f"{centre:g} nm" for centre in info.wavelengths or ()]:
        dataset.descriptions = names
    for band, centre in enumerate(info.wavelengths or (), 1):
        dataset.update_tags(band, wavelength=centre, wavelength_units="Nanometers")
        dataset.update_tags(band, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=f"{centre / 1000:.10g}")
    for band, width in enumerate(info.fwhm or (), 1):
        dataset.update_tags(band, fwhm=width)
        dataset.update_tags(band, ns="IMAGERY", FWHM_UM=f"{width / 1000:.10g}")
