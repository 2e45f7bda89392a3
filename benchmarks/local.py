"""Print what a change in one part of a picture costs the rest of it, in dB of PSNR on CAVE's test scenes.

python -m benchmarks.local DATA_FOLDER
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

import spectralift
from benchmarks.cave import add_noise, camera, psnr, scenes
from spectralift.cubes.cube import Floats
from spectralift.pairs.pair import Pair

FAR = np.s_[256:]
"""The rows that are scored. Changes stay within the first 160."""
Sensor = Callable[[Floats], Floats]


def lamp(scene: Floats, low: Floats, see: Sensor) -> Floats:
    """4% of the picture is 30 times as bright as white."""
    low[:102, :102] = see(30 * np.linspace(0.3, 1, scene.shape[2], dtype=np.float32))
    return low


def cloud(scene: Floats, low: Floats, see: Sensor) -> Floats:
    """A fifth of the rows is nearly white."""
    low[:102] = see(0.85 + 0.1 * scene[:102])
    return low


def fill(value: float) -> Callable[[Floats, Floats, Sensor], Floats]:
    def ragged(scene: Floats, low: Floats, see: Sensor) -> Floats:
        depths = np.random.default_rng(0).integers(20, 160, low.shape[1])
        low[np.arange(len(low))[:, None] < depths] = value
        return low

    return ragged


def in_tiles(low: Floats, pair: Pair, side: int = 128) -> Floats:
    starts = range(0, len(low), side)
    rows = [[spectralift.reconstruct(low[r : r + side, c : c + side], pair) for c in starts] for r in starts]
    return np.vstack([np.hstack(row) for row in rows])


def costs(scene: Floats, pair: Pair, see: Sensor, snr: float | None) -> dict[str, float]:
    low = add_noise(see(scene), snr)
    plain = spectralift.reconstruct(low, pair)
    changes = {"A lamp": lamp, "A cloud": cloud, "Fill of −9999": fill(-9999), "Fill of 65535": fill(65535)}
    found = {
        name: psnr(plain[FAR], scene[FAR])
        - psnr(spectralift.reconstruct(change(scene, low.copy(), see), pair)[FAR], scene[FAR])
        for name, change in changes.items()
    }
    found["Tiles of 128 pixels"] = psnr(plain, scene) - psnr(in_tiles(low, pair), scene)
    for units in (4095, 10000, 3e-7):
        scaled = spectralift.reconstruct(low * np.float32(units), pair) / np.float32(units)
        found[f"Input × {units:g}"] = psnr(plain, scene) - psnr(scaled, scene)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, help="train the networks for fewer steps than the default")
    parser.add_argument(
        "--sensors", nargs="+", help="only some of RGB, 'RGB with a dark level' and '8 bands'"
    )
    arguments = parser.parse_args()
    cubes, tests = (list(scenes(arguments.data / "cave" / part).values()) for part in ("train", "test"))
    response = camera(arguments.data)
    sensors: dict[str, Sensor] = {
        "RGB": lambda cube: cube @ response,
        "RGB with a dark level": lambda cube: cube @ response + np.float32([0.12, 0.08, 0.05]),
        "8 bands": lambda cube: np.ascontiguousarray(cube[..., ::4]),
    }
    table = {}
    for name in arguments.sensors or sensors:
        see = sensors[name]
        pair = spectralift.train(cubes, [see(cube) for cube in cubes], network_steps=arguments.steps)
        for snr in (None, 20) if name == "8 bands" else (None,):
            table[f"{name} at {snr} dB" if snr else name] = [costs(scene, pair, see, snr) for scene in tests]
    print(f"| Mean (worst) cost in dB | {' | '.join(table)} |\n|{'---|' * (len(table) + 1)}")
    for row in next(iter(table.values()))[0]:
        cells = ([scene[row] for scene in column] for column in table.values())
        print(f"| {row} | {' | '.join(f'{np.mean(cell):z.2f} ({max(cell):z.2f})' for cell in cells)} |")


if __name__ == "__main__":
    main()
