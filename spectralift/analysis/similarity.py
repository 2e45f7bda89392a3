"""The structural similarity index, SSIM (Wang, Bovik, Sheikh and Simoncelli, 2004), band by band."""

from itertools import product

import numpy as np

from spectralift.cubes.cube import Floats

RADIUS = 5
"""The window is 11×11 pixels, with Gaussian weights of standard deviation 1.5."""
_C1, _C2 = 0.01**2, 0.03**2
_TILE = 32
_WEIGHTS = np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1) / 1.5) ** 2)
# A small tile is blurred much faster by a product with a banded matrix than by a filter.
_BLUR = np.array(
    [np.pad(_WEIGHTS / _WEIGHTS.sum(), (row, _TILE - 1 - row)) for row in range(_TILE)], np.float32
)


def similarity_sum(result: Floats, reference: Floats, peak: float) -> tuple[float, int]:
    """The sum of SSIM over every window of a band that has no no-data, and the number of those windows."""
    total, count = 0.0, 0
    starts = (range(0, extent - 2 * RADIUS, _TILE) for extent in result.shape[:2])
    for top, left in product(*starts):
        tile = slice(top, top + _TILE + 2 * RADIUS), slice(left, left + _TILE + 2 * RADIUS)
        with np.errstate(over="ignore", invalid="ignore"):
            x, y = result[tile] / np.float32(peak), reference[tile] / np.float32(peak)
            gaps = ~np.isfinite(x + y)
            if has_gaps := gaps.any():
                x[gaps] = y[gaps] = 0
            mean_x, mean_y = _blurred(x), _blurred(y)
            products, squares = mean_x * mean_y, mean_x**2 + mean_y**2
            covariance, variances = _blurred(x * y) - products, _blurred(x * x + y * y) - squares
            index = (2 * products + _C1) * (2 * covariance + _C2) / ((squares + _C1) * (variances + _C2))
        if has_gaps:
            index = index[_blurred(gaps.astype(np.float32)) == 0]
        total, count = total + float(index.sum(dtype=np.float64)), count + index.size
    return total, count


def _blurred(tile: Floats) -> Floats:
    """The weighted mean of each whole window of (rows, columns, bands)."""
    rows, columns, bands = tile.shape
    down, across = (_BLUR[: extent - 2 * RADIUS, :extent] for extent in (rows, columns))
    return across @ (down @ tile.reshape(rows, -1)).reshape(-1, columns, bands)
