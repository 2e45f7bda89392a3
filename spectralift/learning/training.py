"""Train a pair: sample the cubes, learn the dictionaries, and fit what `linear` and `auto` need."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.basics import fit_basics
from spectralift.coding.cells import cut_cells, evenly
from spectralift.coding.noise import measure
from spectralift.coding.request import checked_sparsity
from spectralift.cubes.cube import Cube, Floats, as_cube
from spectralift.cubes.sensors import Sensor
from spectralift.learning.dictionaries import learn_pair
from spectralift.learning.examples import gather_examples
from spectralift.learning.request import check_training
from spectralift.pair import CLEAN_BELOW, Pair, PairRecord, coherence
from spectralift.progress import OnProgress, ignore_progress

Cubes = Cube | Sequence[Cube | ArrayLike] | ArrayLike


def train(
    high: Cubes,
    low: Cubes | None = None,
    *,
    sensor: Sensor | Mapping[str, Any] | str | None = None,
    method: str = "tv-admm",
    on_progress: OnProgress = ignore_progress,
    **params: Any,
) -> Pair:
    """Learn a pair from many-band cubes and either their few-band twins or a sensor.

    Cubes are (rows, columns, bands), alone or in lists. `sensor` is a built-in name or a `Sensor`'s fields.
    """
    many, few = _listed(high), None if low is None else _listed(low)
    seen_by = (
        None if sensor is None else Sensor.parse({"name": sensor} if isinstance(sensor, str) else sensor)
    )
    infos = None if few is None else [cube.info for cube in few]
    parsed = check_training([cube.info for cube in many], infos, seen_by, method, params)
    random = np.random.default_rng(parsed.seed)
    examples, bands = gather_examples(many, few, seen_by, random, on_progress)
    parsed = parsed.replace(sparsity=checked_sparsity(parsed.sparsity, bands.low.bands, parsed.atoms))
    patches = examples.patches(parsed.patches, parsed.block_size, random)
    noise = tuple(_noise(side) for side in patches)
    high_atoms, low_atoms, objectives = learn_pair(*patches, method, parsed, noise, on_progress)
    arrays = fit_basics(*examples.pixels(200_000, random), response=examples.response)
    known = np.setdiff1d(np.arange(bands.high.bands), bands.high.missing)
    whole = np.eye(bands.high.bands, dtype=np.float32)[known]
    arrays["linear"] = arrays["linear"] @ whole
    record = PairRecord(
        atoms=parsed.atoms,
        low=bands.low,
        high=bands.high,
        coherence=coherence(low_atoms),
        method=method,
        params=parsed.model_dump(mode="json"),
        sensor=bands.sensor,
        clean_below=3e-4,
        history={"dictionary": objectives},
    )
    return Pair(whole.T @ high_atoms, np.ascontiguousarray(low_atoms), record, arrays)


def _listed(cubes: Cubes) -> list[Cube]:
    several = isinstance(cubes, Sequence) or (isinstance(cubes, np.ndarray) and cubes.ndim == 4)
    return [as_cube(cube) for cube in cubes] if several else [as_cube(cubes)]  # type: ignore[union-attr, arg-type]


def _noise(patches: Floats) -> Floats:
    cells = cut_cells(patches)
    statistics = measure(cells[evenly(len(cells), 9000)])
    return (statistics.noise * (statistics.share > 5 * CLEAN_BELOW)).astype(np.float32)
