"""Train `auto`'s networks, each without one fold, and find their weight from the held-out folds.

Their mean carries over to new scenes better than one network of their joint size does.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.kernels.backpropagation import adam_steps, predict
from spectralift.kernels.network import RUN
from spectralift.kernels.simd import aligned
from spectralift.kernels.sizes import DEPTH, WIDTH
from spectralift.kernels.threads import in_chunks
from spectralift.learning.auto.config import AutoConfig
from spectralift.learning.auto.training_set import Material, TrainingSet, training_set
from spectralift.learning.examples.folds import FOLDS
from spectralift.pairs.calibration import ErrorCalibration
from spectralift.pairs.networks import Corrector
from spectralift.pairs.pair import Choice, Pair
from spectralift.progress import OnProgress, Progress
from spectralift.rounding import ceil_div

_REPORTS = 20
_STAGE = "clean networks"


def with_corrector(
    pair: Pair, material: Material, steps: int | None, random: np.random.Generator, on_progress: OnProgress
) -> Pair:
    """The pair with a corrector, if there is something to correct and enough in every fold to learn from."""
    config = material.config
    if steps is None:
        steps = int(np.clip(material.examples.chosen.sum() // 4, *config.steps_range))
    if not steps or not (examples := training_set(material, random)):
        return pair
    fold = np.where(examples.group < 0, -1, examples.group % FOLDS)
    if min((fold == number).sum() for number in range(FOLDS)) < RUN // 2:
        return pair
    networks, losses = _trained(examples, fold, steps, config, random, on_progress)
    if not np.isfinite(networks).all():
        return pair
    weight, error_weights = _cross_validate(examples, fold, networks)
    gain, doubt = config.mean_gain, config.disagreement_penalty
    if pair.record.held_out == "regions":
        # Regions of one scene flatter the networks. With many bands, an unfamiliar pixel shows as such and is
        # spared their correction. With few, nearly every pixel looks familiar, so the weight is held down.
        weight, gain, doubt = min(weight, (examples.bands - 1) / 8), config.region_gain, config.region_penalty
    pair = replace(
        pair, corrector=Corrector(networks, examples.basis), calibration=ErrorCalibration(error_weights)
    )
    return pair.with_record(
        clean=Choice(networks=len(networks), weight=weight, mean_gain=gain, doubt=doubt),
        history=pair.record.history | {_STAGE: losses},
    )


def _trained(
    examples: TrainingSet,
    fold: NDArray[np.integer],
    steps: int,
    config: AutoConfig,
    random: np.random.Generator,
    on_progress: OnProgress,
) -> tuple[Floats, list[float]]:
    """The networks, and their mean loss as they learned."""
    size = FOLDS * (2 if examples.bands <= config.few_bands else 1)
    own = [np.flatnonzero((fold >= 0) & (fold != number % FOLDS)) for number in range(size)]
    randoms, count = random.spawn(size), examples.inputs.shape[1]
    states = [_start(count, generator) for generator in randoms]
    elapsed = (np.arange(steps) + 0.5) / steps
    rates = config.learning_rate * np.minimum(30 * elapsed, 1) * (1 - elapsed)
    decay = config.weight_decay / min(examples.bands, 8)
    losses, stride = [], min(1000, ceil_div(steps, _REPORTS))
    for done in range(0, steps, stride):

        def advance(member: int, _: int, done: int = done) -> float:
            now = rates[done : done + stride]
            batches = own[member][
                randoms[member].integers(len(own[member]), size=(len(now), config.batch_runs, RUN))
            ]
            return adam_steps(
                examples.inputs,
                examples.targets,
                examples.importance,
                batches,
                now,
                decay,
                done,
                states[member],
            )

        losses.append(float(np.mean(in_chunks(advance, size, 1))))
        on_progress(Progress(stage=_STAGE, done=min(done + stride, steps), total=steps, objective=losses[-1]))
    return np.stack([state[0] for state in states]), losses


def _start(inputs: int, random: np.random.Generator) -> Floats:
    """Random hidden layers, and zeros where outputs are made: a new network corrects nothing."""
    state, hidden = aligned(4, inputs + DEPTH * WIDTH, WIDTH), (DEPTH - 1) * WIDTH
    state[0, :inputs] = random.normal(0, 0.3, (inputs, WIDTH))
    state[0, inputs : inputs + hidden] = random.normal(0, np.sqrt(2 / WIDTH), (hidden, WIDTH))
    return state


def _cross_validate(
    examples: TrainingSet, fold: NDArray[np.integer], networks: Floats
) -> tuple[float, Floats]:
    """The correction's weight and the expected error's, from the folds that the networks did not see."""
    sums = []
    for number, network in enumerate(networks):
        held = np.flatnonzero(fold == number % FOLDS)
        held = held[:: len(held) // 40_000 + 1]
        runs = np.resize(held, (ceil_div(len(held), RUN), RUN))
        outputs = np.empty((*runs.shape, WIDTH), np.float32)
        predict(examples.inputs, runs, network, outputs)
        outputs, targets = outputs.reshape(-1, WIDTH)[: len(held)], examples.targets[held]
        terms = (
            np.vecdot(targets, targets),
            np.vecdot(targets[:, :-1], outputs[:, :-1]),
            np.vecdot(outputs[:, :-1], outputs[:, :-1]),
            np.exp(2 * np.minimum(outputs[:, -1], 5)),
        )
        groups = np.unique(examples.group[held], return_inverse=True)[1]
        sums.append([np.bincount(groups, term * examples.lengths[held] ** 2) + 1e-30 for term in terms])
    missed, shared, offered, expected = np.concatenate(sums, axis=1)
    # Each cube or region has a best weight. Their median is not swayed by one odd scene.
    weight = float(np.clip(np.median(shared / offered), 0, 1))
    left = np.maximum(missed - 2 * weight * shared + weight**2 * offered, 0)
    size = np.linalg.norm(examples.basis[0].astype(np.float64)) / np.sqrt(examples.result_bands)
    return round(weight, 3), (size * np.sqrt([np.median(left / expected), 1])).astype(np.float32)
