"""Each format's reading and writing, against a plain copy and the usual library.

Reading ends with contiguous (rows, columns, bands) values: ours in strips, the library's all at once.
Files stay in the page cache.
"""

import argparse
import shutil
import tempfile
import timeit
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import rasterio
from PIL import Image
from scipy.io import loadmat, savemat
from spectral.io import envi

import spectralift
from benchmarks.cave import scenes, tiled
from spectralift.cubes.cube import ALL

Save = Callable[[Path, np.ndarray], Any]
Load = Callable[[Path], np.ndarray]


def save_gdal(path: Path, cube: np.ndarray, **options: Any) -> None:
    rows, columns, bands = cube.shape
    with rasterio.open(
        path, "w", height=rows, width=columns, count=bands, dtype=cube.dtype, **options
    ) as file:
        file.write(cube.transpose(2, 0, 1))


def load_gdal(path: Path | str) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read().transpose(1, 2, 0)


def save_hdf5(path: Path, cube: np.ndarray, **options: Any) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("cube", data=cube, **options)


def save_hdf5_planes(path: Path, cube: np.ndarray) -> None:
    save_hdf5(path, cube.transpose(2, 0, 1), chunks=(1, *cube.shape[:2]), compression=1)


def load_hdf5(path: Path, axes: tuple[int, ...] = (0, 1, 2)) -> np.ndarray:
    with h5py.File(path) as file:
        return file["cube"][:].transpose(axes)


def save_envi(path: Path, cube: np.ndarray, interleave: str = "bip") -> None:
    envi.save_image(str(path.with_suffix(".hdr")), cube, interleave=interleave, force=True)


def load_envi(path: Path) -> np.ndarray:
    return np.array(envi.open(path.with_suffix(".hdr")).open_memmap(), order="C")


def save_bands(path: Path, cube: np.ndarray) -> None:
    band = path.with_suffix(".band.tif")
    with zipfile.ZipFile(path, "w") as archive:
        for index in range(cube.shape[2]):
            save_gdal(band, cube[..., index : index + 1], tiled=True, compress="deflate", zlevel=1)
            archive.write(band, f"B{index + 1}.tif")


def load_bands(path: Path) -> np.ndarray:
    with zipfile.ZipFile(path) as archive:
        return np.dstack([load_gdal(f"/vsizip/{path}/{name}") for name in archive.namelist()])


def save_mat(path: Path, cube: np.ndarray, **options: Any) -> None:
    savemat(path, {"cube": cube}, **options)


def save_photo(path: Path, cube: np.ndarray) -> None:
    Image.fromarray((cube[..., 5:0:-2] >> 4).astype(np.uint8)).save(path, compress_level=1)


READS: dict[str, tuple[Save, Load]] = {
    "plain.npy": (np.save, np.load),
    "bands-first.npy": (
        lambda path, cube: np.save(path, cube.transpose(2, 0, 1).copy()),
        lambda path: np.load(path).transpose(1, 2, 0),
    ),
    "stored.npz": (np.savez, lambda path: np.load(path)["arr_0"]),
    "bip.img": (save_envi, load_envi),
    "bsq.img": (partial(save_envi, interleave="bsq"), load_envi),
    "strips.tif": (save_gdal, load_gdal),
    "planes.tif": (partial(save_gdal, interleave="band"), load_gdal),
    "tiles.tif": (partial(save_gdal, tiled=True), load_gdal),
    "deflate.tif": (partial(save_gdal, tiled=True, compress="deflate", zlevel=1), load_gdal),
    "bands.zip": (save_bands, load_bands),
    "plain.h5": (save_hdf5, load_hdf5),
    "gzip.h5": (partial(save_hdf5, compression=1), load_hdf5),
    "gzip-bands-first.h5": (save_hdf5_planes, partial(load_hdf5, axes=(1, 2, 0))),
    "plain.mat": (save_mat, lambda path: loadmat(path)["cube"]),
    "compressed.mat": (partial(save_mat, do_compression=True), lambda path: loadmat(path)["cube"]),
    "photo.png": (save_photo, lambda path: np.asarray(Image.open(path))),
    "photo.jpg": (save_photo, lambda path: np.asarray(Image.open(path))),
    "band.jp2": (lambda path, cube: save_gdal(path, cube[..., :1], quality=100, reversible=True), load_gdal),
}
WRITES: dict[str, Save] = {
    "out.npy": np.save,
    "out.tif": partial(save_gdal, tiled=True),
    "out.img": save_envi,
    "out.mat": save_mat,
    "out.h5": save_hdf5,
}


def read_strips(path: Path) -> None:
    cube = spectralift.read(path, layout="chw" if "bands-first" in path.name else None)
    for rows in cube.strips():
        strip = cube.data[rows, ALL]
        # A view of a mapped file has not been read yet.
        np.array(strip, order="C", copy=None if strip.flags.writeable else True)


def milliseconds(task: Callable[..., Any], *arguments: Any, fresh: Path | None = None) -> float:
    """The best of three. `fresh` is a folder to empty first: replacing a file costs more than writing one."""

    def empty() -> None:
        for file in fresh.iterdir() if fresh else ():
            file.unlink()

    return 1000 * min(timeit.repeat(partial(task, *arguments), empty, number=1, repeat=3))


def report(name: str, size: tuple[int, ...], ours: float, library: float, copy: float) -> None:
    shape = "×".join(map(str, size))
    print(
        f"| {name} | {shape} | {ours:.1f} | {library:.1f} | {copy:.1f} | {library / ours:.2f} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sides", type=int, nargs="+", default=[64, 2000])
    parser.add_argument("--only", default="", help="run the files whose names hold this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    truth = scenes(arguments.data / "cave" / "test")
    print("| File | Shape | Ours, ms | Library, ms | Copy, ms | Library / ours |\n" + "|---" * 6 + "|")
    for side in arguments.sides:
        counts = tiled(
            [(cube[..., ::4] * 4095).round().astype(np.uint16) for cube in truth.values()], side, side
        )
        result = tiled(truth, side // 2, side)
        with tempfile.TemporaryDirectory() as name:
            (out := Path(name, "out")).mkdir()
            for file, (save, load) in READS.items():
                if arguments.only in file:
                    save(path := Path(name, file), counts)
                    library = milliseconds(lambda path, load: np.ascontiguousarray(load(path)), path, load)
                    copy = milliseconds(shutil.copyfile, path, out / file, fresh=out)
                    report(f"read {file}", load(path).shape, milliseconds(read_strips, path), library, copy)
                    path.unlink()
            for file, save in WRITES.items():
                if arguments.only in file:
                    ours = milliseconds(spectralift.write, result, out / file, fresh=out)
                    library = milliseconds(save, out / file, result, fresh=out)
                    copy = milliseconds(result.tofile, out / file, fresh=out)
                    report(f"write {file}", result.shape, ours, library, copy)


if __name__ == "__main__":
    main()
