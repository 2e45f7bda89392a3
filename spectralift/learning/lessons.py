"""What the networks learn from: their inputs at sampled pixels, and what the linear map gets wrong there."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectralift.basics import band_gains
from spectralift.coding.context import Frame, Workspace
from spectralift.coding.noise import Statistics
from spectralift.cubes.cube import Floats
from spectralift.kernels.network import RUN, describe_runs
from spectralift.kernels.sizes import WIDTH, input_count
from spectralift.kernels.threads import in_chunks
from spectralift.learning.examples import Examples
from spectralift.learning.folds import FOLDS

_MOST_VALUES = 32 << 20
"""Of inputs and targets: 128 MiB."""
_MOST_DRAWS = 48
"""How often a small data set is given fresh noise."""
_SNR = (6.0, 33.0)
_EXPOSURE = 0.25
"""How much a pixel's brightness is jittered, as a logarithm: the brightest thing in a scene is not always white."""


@dataclass(frozen=True)
class Lessons:
    inputs: Floats
    """(pixels, inputs)."""
    targets: Floats
    """(pixels, WIDTH): the weights of `basis`, and then the length of what it cannot express."""
    lengths: Floats
    """Each pixel's length, as the networks see it. Its error in the result is this times a target's."""
    group: NDArray[np.int32]
    """Source × FOLDS + fold."""
    basis: Floats
    """(WIDTH − 1, many bands): orthogonal rows as long as the median target, or zero."""


