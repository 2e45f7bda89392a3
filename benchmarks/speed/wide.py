"""Every method on shapes that nothing was tuned to, on one thread and on all, and on ten times the pixels."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

import spectralift
from benchmarks.cave import add_noise, tiled
from benchmarks.papers.protocol import few_bands
from benchmarks.speed.workload import SIDE, Workload
from spectralift.kernels.threads import thread_count
from spectralift.pairs.pair import Pair

METHODS = {
    "omp": ("omp", False),
    "block": ("block", False),
    "block-tv, 20 dB": ("block-tv", True),
    "linear": ("linear", False),
    "auto": ("auto", False),
    "auto, 20 dB": ("auto", True),
}
Line = tuple[str, list[str]]
Array = NDArray[Any]


def _seconds(
    work: Workload, clean: Array, pair: Pair, stored: Callable[[Array], Array] = np.asarray, **params: Any
) -> Array:
    """Each method's time for a million pixels; NaN for a method that does not take `params`."""
    cubes, times = [stored(clean), stored(add_noise(clean, 20))], []
    for method, noisy in METHODS.values():
        task = partial(spectralift.reconstruct, cubes[noisy], pair, method, **params)
        times.append(np.nan if params and not method.startswith("block") else work.best(task))
    return np.array(times) * 1e6 / (clean.shape[0] * clean.shape[1])


def _milliseconds(case: str, seconds: Array) -> Line:
    return case, ["" if np.isnan(time) else f"{1000 * time:.0f} ms" for time in seconds]


def _ratios(case: str, ratios: Array) -> Line:
    return case, [f"{ratio:.2f}×" for ratio in ratios]


def bands(work: Workload) -> Iterator[Line]:
    enmap = spectralift.read(work.data / "remote/enmap_potsdam.h5").values()
    for count, cubes in (3, work.training_scenes[:4]), (4, [enmap[..., :100]]), (13, [enmap]):
        high = cubes[0].shape[2]
        few = [cube[..., np.linspace(2, high - 3, count, dtype=int)] for cube in cubes]
        pair = spectralift.train(cubes, few, iterations=2, network_steps=200)
        yield _milliseconds(f"{count} → {high} bands", _seconds(work, tiled(few, 500, 1000), pair))


def atoms(work: Workload) -> Iterator[Line]:
    cubes = work.training_scenes
    for count in (64, 4096):
        pair = spectralift.train(
            cubes, [*map(few_bands, cubes)], atoms=count, iterations=2, network_steps=200
        )
        yield _milliseconds(f"{count} atoms", _seconds(work, work.clean[:500], pair))


def sizes(work: Workload) -> Iterator[Line]:
    for rows, columns in (SIDE, SIDE), (997, 1013), (7, 100_003), (100_003, 7), (256, 256):
        cube = tiled([work.clean], rows, columns)
        yield _milliseconds(f"{rows}×{columns} pixels", _seconds(work, cube, work.pair))


def blocks(work: Workload) -> Iterator[Line]:
    for size in (3, 7, 32, 64, "adaptive"):
        yield _milliseconds(f"block_size {size}", _seconds(work, work.clean, work.pair, block_size=size))


def storage(work: Workload) -> Iterator[Line]:
    forms: dict[str, Callable[[Array], Array]] = {
        "uint16": lambda cube: (cube.clip(0) * 4095).astype(np.uint16),
        "bands first": lambda cube: np.moveaxis(np.moveaxis(cube, 2, 0).copy(), 0, 2),
        "half no-data": lambda cube: np.where(np.tri(SIDE, dtype=bool)[..., None], cube, np.float32(np.nan)),
    }
    for name, stored in forms.items():
        yield _milliseconds(name, _seconds(work, work.clean, work.pair, stored))


def threads(work: Workload) -> Iterator[Line]:
    with patch.dict(os.environ, SPECTRALIFT_THREADS="1"):
        alone = _seconds(work, work.clean, work.pair)
    yield _ratios(
        f"Speed-up from 1 thread to {thread_count()}", alone / _seconds(work, work.clean, work.pair)
    )


def growth(work: Workload) -> Iterator[Line]:
    large = _seconds(work, tiled([work.clean], 4 * SIDE, 5 * SIDE // 2), work.pair)
    yield _ratios("Time a pixel, at ten times the pixels", large / _seconds(work, work.clean, work.pair))


ROWS = {row.__name__: row for row in (sizes, bands, atoms, blocks, storage, threads, growth)}
