"""Score bands of several pixel sizes, and a fine image with a coarse cube.

    python -m benchmarks.fusion DATA_FOLDER [--validate] [--speed]

The first prints the table of scores, and tries the real pair in `pairs/berlin/`. `--validate` scores other
scenes, shifts, blurs and seeds: choose settings there. `--speed` times both jobs against their yardsticks.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import NamedTuple

import numpy as np
import rasterio
from scipy import ndimage

import spectralift
from benchmarks.land import SENSOR, inputs, reflectance
from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.views import cut
from spectralift.prior.pairs import built_in_pair
from spectralift.prior.spectra import interpolation
from spectralift.sensors.sensor import Sensor

BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B11", "B12")
SIZES = np.array([6, 1, 1, 1, 2, 2, 2, 1, 2, 6, 2, 2])


class Case(NamedTuple):
    """How the cells are made: the scene is shifted, blurred, and averaged over squares of `size`."""

    shift: tuple[float, float] = (0, 0)
    blur: float = 0
    size: int = 1

    def cells(self, scene: Floats) -> Floats:
        if any(self.shift):
            scene = np.stack(
                [ndimage.shift(b, self.shift, mode="nearest") for b in scene.transpose(2, 0, 1)], 2
            )
        scene = ndimage.gaussian_filter(scene, self.blur, axes=(0, 1))
        rows, columns = (extent // self.size for extent in scene.shape[:2])
        scene = scene[: rows * self.size, : columns * self.size]
        return scene.reshape(rows, self.size, columns, self.size, -1).mean((1, 3))


SCORED = Case((0.9, -0.6), 1, 3)


def repeated(cells: Floats, size: int) -> Floats:
    return cells.repeat(size, 0).repeat(size, 1)


def as_delivered(view: Floats, case: Case) -> Floats:
    """Sentinel-2's bands at their own sizes. The blur is that of the 20 m bands, and grows with the size."""
    stack = view.copy()
    for size in (2, 6):
        cells = Case(case.shift, case.blur * size / 2, size).cells(view[..., size == SIZES])
        stack[..., size == SIZES] = repeated(cells, size)
    return stack


def rmse(result: Floats, truth: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(result - truth, dtype=np.float64))))


def noisy(values: Floats, deviation: float, seed: int) -> Floats:
    return (values + deviation * np.random.default_rng(seed).standard_normal(values.shape)).astype(np.float32)


