"""How much of a cube is unlike the data that a pair learned from."""

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.pairs.density import Density
from spectralift.pairs.familiarity import directions
from spectralift.pairs.pair import Pair
from spectralift.pairs.part import Doubles
from spectralift.survey.cells import evenly

_PIXELS = 128
_UNFAMILIAR = 4.0
"""A pixel of more oddness is about twice as far from every component as usual."""


def typical_pixels(cells: Floats, noisy: bool) -> Doubles:
    """A few pixels of (cells, pixels, bands), with no fill among them. Under noise they are cells' means."""
    some = cells[evenly(len(cells), _PIXELS)].astype(np.float64)
    pixels = np.nanmean(some, 1) if noisy else some[np.isfinite(some[..., 0])]
    pixels = pixels[pixels.any(1)]
    return pixels[evenly(len(pixels), _PIXELS)]


def odd_share(pixels: Doubles, density: Density) -> float:
    """The share of (pixels, bands) that neither the examples nor the prior explain."""
    return float(np.mean(density.oddness(pixels) > _UNFAMILIAR)) if len(pixels) else 0.0


def unfamiliar_share(cells: Floats, deviation: NDArray[np.float64], pair: Pair) -> float:
    """The share of (cells, 16, bands) further from every prototype than the pair's reach and noise allow."""
    if not len(cells):
        return 0.0
    whitening, prototypes = pair.familiarity.whitening, pair.familiarity.prototypes
    counts = np.isfinite(cells[..., 0]).sum(1)
    means = (np.nansum(cells, 1) if counts.min() < cells.shape[1] else np.einsum("cpb->cb", cells)) / counts[
        :, None
    ]
    means = means.astype(np.float32)
    energy = np.maximum(np.square(means @ whitening).sum(1), 1e-30)
    noise = np.square(deviation[:, None] * whitening).sum() / (counts * energy)
    distance = 2 - 2 * (directions(means, whitening) @ prototypes.T).max(1)
    far = distance > pair.familiarity.reach[0] + 3 * noise
    return float(np.average(far & means.any(1), weights=counts))
