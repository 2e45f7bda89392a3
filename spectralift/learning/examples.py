"""Training examples: tiles of both sides with the same pixels masked, and a record of their bands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.sensors import Sensor, sensor_response
from spectralift.errors import InvalidInput
from spectralift.learning.gaps import settle_gaps
from spectralift.learning.layout import few_band_layout, many_band_layout, with_only
from spectralift.learning.outliers import find_outliers
from spectralift.learning.pairs.matching import match_sides
from spectralift.learning.sources import aligned, folded, on_own_bands
from spectralift.learning.tiles import Source, read_tiles
from spectralift.learning.units import unit_factors
from spectralift.pair import DroppedBand, Side
from spectralift.progress import OnProgress

Flags = NDArray[np.bool_]
_PIXEL_VALUES, _PATCH_VALUES = 8 << 20, 24 << 20
"""The most values in one sample. Fits hold several copies, which must not grow with the number of bands."""


@dataclass(frozen=True)
class Examples:
    high: Floats
    """(tiles, rows, columns, many bands that are not missing), NaN where masked."""
    low: Floats
    """(tiles, rows, columns, few bands), NaN at the same pixels."""
    chosen: Flags
    """(tiles, rows, columns): the valid pixels to learn from. The others serve as their surroundings."""
    source: NDArray[np.intp]
    corner: NDArray[np.intp]
    response: Floats | None
    """(many bands, few bands) such that low = high @ response, if there is one."""
    tables: frozenset[int] = frozenset()
    """The sources that are tables. Their tiles' pixels are samples, and not neighbours."""

    def only(self, chosen: Flags) -> "Examples":
        return replace(self, chosen=chosen)

    def pixels(self, most: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Up to `most` chosen pixels of the many-band and of the few-band side, as (pixels, bands)."""
        where, most = np.flatnonzero(self.chosen), min(most, _PIXEL_VALUES // self.high.shape[3])
        if len(where) > most:
            where = np.sort(random.choice(where, most, replace=False))
        return self.high.reshape(-1, self.high.shape[3])[where], self.low.reshape(-1, self.low.shape[3])[
            where
        ]

    def patches(self, count: int, side: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Distinct patches of both sides with up to count·side² chosen pixels in all, NaN at the others."""
        tiles, rows, columns = self.chosen.shape
        only_tables = self.tables.issuperset(self.source.tolist())
        height, width = (1, 1) if only_tables else (min(side, rows), min(side, columns))
        side = min(side, 4) if only_tables else side
        tops, lefts = (np.minimum(np.arange(0, n, k), n - k) for n, k in ((rows, height), (columns, width)))
        tile, top, left = (axis.reshape(-1, 1, 1) for axis in np.meshgrid(np.arange(tiles), tops, lefts))
        down, across = np.ogrid[:height, :width]
        sizes = self.chosen[tile, top + down, left + across].sum((1, 2))
        most = min(count * side * side, _PATCH_VALUES // (self.high.shape[3] + self.low.shape[3]))
        order = random.permutation(np.flatnonzero(sizes))[: -(-most // (height * width))]
        index = tile[order], top[order] + down, left[order] + across
        high, low, masked = self.high[index], self.low[index], ~self.chosen[index]
        # A table's sample has no neighbours, so its patch is that sample throughout.
        for patch in np.flatnonzero(np.isin(self.source[tile[order, 0, 0]], list(self.tables))):
            sample = tuple(random.choice(np.argwhere(~masked[patch])))
            high[patch], low[patch] = high[patch][sample], low[patch][sample]
        high[masked] = low[masked] = np.nan
        return high, low


@dataclass(frozen=True)
class Findings:
    high: Side
    low: Side
    sensor: str | None
    outliers: int
    decisions: tuple[str, ...] = ()


def gather_examples(
    high: Sequence[Cube],
    low: Sequence[Cube] | None,
    sensor: Sensor | None,
    random: np.random.Generator,
    on_progress: OnProgress,
    grid: Sequence[float] | None = None,
) -> tuple[Examples, Findings]:
    """Sample real pairs, or many-band cubes and what the sensor would see of them."""
    layout = many_band_layout(high, grid)
    cubes, decisions = on_own_bands(high, layout)
    sources: list[Source] = [[cube] for cube in cubes]
    if low:
        twins = few_band_layout(low, high, layout)
        few_cubes, picked = on_own_bands(low, twins)
        sources, moved = aligned(
            cubes, few_cubes, list(zip(layout.names, twins.names, strict=True)), on_progress
        )
        decisions += picked + moved
    tables = frozenset(number for number, cube in enumerate(high) if cube.info.table)
    sources = [list(map(folded, source)) if n in tables else source for n, source in enumerate(sources)]
    tiles = read_tiles(sources, random, on_progress)
    present, whole, filled = settle_gaps(tiles)
    decisions += [
        f"Bands that {layout.names[source]} lacks were predicted from its others: {count}."
        for source, count in filled.items()
    ]
    usable, bands = np.split(present, [layout.side.bands])
    sides = [_bands(tiles.values, np.flatnonzero(usable))]
    sides += [_bands(tiles.values, len(usable) + np.flatnonzero(bands))] if low else []
    valid, factors = _in_one_unit(sides, tiles.source, whole)
    decisions += [
        f"The values of {layout.names[source]} were divided by {factor:.5g}, to fit the others' units."
        for source, factor in enumerate(factors)
        if factor != 1
    ]
    outliers = int(whole.sum() - valid.sum())
    response: Floats | None
    if sensor is None:
        names = [name.replace("hyperspectral cube", "pair") for name in layout.names]
        seen, valid, matched = match_sides(sides[0], sides[1], valid, tiles.source, names)
        decisions += matched
        few, label, response = _without_missing(twins.side, bands), None, None
    else:
        made = sensor_response(sensor, layout.side.wavelengths, usable)
        few, label, response = Side.seen_by(made), made.label, made.matrix[usable]
        seen = sides[0] @ response
    sides[0][~valid] = seen[~valid] = np.nan
    kept = _as_index(valid.any((1, 2)))
    examples = Examples(
        sides[0][kept], seen[kept], valid[kept], tiles.source[kept], tiles.corner[kept], response, tables
    )
    sample = examples.pixels(50_000, random)
    constant = [np.ptp(side, axis=0) == 0 for side in sample]
    many = layout.side.replace(
        missing=np.flatnonzero(~usable).tolist(), constant=np.flatnonzero(usable)[constant[0]].tolist()
    )
    few = few.replace(constant=np.flatnonzero(constant[1]).tolist())
    if response is None:
        examples = replace(examples, response=_exact_response(*sample))
    return examples, Findings(many, few, label, outliers, tuple(decisions))


def _as_index(kept: Flags) -> Flags | slice:
    return slice(None) if kept.all() else kept


def _bands(values: Floats, bands: NDArray[np.intp]) -> Floats:
    """A view if the bands are a run, since tiles are most of what training holds in memory."""
    if not len(bands):
        raise InvalidInput("Every band on one side of the examples is no-data.", "no_valid_pixels")
    return (
        values[..., bands[0] : bands[-1] + 1] if bands[-1] - bands[0] < len(bands) else values.take(bands, 3)
    )


def _in_one_unit(
    sides: Sequence[Floats], source: NDArray[np.intp], valid: Flags
) -> tuple[Flags, NDArray[np.float64]]:
    """Scale the tiles in place. Gives the pixels that are not outliers, and each source's divisor."""
    for side in reversed(sides):
        stray, levels = find_outliers(side, source, valid)
        valid = valid & ~stray
    factors = unit_factors(levels)
    # Scaling both sides alike changes nothing about how one follows from the other.
    for side, tile in product(sides, np.flatnonzero(factors[source] != 1)):
        side[tile] /= np.float32(factors[source[tile]])
    return valid, factors


def _without_missing(side: Side, present: Flags) -> Side:
    names = side.band_names or (None,) * side.bands
    return with_only(side, np.flatnonzero(present).tolist()).replace(
        dropped=[
            DroppedBand(index=band, name=names[band], reason="no-data in every training cube")
            for band in np.flatnonzero(~present).tolist()
        ],
    )


def _exact_response(high: Floats, low: Floats) -> Floats | None:
    """The response behind pairs that were simulated, which least squares recovers without error."""
    if len(high) < 4 * high.shape[1]:
        return None
    many, few = high.astype(np.float64), low.astype(np.float64)
    response = np.linalg.lstsq(many, few, rcond=1e-6)[0]
    exact = np.linalg.norm(many @ response - few, axis=0) <= 1e-5 * np.linalg.norm(few, axis=0)
    return response.astype(np.float32) if exact.all() else None
