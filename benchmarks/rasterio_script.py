"""The peer from file to file: what a user would write to apply one matrix to a GeoTIFF.

python rasterio_script.py INPUT.tif MATRIX.npy OUTPUT.tif float32|int16
"""

import sys

import numpy as np
import rasterio

INT16_STEP = 0.0001


def main(source: str, matrix_file: str, target: str, dtype: str) -> None:
    with rasterio.open(source) as scene:
        matrix = np.load(matrix_file).T * np.float32(
            scene.scales[0] / (INT16_STEP if dtype == "int16" else 1)
        )
        profile = scene.profile | {"count": len(matrix), "dtype": dtype, "tiled": True, "interleave": "band"}
        with rasterio.open(target, "w", **profile) as result:
            for _, window in scene.block_windows(1):
                block = scene.read(window=window, out_dtype="float32")
                spectra = (matrix @ block.reshape(len(block), -1)).reshape(-1, *block.shape[1:])
                result.write(spectra.astype(dtype, copy=False), window=window)


if __name__ == "__main__":
    main(*sys.argv[1:])
