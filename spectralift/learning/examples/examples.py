"""Training examples: tiles of both sides with the same pixels masked, and a record of their bands."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.cubes.validity import Flags
from spectralift.pairs.pair import Side
from spectralift.rounding import ceil_div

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
        order = random.permutation(np.flatnonzero(sizes))[: ceil_div(most, height * width)]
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
    light: str | None
    white: float
    """The value that means a reflectance of 1, if the many-band side is reflectance."""
    outliers: int
    decisions: tuple[str, ...] = ()