def prepare_lessons(
    examples: Examples,
    folds: NDArray[np.int8],
    surveys: dict[int, Statistics],
    arrays: dict[str, Floats],
    noisy: bool,
    random: np.random.Generator,
) -> Lessons | None:
    """Sample the examples evenly, under fresh noise if `noisy`. None if there is nothing to correct."""
    tiles, rows, columns, bands = examples.low.shape
    count = input_count(bands, "noisy" if noisy else "clean")
    most, pixels = _MOST_VALUES // (count + WIDTH), int(examples.chosen.sum())
    draws = min(_MOST_DRAWS, -(-4 * most // pixels)) if noisy else 1
    share = min(1.0, most / (pixels * draws))
    order = random.permutation(np.tile(np.flatnonzero(examples.chosen.any((1, 2))), draws))
    linear, spread = arrays["linear"], _colour_spread(examples.pixels(5000, random)[1])
    seeds = random.integers(2**63, size=len(order))

    def sample(number: int, workspace: Workspace) -> tuple[Floats, Floats, Floats, NDArray[np.int32]]:
        index, own = order[number], np.random.default_rng(seeds[number])
        low, statistics = examples.low[index], surveys[examples.source[index]]
        if noisy:
            clean = _varied(low, spread, own)
            low, statistics = _with_noise(clean, statistics, own)
        frame = Frame(statistics, noisy, arrays["whitening"])
        tile = workspace.build(low, frame, range(rows), range(columns))
        inputs, lengths = np.empty((rows, count, RUN), np.float32), np.empty((rows, RUN), np.float32)
        starts = tile.corner + np.arange(rows) * tile.valid.shape[1]
        describe_runs(tile.stack, tile.valid, starts, frame.whitening, frame.whitened_noise, inputs, lengths)
        down, across = np.nonzero(lengths[:, :columns] > 1e-6)
        taken = own.permutation(len(down))[: int(np.ceil(share * len(down)))]
        at = down[taken], across[taken]
        inputs, lengths = inputs[at[0], :, at[1]], lengths[at]
        inputs[:, -1] *= np.exp(_EXPOSURE / 4 * own.standard_normal(len(taken), np.float32))
        estimate = tile.estimate(frame, rows, columns)[at]
        # Denoising is judged by the error that it leaves in the result.
        missed = (clean[at] - estimate) @ linear if noisy else examples.high[index][at] - estimate @ linear
        group = examples.source[index] * FOLDS + folds[index][at]
        return inputs, missed / np.float32(frame.unit) / lengths[:, None], lengths, group.astype(np.int32)

    first = [sample(number, Workspace()) for number in range(min(len(order), 8))]
    first += [sample(number, Workspace()) for number in range(8, len(order), len(order) // 40 + 1)]
    basis = _fit_basis(*(np.concatenate(part) for part in list(zip(*first, strict=True))[1:3]), arrays, noisy)
    if basis is None:
        return None
    size = np.linalg.norm(basis[0].astype(np.float64))
    unit = (basis / size).astype(np.float32)
    # Each draw has a slot of its own, so that threads fill one array and the lessons are held only once.
    ends = np.cumsum(np.ceil(share * examples.chosen.sum((1, 2))[order]).astype(int))
    lessons = Lessons(
        *(np.zeros((ends[-1], *shape), np.float32) for shape in ((count,), (WIDTH,), ())),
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


def _colour_spread(low: Floats) -> tuple[Floats, Floats]:
    """Weights that give a spectrum's brightness, and the spectra's deviations from grey at unit brightness."""
    gains = band_gains(low)
    shapes = low / gains
    shapes /= np.maximum(np.linalg.norm(shapes, axis=1, keepdims=True), 1e-30)
    grey = shapes.mean(0)
    return (grey / gains).astype(np.float32), ((shapes - grey) * gains).astype(np.float32)


def _varied(low: Floats, spread: tuple[Floats, Floats], random: np.random.Generator) -> Floats:
    """A tile in another tint, and at times in shadow: a denoiser should not learn its few materials by heart."""
    brightness, deviations = spread
    tint = random.uniform(0, 0.75) * random.normal(size=4) @ random.choice(deviations, 4)
    shadow = 10 ** -random.random() if random.random() < 0.25 else 1.0
    return low @ (shadow * (np.eye(len(tint)) + np.outer(brightness, tint))).astype(np.float32)


def _with_noise(
    low: Floats, statistics: Statistics, random: np.random.Generator
) -> tuple[Floats, Statistics]:
    """Add noise of a random level: white or in step with the bands' gains, even or not, flat or growing."""
    energy = np.diagonal(statistics.moments)
    variance = 10 ** (-random.uniform(*_SNR) / 10) * np.ones(len(energy))
    # White noise would drown the weak bands of a sensor whose gains differ widely.
    if random.random() < (0.2 if energy.max() < 25 * np.median(energy) and energy.min() > 0.1 else 0.7):
        variance *= energy
    if random.random() < 0.25:
        variance *= np.exp(random.normal(0, 1, len(energy)))
    growing = random.uniform(0.3, 0.95) if random.random() < 0.25 else 0.0
    floor, slope = variance * (1 - growing), variance * growing / np.sqrt(energy + 1e-20)
    level = np.maximum(low, 0) * (slope / statistics.scale).astype(np.float32) + floor.astype(np.float32)
    noise = np.sqrt(level) * np.float32(statistics.scale) * random.standard_normal(low.shape, np.float32)
    known = {
        "variance": variance,
        "floor": floor,
        "slope": slope,
        "detail": statistics.detail + np.diag(variance),
        "bright": np.sqrt(statistics.bright**2 + variance.mean()),
    }
    return low + noise, statistics.replace(**{name: value.tolist() for name, value in known.items()})


def _fit_basis(missed: Floats, lengths: Floats, arrays: dict[str, Floats], noisy: bool) -> Floats | None:
    """The main directions of what the linear map misses."""
    errors = missed.astype(np.float64)
    size = np.median(np.linalg.norm(errors, axis=1)) if len(errors) else 0.0
    if size <= 1e-5 * np.linalg.norm(arrays["linear"].astype(np.float64)):
        return None
    errors *= lengths[:, None]
    if not noisy and "response" in arrays:
        # The correction must be invisible to the sensor, or the result would not give the input back.
        response = arrays["response"].astype(np.float64)
        errors -= errors @ response @ np.linalg.pinv(response, 1e-6)
    energies, axes = np.linalg.eigh(errors.T @ errors)
    axes = axes[:, energies > 1e-9 * energies[-1]].T[::-1][: WIDTH - 1]
    basis = np.zeros((WIDTH - 1, errors.shape[1]), np.float32)
    basis[: len(axes)] = axes * size
    return basis if len(axes) else None
