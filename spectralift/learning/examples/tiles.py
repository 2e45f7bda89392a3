"""Read as many tiles of the training cubes as fit in memory, evenly from each cube."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Cube, Floats
from spectralift.errors import InvalidInput
from spectralift.progress import OnProgress, Progress
from spectralift.rounding import ceil_div

SIDE = 64
_MOST_VALUES = 64 << 20
"""256 MiB as float32."""

Source = Sequence[Cube]
"""The sides of one scene, on the same pixels."""


@dataclass(frozen=True)
class Tiles:
    values: Floats
    """(tiles, rows, columns, bands of every cube of a source), NaN at no-data and padding."""
    source: NDArray[np.intp]
    """Which source each tile is from."""
    corner: NDArray[np.intp]
    """(tiles, 2): each tile's first row and column."""


def read_tiles(sources: Sequence[Source], random: np.random.Generator, on_progress: OnProgress) -> Tiles:
    sizes = np.array([source[0].shape[:2] for source in sources])
    height, width = ceil_div(sizes, ceil_div(sizes, SIDE)).max(0).tolist()
    bands = sum(cube.shape[2] for cube in sources[0])
    grids = ceil_div(sizes, np.array([height, width]))
    most = max(1, min(int(grids.prod(1).sum()), _MOST_VALUES // (height * width * bands)))
    # Each source offers its tiles in random order, and the sources take turns.
    offers = np.concatenate(
        [
            np.column_stack(
                [random.permutation(grid.prod()), np.full(grid.prod(), n), *np.indices(grid).reshape(2, -1)]
            )
            for n, grid in enumerate(grids)
        ]
    )
    offers = offers[np.lexsort((random.random(len(offers)), offers[:, 0])), 1:] * (1, height, width)
    values = np.empty((most, height, width, bands), np.float32)
    kept: list[list[int]] = []
    while len(offers) and len(kept) < most:
        batch, offers = offers[: most - len(kept)], offers[most - len(kept) :]
        # In file order, since a compressed file decodes whole blocks.
        for number, top, left in sorted(batch.tolist()):
            if _read(sources[number], top, left, values[len(kept)]):
                kept.append([number, top, left])
                if len(kept) % 64 == 0:
                    on_progress(Progress(stage="sampling", done=len(kept), total=most))
    if not kept:
        raise InvalidInput("The training cubes are wholly no-data.", "no_valid_pixels")
    places = np.array(kept)
    return Tiles(values[: len(kept)], places[:, 0], places[:, 1:])


def _read(source: Source, top: int, left: int, tile: Floats) -> bool:
    """Fill a tile, and tell whether every cube has something in it."""
    start = 0
    for cube in source:
        rows, columns, bands = cube.shape
        window = slice(top, min(top + tile.shape[0], rows)), slice(left, min(left + tile.shape[1], columns))
        values = cube.values(*window)
        finite = np.isfinite(values)
        if not finite.any():
            return False
        part = tile[..., start : start + bands]
        if values.shape != part.shape:
            part[:] = np.nan
        part[: values.shape[0], : values.shape[1]] = (
            values if finite.all() else np.where(finite, values, np.nan)
        )
        start += bands
    return True
