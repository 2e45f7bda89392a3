"""What the networks learn from: their inputs at sampled pixels, and what the linear map gets wrong there."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectralift.coders.auto.context import Workspace
from spectralift.coders.auto.corrector import CorrectorFrame, RowFrame
from spectralift.cubes.cube import Floats
from spectralift.kernels.network import RUN, describe_runs
from spectralift.kernels.sizes import WIDTH, input_count
from spectralift.kernels.threads import in_chunks
from spectralift.learning.auto.config import AutoConfig
from spectralift.learning.examples.examples import Examples
from spectralift.learning.examples.folds import FOLDS
from spectralift.pairs.linear import LinearMap
from spectralift.survey.noise import Statistics

_BASIS_TILES, _BASIS_VALUES = 48, 4 << 20


@dataclass(frozen=True)
class Material:
    """What the earlier stages of training hand to the one that trains networks."""

    examples: Examples
    """Denoised, and less their dark level."""
    folds: NDArray[np.int8]
    surveys: dict[int, Statistics]
    """Of each source's few-band side."""
    linear: LinearMap
    whitening: Floats
    config: AutoConfig

    @cached_property
    def level(self) -> float:
        """The size of a bright pixel in the median source, against which the networks judge brightness."""
        return float(np.median([found.scale * found.bright for found in self.surveys.values()]))

    def statistics(self, tile: int) -> Statistics:
        return self.surveys[self.examples.source[tile]].at_level(self.level)


@dataclass(frozen=True)
class TrainingSet:
    inputs: Floats
    """(pixels, inputs)."""
    targets: Floats
    """(pixels, WIDTH): the weights of `basis`, and then the length of what it cannot express."""
    lengths: Floats
    """Each pixel's length, as the networks see it. Its error in the result is this times a target's."""
    group: NDArray[np.int32]
    """Source × FOLDS + fold, or −1 where a row is unused."""
    basis: Floats
    """(WIDTH − 1, any): orthogonal rows as long as the median target, or zero."""
    bands: int
    """Of the input."""
    result_bands: int
    importance: Floats
    """(pixels, 2): each one's weight in the loss, and its knee."""


class _Sample(NamedTuple):
    inputs: Floats
    missed: NDArray[np.floating]
    lengths: Floats
    group: NDArray[np.integer]


