"""Opening generated deliveries and reading all their values, strip by strip."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio

import spectralift

SCENE = "LC09_L2SP_193023_20220724_20220802_02_T1"
SIZES = {"B01": 6, "B02": 1, "B03": 1, "B04": 1, "B05": 2, "B08": 1, "B8A": 2, "B11": 2, "B12": 2}
PROFILE = {"driver": "GTiff", "dtype": "uint16", "crs": "EPSG:32633", "tiled": True, "compress": "deflate"}


def save(path: Path, layers: dict[str, np.ndarray], metres: int = 10) -> None:
    path.parent.mkdir(exist_ok=True)
    values, transform = np.stack(list(layers.values())), rasterio.Affine(metres, 0, 3e5, 0, -metres, 58e5)
    shape = dict(zip(("count", "height", "width"), values.shape, strict=True))
    with rasterio.open(path, "w", transform=transform, **shape, **PROFILE) as file:
        file.write(values)
        file.descriptions = list(layers)


def generate(folder: Path, side: int) -> None:
    random = np.random.default_rng(0)
    bands = {name: random.integers(9000, 9064, (side, side), np.uint16) for name in SIZES}
    cloudy = np.kron(random.random((side // 60, side // 60)) < 0.2, np.ones((60, 60), bool))
    save(folder / "stack.tif", bands)
    save(folder / "small.tif", {name: band[:120, :120] for name, band in bands.items()})
    save(folder / "stack_and_classes.tif", bands | {"SCL": np.where(cloudy, 9, 4)})
    for name, size in SIZES.items():
        save(folder / "bands" / f"{name}.tif", {name: bands[name][::size, ::size]}, 10 * size)
    landsat = {f"SR_B{number}": band for number, band in zip(range(1, 8), bands.values(), strict=False)}
    for name, layer in (
        landsat | {"QA_PIXEL": np.where(cloudy, 22280, 21824), "QA_RADSAT": 0 * cloudy}
    ).items():
        save(folder / "landsat" / f"{SCENE}_{name}.TIF", {name: layer})
    for format in ("tar", "gztar"):
        shutil.make_archive(str(folder / "landsat"), format, folder / "landsat")


def seconds(path: Path) -> float:
    start = time.perf_counter()
    cube = spectralift.read(path)
    for rows in cube.strips():
        cube.values(rows)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1800, help="Pixels a side, a multiple of 60.")
    parser.add_argument("--folder", type=Path, help="Where to keep the files for another run.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or Path(temporary)
        if not (folder / "stack.tif").exists():
            generate(folder, options.side)
        for path in sorted(folder.iterdir()):
            print(f"{path.name:24}{1000 * min(seconds(path) for _ in range(4)):8.1f} ms")


if __name__ == "__main__":
    main()
