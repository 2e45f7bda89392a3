"""Train `auto`'s networks, each without one fold, and decide from the held-out folds how far to trust them.

Their mean carries over to new scenes better than one network of their joint size does.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.kernels.descent import descend, predict
from spectralift.kernels.network import RUN
from spectralift.kernels.simd import aligned
from spectralift.kernels.sizes import DEPTH, WIDTH
from spectralift.kernels.threads import in_chunks
from spectralift.learning.folds import FOLDS
from spectralift.learning.lessons import Lessons
from spectralift.pair import Choice

_RUNS = 4
"""In a batch."""
_RATE = 0.01
_REPORTS = 20
_FEW_BANDS = 4
"""Up to here the linear map is a poor fallback: there are twice the networks, and they are doubted less."""
_DECAY = 0.4
"""Divided by the bands, up to 8: with few bands more is guesswork, and the weights must be held back more."""


@dataclass(frozen=True)
class Team:
    networks: Floats
    choice: Choice
    trust: Floats
    """What the networks' error output and their disagreement weigh in the expected error."""
    losses: list[float]


def default_steps(pixels: int) -> int:
    return int(np.clip(pixels // 4, 300, 16_000))


def train_team(
    lessons: Lessons,
    noisy: bool,
    bands: int,
    steps: int,
    random: np.random.Generator,
    report: Callable[[int, float], None],
) -> Team | None:
    """None if a fold is too small to tell whether the networks help."""
    fold = np.where(lessons.group < 0, -1, lessons.group % FOLDS)
    if min((fold == number).sum() for number in range(FOLDS)) < RUN // 2:
        return None
    # A denoiser has endless fresh examples, so one network is enough.
    size = 1 if noisy else FOLDS * (2 if bands <= _FEW_BANDS else 1)
    own = [np.flatnonzero((fold >= 0) & (fold != number % FOLDS)) for number in range(size)]
    randoms, count = random.spawn(size), lessons.inputs.shape[1]
    states = [_start(count, generator) for generator in randoms]
    # Bright pixels hold the squared error, but dark ones must get their angles right too, and under noise
    # they are the hardest.
    importance = lessons.lengths / np.sqrt(np.mean(lessons.lengths**2)) + np.float32(0.5 if noisy else 0.1)
    importance /= importance.mean()
    elapsed = (np.arange(steps) + 0.5) / steps
    rates = _RATE * np.minimum(30 * elapsed, 1) * (1 - elapsed)
    decay = _DECAY / min(bands, 8)
    losses, stride = [], min(1000, -(-steps // _REPORTS))
    for done in range(0, steps, stride):

        def advance(member: int, _: int, done: int = done) -> float:
            now = rates[done : done + stride]
            batches = own[member][randoms[member].integers(len(own[member]), size=(len(now), _RUNS, RUN))]
            return descend(
                lessons.inputs, lessons.targets, importance, batches, now, decay, done, states[member]
            )

        losses.append(float(np.mean(in_chunks(advance, size, 1))))
        report(min(done + stride, steps), losses[-1])
    networks = np.stack([state[0] for state in states])
    if not np.isfinite(networks).all():
        return None
    weight, trust = _judge(lessons, fold, networks)
    choice = Choice(networks=size, weight=weight)
    return Team(networks, choice.replace(doubt=0.5) if bands <= _FEW_BANDS else choice, trust, losses)


def _start(inputs: int, random: np.random.Generator) -> Floats:
    """Random hidden layers, and zeros where outputs are made: a new network corrects nothing."""
    state, hidden = aligned(4, inputs + DEPTH * WIDTH, WIDTH), (DEPTH - 1) * WIDTH
    state[0, :inputs] = random.normal(0, 0.3, (inputs, WIDTH))
    state[0, inputs : inputs + hidden] = random.normal(0, np.sqrt(2 / WIDTH), (hidden, WIDTH))
    return state


def _judge(lessons: Lessons, fold: NDArray[np.integer], networks: Floats) -> tuple[float, Floats]:
    """The correction's weight and the expected error's, from the folds that the networks did not see."""
    sums = []
    for number, network in enumerate(networks):
        held = np.flatnonzero(fold == number % FOLDS)
        held = held[:: len(held) // 40_000 + 1]
        runs = np.resize(held, (-(-len(held) // RUN), RUN))
        outputs = np.empty((*runs.shape, WIDTH), np.float32)
        predict(lessons.inputs, runs, network, outputs)
        outputs, targets = outputs.reshape(-1, WIDTH)[: len(held)], lessons.targets[held]
        terms = (
            np.vecdot(targets, targets),
            np.vecdot(targets[:, :-1], outputs[:, :-1]),
            np.vecdot(outputs[:, :-1], outputs[:, :-1]),
            np.exp(2 * np.minimum(outputs[:, -1], 5)),
        )
        groups = np.unique(lessons.group[held], return_inverse=True)[1]
        sums.append([np.bincount(groups, term * lessons.lengths[held] ** 2) + 1e-30 for term in terms])
    missed, shared, offered, expected = np.concatenate(sums, axis=1)
    # Each cube or region has a best weight. Their median is not swayed by one odd scene.
    weight = float(np.clip(np.median(shared / offered), 0, 1))
    left = np.maximum(missed - 2 * weight * shared + weight**2 * offered, 0)
    size = np.linalg.norm(lessons.basis[0].astype(np.float64)) / np.sqrt(lessons.basis.shape[1])
    return round(weight, 3), (size * np.sqrt([np.median(left / expected), 1])).astype(np.float32)