def training_set(material: Material, random: np.random.Generator) -> TrainingSet | None:
    """An even sample of the tiles. None if there is nothing to correct."""
    examples, config = material.examples, material.config
    rows, columns, bands = examples.low.shape[1:]
    count = input_count(bands, CorrectorFrame.views)
    share = min(1.0, config.most_values // (count + WIDTH) / int(examples.chosen.sum()))
    order = random.permutation(np.flatnonzero(examples.chosen.any((1, 2))))
    seeds = random.integers(2**63, size=len(order))

    def sample(number: int, workspace: Workspace) -> _Sample:
        index, own = order[number], np.random.default_rng(seeds[number])
        kind = RowFrame if examples.source[index] in examples.tables else CorrectorFrame
        frame = kind(material.statistics(index), material.whitening)
        tile = workspace.build(examples.low[index], frame)
        seen = input_count(bands, frame.views)
        inputs, lengths = np.empty((rows, seen, RUN), np.float32), np.empty((rows, RUN), np.float32)
        starts = tile.corner + np.arange(rows) * tile.valid.shape[1]
        describe_runs(tile.stack, tile.valid, starts, frame.whitening, inputs, lengths)
        down, across = np.nonzero((lengths[:, :columns] > 1e-6) & examples.chosen[index])
        taken = own.permutation(len(down))[: int(np.ceil(share * len(down)))]
        at = down[taken], across[taken]
        picked = inputs[at[0], :, at[1]]
        if seen < count:  # a table's rows have no surroundings
            picked = np.insert(picked, [seen - 3] * (count - seen), 0, axis=1)
        # The last input is the fourth root of the brightness.
        picked[:, -1] *= np.exp(config.exposure_jitter / 4 * own.standard_normal(len(taken), np.float32))
        missed = examples.high[index][at] - examples.low[index][at] @ material.linear.matrix
        errors = missed / np.float32(frame.unit) / lengths[at][:, None]
        return _Sample(
            picked, errors, lengths[at], examples.source[index] * FOLDS + material.folds[index][at]
        )

    spare, first = Workspace(), range(min(len(order), _BASIS_TILES))
    each = _BASIS_VALUES // (len(first) * examples.high.shape[3])
    samples = (_Sample._make(part[:each].copy() for part in sample(number, spare)) for number in first)
    basis = _fit_basis(list(samples), material)
    if basis is None:
        return None
    size = np.linalg.norm(basis[0].astype(np.float64))
    unit = (basis / size).astype(np.float32)
    # Each tile has a slot of its own, so that threads fill one array and the set is held only once.
    ends = np.cumsum(np.ceil(share * examples.chosen.sum((1, 2))[order]).astype(int))
    whole = TrainingSet(
        inputs=np.zeros((ends[-1], count), np.float32),
        targets=np.zeros((ends[-1], WIDTH), np.float32),
        lengths=np.zeros(ends[-1], np.float32),
        group=np.full(ends[-1], -1, np.int32),
        basis=basis,
        bands=bands,
        result_bands=examples.high.shape[3],
        importance=np.ones((ends[-1], 2), np.float32),
    )

    def fill(start: int, stop: int) -> None:
        workspace = Workspace()
        for number in range(start, stop):
            inputs, missed, lengths, group = sample(number, workspace)
            missed /= np.float32(size)
            slot, weights = slice(ends[number] - len(inputs), ends[number]), missed @ unit.T
            whole.inputs[slot], whole.lengths[slot], whole.group[slot] = inputs, lengths, group
            whole.targets[slot, :-1] = weights
            whole.targets[slot, -1] = np.linalg.norm(missed - weights @ unit, axis=1)
            tile_error = np.sum(np.square(missed * lengths[:, None])) / max(len(lengths), 1)
            whole.importance[slot, 1] = config.knee + config.tile_knee * tile_error / lengths**2
            whole.importance[slot, 0] = (tile_error + 1e-3) ** -config.tile_power

    in_chunks(fill, len(order), 16)
    brightness = whole.lengths / np.sqrt(np.mean(whole.lengths**2))
    weights = (brightness + np.float32(config.weight_floor)) * whole.importance[:, 0]
    whole.importance[:, 0] = weights / weights.mean()
    return whole


def _fit_basis(samples: list[_Sample], material: Material) -> Floats | None:
    """The main directions of what the linear map misses; None if it misses nothing."""
    errors = np.concatenate([sample.missed for sample in samples], dtype=np.float64)
    size = np.median(np.linalg.norm(errors, axis=1)) if len(errors) else 0.0
    unit_result = np.linalg.solve(material.whitening.astype(np.float64), material.linear.matrix)
    if size <= 1e-5 * np.linalg.norm(unit_result):
        return None
    errors *= np.concatenate([sample.lengths for sample in samples])[:, None]
    if (response := material.linear.response) is not None:
        # The correction must be invisible to the sensor, or the result would not give the input back.
        errors -= errors @ response @ np.linalg.pinv(response.astype(np.float64), 1e-6)
    # With thousands of bands there are fewer samples than bands, and their own Gram matrix is the smaller.
    wide = len(errors) < errors.shape[1]
    energies, axes = np.linalg.eigh(errors @ errors.T if wide else errors.T @ errors)
    kept = np.flatnonzero(energies > 1e-9 * energies[-1])[::-1][: WIDTH - 1]
    axes = (axes[:, kept] / np.sqrt(energies[kept])).T @ errors if wide else axes[:, kept].T
    basis = np.zeros((WIDTH - 1, errors.shape[1]), np.float32)
    basis[: len(axes)] = axes * size
    return basis if len(axes) else None
