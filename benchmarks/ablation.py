"""Validate `auto`'s settings on CAVE's training scenes, and print what each of its parts earns.

python -m benchmarks.ablation DATA_FOLDER [--columns Clean RGB] [--steps 16000] [--seeds 3] [--try knee=4]

Each third of the scenes is scored by a pair that learned from the other two. The test scenes are not read.
With --try, those changes to `learning/auto/config.py` are scored in place of the table's rows.
"""

import argparse
from ast import literal_eval
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import spectralift
from benchmarks.cave import add_noise, camera, psnr, scenes
from spectralift.cubes.cube import Cube, Floats
from spectralift.kernels.threads import one_blas_thread
from spectralift.learning.auto.config import DEFAULT
from spectralift.learning.auto.ensemble import with_corrector
from spectralift.learning.auto.training_set import Material
from spectralift.learning.examples.cleaning import survey
from spectralift.learning.examples.folds import assign_folds
from spectralift.learning.examples.gathering import gather_examples
from spectralift.pairs.pair import Choice, Pair
from spectralift.progress import ignore_progress

CLEAN, NOISY, DIM = ("Clean", "RGB"), ("15 dB", "10 dB"), ("Dim",)
RETRAINED: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {
    "Jitter of the brightness": ({"exposure_jitter": 0}, CLEAN + DIM),
    "A loss that follows each tile's error": ({"knee": 4, "tile_knee": 0, "tile_power": 0}, CLEAN),
}
"""The settings that take a part out of training, and the columns that it bears on."""


def with_clean(pair: Pair, **changes: Any) -> Pair:
    choice = pair.record.clean.replace(**changes)
    corrector = pair.corrector and replace(
        pair.corrector, networks=pair.corrector.networks[: choice.networks]
    )
    return replace(pair, corrector=corrector if choice.networks else None).with_record(clean=choice)


def as_table(low: Floats, pair: Pair) -> Floats:
    rows = spectralift.reconstruct(Cube.from_array(low.reshape(-1, low.shape[2]), layout="table"), pair)
    return rows.reshape(*low.shape[:2], -1)


def changed(change: Callable[[Pair], Pair]) -> Callable[[Floats, Pair], Floats]:
    return lambda low, pair: spectralift.reconstruct(low, change(pair))


REMOVED: dict[str, tuple[Callable[[Floats, Pair], Floats], tuple[str, ...]]] = {
    "The corrector": (changed(lambda pair: with_clean(pair, networks=0)), CLEAN + NOISY),
    "A pixel's surroundings": (as_table, CLEAN),
    "The second half of the ensemble": (
        changed(lambda pair: with_clean(pair, networks=pair.record.clean.networks // 2)),
        CLEAN,
    ),
    "Holding back where the networks disagree": (changed(lambda pair: with_clean(pair, doubt=0)), CLEAN),
    "The weight from the folds, against a full one": (
        changed(lambda pair: with_clean(pair, weight=1)),
        CLEAN,
    ),
    "Denoising": (lambda low, pair: spectralift.reconstruct(low, pair, noise=0), NOISY),
}
"""How to reconstruct without a part of a trained pair."""


@one_blas_thread()
def retrained(pair: Pair, material: Material, steps: int, seed: int, **changes: Any) -> Pair:
    material = replace(material, config=replace(DEFAULT, **changes))
    return with_corrector(pair, material, steps, np.random.default_rng(seed), ignore_progress)


def splits(
    cubes: list[Floats], see: Callable[[Floats], Floats], seed: int
) -> Iterator[tuple[Pair, Material, list[Floats]]]:
    """For each third of the cubes: the others' pair with no networks, its material, and that third."""
    for third in range(3):
        high = [Cube.from_array(cube) for number, cube in enumerate(cubes) if number % 3 != third]
        low, random = (
            [Cube.from_array(see(cube.values())) for cube in high],
            np.random.default_rng([seed, third]),
        )
        pair = spectralift.train(high, low, atoms=16, patches=20, iterations=1, network_steps=0)
        examples = gather_examples(high, low, None, random, ignore_progress)[0]
        folds, surveys = assign_folds(examples, random).of, survey(examples.low, examples)
        material = Material(examples, folds, surveys, pair.linear, pair.familiarity.whitening, DEFAULT)
        choices = {"clean": Choice(), "noisy": Choice()}
        yield pair.with_record(level=material.level, **choices), material, cubes[third::3]


def column(data: Path, name: str, steps: int, trials: list[str], seed: int) -> dict[str, float]:
    """Each row's mean PSNR."""
    response, snr = camera(data), int(name[:2]) if name in NOISY else None
    see = (lambda cube: cube @ response) if name == "RGB" else (lambda cube: cube[..., ::4])
    settings = {trial: {trial.split("=")[0]: literal_eval(trial.split("=")[1])} for trial in trials}
    settings = settings or {row: changes for row, (changes, where) in RETRAINED.items() if name in where}
    scores: dict[str, list[float]] = {}
    for bare, material, held in splits(list(scenes(data / "cave" / "train").values()), see, seed):
        pair = retrained(bare, material, steps, seed)
        runs = {"": (spectralift.reconstruct, pair)}
        runs |= {row: (run, pair) for row, (run, where) in REMOVED.items() if name in where and not trials}
        for row, changes in settings.items():
            runs[row] = spectralift.reconstruct, retrained(bare, material, steps, seed, **changes)
        for number, scene in enumerate(held):
            truth = scene / 3 if name in DIM else scene
            low = add_noise(see(truth), snr, number)
            for row, (run, variant) in runs.items():
                scores.setdefault(row, []).append(psnr(run(low, variant)[::2], truth[::2]))
    return {row: float(np.mean(values)) for row, values in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--columns", nargs="+", choices=CLEAN + NOISY + DIM, default=CLEAN + NOISY + DIM)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=1, help="with several, each figure has its range")
    parser.add_argument("--try", dest="trials", nargs="+", default=[], metavar="NAME=VALUE")
    given = parser.parse_args()
    table = {
        name: [column(given.data, name, given.steps, given.trials, seed) for seed in range(given.seeds)]
        for name in given.columns
    }

    def cell(values: list[float], form: str) -> str:
        spread = f" ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else ""
        return f"{np.mean(values):{form}}{spread}" if values else ""

    print(f"| The default's lead in dB | {' | '.join(table)} |\n|{'---|' * (len(table) + 1)}")
    print(
        "| Its own PSNR |", " | ".join(cell([run[""] for run in runs], ".2f") for runs in table.values()), "|"
    )
    for row in given.trials or [*REMOVED, *RETRAINED]:
        leads = ([run[""] - run[row] for run in runs if row in run] for runs in table.values())
        print(f"| {row} | {' | '.join(cell(lead, '+.2f') for lead in leads)} |")


if __name__ == "__main__":
    main()
