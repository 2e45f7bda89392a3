"""Split the training pixels into folds of whole cubes or, with few cubes, of whole regions.

Neighbouring pixels are near copies, so a model that is scored on scattered pixels only shows its memory.
"""

from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.learning.examples.examples import Examples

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


def cross_errors(
    examples: Examples,
    folds: NDArray[np.int8],
    predict: Callable[[Floats, Floats, Floats], Iterable[Floats]],
    random: np.random.Generator,
) -> NDArray[np.float64]:
    """Each candidate's mean error in dB on a fold that it was not fitted to; empty if a fold is.

    `predict` gets the other folds' many-band and few-band pixels and the fold's few-band ones, and gives each
    candidate's result.
    """
    parts = [examples.only(examples.chosen & (folds == fold)).pixels(5000, random) for fold in range(FOLDS)]
    if not all(len(high) for high, _ in parts):
        return np.empty(0)
    squares = []
    for fold, (high, low) in enumerate(parts):
        many, few = (np.concatenate(side) for side in zip(*parts[:fold], *parts[fold + 1 :], strict=True))
        squares.append(
            [np.square(result - high, dtype=np.float64).sum() for result in predict(many, few, low)]
        )
    return 10 * np.log10(np.array(squares) + 1e-200).mean(0)
