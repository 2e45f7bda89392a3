"""The inputs that rows share, the peers, and the clock. Each is made or measured once, when first needed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import perf_counter, sleep
from typing import NamedTuple

import numpy as np
import spams

import spectralift
from benchmarks.cave import scenes, tiled
from benchmarks.papers.protocol import few_bands, random_patches
from benchmarks.papers.training import Atoms, spams_atoms
from spectralift.cubes.cube import Floats
from spectralift.kernels.threads import thread_count
from spectralift.pairs.pair import Pair

SIDE, SPARSITY = 1000, 6


class Row(NamedTuple):
    what: str
    seconds: float
    ratio: str


def once(task: Callable[[], object]) -> float:
    start = perf_counter()
    task()
    return perf_counter() - start


@dataclass
class Workload:
    data: Path
    pair_file: Path | None
    repeats: int

    def best(self, task: Callable[[], object]) -> float:
        """The least time of `repeats` runs. A short task runs for half a second more, which also warms it."""
        # OpenBLAS and OpenMP threads spin for a while after their work, on the cores that the task needs.
        sleep(0.2)
        times: list[float] = []
        while len(times) < self.repeats or sum(times[1:]) < 0.5 > min(times):
            times.append(once(task))
        return min(times)

    @cached_property
    def training_scenes(self) -> list[Floats]:
        return list(scenes(self.data / "cave/train").values())

    @cached_property
    def test_scenes(self) -> list[Floats]:
        return list(scenes(self.data / "cave/test").values())

    @cached_property
    def clean(self) -> Floats:
        return tiled([few_bands(scene) for scene in self.test_scenes], SIDE, SIDE)

    @cached_property
    def training(self) -> tuple[Pair, float]:
        """The default pair and its training time, after a tiny training that loads the kernels."""
        high, low = self.training_scenes, [few_bands(scene) for scene in self.training_scenes]
        spectralift.train(high[:2], low[:2], atoms=16, patches=16, network_steps=2)
        start = perf_counter()
        pair = spectralift.train(high, low)
        seconds = perf_counter() - start
        if self.pair_file:
            pair.save(self.pair_file)
        return pair, seconds

    @cached_property
    def pair(self) -> Pair:
        return Pair.load(self.pair_file) if self.pair_file and self.pair_file.exists() else self.training[0]

    @cached_property
    def patches(self) -> Floats:
        return random_patches(self.training_scenes)

    @cached_property
    def spams_omp_seconds(self) -> float:
        atoms = np.asfortranarray(self.pair.low_atoms / np.linalg.norm(self.pair.low_atoms, axis=0))
        signals, codes = self.clean.reshape(-1, len(atoms)).T, {}

        def code() -> None:
            # Without `eps` and `lambda1` its output varies from call to call, and is sometimes all zeros.
            codes["last"] = spams.omp(signals, atoms, L=SPARSITY, eps=0, lambda1=0, numThreads=thread_count())

        seconds = self.best(code)
        if np.linalg.norm(atoms @ codes["last"] - signals) > 0.1 * np.linalg.norm(signals):
            raise SystemExit("spams.omp did not code its input, so its time means nothing.")
        return seconds

    @cached_property
    def spams_training(self) -> tuple[Pair, float]:
        return self.learn(spams_atoms)

    def learn(self, learner: Callable[[Floats], Atoms]) -> tuple[Pair, float]:
        """A learner's pair from the paper's 1,000 patches, and its time."""
        patches, found = self.patches, []
        seconds = self.best(lambda: found.append(learner(patches)))
        return Pair.from_atoms(*found[-1]), seconds

    def against_omp(self, what: str, task: Callable[[], object]) -> Row:
        seconds = self.best(task)
        return Row(what, seconds, f"{self.spams_omp_seconds / seconds:.1f}× as fast as spams.omp")
