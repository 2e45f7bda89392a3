"""An even, deterministic sample of a cube, from which its whole-cube statistics come."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import ALL, Cube, Doubles, Floats
from spectralift.errors import InvalidInput
from spectralift.rounding import ceil_div

Flags = NDArray[np.bool_]
SIDE = 4
"""A cell's side in pixels."""
_MOST_CELLS = 2048
_MOST_BANDS = 24
"""With more, the sample has fewer cells, down to the two a band that an estimate of the noise takes."""
_MOST_VALUES = 48 << 20
"""That are read for the sample."""
_FAR = 100
"""Times what 97% of cells stay below."""
_BLACK = 30
"""A cell is black ground if the bright ones are so many times as bright."""
_JUDGED = 48
_READS = 16
"""Runs of rows that the sample comes from: a compressed file decodes whole blocks for each."""


def sample_cells(cube: Cube, bands: Sequence[int]) -> Floats:
    """Physical values of up to 2,048 typical cells, as (cells, 16, bands).

    Masked pixels are NaN. Raises `InvalidInput` if one of the bands is wholly no-data.
    """
    rows, columns, _ = cube.shape
    across, down = ceil_div(columns, SIDE), ceil_div(rows, SIDE)
    most = min(_MOST_CELLS, max(_MOST_CELLS * _MOST_BANDS // len(bands), 2 * len(bands)))
    if across * down > most:
        cells = typical(cut_cells(_mosaic(cube, across, down, most).values(bands=bands)))
        if len(cells) >= max(most // 8, min(len(bands), most // 2)):
            return cells
    return _scan(cube, bands, most)


class Sample(NamedTuple):
    """The little of a cube by which its readings are judged."""

    pixels: Doubles
    """(pixels, bands): the means of some lit cells, which have a quarter of the noise."""
    bright: float
    """The root mean square of a bright pixel."""
    top: float
    """The largest value, but for a few."""
    whole: bool
    """Whether the values are whole numbers."""
    cells: Floats
    """All that was read, lit or not."""

    @property
    def floor(self) -> float:
        """The least value that is not fill."""
        return float(np.fmin.reduce(self.cells, None, where=self.cells != 0, initial=np.inf))


def summarise(cells: Floats, lit: Flags) -> Sample | None:
    """Of (cells, pixels, bands), of which some are `lit`. None if they are all zero."""
    some = cells[lit_cells(lit, 4 * _JUDGED)]
    # A pixel of zeros is fill.
    valid = (some.any(2) & np.isfinite(some[..., 0]))[..., None]
    some = np.where(valid, some, np.float64(0))
    means = np.einsum("cpb->cb", some) / np.maximum(valid.sum(1), 1)
    if not (filled := means.any(1)).any():
        return None
    sizes = np.sort(np.sqrt(np.square(means[filled]).mean(1)))
    tops = np.sort(np.abs(some).reshape(len(some), -1).max(1)[filled])
    bright, top = (float(values[len(values) * 98 // 100]) for values in (sizes, tops))
    return Sample(means[filled][evenly(len(sizes), _JUDGED)], bright, top, are_whole(some), cells)


def are_whole(cells: NDArray[np.floating]) -> bool:
    return not np.any(cells[evenly(len(cells), 64), 0] % 1 > 0)


def brightness(cells: Floats) -> Doubles:
    """The root mean square of each of (cells, pixels, bands), which are NaN at masked pixels."""
    flat = cells.reshape(len(cells), cells.shape[1] * cells.shape[2])
    with np.errstate(over="ignore"):
        energies = np.vecdot(flat, flat).astype(np.float64) / flat.shape[1]
    again = ~(np.isfinite(energies) & (energies > 1e-30))
    if again.any():
        energies[again] = np.nanmean(np.square(flat[again], dtype=np.float64), 1)
    return np.sqrt(energies)


def is_lit(sizes: Doubles, most: float = np.inf) -> Flags:
    """Which cells are no black ground, by their brightness. Past `most`, a lamp makes nothing look darker."""
    rank = len(sizes) - 1 - min(len(sizes) // 100, 3)
    return sizes >= min(np.partition(sizes, rank)[rank], most) / _BLACK if len(sizes) else sizes > 0


def cut_cells(values: Floats) -> Floats:
    """Cut (..., rows, columns, bands) into (cells, 16, bands), padding the edges with NaN."""
    rows, columns, bands = values.shape[-3:]
    values = values.reshape(-1, rows, columns, bands)
    if rows % SIDE or columns % SIDE:
        values = np.pad(
            values, [(0, 0), (0, -rows % SIDE), (0, -columns % SIDE), (0, 0)], constant_values=np.nan
        )
    grid = values.reshape(-1, SIDE, values.shape[2] // SIDE, SIDE, bands)
    return grid.swapaxes(1, 2).reshape(-1, SIDE * SIDE, bands)


def evenly(count: int, most: int) -> NDArray[np.intp]:
    """Up to `most` indices spread over `range(count)`."""
    taken = min(count, most)
    return (2 * np.arange(taken) + 1) * count // (2 * max(taken, 1))


def lit_cells(lit: Flags, most: int) -> NDArray[np.intp]:
    return np.flatnonzero(lit)[evenly(int(lit.sum()), most)]


def _mosaic(cube: Cube, across: int, down: int, most: int) -> Cube:
    """The cube's stored values on a sparse grid of whole cells."""
    chosen = evenly(across, most // min(down, 4 * _READS))
    run = ceil_div(min(down, most // len(chosen)), _READS)
    tops = (SIDE * run * evenly(ceil_div(down, run), _READS)).tolist()
    if len(tops) * min(SIDE * run, cube.shape[0]) * cube.shape[1] * cube.shape[2] <= _MOST_VALUES:
        spans = [(ALL, (SIDE * chosen[:, None] + np.arange(SIDE)).ravel())]
    else:  # Whole rows would be too much to read, so the cells come from a few runs of columns as well.
        width = SIDE * ceil_div(len(chosen), _READS)
        lefts = (width * evenly(ceil_div(cube.shape[1], width), _READS)).tolist()
        spans = [(slice(left, left + width), np.arange(width)) for left in lefts]

    def gather(raster: Any) -> NDArray[Any]:
        def row(top: int) -> NDArray[Any]:
            parts = ((raster[top : top + SIDE * run, span], taken) for span, taken in spans)
            return np.hstack([part.take(taken[taken < part.shape[1]], 1) for part, taken in parts])

        return np.concatenate([row(top) for top in tops])

    data = gather(cube.data)
    mask = None if cube.mask is None else gather(cube.mask)
    return Cube(data, cube.info.model_copy(update={"shape": data.shape}), mask)


def _scan(cube: Cube, bands: Sequence[int], most: int) -> Floats:
    """Look at every pixel: for a small cube, and for one that is nearly all no-data."""
    seen = np.zeros(len(bands), bool)
    parts = []
    for rows in cube.strips():
        values = cube.values(rows, bands=bands)
        if not seen.all():
            seen |= np.isfinite(values).any((0, 1))
        cells = typical(cut_cells(values))
        parts.append(cells[evenly(len(cells), most)])
    if seen.any() and not seen.all():
        empty = ", ".join(str(band) for band, found in zip(bands, seen, strict=True) if not found)
        raise InvalidInput(
            f"Band {empty} of the cube (counted from 0) is wholly no-data, and the pair needs it. "
            "Train a pair without that band.",
            "band_mismatch",
        )
    cells = np.concatenate(parts)
    return typical(cells[evenly(len(cells), most)])


def typical(cells: Floats) -> Floats:
    """The cells that describe the scene, with NaN at masked pixels: not empty ones, stray values or fill.

    Fill that nobody flagged has one value throughout a cell. It is kept only where there is nothing else.
    """
    cells = _without_ragged_fill(cells)
    flat = cells.reshape(len(cells), cells.shape[1] * cells.shape[2])
    least, most = flat.min(1), flat.max(1)
    if not np.isfinite([least, most]).all():
        valid = np.logical_and.reduce(np.isfinite(cells), 2)
        cells = np.where(valid[..., None], cells, np.float32(np.nan))[valid.any(1)]
        least, most = np.fmin.reduce(cells, (1, 2)), np.fmax.reduce(cells, (1, 2))
    sizes, varied = np.maximum(most, -least), least != most
    if not varied.any():
        return cells
    far = sizes / _FAR > np.sort(sizes[varied])[(varied.sum() - 1) * 97 // 100]
    # An object on a black ground is as far from the rest as a stray value, but it fills its cells.
    far[far] = sizes[far] / _FAR > np.fmin.reduce(np.abs(cells[far]).max(2), 1)
    kept = varied & ~far
    return cells if kept.all() else cells[kept]


def _without_ragged_fill(cells: Floats) -> Floats:
    """Fill at the edge of a scene shares its cells. It has one value in every band, far from the scene's."""
    flat = (cells[..., 0] == cells[..., -1]) & (cells[..., 0] != 0)
    flat[flat] = np.ptp(cells[flat], axis=1) == 0
    scene = cells[~flat.any(1), 0] if flat.any() else np.empty(0)
    if not len(sizes := np.abs(scene[np.isfinite(scene) & (scene != 0)])):
        return cells
    level, value = np.quantile(sizes, 0.99, method="lower"), cells[..., 0]
    fill = flat & ((value < -level) | (value > 4 * level))
    return np.where(fill[..., None], np.float32(np.nan), cells)
