"""Score a result against a reference, which may have other pixels and other bands."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from spectralift.analysis.metrics import ErrorSums, Metrics
from spectralift.analysis.similarity import RADIUS, similarity_sum
from spectralift.cubes.cube import Cube, CubeInfo, as_cube
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.geo.grids import Overlap, check_overlap, grids_of
from spectralift.sensors.matching import BandLabels, BandMatch
from spectralift.sensors.resampling import fit_bands, on_bands

_NAMES = ("the result", "the reference")
_STRIP_BYTES = 32 << 20


def evaluate(result: Cube | ArrayLike, reference: Cube | ArrayLike, peak: float | None = None) -> Metrics:
    """Score a result in physical values, over the pixels and bands that are valid in both cubes.

    `peak` is what PSNR and SSIM take as full scale. By default it is `default_peak(reference)`.
    """
    ours = as_cube(result)
    return evaluate_part(ours, ours.info, as_cube(reference), peak)


def default_peak(reference: Cube) -> float:
    """1, or the largest value if that is above 1."""
    strips = (reference.values(rows) for rows in reference.strips(_STRIP_BYTES))
    return max(float(strip.max(where=np.isfinite(strip), initial=1)) for strip in strips)


def check_reference(result: CubeInfo, reference: CubeInfo) -> BandMatch:
    """Refuse a reference that cannot be brought onto a result's pixels and bands. No pixel is read."""
    check_overlap(result, reference, _NAMES)
    return fit_bands(reference, BandLabels.of(result), "The reference", "the result")


def evaluate_part(
    part: Cube,
    whole: CubeInfo,
    reference: Cube,
    peak: float | None,
    corner: Sequence[int] = (0, 0),
    bands: Sequence[int] | None = None,
) -> Metrics:
    """Score the `part` of a result that starts at `corner` and has some of its `bands`."""
    if peak is not None and not 0 < peak < 1e100:
        raise InvalidInput("The peak must be a positive number.", "invalid_parameter")
    match = check_reference(whole, reference.info)
    ours, theirs = grids_of(whole, reference.info, _NAMES)
    overlap = Overlap.of((ours.window(corner[0], corner[1], *part.shape[:2]), theirs), _NAMES)
    result, truth = overlap.cubes(part, cut(on_bands(reference, BandLabels.of(whole), match), bands=bands))
    peak = peak or default_peak(reference)
    sums, similarity, windows = None, 0.0, 0
    for rows in result.strips(max(_STRIP_BYTES, 64 * result.shape[1] * result.shape[2])):
        # SSIM's windows that start in this strip reach into the next.
        made, true = (cube.values(slice(rows.start, rows.stop + 2 * RADIUS)) for cube in (result, truth))
        own = ErrorSums.of(made[: rows.stop - rows.start], true[: rows.stop - rows.start])
        total, count = similarity_sum(made, true, peak)
        sums, similarity, windows = sums + own if sums else own, similarity + total, windows + count
    assert sums
    ssim = similarity / windows if windows and np.isfinite(similarity) else None
    return sums.metrics(peak).replace(ssim=ssim, decisions=(*overlap.decisions, *match.decisions))
