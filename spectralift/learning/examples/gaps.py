"""Bands and pixels that the training tiles lack."""

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.cubes.validity import Flags
from spectralift.errors import InvalidInput
from spectralift.learning.examples.tiles import Tiles

_FIT_VALUES = 4 << 20


def settle_gaps(tiles: Tiles) -> tuple[Flags, Flags, dict[int, int]]:
    """Set aside bands that no source has, fill those that some lack, and mask pixels with any other gap.

    The tiles are changed in place, since they are most of what training holds in memory. Gives the bands
    that are present, the pixels that are valid, and how many bands were filled in each source that had any.
    """
    values = tiles.values
    valid = np.stack([~np.isnan(tile).any(2) for tile in values])
    found = np.stack(
        [
            np.ones(tile.shape[2], bool) if whole.any() else ~np.isnan(tile).all((0, 1))
            for tile, whole in zip(values, valid, strict=True)
        ]
    )
    sources, source_of_tile = np.unique(tiles.source, return_inverse=True)
    has = np.array([found[tiles.source == number].any(0) for number in sources])
    present, shared = np.asarray(has.any(0)), np.asarray(has.all(0))
    lacking = np.flatnonzero(present & ~shared & shared.any())
    patterns, pattern_of_band = np.unique(has[:, lacking], axis=1, return_inverse=True)
    for number, pattern in enumerate(patterns.T):
        _fill(values, lacking[pattern_of_band == number], shared, pattern[source_of_tile])
    for index in np.flatnonzero(~valid.all((1, 2))):
        valid[index] = ~np.isnan(values[index][..., present]).any(2)
        values[index, ~valid[index]] = np.nan
    if not valid.any():
        raise InvalidInput("No pixel of the training cubes has a value in every band.", "no_valid_pixels")
    filled = zip(sources.tolist(), (~has[:, lacking]).sum(1).tolist(), strict=True)
    return present, valid, {source: count for source, count in filled if count}


def _fill(values: Floats, bands: NDArray[np.intp], shared: Flags, has: Flags) -> None:
    """Predict bands in the tiles that lack them. Masking would lose those cubes for the sake of a band."""
    pixels = values.reshape(-1, values.shape[3])
    known = np.flatnonzero(np.repeat(has, len(pixels) // len(has)) & np.isfinite(pixels[:, bands[0]]))
    sample = pixels[known[:: len(known) // min(20_000, _FIT_VALUES // len(shared)) + 1]].astype(np.float64)
    sample = sample[np.isfinite(sample[:, shared]).all(1) & np.isfinite(sample[:, bands]).all(1)]
    # Weak components are one sensor's own noise and calibration, which do not carry over to another's cube.
    weights = np.linalg.lstsq(sample[:, shared], sample[:, bands], rcond=1e-3)[0].astype(np.float32)
    for index in np.flatnonzero(~has):
        values[index][..., bands] = values[index][..., shared] @ weights
