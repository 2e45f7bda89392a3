"""From the user's cubes to training examples: sample them, and mend or leave out what would mislead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Cube, CubeInfo, Floats
from spectralift.cubes.validity import Flags
from spectralift.errors import InvalidInput
from spectralift.learning.examples.examples import Examples, Findings
from spectralift.learning.examples.gaps import settle_gaps
from spectralift.learning.examples.layout import Layout, few_band_layout, many_band_layout
from spectralift.learning.examples.matching import match_sides
from spectralift.learning.examples.noisy_bands import without_noisy_bands
from spectralift.learning.examples.outliers import find_outliers
from spectralift.learning.examples.sources import aligned, folded, glimpse, on_own_bands, own_order
from spectralift.learning.examples.tiles import Source, read_tiles
from spectralift.pairs.pair import DroppedBand, Side
from spectralift.progress import OnProgress
from spectralift.sensors.sensor import Sensor, sensor_response
from spectralift.survey.cells import evenly
from spectralift.survey.examples import example_units

_JUDGED_PIXELS, _FITTED_PIXELS = 2000, 8000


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
    white: float
    outliers: int
    decisions: list[str]


def gather_examples(
    high: Sequence[Cube],
    low: Sequence[Cube] | None,
    sensor: Sensor | None,
    random: np.random.Generator,
    on_progress: OnProgress,
    wavelengths: Sequence[float] | None = None,
) -> tuple[Examples, Findings]:
    """Sample real pairs, or many-band cubes and what the sensor would see of them."""
    layout = many_band_layout(high, wavelengths)
    twins = few_band_layout(low, high, layout) if low else None
    many, few = ([(cube, glimpse(cube)) for cube in side] for side in (high, low or ()))
    order, decisions, cubes = own_order(many, few), [], []
    layout = layout.in_order(order)
    for number, name in zip(order, layout.names, strict=True):
        cube, said = without_noisy_bands(*many[number], name)
        cubes.append(cube)
        decisions += said
    tables = frozenset(number for number, cube in enumerate(cubes) if cube.info.table)
    cubes, resampled = on_own_bands(cubes, layout)
    decisions += resampled
    label = light = None
    if twins:
        twins = twins.in_order(order)
        few_cubes, picked = on_own_bands([few[number][0] for number in order], twins)
        names = list(zip(layout.names, twins.names, strict=True))
        # Pairs that were simulated have no shift, exposure or mismatch, which take long to look for.
        real = _exact_response([seen for _, seen in many], [seen for _, seen in few]) is None
        for shifted in (True,) if real else (False, True):
            sources, moved = aligned(cubes, few_cubes, names, shifted, on_progress)
            sample = _sampled(sources, layout, tables, random, on_progress)
            if (response := _response_throughout(sample)) is not None:
                break
        seen, valid, matched = sample.sides[1], sample.valid, list[str]()
        if response is None:
            pairs = [name.replace("hyperspectral cube", "pair") for name in layout.names]
            seen, valid, matched = match_sides(sample.sides[0], seen, valid, sample.source, pairs)
        side = _without_missing(twins.side, sample.present[1])
        decisions += picked + moved + sample.decisions + matched
    else:
        assert sensor
        sample = _sampled([[cube] for cube in cubes], layout, tables, random, on_progress)
        made = sensor_response(sensor, layout.side.wavelengths, sample.present[0])
        response, label, light = made.matrix[sample.present[0]], made.label, made.light
        side, seen, valid = Side.seen_by(made), sample.sides[0] @ response, sample.valid
        decisions += sample.decisions
    spectra, known = sample.sides[0], np.flatnonzero(sample.present[0])
    spectra[~valid] = seen[~valid] = np.nan
    used = np.flatnonzero(valid.any((1, 2)))
    kept = slice(None) if len(used) == len(valid) else used  # A slice copies no tile.
    examples = Examples(
        spectra[kept], seen[kept], valid[kept], sample.source[kept], sample.corner[kept], response, tables
    )
    pixels = examples.pixels(50_000, random)
    constant = [np.flatnonzero(np.ptp(side, axis=0) == 0) for side in pixels]
    missing = np.flatnonzero(~sample.present[0]).tolist()
    sides = (
        layout.side.replace(missing=missing, constant=known[constant[0]].tolist()),
        side.replace(constant=constant[1].tolist()),
    )
    found = Findings(*sides, label, light, sample.white, sample.outliers, tuple(decisions))
    if response is None:  # It may show now that what did not match has gone.
        examples = replace(examples, response=_exact_response(pixels[:1], pixels[1:]))
    return examples, found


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
    valid = whole
    for side in sides:
        valid = valid & ~find_outliers(side, tiles.source, valid)
    factors, white = _in_one_unit(sides, tiles.source, valid, [source[0].info for source in sources])
    strays = np.bincount(tiles.source, (whole & ~valid).sum((1, 2)), len(sources)).astype(int)
    decisions = []
    for source, name in enumerate(layout.names):
        if source in filled:
            decisions.append(f"Bands that {name} lacks were predicted from its others: {filled[source]}.")
        if strays[source]:
            decisions.append(f"Pixels of {name} were left out as stray values or fill: {strays[source]}.")
        if (factor := factors[source]) != 1:
            decisions.append(f"The values of {name} were divided by {factor:.5g}, to fit the others' units.")
    return _Sample(sides, present, valid, tiles.source, tiles.corner, white, int(strays.sum()), decisions)


def _bands(values: Floats, bands: NDArray[np.intp]) -> Floats:
    """A view if the bands are a run, since tiles are most of what training holds in memory."""
    if not len(bands):
        raise InvalidInput("Every band on one side of the examples is no-data.", "no_valid_pixels")
    return (
        values[..., bands[0] : bands[-1] + 1] if bands[-1] - bands[0] < len(bands) else values.take(bands, 3)
    )


def _in_one_unit(
    sides: Sequence[Floats], source: NDArray[np.intp], valid: Flags, infos: Sequence[CubeInfo]
) -> tuple[NDArray[np.float64], float]:
    """Scale the tiles in place. Gives each source's divisor, and the value of a reflectance of 1."""
    pixels, samples = sides[0].reshape(-1, sides[0].shape[3]), []
    for number in range(len(infos)):
        own = np.flatnonzero(source == number)
        tiles, places = np.nonzero(valid[own].reshape(len(own), valid[0].size))
        samples.append(pixels[(own[tiles] * valid[0].size + places)[evenly(len(tiles), _JUDGED_PIXELS)]])
    factors, white = example_units(samples, infos)
    # Scaling both sides alike changes nothing about how one follows from the other.
    for side, tile in product(sides, np.flatnonzero(factors[source] != 1)):
        side[tile] /= np.float32(factors[source[tile]])
    return factors, white


