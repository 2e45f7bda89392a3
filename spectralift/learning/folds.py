"""Split the training pixels into folds of whole cubes or, with few cubes, of whole regions.

Neighbouring pixels are near copies, so a model that is scored on scattered pixels only shows its memory.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spectralift.learning.examples import Examples

FOLDS = 4


def assign_folds(
    examples: Examples, random: np.random.Generator
) -> tuple[NDArray[np.int8], Literal["cubes", "regions"]]:
    """Each pixel's fold, (tiles, rows, columns), and what the folds are made of."""
    valid, folds = examples.chosen, np.zeros(examples.chosen.shape, np.int8)
    sources = random.permutation(np.unique(examples.source[valid.any((1, 2))]))
    for turn, source in enumerate(sources.tolist()):
        tiles = np.flatnonzero(examples.source == source)
        if len(sources) >= FOLDS:
            folds[tiles] = turn % FOLDS
            continue
        # Bands across the cube's longer side, each with as many valid pixels.
        places = examples.corner[tiles].T[:, :, None, None] + np.indices(valid.shape[1:])[:, None]
        along = max(places, key=lambda place: np.ptp(place[valid[tiles]]))
        edges = np.quantile(along[valid[tiles]], np.arange(1, FOLDS) / FOLDS)
        folds[tiles] = (np.searchsorted(edges, along) + turn) % FOLDS
    return folds, "cubes" if len(sources) >= FOLDS else "regions"
