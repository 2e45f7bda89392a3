"""How true the expected errors are, band by band and for derived values.

    python -m benchmarks.errors DATA_FOLDER [--validate]

A band's or an index's error is true on a scene if its real RMSE is within 2× of the expected one.
`--validate` scores the spectra on which the prior's settings are chosen, and not the scenes in `land/`.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import spectralift
from benchmarks.land import SENSOR, inputs, reflectance, validation_scenes
from spectralift.cubes.cube import Cube
from spectralift.sensors.sensor import Sensor

INDICES = {
    "NDWI": "(R860 - R1240) / (R860 + R1240)",
    "PRI": "(R530 - R570) / (R530 + R570)",
    "CAI": "50 * (R2020 + R2210) - 100 * R2100",
    "Red edge": "R750 / R700",
    "NDII": "(R820 - R1650) / (R820 + R1650)",
}
_LEAST_NIR = 0.15


def rms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.nanmean(np.square(values), 0))


def is_true(real: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.abs(np.log2(rms(real) / rms(expected))) <= 1


def pixels(cube: Cube) -> np.ndarray:
    return cube.values().reshape(-1, cube.shape[2])


def score(scene: Cube, low: Cube, verdicts: dict[str, Counter[str | None]]) -> list[float]:
    """The shares of true bands, of values within two expected errors, and of true indices."""
    truth, own = pixels(scene), np.array(scene.info.wavelengths)
    job = spectralift.Reconstruction(low, SENSOR, expected_error="bands", bands=[f"{nm:g}nm" for nm in own])
    real, expected = pixels(job.cube) - truth, pixels(job.expected_error)
    shares = [is_true(real, expected).mean(), np.mean(np.abs(real) <= 2 * expected), np.nan]
    near = np.abs(np.array([[2020], [1240]]) - own).min(1) < 10
    if near[1]:
        names = [name for name in INDICES if name != "CAI" or near[0]]
        wanted, lit = (
            {"indices": [INDICES[name] for name in names]},
            truth[:, np.abs(own - 860).argmin()] > _LEAST_NIR,
        )
        job = spectralift.Reconstruction(low, SENSOR, expected_error=True, derive=wanted)
        real = pixels(job.cube) - pixels(spectralift.derive(scene, **wanted))
        shares[2] = is_true(real[lit], pixels(job.expected_error)[lit]).mean()
        for name, each in zip(names, job.report().derived, strict=True):
            verdicts[name][each.verdict] += 1
    return shares


def same_day(data: Path) -> np.ndarray:
    """The RMSE of Sentinel-2's red-edge bands, derived from what Landsat saw of the same sites that day."""
    sites = np.genfromtxt(data / "pairs/landsat_sentinel2_same_day.csv", delimiter=",", names=True)
    landsat = np.column_stack([sites[f"landsat_B{band}"] for band in range(1, 8)])
    table = Cube.from_array(landsat, layout="table", band_names=[f"B{band}" for band in range(1, 8)])
    made = spectralift.Reconstruction(table, "landsat-8", derive={"sensor": SENSOR}).cube
    names = "B5", "B6", "B7"
    return rms(
        np.column_stack(
            [pixels(made)[:, made.info.band_names.index(n)] - sites[f"sentinel2_{n}"] for n in names]
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    data, validating = vars(parser.parse_args()).values()
    land = {path.stem: reflectance(path, 1e-4) for path in sorted((data / "land").glob("*.h5"))}
    verdicts, rows = {name: Counter[str | None]() for name in INDICES}, {}
    for name, scene in (validation_scenes(data) if validating else land).items():
        rows[name] = np.mean(
            [score(scene, low, verdicts) for low in inputs(scene, Sensor(name=SENSOR), range(3))], 0
        )
    print("| | True bands | Values within two expected errors | True indices |\n|---|---|---|---|")
    for name, shares in (rows | {"Mean": np.nanmean(list(rows.values()), 0)}).items():
        print(f"| {name} | {' | '.join(f'{share:.0%}' for share in shares)} |")
    for name, counts in verdicts.items():
        print(f"{name}: {dict(counts)}")
    if not validating:
        found = same_day(data)
        print(f"Landsat to Sentinel-2's B5, B6 and B7: {found.round(4)}, mean {found.mean():.4f}")


if __name__ == "__main__":
    main()
