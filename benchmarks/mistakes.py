"""Count the mistakes that the input check catches, and the correct inputs that it refuses.

    python -m benchmarks.mistakes DATA_FOLDER

The inputs are the scenes of `benchmarks.land`, scored and for validation, through built-in sensors with
errors in their calibration. Each is given whole, and as its four quarters.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

import spectralift
from benchmarks.land import inputs, reflectance, validation_scenes
from spectralift.cubes.cube import Cube, Floats
from spectralift.sensors.sensor import Sensor

SENSORS = ("sentinel-2a", "landsat-8", "micasense-rededge")
MISTAKES: dict[str, Callable[[Floats], Floats]] = {
    "None": lambda low: low,
    "Bands reversed": lambda low: low[..., ::-1],
    "Bands shuffled": lambda low: np.random.default_rng(0).permutation(low, axis=2),
    "The first and third band swapped": lambda low: low[..., [2, 1, 0, *range(3, low.shape[2])]],
    "An offset of 0.1": lambda low: low + 0.1,
    "Gamma 2.2": lambda low: low.clip(0) ** (1 / 2.2),
}


def is_refused(values: Floats, wavelengths: tuple[float, ...] | None, sensor: str) -> bool:
    try:
        spectralift.Reconstruction(Cube.from_array(values, wavelengths=wavelengths), sensor)
    except spectralift.InvalidInput as error:
        if error.code != "implausible_input":
            raise
        return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    scenes = [reflectance(path, 1e-4) for path in sorted((data / "land").glob("*.h5"))]
    refused = defaultdict(list)
    for seed, scene in enumerate([*scenes, *validation_scenes(data).values()]):
        for sensor in SENSORS:
            low = next(inputs(scene, Sensor(name=sensor), range(seed, seed + 1)))
            for part in (low.values(), *np.array_split(low.values(), 4)):
                for name, make in MISTAKES.items():
                    refused[name, sensor].append(is_refused(make(part), low.info.wavelengths, sensor))
    print(f"| Share refused | {' | '.join(SENSORS)} |\n" + "|---" * (len(SENSORS) + 1) + "|")
    for name in MISTAKES:
        print(f"| {name} | {' | '.join(f'{np.mean(refused[name, sensor]):.0%}' for sensor in SENSORS)} |")


if __name__ == "__main__":
    main()
