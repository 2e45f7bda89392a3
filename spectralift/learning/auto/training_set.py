"""What the networks learn from: their inputs at sampled pixels, and what the linear map gets wrong there."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectralift.coders.auto.context import Frame, Workspace
from spectralift.coders.auto.corrector import CorrectorFrame, RowFrame
from spectralift.coders.auto.denoiser import DenoiserFrame
from spectralift.cubes.cube import Floats
from spectralift.kernels.network import RUN, describe_runs
from spectralift.kernels.sizes import WIDTH, input_count
from spectralift.kernels.threads import in_chunks
from spectralift.learning.auto.augmentation import shaded, with_noise
from spectralift.learning.auto.config import AutoConfig
from spectralift.learning.examples.examples import Examples
from spectralift.learning.examples.folds import FOLDS
from spectralift.pairs.linear import LinearMap
from spectralift.rounding import ceil_div
from spectralift.survey.noise import Statistics

_BASIS_TILES, _BASIS_VALUES = 48, 4 << 20


@dataclass(frozen=True)
class Material:
    """What the earlier stages of training hand to those that train networks."""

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

    @cached_property
    def metric(self) -> Floats:
        """A square matrix that gives few-band vectors the lengths that the linear map gives them."""
        return np.linalg.qr(self.linear.matrix.T.astype(np.float64)).R.T.astype(np.float32)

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


class _Draw(NamedTuple):
    """A tile as a network is to see it."""

    values: Floats
    frame: Frame
    missed: Callable[[tuple[NDArray[np.intp], ...], Floats], Floats]
    """Takes some pixels' places and their best estimates to the error in the many-band result."""


class _Sample(NamedTuple):
    inputs: Floats
    missed: NDArray[np.floating]
    lengths: Floats
    group: NDArray[np.integer]


def corrector_set(material: Material, random: np.random.Generator) -> TrainingSet | None:
    """The examples as they are. None if there is nothing to correct."""
    examples, linear = material.examples, material.linear

    def draw(index: int, _: np.random.Generator) -> _Draw:
        kind = RowFrame if examples.source[index] in examples.tables else CorrectorFrame
        frame = kind(material.statistics(index), material.whitening)
        return _Draw(
            examples.low[index], frame, lambda at, low: examples.high[index][at] - low @ linear.matrix
        )

    floor = material.config.corrector_floor
    return _sample_tiles(material, draw, CorrectorFrame.views, 1, floor, linear.response, random)


def denoiser_set(material: Material, random: np.random.Generator) -> TrainingSet | None:
    """The pictures among the examples, under fresh noise."""
    examples, config = material.examples, material.config
    pictures = ~np.isin(examples.source, list(examples.tables))
    examples = examples.only(examples.chosen & pictures[:, None, None])
    if not examples.chosen.any():
        return None

    def draw(index: int, own: np.random.Generator) -> _Draw:
        clean = shaded(examples.low[index], own)
        noisy, statistics = with_noise(clean, material.statistics(index), config.snr_range, own)
        # Denoising is judged by the error that it leaves in the result.
        frame = DenoiserFrame(statistics, material.whitening)
        return _Draw(noisy, frame, lambda at, low: (clean[at] - low) @ material.metric)

    draws = config.most_noise_draws
    return _sample_tiles(
        replace(material, examples=examples),
        draw,
        DenoiserFrame.views,
        draws,
        config.denoiser_floor,
        None,
        random,
    )


def _sample_tiles(
    material: Material,
    draw: Callable[[int, np.random.Generator], _Draw],
    views: int,
    most_draws: int,
    floor: float,
    response: Floats | None,
    random: np.random.Generator,
) -> TrainingSet | None:
    """Sample the tiles evenly, each up to `most_draws` times. The basis is invisible to any `response`."""
    examples, config = material.examples, material.config
    rows, columns, bands = examples.low.shape[1:]
    count = input_count(bands, views)
    most, pixels = config.most_values // (count + WIDTH), int(examples.chosen.sum())
    draws = min(most_draws, ceil_div(4 * most, pixels))
    share = min(1.0, most / (pixels * draws))
    order = random.permutation(np.tile(np.flatnonzero(examples.chosen.any((1, 2))), draws))
    seeds = random.integers(2**63, size=len(order))

    def sample(number: int, workspace: Workspace) -> _Sample:
        index, own = order[number], np.random.default_rng(seeds[number])
        values, frame, missed = draw(index, own)
        tile = workspace.build(values, frame)
        seen = input_count(bands, frame.views)
        inputs, lengths = np.empty((rows, seen, RUN), np.float32), np.empty((rows, RUN), np.float32)
        starts = tile.corner + np.arange(rows) * tile.valid.shape[1]
        describe_runs(tile.stack, tile.valid, starts, frame.whitening, frame.whitened_noise, inputs, lengths)
        down, across = np.nonzero((lengths[:, :columns] > 1e-6) & examples.chosen[index])
        taken = own.permutation(len(down))[: int(np.ceil(share * len(down)))]
        at = down[taken], across[taken]
        picked = inputs[at[0], :, at[1]]
        if seen < count:  # a table's rows have no surroundings
            picked = np.insert(picked, [seen - 3] * (count - seen), 0, axis=1)
        # The last input is the fourth root of the brightness.
        picked[:, -1] *= np.exp(config.exposure_jitter / 4 * own.standard_normal(len(taken), np.float32))
        errors = missed(at, tile.estimate(frame)[at]) / np.float32(frame.unit) / lengths[at][:, None]
        return _Sample(
            picked, errors, lengths[at], examples.source[index] * FOLDS + material.folds[index][at]
        )

    spare, first = Workspace(), range(min(len(order), _BASIS_TILES))
    each = _BASIS_VALUES // (len(first) * examples.high.shape[3])
    samples = (_Sample._make(part[:each].copy() for part in sample(number, spare)) for number in first)
    basis = _fit_basis(list(samples), material, response)
    if basis is None:
        return None
    size = np.linalg.norm(basis[0].astype(np.float64))
    unit = (basis / size).astype(np.float32)
    # Each draw has a slot of its own, so that threads fill one array and the set is held only once.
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
    weights = (whole.lengths / np.sqrt(np.mean(whole.lengths**2)) + np.float32(floor)) * whole.importance[
        :, 0
    ]
    whole.importance[:, 0] = weights / weights.mean()
    return whole


def _fit_basis(samples: list[_Sample], material: Material, response: Floats | None) -> Floats | None:
    """The main directions of what the linear map misses; None if it misses nothing."""
    errors = np.concatenate([sample.missed for sample in samples], dtype=np.float64)
    size = np.median(np.linalg.norm(errors, axis=1)) if len(errors) else 0.0
    unit_result = np.linalg.solve(material.whitening.astype(np.float64), material.linear.matrix)
    if size <= 1e-5 * np.linalg.norm(unit_result):
        return None
    errors *= np.concatenate([sample.lengths for sample in samples])[:, None]
    if response is not None:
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
