"""How many values a pixel of each output takes, as far as the request tells. Free of numba."""

from spectralift.kernels.sizes import WIDTH
from spectralift.reconstruction.request import Request

_MOST_SHARE = 0.5
"""Coefficients are worth their expansion if there are at most this many for each band."""
_ERROR_TERMS = 12


def is_worth_factoring(request: Request, count: int) -> bool:
    return not request.options.derive and 0 < count <= _MOST_SHARE * request.outputs["cube"].shape[2]


def likely_counts(request: Request) -> dict[str, int]:
    """The coefficients a pixel, for the outputs that are likely to be stored as such."""
    counts = {"expected_error": _ERROR_TERMS} if request.options.expected_error == "bands" else {}
    if more := {"auto": WIDTH, "linear": 1}.get(request.method):
        counts["cube"] = len(request.bands) + more
    return {name: count for name, count in counts.items() if is_worth_factoring(request, count)}
