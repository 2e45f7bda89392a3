"""A few principal components stand in for the many bands when one side is predicted from the other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_PIXELS_A_COMPONENT = 10


def principal_axes(pixels: NDArray[np.floating], most: int) -> NDArray[np.float64]:
    """(bands, components) that take (pixels, bands) to uncorrelated values of unit mean square.

    There are never so many components that they could fit the pixels by chance.
    """
    count = max(1, min(most, len(pixels) // _PIXELS_A_COMPONENT))
    lit = np.flatnonzero(pixels.any(1))
    sample = pixels[lit[:: len(lit) // 4096 + 1]].astype(np.float64)
    # A randomised range finder, so that thousands of bands cost no more than their number.
    probes = np.random.default_rng(0).standard_normal((len(sample), min(2 * count, sample.shape[1])))
    span = np.linalg.qr(sample.T @ probes)[0]
    _, sizes, axes = np.linalg.svd(sample @ span / np.sqrt(len(sample)), full_matrices=False)
    kept = np.flatnonzero(sizes > 1e-5 * sizes[0])[:count]
    return span @ axes[kept].T / sizes[kept]


def held_back(rows: NDArray[Any], times: float) -> NDArray[Any]:
    """The factor for each row that leaves none longer than `times` what nine in ten stay under."""
    lengths = np.sqrt(np.einsum("pb,pb->p", rows, rows, dtype=np.float64))
    if not lengths.any():
        return np.ones(len(rows), rows.dtype)
    most = times * np.quantile(lengths[lengths > 0], 0.9)
    return (most / np.maximum(lengths, most)).astype(rows.dtype)


def bounded(rows: NDArray[Any], times: float = 3.0) -> NDArray[Any]:
    """The rows held back, so that strays have little say."""
    return rows * held_back(rows, times)[:, None]
