"""From the user's cubes to training examples: sample them, and mend or leave out what would mislead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.validity import Flags
from spectralift.errors import InvalidInput
from spectralift.learning.examples.examples import Examples, Findings
from spectralift.learning.examples.gaps import settle_gaps
from spectralift.learning.examples.layout import Layout, few_band_layout, many_band_layout, with_only
from spectralift.learning.examples.matching import match_sides
from spectralift.learning.examples.outliers import find_outliers
from spectralift.learning.examples.sources import aligned, folded, on_own_bands
from spectralift.learning.examples.tiles import Source, read_tiles
from spectralift.learning.examples.units import unit_factors
from spectralift.pairs.pair import DroppedBand, Side
from spectralift.progress import OnProgress
from spectralift.sensors.sensor import Sensor, sensor_response


@dataclass(frozen=True)
class _Sample:
    """Tiles with their gaps settled, in one unit."""

    sides: list[Floats]
    """The many-band side and any few-band side, each without its missing bands."""
    present: list[Flags]
    """Which bands each side has."""
    valid: Flags
    source: NDArray[np.intp]
    corner: NDArray[np.intp]
    outliers: int
    decisions: list[str]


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
    tables = frozenset(number for number, cube in enumerate(high) if cube.info.table)
    cubes, decisions = on_own_bands(high, layout)
    response: Floats | None = None
    label: str | None = None
    if sensor:
        sample = _sampled([[cube] for cube in cubes], layout, tables, random, on_progress)
        made = sensor_response(sensor, layout.side.wavelengths, sample.present[0])
        response = made.matrix[sample.present[0]]
        few, label, seen, valid = Side.seen_by(made), made.label, sample.sides[0] @ response, sample.valid
        decisions += sample.decisions
    else:
        twins = few_band_layout(low or (), high, layout)
        few_cubes, picked = on_own_bands(low or (), twins)
        sources, moved = aligned(
            cubes, few_cubes, list(zip(layout.names, twins.names, strict=True)), on_progress
        )
        sample = _sampled(sources, layout, tables, random, on_progress)
        names = [name.replace("hyperspectral cube", "pair") for name in layout.names]
        seen, valid, matched = match_sides(
            sample.sides[0], sample.sides[1], sample.valid, sample.source, names
        )
        few = _without_missing(twins.side, sample.present[1])
        decisions += picked + moved + sample.decisions + matched
    spectra, known = sample.sides[0], np.flatnonzero(sample.present[0])
    spectra[~valid] = seen[~valid] = np.nan
    used = np.flatnonzero(valid.any((1, 2)))
    kept = slice(None) if len(used) == len(valid) else used  # A slice copies no tile.
    examples = Examples(
        spectra[kept], seen[kept], valid[kept], sample.source[kept], sample.corner[kept], response, tables
    )
    pixels = examples.pixels(50_000, random)
    constant = [np.flatnonzero(np.ptp(side, axis=0) == 0) for side in pixels]
    many = layout.side.replace(
        missing=np.flatnonzero(~sample.present[0]).tolist(), constant=known[constant[0]].tolist()
    )
    found = Findings(
        many, few.replace(constant=constant[1].tolist()), label, sample.outliers, tuple(decisions)
    )
    return (examples if sensor else replace(examples, response=_exact_response(*pixels))), found


def _sampled(
    sources: Sequence[Source],
    layout: Layout,
    tables: frozenset[int],
    random: np.random.Generator,
    on_progress: OnProgress,
) -> _Sample:
    pictures = [list(map(folded, source)) if n in tables else source for n, source in enumerate(sources)]
    tiles = read_tiles(pictures, random, on_progress)
    bands, whole, filled = settle_gaps(tiles)
    starts = [0, layout.side.bands][: len(sources[0])]
    present = np.split(bands, starts[1:])
    sides = [
        _bands(tiles.values, start + np.flatnonzero(own)) for start, own in zip(starts, present, strict=True)
    ]
    valid, factors = _in_one_unit(sides, tiles.source, whole)
    decisions = [
        f"Bands that {layout.names[source]} lacks were predicted from its others: {count}."
        for source, count in filled.items()
    ] + [
        f"The values of {layout.names[source]} were divided by {factor:.5g}, to fit the others' units."
        for source, factor in enumerate(factors)
        if factor != 1
    ]
    return _Sample(
        sides, present, valid, tiles.source, tiles.corner, int(whole.sum() - valid.sum()), decisions
    )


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
