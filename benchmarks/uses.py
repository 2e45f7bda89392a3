"""Which tasks gain from reconstructing first, and which do as well on the few bands themselves.

python -m benchmarks.uses DATA_FOLDER
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

import spectralift
from benchmarks.errors import pixels, rms, same_day
from benchmarks.land import SENSOR, as_table, inputs, reflectance
from spectralift.cubes.cube import Cube
from spectralift.prior.spectra import interpolation
from spectralift.sensors.curves import colour_science
from spectralift.sensors.sensor import Sensor

Row = tuple[str, float, float]
"""A task with its measure, the figure from the few bands, and the figure from the reconstruction."""


def table(spectra: np.ndarray, wavelengths: object) -> Cube:
    return Cube.from_array(spectra.astype(np.float32), layout="table", wavelengths=wavelengths)


def views(truth: Cube) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sentinel-2's bands with three draws of calibration error, and the spectra made from them."""
    bands = [f"{nm:g}nm" for nm in truth.info.wavelengths]
    for low in inputs(truth, Sensor(name=SENSOR), range(3)):
        yield pixels(low), spectralift.reconstruct(low, SENSOR, bands=bands, check_input=False)


def nearest(spectra: np.ndarray, library: np.ndarray) -> np.ndarray:
    """By spectral angle. A sample's own entry is left out."""
    cosines = spectra @ (library / np.linalg.norm(library, axis=1, keepdims=True)).T
    np.fill_diagonal(cosines, -np.inf)
    return cosines.argmax(1)


def materials(data: Path) -> Iterator[Row]:
    cubes = [spectralift.read(path) for path in sorted((data / "materials").glob("*.h5"))]
    kinds = np.concatenate([[kind] * len(pixels(cube)) for kind, cube in enumerate(cubes)])
    library = table(spectra := np.vstack([pixels(cube) for cube in cubes]), cubes[0].info.wavelengths)
    seen, folds = (
        pixels(spectralift.simulate(library, SENSOR)),
        StratifiedKFold(3, shuffle=True, random_state=0),
    )
    right, learned = [], []
    for view in views(library):
        right.append(
            [np.mean(kinds[nearest(*both)] == kinds) for both in zip(view, (seen, spectra), strict=True)]
        )
        trees = ExtraTreesClassifier(50, random_state=0)
        learned.append([cross_val_score(trees, values, kinds, cv=folds).mean() for values in view])
    yield "The kind of the nearest spectrum in a library: share right", *np.mean(right, 0)
    yield "A classifier trained on the same kind of input: share right", *np.mean(learned, 0)
    random = np.random.default_rng(0)
    errors = []
    for _ in range(20):
        chosen = [random.choice(np.flatnonzero(kinds == kind)) for kind in (0, 1, 4)]
        shares = random.dirichlet(np.ones(3), 50)
        for view in views(table(shares @ spectra[chosen], library.info.wavelengths)):
            found = [
                [nnls(ends[chosen].T, pixel)[0] for pixel in values]
                for values, ends in zip(view, (seen, spectra), strict=True)
            ]
            errors.append([rms((each - shares).ravel()) for each in found])
    yield "Unmixing three known materials: RMSE of the shares", *np.mean(errors, 0)


def red_edge(data: Path) -> Iterator[Row]:
    """Where the spectrum is halfway from its red trough to its shoulder."""

    def position(spectra: np.ndarray, centres: np.ndarray) -> np.ndarray:
        edge = spectra @ interpolation(centres, grid := np.arange(670.0, 781))
        return grid[np.abs(edge - (edge[:, :1] + edge[:, -1:]) / 2).argmin(1)]

    errors = []
    for path in sorted((data / "land").glob("*.h5")):
        scene = as_table(reflectance(path, 1e-4))
        own, few = (np.array(cube.info.wavelengths) for cube in (scene, spectralift.simulate(scene, SENSOR)))
        green = pixels(spectralift.derive(scene, indices=["R800 / R670"]))[:, 0] > 4
        truth = position(pixels(scene)[green], own)
        for low, made in views(scene) if green.sum() > 20 else ():
            errors.append([rms(position(low[green], few) - truth), rms(position(made[green], own) - truth)])
    yield "The red edge's position: RMSE in nm", *np.mean(errors, 0)


def other_bands(data: Path) -> Iterator[Row]:
    sites = np.loadtxt(data / "pairs/landsat_sentinel2_same_day.csv", delimiter=",", skiprows=1)
    dots = sites[:, :7] @ interpolation(
        np.array([443.0, 482, 561, 655, 865, 1609, 2201]), np.array([704.0, 741, 783])
    )
    yield (
        "Sentinel-2's red-edge bands from real Landsat: RMSE",
        rms(dots - sites[:, 11:14]).mean(),
        same_day(data).mean(),
    )


def other_light(data: Path) -> Iterator[Row]:
    """Textiles in daylight, as sRGB. The few bands go to tungsten light by chromatic adaptation."""
    spectra = np.vstack(
        [np.loadtxt(data / f"pairs/textiles/{n}.txt") for n in ("cotton", "nylon", "poly", "paper")]
    )
    cloth, colour = table(spectra, np.arange(400, 701, 10)), colour_science()
    wanted, whites = (
        {"colour": "lab", "illuminant": "A"},
        colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"],
    )
    day, lamp = (colour.xy_to_XYZ(whites[name]) for name in ("D65", "A"))
    adapted = colour.chromatic_adaptation(pixels(spectralift.derive(cloth, colour="xyz")), day, lamp)
    labs = (
        colour.XYZ_to_Lab(adapted, whites["A"]),
        spectralift.reconstruct(spectralift.simulate(cloth, "srgb"), "srgb", derive=wanted),
    )
    truth = pixels(spectralift.derive(cloth, **wanted))
    yield (
        "Colour under tungsten light, from daylight: mean ΔE*ab",
        *(np.linalg.norm(lab - truth, axis=1).mean() for lab in labs),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print("| Task | From the few bands | From the reconstruction |\n|---|---|---|")
    for rows in (other_bands, other_light, red_edge, materials):
        for task, *figures in rows(data):
            print(f"| {task} | {' | '.join(f'{figure:.3g}' for figure in figures)} |")


if __name__ == "__main__":
    main()