def whole_cells(values: Floats, wavelengths: Iterable[float]) -> Cube:
    rows, columns = (extent // 6 * 6 for extent in values.shape[:2])
    return Cube.from_array(values[:rows, :columns].astype(np.float32), wavelengths=tuple(wavelengths))


def simulated(scene: Cube, sensor: Sensor, case: Case | None, seeds: range) -> float:
    """With no case, all twelve bands are fine."""
    grid = np.array(built_in_pair(SENSOR).record.high.wavelengths)
    onto_scene, errors = interpolation(grid, np.array(scene.info.wavelengths)), []
    for view in inputs(scene, sensor, seeds):
        stack = Cube(as_delivered(view.values(), case), view.info) if case else view
        errors.append(rmse(spectralift.reconstruct(stack, SENSOR) @ onto_scene, scene.values()))
    return float(np.mean(errors))


def real_bands(folder: Path) -> list[Floats]:
    bands = []
    for name in BANDS:
        with rasterio.open(folder / f"{name}.tif") as file:
            bands.append(file.read(1)[..., None] / np.float32(1e4))
    return bands


def halved(folder: Path) -> float:
    """A real scene's six 20 m bands, from all its bands at half their resolution."""
    bands = real_bands(folder)
    stack = np.concatenate([repeated(Case(size=2).cells(b), s) for b, s in zip(bands, SIZES, strict=True)], 2)
    seen = spectralift.reconstruct(stack, SENSOR) @ built_in_pair(SENSOR).linear.response
    return rmse(seen[..., SIZES == 2], np.concatenate([bands[b] for b in np.flatnonzero(SIZES == 2)], 2))


def hypersharpened(fine: Floats, coarse: Floats) -> Floats:
    """The peer (Selva et al., 2015): each band takes the detail of the fine bands' mix that is most like it.

    It is told the ratio, and takes the cells for plain means.
    """
    size = len(fine) // len(coarse)

    def enlarged(cells: Floats) -> Floats:
        planes = cells.transpose(2, 0, 1)
        return np.stack([ndimage.zoom(b, size, order=1, mode="nearest", grid_mode=True) for b in planes], 2)

    low, cube = enlarged(Case(size=size).cells(fine)).reshape(-1, fine.shape[2]), enlarged(coarse)
    centred, spectra = low - low.mean(0), cube.reshape(len(low), -1)
    # With weights by least squares, the method's gain for each band's detail is 1.
    weights = np.linalg.solve((centred.T @ centred).astype(np.float64), centred.T @ spectra)
    return cube + (fine - low.reshape(fine.shape)) @ weights.astype(np.float32)


def fuse(fine: Floats, coarse: Floats) -> Floats:
    return spectralift.reconstruct(fine, coarse=coarse)


def fused(
    scene: Cube, sensor: Sensor, case: Case, seed: int, cloud: float = 0, method: Callable = fuse
) -> float:
    fine = noisy(next(inputs(scene, sensor, range(seed, seed + 1))).values(), 0.001, seed + 10)
    coarse = noisy(case.cells(scene.values()), 0.002, seed + 20)
    coarse[: round(cloud * len(coarse))] = 0.7
    return rmse(method(fine, coarse), scene.values())


def paris(data: Path, method: Callable = fuse) -> float:
    """In dB. The two real images are (0.13, 0.51) pixels apart, and the result lies on the fine one."""
    fine, truth = (
        spectralift.read(data / f"remote/paris_{name}.h5").values() for name in ("ali", "hyperion")
    )
    result = Case((-0.13, -0.51)).cells(method(fine, noisy(SCORED.cells(truth), 0.002, 0)))
    return float(20 * np.log10(truth.max() / rmse(result[3:-3, 3:-3], truth[3:-3, 3:-3])))


def print_rows(names: Iterable[str], rows: dict[str, Callable[[str], float]]) -> None:
    names = list(names)
    print(f"\n| RMSE | Mean | {' | '.join(names)} |\n" + "|---" * (len(names) + 2) + "|")
    for label, score in rows.items():
        errors = [score(name) for name in names]
        print(
            f"| {label} | {' | '.join(f'{error:.4f}' for error in (np.mean(errors), *errors))} |", flush=True
        )


def land_scenes(data: Path) -> dict[str, Cube]:
    found = {path.stem: reflectance(path, 1e-4) for path in sorted((data / "land").glob("*.h5"))}
    return {name: whole_cells(scene.values(), scene.info.wavelengths) for name, scene in found.items()}


def benchmark(data: Path, sensor: Sensor) -> None:
    land, seeds = land_scenes(data), range(3)
    print_rows(
        land,
        {
            "Sentinel-2, twelve fine bands": lambda name: simulated(land[name], sensor, None, seeds),
            "Sentinel-2 at 10, 20 and 60 m": lambda name: simulated(land[name], sensor, Case(), seeds),
            "The same, one pixel off": lambda name: simulated(land[name], sensor, Case((1, 1)), seeds),
            "A fine image and a coarse cube": lambda name: fused(land[name], sensor, SCORED, 0),
            "The same, with a cloud": lambda name: fused(land[name], sensor, SCORED, 0, cloud=0.1),
            "Hypersharpening, no cloud": lambda name: fused(land[name], sensor, SCORED, 0, 0, hypersharpened),
        },
    )
    real = [path.name for path in sorted((data / "sentinel2").iterdir()) if path.is_dir()]
    print_rows(real, {"Real Sentinel-2, halved": lambda name: halved(data / "sentinel2" / name)})
    print(f"\nParis: {paris(data):.2f} dB. Hypersharpening: {paris(data, hypersharpened):.2f} dB.")
    berlin(data / "pairs/berlin")


def berlin(folder: Path) -> None:
    """There are no true spectra at 3.6 m, so each fine band is left out in turn, and read off the result."""
    fine, coarse = (spectralift.read(folder / name) for name in ("HyMap_4band_3p6m.bsq", "EnMAP_sim_30m.bsq"))
    report = spectralift.Reconstruction(fine, coarse=coarse).report()
    print(f"\nBerlin: {report.fusion}\n")
    print("| Band left out | RMSE | Expected | The cube alone |\n|---|---|---|---|")
    to_cells = ~rasterio.Affine(*coarse.info.transform) @ rasterio.Affine(*fine.info.transform)
    places = np.array(to_cells @ tuple(np.indices(fine.shape[:2])[::-1] + 0.5))[::-1] - 0.5
    for band, centre in enumerate(fine.info.wavelengths):
        nearest = int(np.abs(np.subtract(coarse.info.wavelengths, centre)).argmin())
        rest = cut(fine, bands=[other for other in range(fine.shape[2]) if other != band])
        job = spectralift.Reconstruction(rest, coarse=coarse, bands=[nearest], expected_error="bands")
        alone = ndimage.map_coordinates(coarse.values()[..., nearest], places, mode="nearest")
        truth = fine.values()[..., band]
        errors = (
            rmse(job.cube.values()[..., 0], truth),
            rmse(job.expected_error.values(), 0),
            rmse(alone, truth),
        )
        print(f"| {centre:.0f} nm | {' | '.join(f'{error / 1e4:.4f}' for error in errors)} |")


def validate(data: Path, sensor: Sensor) -> None:
    grid = np.array(next(iter(land_scenes(data).values())).info.wavelengths)
    found = {
        "Berlin": reflectance(data / "pairs/berlin/EnMAP_sim_30m.bsq", 1e-4),
        "Paris": reflectance(data / "remote/paris_hyperion.h5", 0.5),
    }
    scenes = {
        name: whole_cells(cube.values() @ interpolation(np.array(cube.info.wavelengths), grid), grid)
        for name, cube in found.items()
    }
    rows: dict[str, Callable[[str], float]] = {}
    for case in (None, Case(), Case((0.5, -1.6)), Case((-2, 0.3), 0.8)):
        rows[f"Sentinel-2, {case}"] = lambda name, c=case: simulated(scenes[name], sensor, c, range(3, 6))
    for case, cloud in (
        (Case((0.4, 1.1), 1, 3), 0),
        (Case((-4.3, 2), 0.5, 2), 0.2),
        (Case((0, 2.5), 2, 6), 0),
    ):
        label = f"A coarse cube, {case}, {cloud:.0%} cloud"
        rows[label] = lambda name, c=case, share=cloud: fused(scenes[name], sensor, c, 3, share)
    print_rows(scenes, rows)


def speed(data: Path, sensor: Sensor) -> None:
    """A megapixel, made of one scene and its mirror images."""
    scene = land_scenes(data)["enmap_potsdam"]

    def large(values: Floats, side: int) -> Floats:
        return np.pad(values, [(0, side - len(values)), (0, side - values.shape[1]), (0, 0)], "symmetric")

    view = large(next(inputs(scene, sensor, range(1))).values(), 1020)
    stack, coarse = (
        as_delivered(view, Case()),
        noisy(large(Case(size=3).cells(scene.values()), 340), 0.002, 0),
    )
    bands = zip(real_bands(data / "sentinel2/mekong"), SIZES, strict=True)
    real = large(np.concatenate([repeated(band, size) for band, size in bands], 2), 1020)
    with TemporaryDirectory() as folder:

        def to_file(name: str) -> None:
            job = spectralift.Reconstruction(spectralift.read(f"{folder}/{name}.tif"), SENSOR)
            spectralift.write(job.cube, f"{folder}/out.tif")
            job.report()

        for name, values in (("view", view), ("stack", stack)):
            spectralift.write(values, f"{folder}/{name}.tif")
        rows = {
            "Three pixel sizes, and one": [
                partial(spectralift.reconstruct, v, SENSOR) for v in (stack, view)
            ],
            "A real scene, sharpened and not": [
                partial(spectralift.reconstruct, Cube.from_array(real, pixel_sizes=sizes), SENSOR)
                for sizes in (SIZES, [1] * 12)
            ],
            "The first from file to file": [partial(to_file, name) for name in ("stack", "view")],
            "A coarse cube, and hypersharpening": [partial(f, view, coarse) for f in (fuse, hypersharpened)],
        }
        print("| Seconds, best of three | Ours | Yardstick | Ratio |\n|---|---|---|---|")
        for label, jobs in rows.items():
            ours, other = np.min([[timeit(job, number=1) for job in jobs] for _ in range(3)], 0)
            print(f"| {label} | {ours:.3f} | {other:.3f} | {ours / other:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    sensor = Sensor(csv=(arguments.data / "responses" / "sentinel2a_msi.csv").read_text())
    (validate if arguments.validate else speed if arguments.speed else benchmark)(arguments.data, sensor)


if __name__ == "__main__":
    main()
