"""Run on land that the pair has never seen, through a Sentinel-2 with errors in its calibration.

    python -m benchmarks.land DATA_FOLDER
    python -m benchmarks.land DATA_FOLDER --validate

The first scores `land/` and `materials/`. The second varies each setting of the prior on other spectra, from
`pairs/berlin/`, `spectra/`, `files/` and `products/`: choose settings there.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

import spectralift
from spectralift.cubes.cube import Cube, Floats
from spectralift.pairs.pair import Pair
from spectralift.prior.config import DEFAULT_PRIOR
from spectralift.prior.libraries import WAVELENGTHS, land_library
from spectralift.prior.pairs import built_in_pair, prior_pair
from spectralift.prior.spectra import interpolation
from spectralift.sensors.sensor import Sensor, sensor_response

SENSOR = "sentinel-2a"
CHANGES = {
    "components": (1, 12),
    "unseen": (1e-9, 0.3),
    "departure": (0.15, 0.6),
    "feature_width": (0.3, 1.4),
    "cover": ((1.2, 0.3, 0.3, 0.25, 0.03),),
    "recollision": (0.0,),
    "browning": (0.0, 0.3),
    "brightness": ((0.2, 1.4),),
    "tilt": (0.0, 0.08),
    "ripple": ((0.0, 0.0), (0.025, 0.025), (0.02, 0.05)),
    "ripple_width": (30.0,),
    "shift": (0.0, 6.0),
    "vapour": (0.0, 0.12),
    "haze": (0.0, 0.015),
    "gain_error": (0.01, 0.04),
    "offset_error": (0.001, 0.006),
    "extra_rows": (4, 20),
}


def inputs(scene: Cube, sensor: Sensor, seeds: range) -> Iterator[Cube]:
    """The scene as the sensor sees it, with each band's gain off by 2% and its offset by 0.003."""
    seen = spectralift.simulate(scene, sensor)
    for seed in seeds:
        gain, offset = np.random.default_rng(seed).standard_normal((2, seen.shape[2]))
        values = seen.values() * (1 + 0.02 * gain) + 0.003 * offset
        yield Cube(values.astype(np.float32), seen.info)


def rmse(result: np.ndarray, scene: Cube) -> float:
    return float(np.sqrt(np.mean((result - scene.values()) ** 2)))


def score(pair: Pair, scene: Cube, low: Cube) -> tuple[float, float]:
    """The real and the expected RMSE."""
    work = spectralift.Reconstruction(low, pair)
    onto_scene = interpolation(np.array(pair.record.high.wavelengths), np.array(scene.info.wavelengths))
    return rmse(work.cube.values() @ onto_scene, scene), work.report().expected_rmse or np.nan


def ridge(spectra: np.ndarray, response: Floats, scene: Cube, low: Cube) -> float:
    seen = spectra @ response
    gram = seen.T @ seen / len(seen) + 0.002**2 * np.eye(seen.shape[1])
    return rmse(low.values() @ np.linalg.solve(gram, seen.T @ spectra / len(seen)), scene)


def reflectance(path: Path, scale: float, **options: object) -> Cube:
    cube = spectralift.read(path, **options)
    return Cube.from_array(cube.values() * np.float32(scale), wavelengths=cube.info.wavelengths)


def benchmark(data: Path) -> None:
    scenes = {path.stem: reflectance(path, 1e-4) for path in sorted((data / "land").glob("*.h5"))}
    sensor = Sensor(csv=(data / "responses" / "sentinel2a_msi.csv").read_text())
    wavelengths = np.array(next(iter(scenes.values())).info.wavelengths)
    response = sensor_response(sensor, wavelengths, np.ones(len(wavelengths), bool)).matrix
    spectra = {name: scene.values().reshape(-1, len(wavelengths)) for name, scene in scenes.items()}
    spectra[""] = np.vstack(list(land_library().values())) @ interpolation(WAVELENGTHS, wavelengths)
    pairs = {name: spectralift.train(scene, sensor=SENSOR) for name, scene in scenes.items()}
    pairs[""] = spectralift.train(sensor=SENSOR)
    print(f"| RMSE | Ridge | `auto` | {' | '.join(scenes)} | Expected error within 2× |")
    print("|---" * (len(scenes) + 4) + "|")
    for label, cases in (
        ("One other scene", permutations(scenes, 2)),
        ("No cubes", (("", s) for s in scenes)),
    ):
        rows = [
            (
                target,
                ridge(spectra[source], response, scenes[target], low),
                *score(pairs[source], scenes[target], low),
            )
            for source, target in cases
            for low in inputs(scenes[target], sensor, range(3))
        ]
        targets, peer, real, expected = map(np.array, zip(*rows, strict=True))
        means = [peer.mean(), real.mean(), *(real[targets == name].mean() for name in scenes)]
        honest = np.mean(np.abs(np.log2(expected / real)) <= 1)
        print(f"| {label} | {' | '.join(f'{mean:.4f}' for mean in means)} | {honest:.0%} of {len(rows)} |")


