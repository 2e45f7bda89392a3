"""Train on CAVE's training scenes, and print each method's mean PSNR and SAM on the test scenes.

    python -m benchmarks.quality DATA_FOLDER [--methods auto linear] [--seed 0]

The folder holds `cave/train`, `cave/test` and `responses/nikon_d700.csv`.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import spectralift
from benchmarks.cave import add_noise, camera, scenes
from spectralift.cubes.cube import Floats
from spectralift.methods import SCORED
from spectralift.pairs.pair import Pair

SNRS = (None, 20, 15, 10)
Column = tuple[Pair, list[Floats]]


def columns(data: Path, tests: list[Floats], seed: int) -> dict[str, Column]:
    """Each column's pair and inputs. One pair, trained on clean cubes, serves all four 8-band columns."""
    cubes = list(scenes(data / "cave" / "train").values())
    response = camera(data)
    eight = spectralift.train(cubes, [cube[..., ::4] for cube in cubes], seed=seed)
    colour = spectralift.train(cubes, [cube @ response for cube in cubes], seed=seed)
    return {
        f"{snr} dB" if snr else "Clean": (
            eight,
            [add_noise(cube[..., ::4], snr, n) for n, cube in enumerate(tests)],
        )
        for snr in SNRS
    } | {"RGB": (colour, [cube @ response for cube in tests])}


def score(column: Column, tests: list[Floats], method: str) -> str:
    pair, inputs = column
    found = [
        spectralift.evaluate(spectralift.reconstruct(low, pair, method), truth, peak=1)
        for low, truth in zip(inputs, tests, strict=True)
    ]
    return f"{np.mean([m.psnr for m in found]):.2f} ({np.mean([m.sam for m in found]):.1f})"


def rank_errors(column: Column, tests: list[Floats]) -> list[float]:
    """How the expected error and brightness rank the real error, and the ratio of expected to real."""
    pair, inputs = column
    found = []
    for low, truth in zip(inputs, tests, strict=True):
        job = spectralift.Reconstruction(low, pair)
        result, expected = np.asarray(job.cube), np.asarray(job.expected_error).ravel()
        real = np.sqrt(np.square(result - truth).mean(2)).ravel()
        brightness = np.linalg.norm(result, axis=2).ravel()
        ranks = [spearmanr(guess[::7], real[::7]).statistic for guess in (expected, brightness)]
        found.append([*ranks, np.linalg.norm(expected) / np.linalg.norm(real)])
    return np.mean(found, 0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", choices=list(SCORED), default=list(SCORED))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    tests = list(scenes(arguments.data / "cave" / "test").values())
    table = columns(arguments.data, tests, arguments.seed)
    print(f"| PSNR in dB (SAM in degrees) | {' | '.join(table)} |\n|{'---|' * (len(table) + 1)}")
    for method in arguments.methods:
        print(
            f"| `{method}` | {' | '.join(score(column, tests, method) for column in table.values())} |",
            flush=True,
        )
    print(f"\n| Against `auto`'s real error | {' | '.join(table)} |\n|{'---|' * (len(table) + 1)}")
    labels = (
        "Rank correlation of the expected error",
        "Rank correlation of brightness",
        "Expected / real RMSE",
    )
    rows = zip(*(rank_errors(column, tests) for column in table.values()), strict=True)
    for label, row in zip(labels, rows, strict=True):
        print(f"| {label} | {' | '.join(f'{value:.2f}' for value in row)} |")


if __name__ == "__main__":
    main()