def _without_missing(side: Side, present: Flags) -> Side:
    names = side.band_names or (None,) * side.bands
    return side.only(np.flatnonzero(present).tolist()).replace(
        dropped=[
            DroppedBand(index=band, name=names[band], reason="no-data in every training cube")
            for band in np.flatnonzero(~present).tolist()
        ],
    )


def _response_throughout(sample: _Sample) -> Floats | None:
    """The exact response, if there is one that every pixel follows."""
    places = np.argwhere(sample.valid)
    at = tuple(places[evenly(len(places), _FITTED_PIXELS)].T)
    response = _exact_response([sample.sides[0][at]], [sample.sides[1][at]])
    if response is None:
        return None
    limit = 1e-3 * np.abs(sample.sides[1][at]).max(0)
    tiles = zip(*sample.sides, sample.valid, strict=True)
    return (
        None
        if any((np.abs(many @ response - few) > limit)[own].any() for many, few, own in tiles)
        else response
    )


def _exact_response(high: Sequence[Floats], low: Sequence[Floats]) -> Floats | None:
    """The response behind pairs that were simulated, which least squares recovers without error.

    Each pair's sides are (pixels, bands).
    """
    if len({(len(a) - len(b), a.shape[1], b.shape[1]) for a, b in zip(high, low, strict=True)}) > 1:
        return None
    many, few = np.concatenate(high, dtype=np.float64), np.concatenate(low, dtype=np.float64)
    if len(many) != len(few) or len(many) < 4 * many.shape[1] or not np.isfinite(many.sum() + few.sum()):
        return None
    response = np.linalg.lstsq(many, few, rcond=1e-6)[0]
    exact = np.linalg.norm(many @ response - few, axis=0) <= 1e-5 * np.linalg.norm(few, axis=0)
    return response.astype(np.float32) if exact.all() else None