def materials(data: Path) -> None:
    """Each spectrum is a sample of a table. The peer joins the dots between the sensor's bands."""
    sensor = Sensor(csv=(data / "responses" / "sentinel2a_msi.csv").read_text())
    print("\n| RMSE | `auto` | Interpolation |\n|---|---|---|")
    for path in sorted((data / "materials").glob("*.h5")):
        read, rows = spectralift.read(path), []
        spectra = read.values().reshape(-1, read.shape[2])
        table = Cube.from_array(spectra, layout="table", wavelengths=read.info.wavelengths)
        for low in inputs(table, sensor, range(3)):
            dots = interpolation(np.array(low.info.wavelengths), np.array(table.info.wavelengths))
            rows.append((score(built_in_pair(SENSOR), table, low)[0], rmse(low.values() @ dots, table)))
        print(f"| {path.stem} | {' | '.join(f'{mean:.4f}' for mean in np.mean(rows, 0))} |")


def validation_scenes(data: Path) -> dict[str, Cube]:
    """Spectra of other places and instruments than those of `land/`, on the bands that the prior has."""
    found = {
        "Berlin": reflectance(data / "pairs/berlin/EnMAP_sim_30m.bsq", 1e-4),
        "Urban library": reflectance(data / "spectra/library_berlin.sli", 1e-4),
        "Crops": reflectance(data / "spectra/Example_InSitu_1nm.txt", 1),
        "Gulfport": reflectance(data / "files/an_hsi_img_for_tgt_det_demo.mat", 1, variable="hsi_sub"),
    }
    scenes = {}
    for name, cube in found.items():
        own = np.array(cube.info.wavelengths)
        shared = WAVELENGTHS[np.abs(WAVELENGTHS[:, None] - own).min(1) < 8]
        spectra = cube.values() @ interpolation(own, shared)
        scenes[name] = Cube.from_array(spectra.astype(np.float32), wavelengths=shared)
    return scenes


def as_table(cube: Cube) -> Cube:
    """About 500 of a cube's valid pixels."""
    rows = cube.values().reshape(-1, cube.shape[2])
    rows = rows[np.isfinite(rows).all(1)]
    return Cube.from_array(rows[:: len(rows) // 500 + 1], layout="table", wavelengths=cube.info.wavelengths)


def left_out_rmse(pair: Pair, product: Cube) -> float:
    """A real product has no true spectra, so each of its bands is predicted from the others."""
    values, centres, errors = product.values()[:, 0], np.array(product.info.wavelengths), []
    for band, centre in enumerate(centres):
        rest = Cube.from_array(
            np.delete(values, band, 1), layout="table", wavelengths=np.delete(centres, band)
        )
        response = pair.linear.response[:, np.abs(pair.record.low.wavelengths - centre).argmin()]
        errors.append(spectralift.reconstruct(rest, pair, check_input=False) @ response - values[:, band])
    return float(np.sqrt(np.mean(np.square(errors))))


def validate(data: Path) -> None:
    scenes = {name: as_table(scene) for name, scene in validation_scenes(data).items()}
    products = {
        name: as_table(spectralift.read(next((data / "products").glob(pattern))))
        for name, pattern in ((SENSOR, "S2A_MSIL2A*"), ("landsat-8", "LC08_L2*"))
    }
    print(f"| RMSE with no cubes | {' | '.join([*scenes, *products])} | Geometric mean |")
    print("|---" * (len(scenes) + len(products) + 2) + "|")
    for change in [{}, *({name: value} for name, values in CHANGES.items() for value in values)]:
        pairs = {
            name: prior_pair(Sensor(name=name), config=replace(DEFAULT_PRIOR, **change)) for name in products
        }
        errors = [
            np.mean(
                [
                    score(pairs[SENSOR], scene, low)[0]
                    for low in inputs(scene, Sensor(name=SENSOR), range(3, 9))
                ]
            )
            for scene in scenes.values()
        ]
        errors += [left_out_rmse(pairs[name], product) for name, product in products.items()]
        cells = " | ".join(f"{error:.4f}" for error in (*errors, np.exp(np.log(errors).mean())))
        print(f"| {change or 'Defaults'} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    arguments = parser.parse_args()
    for step in (validate,) if arguments.validate else (benchmark, materials):
        step(arguments.data)


if __name__ == "__main__":
    main()
