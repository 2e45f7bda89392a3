"""How much of a cube is unlike the data that a pair learned from."""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.pairs.familiarity import directions
from spectralift.pairs.pair import Pair
from spectralift.survey.cells import Flags, evenly, lit_cells
from spectralift.survey.likelihood import Expectation
from spectralift.survey.noise import Statistics

_PIXELS, _CELLS = 128, 512


def unfamiliar_share(
    cells: Floats,
    lit: Flags,
    units: float,
    statistics: Statistics,
    noisy: bool,
    pair: Pair,
    expected: Expectation,
) -> float:
    """The share of the lit (cells, pixels, bands) that neither the pair's examples nor its prior explain."""
    cells = cells[lit_cells(lit, _PIXELS if pair.mixture else _CELLS)]
    valid = np.isfinite(cells[..., 0])
    counts = valid.sum(1)
    means = np.einsum("cpb->cb", cells if valid.all() else np.nan_to_num(cells)) / counts[:, None]
    if not (filled := means.any(1)).any():
        return 0.0
    if pair.mixture:
        pixels = means if noisy else cells[valid][evenly(counts.sum(), _PIXELS)]
        return float(np.mean(expected.is_unfamiliar(pixels / np.float64(units))))
    # Without a prior, a familiar cell has a prototype as near as the pair's reach and the noise allow.
    whitening, means = pair.familiarity.whitening, means / statistics.scale
    energy = np.maximum(np.square(means @ whitening).sum(1), 1e-30)
    noise = noisy * np.dot(statistics.variance, np.square(whitening).sum(1)) / (counts * energy)
    distance = 2 - 2 * (directions(means, whitening) @ pair.familiarity.prototypes.T).max(1)
    return float(np.average((distance > pair.familiarity.reach[0] + 3 * noise) & filled, weights=counts))
