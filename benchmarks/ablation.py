"""Validate `auto`'s settings on CAVE's training scenes, and print what each of its parts earns.

python -m benchmarks.ablation DATA_FOLDER [--columns Clean RGB] [--steps 16000] [--try knee=4 tile_power=0.5]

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
from spectralift.learning.auto.stages import train_corrector, train_denoiser
from spectralift.learning.auto.training_set import Material
from spectralift.learning.examples.cleaning import survey
from spectralift.learning.examples.folds import assign_folds
from spectralift.learning.examples.gathering import gather_examples
from spectralift.pairs.pair import Choice, Pair
from spectralift.progress import ignore_progress

CLEAN, NOISY, DIM = ("Clean", "RGB"), ("15 dB",), ("Dim",)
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
    "The denoiser's network": (
        changed(lambda pair: replace(pair, denoiser=None).with_record(noisy=Choice())),
        NOISY,
    ),
}
"""How to reconstruct without a part of a trained pair."""


@one_blas_thread()
def retrained(pair: Pair, material: Material, noisy: bool, steps: int, **changes: Any) -> Pair:
    """The pair with a new denoiser or corrector."""
    material, random = replace(material, config=replace(DEFAULT, **changes)), np.random.default_rng(0)
    if noisy and (denoiser := train_denoiser(material, steps, random, ignore_progress)):
        return replace(pair, denoiser=denoiser.part).with_record(noisy=denoiser.ensemble.choice)
    corrector = train_corrector(material, False, steps, random, ignore_progress)
    assert corrector, "CAVE leaves a corrector much to learn"
    return replace(pair, corrector=corrector.part).with_record(clean=corrector.ensemble.choice)


def splits(
    cubes: list[Floats], see: Callable[[Floats], Floats]
) -> Iterator[tuple[Pair, Material, list[Floats]]]:
    """For each third of the cubes: the others' pair with no networks, its material, and that third."""
    for third in range(3):
        high = [Cube.from_array(cube) for number, cube in enumerate(cubes) if number % 3 != third]
        low, random = [Cube.from_array(see(cube.values())) for cube in high], np.random.default_rng(third)
        pair = spectralift.train(high, low, atoms=16, patches=20, iterations=1, network_steps=0)
        examples = gather_examples(high, low, None, random, ignore_progress)[0]
        folds, surveys = assign_folds(examples, random)[0], survey(examples.low, examples)
        material = Material(examples, folds, surveys, pair.linear, pair.familiarity.whitening, DEFAULT)
        choices = {"clean": Choice(), "noisy": Choice()}
        yield pair.with_record(level=material.level, **choices), material, cubes[third::3]


def column(data: Path, name: str, steps: int, trials: list[str]) -> dict[str, float]:
    """Each row's mean PSNR."""
    response, noisy = camera(data), name in NOISY
    see = (lambda cube: cube @ response) if name == "RGB" else (lambda cube: cube[..., ::4])
    settings = {trial: {trial.split("=")[0]: literal_eval(trial.split("=")[1])} for trial in trials}
    settings = settings or {row: changes for row, (changes, where) in RETRAINED.items() if name in where}
    scores: dict[str, list[float]] = {}
    for bare, material, held in splits(list(scenes(data / "cave" / "train").values()), see):
        pair = retrained(bare, material, False, steps)
        pair = retrained(pair, material, True, steps) if noisy else pair
        runs = {"": (spectralift.reconstruct, pair)}
        runs |= {row: (run, pair) for row, (run, where) in REMOVED.items() if name in where and not trials}
        for row, changes in settings.items():
            runs[row] = spectralift.reconstruct, retrained(pair, material, noisy, steps, **changes)
        for number, scene in enumerate(held):
            truth = scene / 3 if name in DIM else scene
            low = add_noise(see(truth), 15 if noisy else None, number)
            for row, (run, variant) in runs.items():
                scores.setdefault(row, []).append(psnr(run(low, variant)[::2], truth[::2]))
    return {row: float(np.mean(values)) for row, values in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--columns", nargs="+", choices=CLEAN + NOISY + DIM, default=CLEAN + NOISY + DIM)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--try", dest="trials", nargs="+", default=[], metavar="NAME=VALUE")
    given = parser.parse_args()
    table = {name: column(given.data, name, given.steps, given.trials) for name in given.columns}
    print(f"| The default's lead in dB | {' | '.join(table)} |\n|{'---|' * (len(table) + 1)}")
    print("| Its own PSNR |", " | ".join(f"{scores['']:.2f}" for scores in table.values()), "|")
    for row in given.trials or [*REMOVED, *RETRAINED]:
        leads = (f"{scores[''] - scores[row]:+.2f}" if row in scores else "" for scores in table.values())
        print(f"| {row} | {' | '.join(leads)} |")


if __name__ == "__main__":
    main()
