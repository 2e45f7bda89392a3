"""Writing Cloud Optimized GeoTIFF: compressed tiles behind their overviews, with GDAL's COG driver."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio.shutil

from spectralift.cubes.cube import Cube
from spectralift.formats import geotiff
from spectralift.geo import gdal
from spectralift.kernels.threads import thread_count

_TILE_BYTES = 16 << 20


def write(cube: Cube, path: Path) -> None:
    """The driver only copies whole files, so a plain GeoTIFF is written first."""
    # A tile holds all bands, so a cube of many gets smaller tiles.
    pixel = cube.shape[2] * np.dtype(cube.info.dtype).itemsize
    side = next((side for side in (512, 256) if side * side * pixel <= _TILE_BYTES), 128)
    options = {"compress": "DEFLATE", "level": 1, "predictor": "YES", "overview_resampling": "AVERAGE"}
    with (
        TemporaryDirectory(dir=path.parent) as folder,
        gdal.confined(GDAL_CACHEMAX=256 << 20, CPL_TMPDIR=folder),
    ):
        geotiff.write(cube, plain := Path(folder, "plain.tif"))
        with gdal.open_dataset(plain, driver="GTiff") as dataset:
            rasterio.shutil.copy(
                dataset,
                path,
                driver="COG",
                blocksize=side,
                bigtiff="IF_SAFER",
                num_threads=thread_count(),
                **options,
            )
