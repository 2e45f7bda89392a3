"""What the networks learn from: their inputs at sampled pixels, and what the linear map gets wrong there."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectralift.coding.context import Frame, Workspace
from spectralift.coding.noise import Statistics
from spectralift.cubes.cube import Floats
from spectralift.kernels.network import RUN, describe_runs
from spectralift.kernels.sizes import WIDTH, input_count
from spectralift.kernels.threads import in_chunks
from spectralift.learning.degrading import colour_spread, varied, with_noise
from spectralift.learning.examples import Examples
from spectralift.learning.folds import FOLDS

_MOST_VALUES = 32 << 20
"""Of inputs and targets: 128 MiB."""
_BASIS_TILES, _BASIS_VALUES = 48, 4 << 20
_MOST_DRAWS = 48
"""How often a small data set is given fresh noise."""
_EXPOSURE = 0.25
"""The jitter of a pixel's log brightness: the brightest thing in a scene is not always white."""


@dataclass(frozen=True)
class Lessons:
    inputs: Floats
    """(pixels, inputs)."""
    targets: Floats
    """(pixels, WIDTH): the weights of `basis`, and then the length of what it cannot express."""
    lengths: Floats
    """Each pixel's length, as the networks see it. Its error in the result is this times a target's."""
    group: NDArray[np.int32]
    """Source × FOLDS + fold, or −1 where a row is unused."""
    basis: Floats
    """(WIDTH − 1, many bands): orthogonal rows as long as the median target, or zero."""


class _Sample(NamedTuple):
    inputs: Floats
    missed: NDArray[np.floating]
    lengths: Floats
    group: NDArray[np.integer]


def prepare_lessons(
    examples: Examples,
    folds: NDArray[np.int8],
    surveys: dict[int, Statistics],
    arrays: dict[str, Floats],
    noisy: bool,
    random: np.random.Generator,
) -> Lessons | None:
    """Sample the examples evenly, under fresh noise if `noisy`. None if there is nothing to correct."""
    rows, columns, bands = examples.low.shape[1:]
    count = input_count(bands, "noisy" if noisy else "clean")
    most, pixels = _MOST_VALUES // (count + WIDTH), int(examples.chosen.sum())
    draws = min(_MOST_DRAWS, -(-4 * most // pixels)) if noisy else 1
    share = min(1.0, most / (pixels * draws))
    order = random.permutation(np.tile(np.flatnonzero(examples.chosen.any((1, 2))), draws))
    linear, spread = arrays["linear"], colour_spread(examples.pixels(5000, random)[1])
    seeds = random.integers(2**63, size=len(order))

    def sample(number: int, workspace: Workspace) -> _Sample:
        index, own = order[number], np.random.default_rng(seeds[number])
        low, statistics = examples.low[index], surveys[examples.source[index]]
        if noisy:
            clean = varied(low, spread, own)
            low, statistics = with_noise(clean, statistics, own)
        frame = Frame(statistics, noisy, arrays["whitening"])
        tile = workspace.build(low, frame, range(rows), range(columns))
        inputs, lengths = np.empty((rows, count, RUN), np.float32), np.empty((rows, RUN), np.float32)
        starts = tile.corner + np.arange(rows) * tile.valid.shape[1]
        describe_runs(tile.stack, tile.valid, starts, frame.whitening, frame.whitened_noise, inputs, lengths)
        down, across = np.nonzero(lengths[:, :columns] > 1e-6)
        taken = own.permutation(len(down))[: int(np.ceil(share * len(down)))]
        at = down[taken], across[taken]
        picked = inputs[at[0], :, at[1]]
        # The last input is the fourth root of the brightness.
        picked[:, -1] *= np.exp(_EXPOSURE / 4 * own.standard_normal(len(taken), np.float32))
        estimate = tile.estimate(frame, rows, columns)[at]
        # Denoising is judged by the error that it leaves in the result.
        missed = (clean[at] - estimate) @ linear if noisy else examples.high[index][at] - estimate @ linear
        group = examples.source[index] * FOLDS + folds[index][at]
        return _Sample(picked, missed / np.float32(frame.unit) / lengths[at][:, None], lengths[at], group)

    spare, first = Workspace(), range(min(len(order), _BASIS_TILES))
    each = _BASIS_VALUES // (len(first) * examples.high.shape[3])
    samples = (_Sample._make(part[:each].copy() for part in sample(number, spare)) for number in first)
    basis = _fit_basis(list(samples), arrays, noisy)
    if basis is None:
        return None
    size = np.linalg.norm(basis[0].astype(np.float64))
    unit = (basis / size).astype(np.float32)
    # Each draw has a slot of its own, so that threads fill one array and the lessons are held only once.
    ends = np.cumsum(np.ceil(share * examples.chosen.sum((1, 2))[order]).astype(int))
    lessons = Lessons(
        inputs=np.zeros((ends[-1], count), np.float32),
        targets=np.zeros((ends[-1], WIDTH), np.float32),
        lengths=np.zeros(ends[-1], np.float32),
        group=np.full(ends[-1], -1, np.int32),
        basis=basis,
    )

    def fill(start: int, stop: int) -> None:
        workspace = Workspace()
        for number in range(start, stop):
            inputs, missed, lengths, group = sample(number, workspace)
            missed /= np.float32(size)
            slot, weights = slice(ends[number] - len(inputs), ends[number]), missed @ unit.T
            lessons.inputs[slot], lessons.lengths[slot], lessons.group[slot] = inputs, lengths, group
            lessons.targets[slot, :-1] = weights
            lessons.targets[slot, -1] = np.linalg.norm(missed - weights @ unit, axis=1)

    in_chunks(fill, len(order), 16)
    return lessons


def _fit_basis(samples: list[_Sample], arrays: dict[str, Floats], noisy: bool) -> Floats | None:
    """The main directions of what the linear map misses; None if it misses nothing."""
    errors = np.concatenate([sample.missed for sample in samples], dtype=np.float64)
    size = np.median(np.linalg.norm(errors, axis=1)) if len(errors) else 0.0
    if size <= 1e-5 * np.linalg.norm(
        np.linalg.solve(arrays["whitening"].astype(np.float64), arrays["linear"])
    ):
        return None
    errors *= np.concatenate([sample.lengths for sample in samples])[:, None]
    if not noisy and "response" in arrays:
        # The correction must be invisible to the sensor, or the result would not give the input back.
        response = arrays["response"].astype(np.float64)
        errors -= errors @ response @ np.linalg.pinv(response, 1e-6)
    energies, axes = np.linalg.eigh(errors.T @ errors)
    axes = axes[:, energies > 1e-9 * energies[-1]].T[::-1][: WIDTH - 1]
    basis = np.zeros((WIDTH - 1, errors.shape[1]), np.float32)
    basis[: len(axes)] = axes * size
    return basis if len(axes) else None
