"""Split the examples into folds of whole groups: files, regions of a picture, or a table's like samples.

Neighbouring pixels and repeated measurements are near copies, so a model that is scored on scattered ones
only shows its memory.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.learning.examples.examples import Examples
from spectralift.pairs.linear import unit_shapes
from spectralift.survey.cells import evenly

FOLDS = 4
_ALIKE = 0.15
"""Samples are one group if their shapes differ by less than this share of the spread of all shapes."""
_MOST_GROUPS = 256


@dataclass(frozen=True)
class Folds:
    of: NDArray[np.int8]
    """Each pixel's fold, (tiles, rows, columns)."""
    files: int
    regions: int
    samples: int
    """How many groups there are of each kind."""

    @property
    def groups(self) -> int:
        return self.files + self.regions + self.samples

    @property
    def kind(self) -> Literal["cubes", "regions"]:
        return "cubes" if self.files >= FOLDS else "regions"


def assign_folds(examples: Examples, random: np.random.Generator) -> Folds:
    """Files are kept whole if there are enough of them. The groups are dealt into folds of like size."""
    valid = examples.chosen
    sizes = np.bincount(examples.source, valid.sum((1, 2)))
    sources = np.flatnonzero(sizes)
    group = np.broadcast_to(examples.source[:, None, None] * FOLDS, valid.shape).copy()
    # A pair without the table that holds most of the samples would say little about the pair with it.
    cut = (len(sources) < FOLDS) | (sizes == 1) | (sizes > sizes.sum() / 2)
    table = np.isin(np.arange(len(sizes)), list(examples.tables))
    rows = valid & (cut & table)[examples.source, None, None]
    if rows.any():
        group[rows] = -1 - _like_samples(examples.high[..., evenly(examples.high.shape[3], 32)][rows])
    pictures = sources[~table[sources]] if len(sources) < FOLDS else sources[:0]
    for source in pictures:
        # Bands across the picture's longer side, each with as many valid pixels.
        tiles = np.flatnonzero(examples.source == source)
        places = examples.corner[tiles].T[:, :, None, None] + np.indices(valid.shape[1:])[:, None]
        along = max(places, key=lambda place: np.ptp(place[valid[tiles]]))
        edges = np.quantile(along[valid[tiles]], np.arange(1, FOLDS) / FOLDS)
        group[tiles] += np.searchsorted(edges, along)
    first = group.min()
    counts, loads = np.bincount(group[valid] - first, minlength=np.ptp(group) + 1), np.zeros(FOLDS)
    fold, groups = np.zeros(len(counts), np.int8), random.permutation(np.flatnonzero(counts))
    for number in groups[np.argsort(-counts[groups], kind="stable")]:
        fold[number] = loads.argmin()
        loads[fold[number]] += counts[number]
    samples, regions = (groups + first < 0).sum(), np.isin((groups + first) // FOLDS, pictures).sum()
    return Folds(fold[group - first], int(len(groups) - regions - samples), int(regions), int(samples))


def _like_samples(spectra: Floats) -> NDArray[np.intp]:
    """Each spectrum's group: that of the nearest of some centres, each the furthest from those before."""
    shapes = unit_shapes(spectra)[0]
    distances = np.square(shapes - shapes.mean(0)).sum(1)
    centre, near = shapes[distances.argmax()], max(_ALIKE**2 * distances.mean(), 1e-10)
    groups, nearest = np.zeros(len(shapes), np.intp), np.full(len(shapes), np.inf)
    lengths = np.vecdot(shapes, shapes)
    for number in range(_MOST_GROUPS):
        distances = lengths - 2 * shapes @ centre + centre @ centre
        groups[distances < nearest], nearest = number, np.minimum(nearest, distances)
        if nearest.max() <= near:
            break
        centre = shapes[nearest.argmax()]
    return groups


def cross_errors(
    examples: Examples,
    folds: Folds,
    predict: Callable[[Floats, Floats, Floats], Iterable[Floats]],
    random: np.random.Generator,
) -> NDArray[np.float64]:
    """Each candidate's mean error in dB on a fold that it was not fitted to; empty if a fold is.

    `predict` gets the other folds' many-band and few-band pixels and the fold's few-band ones, and gives each
    candidate's result.
    """
    parts = [examples.only(examples.chosen & (folds.of == n)).pixels(5000, random) for n in range(FOLDS)]
    if not all(len(high) for high, _ in parts):
        return np.empty(0)
    squares = []
    for fold, (high, low) in enumerate(parts):
        many, few = (np.concatenate(side) for side in zip(*parts[:fold], *parts[fold + 1 :], strict=True))
        squares.append(
            [np.square(result - high, dtype=np.float64).sum() for result in predict(many, few, low)]
        )
    return 10 * np.log10(np.array(squares) + 1e-200).mean(0)
