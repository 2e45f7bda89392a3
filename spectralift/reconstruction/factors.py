"""The form in which a result is made: as spectra, or as coefficients on a basis where that is smaller."""

import numpy as np

from spectralift.coders.basis import basis, split_rows
from spectralift.cubes.cube import Floats
from spectralift.kernels.sizes import WIDTH
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.request import Request

_MOST_SHARE = 0.5
"""Coefficients are worth their expansion if there are at most this many for each band."""


def needs_spectra(request: Request) -> bool:
    """Whether all of the pair's many bands are computed, whatever is kept of them."""
    return request.method != "auto" and (request.method != "linear" or request.options.expected_error)


def likely_count(request: Request) -> int:
    """How many coefficients a pixel will have, as far as the request tells."""
    return len(request.bands) + (WIDTH if request.method == "auto" else 1)


def is_worth_factoring(request: Request, count: int) -> bool:
    return (
        request.method in ("auto", "linear") and 0 < count <= _MOST_SHARE * request.outputs["cube"].shape[2]
    )


def spectra_matrix(pair: Pair, request: Request) -> Floats:
    """Takes the method's own coefficients to the bands that the result keeps."""
    matrix = basis(pair)
    return matrix if request.kept_bands is None else matrix.take(request.kept_bands, 1)


def orthonormal_basis(pair: Pair, request: Request) -> Floats | None:
    """(count, kept bands): rows that span every result, with those that hold most of a spectrum first.

    There is none if the spectra themselves are about as small.
    """
    matrix = spectra_matrix(pair, request)
    if request.method == "linear":
        parts = split_rows(pair, matrix)
        matrix = parts.linear if parts.dark is None else np.vstack([parts.linear, parts.dark])
    rows = matrix[matrix.any(1)].astype(np.float64)
    if not is_worth_factoring(request, len(rows)):
        return None
    span = np.linalg.qr(rows.T)[0]
    examples = pair.high_atoms[list(request.kept_bands) if request.kept_bands else slice(None)].T @ span
    return (span @ np.linalg.eigh(examples.T @ examples)[1][:, ::-1]).T.astype(np.float32)


def missing_bands(pair: Pair, request: Request) -> list[int]:
    """The result's bands that the pair has no values for."""
    high = pair.record.high
    return np.flatnonzero(np.isin(request.kept_bands or range(high.bands), high.missing)).tolist()
