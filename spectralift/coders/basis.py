"""A result of `auto` or `linear` is a few coefficients a pixel times one small basis."""

from typing import NamedTuple

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.pairs.pair import Pair


class Rows(NamedTuple):
    """A matrix with a row for each coefficient, split by what the coefficients stand for."""

    linear: Floats
    """For the input's bands, denoised and less their dark level."""
    correction: Floats
    """For the corrector's outputs."""
    dark: Floats | None
    """One row, for the dark level."""


def basis(pair: Pair) -> Floats:
    """(coefficients, many bands). A mixture has a basis of its own, which spans the other parts' rows."""
    return pair.mixture.basis if pair.mixture else learned_rows(pair)


def learned_rows(pair: Pair) -> Floats:
    """What the linear map, the corrector and the dark level add to a result, in the order of `Rows`."""
    rows = [pair.linear.matrix]
    if pair.corrector:
        rows.append(pair.corrector.basis[: np.flatnonzero(pair.corrector.basis.any(1)).max(initial=-1) + 1])
    return np.vstack([*rows, pair.dark.high] if pair.dark else rows)


def split_rows(pair: Pair, matrix: Floats) -> Rows:
    """What each part's coefficients are multiplied by, when the basis is replaced by `matrix`."""
    few = pair.record.low.bands
    if pair.mixture:
        matrix = learned_rows(pair) @ (pair.mixture.basis.T @ matrix)
    if pair.dark:
        return Rows(matrix[:few], matrix[few:-1], matrix[-1])
    return Rows(matrix[:few], matrix[few:], None)
