"""Training examples: tiles of both sides with the same pixels masked, and a record of their bands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.sensors import Sensor, sensor_response
from spectralift.errors import InvalidInput
from spectralift.learning.outliers import tame
from spectralift.learning.request import common_bands
from spectralift.learning.tiles import Tiles, read_tiles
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
        height, width = min(side, rows), min(side, columns)
        tops, lefts = (np.minimum(np.arange(0, n, k), n - k) for n, k in ((rows, height), (columns, width)))
        tile, top, left = (axis.reshape(-1, 1, 1) for axis in np.meshgrid(np.arange(tiles), tops, lefts))
        down, across = np.ogrid[:height, :width]
        sizes = self.chosen[tile, top + down, left + across].sum((1, 2))
        most = min(count * side * side, _PATCH_VALUES // (self.high.shape[3] + self.low.shape[3]))
        order = random.permutation(np.flatnonzero(sizes))[: -(-most // (height * width))]
        index = tile[order], top[order] + down, left[order] + across
        high, low, masked = self.high[index], self.low[index], ~self.chosen[index]
        high[masked] = low[masked] = np.nan
        return high, low


@dataclass(frozen=True)
class Findings:
    high: Side
    low: Side
    sensor: str | None
    outliers: int


def gather_examples(
    high: Sequence[Cube],
    low: Sequence[Cube] | None,
    sensor: Sensor | None,
    random: np.random.Generator,
    on_progress: OnProgress,
) -> tuple[Examples, Findings]:
    """Sample real pairs, or many-band cubes and what the sensor would see of them."""
    many, picks = common_bands([cube.info for cube in high], "Hyperspectral")
    sources = [[entry] for entry in zip(high, picks, strict=True)]
    if low is not None:
        few, picks = common_bands([cube.info for cube in low], "Few-band")
        sources = [
            [*source, entry] for source, entry in zip(sources, zip(low, picks, strict=True), strict=True)
        ]
    tiles = read_tiles(sources, random, on_progress)
    present, valid = _settle_gaps(tiles)
    outliers = tame(tiles, many.bands, valid)
    usable = present[: many.bands]
    many = many.replace(missing=np.flatnonzero(~usable).tolist())
    spectra = _bands(tiles.values, np.flatnonzero(usable))
    response: Floats | None
    if sensor is None:
        seen = _bands(tiles.values, many.bands + np.flatnonzero(present[many.bands :]))
        few, label, response = _without_missing(few, present[many.bands :]), None, None
    else:
        made = sensor_response(sensor, many.wavelengths, usable)
        response, label = made.matrix[usable], made.label
        seen = spectra @ response
        few = Side.seen_by(made)
    examples = Examples(spectra, seen, valid, tiles.source, tiles.corner, response)
    sample = examples.pixels(50_000, random)
    constant = [np.ptp(side, axis=0) == 0 for side in sample]
    many = many.replace(constant=np.flatnonzero(usable)[constant[0]].tolist())
    few = few.replace(constant=np.flatnonzero(constant[1]).tolist())
    if response is None:
        examples = replace(examples, response=_exact_response(*sample))
    return examples, Findings(many, few, label, outliers)


def _bands(values: Floats, bands: NDArray[np.intp]) -> Floats:
    """A view if the bands are a run, since tiles are most of what training holds in memory."""
    return (
        values[..., bands[0] : bands[-1] + 1] if bands[-1] - bands[0] < len(bands) else values.take(bands, 3)
    )


def _settle_gaps(tiles: Tiles) -> tuple[Flags, Flags]:
    """Set aside bands that no source has, fill those that some lack, and mask pixels with any other gap.

    Gives the bands that are present and the pixels that are valid.
    """
    values = tiles.values
    valid = np.stack([~np.isnan(tile).any(2) for tile in values])
    found = np.stack(
        [
            np.ones(t.shape[2], bool) if v.any() else ~np.isnan(t).all((0, 1))
            for t, v in zip(values, valid, strict=True)
        ]
    )
    has = {number: found[tiles.source == number].any(0) for number in np.unique(tiles.source).tolist()}
    present, shared = np.logical_or.reduce(found), np.logical_and.reduce(list(has.values()))
    for band in np.flatnonzero(present & ~shared).tolist() if shared.any() else ():
        _fill_band(values, band, shared, np.array([has[number][band] for number in tiles.source]))
    for index in np.flatnonzero(~valid.all((1, 2))):
        valid[index] = ~np.isnan(values[index][..., present]).any(2)
        values[index, ~valid[index]] = np.nan
    if not valid.any():
        raise InvalidInput("No pixel of the training cubes has a value in every band.", "no_valid_pixels")
    return present, valid


def _fill_band(values: Floats, band: int, shared: Flags, has: Flags) -> None:
    """Predict a band in the tiles that lack it. Masking would lose those cubes for the sake of one band."""
    pixels = values.reshape(-1, values.shape[3])
    known = np.flatnonzero(np.repeat(has, len(pixels) // len(has)) & np.isfinite(pixels[:, band]))
    sample = pixels[known[:: len(known) // 20_000 + 1]].astype(np.float64)
    sample = sample[np.isfinite(sample[:, shared]).all(1)]
    weights = np.linalg.lstsq(sample[:, shared], sample[:, band], rcond=1e-5)[0].astype(np.float32)
    for index in np.flatnonzero(~has):
        values[index, ..., band] = values[index][..., shared] @ weights


def _without_missing(side: Side, present: Flags) -> Side:
    def kept(values: tuple[object, ...] | None) -> list[object] | None:
        return [value for value, keep in zip(values, present, strict=True) if keep] if values else None

    names = side.band_names or (None,) * side.bands
    return side.replace(
        bands=int(present.sum()),
        **{field: kept(getattr(side, field)) for field in ("wavelengths", "fwhm", "band_names")},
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
