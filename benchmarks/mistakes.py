"""Count the correct inputs that are refused or misread, and the mistakes that are caught.

    python -m benchmarks.mistakes DATA_FOLDER
    python -m benchmarks.mistakes DATA_FOLDER --validate

The first scores `materials/`, the scenes in `land/` and open sea. The second takes single spectra from the
prior's libraries and models, and other scenes: choose the readings' costs there. Each input is seen by
built-in sensors with errors in their calibration.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import spectralift
from benchmarks.land import inputs, reflectance, validation_scenes
from spectralift.cubes.cube import Cube, Floats
from spectralift.prior.libraries import WAVELENGTHS, land_library
from spectralift.prior.pairs import built_in_pair
from spectralift.prior.physics import cloud, snow, water
from spectralift.prior.spectra import interpolation
from spectralift.sensors.sensor import Sensor
from spectralift.survey.survey import survey_input

SENSORS = ("sentinel-2a", "landsat-8", "micasense-rededge")
SIDE = 8


def counts(white: int, offset: int = 0) -> Callable[[Floats], np.ndarray]:
    dtype = np.uint8 if white == 255 else np.uint16
    return lambda low: np.rint(low * white + offset).clip(0, np.iinfo(dtype).max).astype(dtype)


FORMS: dict[str, tuple[Callable[[Floats], np.ndarray], int | None]] = {
    "As it is": (lambda low: low, 1),
    "Per cent": (lambda low: low * 100, 100),
    **{f"Counts to {white}": (counts(white), white) for white in (255, 10000, 32768, 65535)},
    "Bands reversed": (lambda low: low[..., ::-1], None),
    "Bands shuffled": (lambda low: np.random.default_rng(0).permutation(low, axis=2), None),
    "An offset of 0.1": (lambda low: low + 0.1, None),
    "Counts with an offset of 1000": (counts(10000, 1000), None),
    "The offset taken off twice": (lambda low: low - 0.1, None),
    "Gamma 2.2": (lambda low: low.clip(0) ** (1 / 2.2), None),
}
"""How a scene is given, and the value that then means a reflectance of 1, unless that is a mistake."""


def units(values: np.ndarray, sensor: str, **known: object) -> float | None:
    """The units that the values are taken to have, or None if they are refused."""
    pair, cube = built_in_pair(sensor), Cube.from_array(values, **known)
    try:
        return survey_input(cube, pair, tuple(range(cube.shape[2]))).units
    except spectralift.InvalidInput as error:
        if error.code != "implausible_input":
            raise
        return None


def seen(scenes: list[Cube], sensor: str) -> list[Floats]:
    return [next(inputs(s, Sensor(name=sensor), range(n, n + 1))).values() for n, s in enumerate(scenes)]


def patches(materials: list[Floats], scenes: list[Floats]) -> Iterator[Floats]:
    """Each material under uneven light, and from each scene some crops and some pixels under that light."""
    random = np.random.default_rng(0)
    spectra = [low.reshape(-1, low.shape[2]) for low in materials]
    spectra += [random.choice(low[np.isfinite(low).all(2)], 12) for low in scenes]
    for spectrum in np.vstack(spectra):
        lit = spectrum * random.normal(1, 0.05, (SIDE, SIDE, 1))
        yield (lit + random.normal(0, 0.002, lit.shape)).astype(np.float32)
    for low in (low for low in scenes if min(low.shape[:2]) > SIDE):
        for top, left in random.integers(0, np.subtract(low.shape[:2], SIDE), (12, 2)):
            yield low[top : top + SIDE, left : left + SIDE]


def table(materials: list[Cube], scenes: list[Cube]) -> None:
    rows: dict[str, list[str]] = {}
    for sensor in SENSORS:
        lows, names = seen(scenes, sensor), built_in_pair(sensor).record.low.band_names
        single = list(patches(seen(materials, sensor), lows))
        for label, known in (("without band names", {}), ("with band names", {"band_names": names})):
            wrong = sum(units(patch, sensor, **known) != 1 for patch in single)
            rows.setdefault(f"Patches {label}: refused or rescaled", []).append(f"{wrong} of {len(single)}")
        for label, (make, white) in FORMS.items():
            found = [units(make(low), sensor) for low in lows]
            outcome = f"{found.count(white)} right, " * bool(white) + f"{found.count(None)} stopped"
            rows.setdefault(f"{len(lows)} plain scenes: {label.lower()}", []).append(outcome)
    print(f"| | {' | '.join(SENSORS)} |\n" + "|---" * (len(SENSORS) + 1) + "|")
    for label, cells in rows.items():
        print(f"| {label} | {' | '.join(cells)} |")


def sea_difference(path: Path) -> float:
    """How far the result for open sea in counts is from the one with its scale given."""
    guessed, given = (
        spectralift.reconstruct(spectralift.read(path, **known), SENSORS[0])
        for known in ({}, {"scale": 1e-4})
    )
    return float(np.sqrt(np.nanmean((guessed / 1e4 - given) ** 2) / np.nanmean(given**2)))


def library_materials() -> list[Cube]:
    random = np.random.default_rng(0)
    groups = [random.choice(spectra, 60) for spectra in land_library().values()]
    groups += [model(20, random) for model in (water, snow, cloud)]
    return [Cube.from_array(group[None], wavelengths=WAVELENGTHS) for group in groups]


def other_scenes(data: Path) -> list[Cube]:
    """The validation scenes that reach the short-wave infrared, with their gaps bridged."""
    return [
        Cube.from_array(scene.values() @ interpolation(own, WAVELENGTHS), wavelengths=WAVELENGTHS)
        for scene in validation_scenes(data).values()
        if (own := np.array(scene.info.wavelengths)).max() > 2300
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    given = parser.parse_args()
    if given.validate:
        return table(library_materials(), other_scenes(given.data))
    table(
        [reflectance(path, 1) for path in sorted((given.data / "materials").glob("*.h5"))],
        [reflectance(path, 1e-4) for path in sorted((given.data / "land").glob("*.h5"))],
    )
    apart = sea_difference(given.data / "sentinel2/sea.tif")
    print(f"\nOpen sea in counts is {apart:.2%} from the same with its scale given.")


if __name__ == "__main__":
    main()
