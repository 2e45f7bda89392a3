"""Fit a `Regression` to a sample of cells, and measure what it leaves unexplained."""

from collections.abc import Sequence

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.fusion.components import bounded, held_back
from spectralift.fusion.guides import Guides
from spectralift.fusion.patches import NEIGHBOURS, Patch, cells_of, local_mean
from spectralift.fusion.regression import CONTEXT, Check, Regression
from spectralift.kernels.sharpening import GUIDES, VALID

_LEVELS = 0.1
"""The weight of the neighbours' mean in the fit. Detail counts more, since haze does not reach it."""
_COMPONENT_PENALTY = 0.1
"""Against 1 for the other features."""
_DERIVATIVES_GAIN = 0.9
"""Times a cell's side, over the root of the cells' number: the share of the misfit that they must remove."""
_FINER = 1.4
"""Times the error within cells that the guides' own detail there would suggest."""
_NOISE_WEIGHT = 0.06
"""Of the guides' noise in a fit. It is small, since their estimate of it includes signal."""
_FEWEST_CELLS, _MOST_CELLS = 9, 12_000


def fit_regression(
    guides: Guides,
    patches: Sequence[Patch],
    masked: float,
    noise: Sequence[float] = (),
    check: Check | None = None,
) -> Regression | None:
    """None if too few cells are trusted."""
    count, side = guides.count, patches[0].footprints.side
    order = [*range(GUIDES), count - 1, *range(GUIDES, count - 1)]
    cells, trusted = cells_of(guides, patches, np.eye(count)[:, order], masked)
    trusted = check(cells[..., :GUIDES], cells[..., count:], trusted) if check else trusted
    if not trusted.any():
        return None
    # A stray value would spoil its neighbours' details too.
    measured = cells[..., count:][trusted > 0]
    trusted[trusted > 0] *= held_back(measured - np.median(measured[:: len(measured) // 500 + 1], 0), 10) == 1
    means = local_mean(cells, trusted)
    strength = np.square(cells[..., :GUIDES] - means[..., :GUIDES]) @ np.ones((GUIDES, 1), np.float32)
    kept = np.flatnonzero(trusted)
    kept = kept[:: len(kept) // _MOST_CELLS + 1]
    values, mean, strength, trust = (
        each.reshape(trusted.size, -1).take(kept, 0)
        for each in (cells, means, local_mean(strength, trusted), trusted)
    )
    strength, trust = strength[:, 0], trust[:, 0]
    if trust.sum() < _FEWEST_CELLS or not strength.any():
        return None
    energy = float(np.average(np.square(bounded(np.sqrt(strength)[:, None]))[:, 0], weights=trust))
    # Errors grow with the contrast, so cells on strong edges would otherwise decide everything.
    weight = trust / (strength / energy + 0.3)
    weight *= np.square(held_back(values[:, count:] - mean[:, count:], 6))
    centre = weight @ values / weight.sum()
    contrasts = (values - (1 - _LEVELS) * mean - _LEVELS * centre) * np.sqrt(weight)[:, None]
    freedom = np.ones((2, count))
    freedom[:, : guides.components], freedom[:, -1] = 1 / _COMPONENT_PENALTY, 0
    freedom[0, guides.derivatives] = 0
    # A Laplacian would undo the softening.
    freedom[1, guides.derivatives[-GUIDES:]] = not guides.softening
    contrasts = contrasts.astype(np.float64)
    gram = contrasts.T @ contrasts
    # A cell averages the guides' noise away, but a pixel gets all of it.
    passed = guides.noise_covariance()[np.ix_(order, order)]
    gram[:count, :count] += _NOISE_WEIGHT * weight.sum() / side**2 * passed
    (plain, usual), (rich, better) = (_ridge(gram, each[order], float(trust.sum())) for each in freedom)
    # Cells see little of the derivatives, so a chance fit to them would cost much more within cells.
    slopes = np.where(better < usual * (1 - _DERIVATIVES_GAIN * side / np.sqrt(trust.sum())), rich, plain)
    slopes[VALID] = centre[count:] - centre[:count] @ slopes
    to_residual = np.vstack([-slopes, np.eye(slopes.shape[1])]).astype(np.float32)
    residual, detail = (
        side @ to_residual * np.sqrt(trust / trust.sum())[:, None] for side in (values, values - mean)
    )
    broad = mean - local_mean(means, trusted).reshape(trusted.size, -1).take(kept, 0)
    rougher = _roughness(values - mean, broad, to_residual, sum(noise)) ** (1 + np.log2(side))
    return Regression(
        guides=guides,
        weights=slopes[np.argsort(order)].tolist(),
        masked=masked,
        noise=noise or [0] * slopes.shape[1],
        energy=energy,
        finer=_FINER * rougher * _within_cells(guides, patches[0], cells, means, trusted),
        detail=_covariance(detail),
        level=np.square(residual - detail, dtype=np.float64).sum(0).tolist(),
        residual=_covariance(residual),
    )


def _within_cells(guides: Guides, patch: Patch, seen: Floats, mean: Floats, trust: Floats) -> float:
    """What interpolation misses of the guides within the first patch's cells, over their detail."""
    footprints, held, own = patch.footprints, patch.footprints.pixels, Window.of(patch.measured).slices()
    seen, mean, trust = seen[own][..., :GUIDES], mean[own][..., :GUIDES], trust[own]
    pixels = guides.times(np.eye(guides.count)[:, :GUIDES], patch.values, patch.held, held)
    footprints.add_up(-np.where(trust[..., None] > 0, seen, mean), held, pixels, held)
    row, column = footprints.cell_of(held)
    kept = np.pad(trust > 0.9, 1)[(row + 1).clip(0, len(trust) + 1), (column + 1).clip(0, trust.shape[1] + 1)]
    within, between = (np.square(bounded(rows)) for rows in (pixels[kept], (seen - mean)[trust > 0.9]))
    return float(within.mean() / between.mean()) if kept.any() and between.any() else 1.0


def _roughness(narrow: Floats, broad: Floats, to_residual: Floats, noise: float) -> float:
    """How much faster than the guides the residual gains detail towards finer scales, from 1 to 2.

    The cells' `narrow` and `broad` details show it, and it is taken to go on so within the cells.
    """
    mean = np.outer(*[np.pad(NEIGHBOURS, CONTEXT)] * 2)
    twice = np.outer(*[np.convolve(NEIGHBOURS, NEIGHBOURS)] * 2)
    ratios = []
    for rows, taps in ((narrow, np.pad([[1]], 2 * CONTEXT) - mean), (broad, mean - twice)):
        guides, residual = (
            np.square(bounded(each)).sum(1).mean() for each in (rows[:, :GUIDES], rows @ to_residual)
        )
        signal = float(max(residual - 0.85 * noise * np.square(taps).sum(), 0.15 * residual))
        ratios.append(signal / (float(guides) + 1e-30) + 1e-60)
    return float(np.clip(ratios[0] / ratios[1], 1, 2))


def _ridge(gram: Doubles, freedom: Doubles, samples: float) -> tuple[Doubles, Doubles]:
    """Regress the last columns on the first, each with the penalty that generalised cross-validation picks.

    `freedom` is each feature's prior variance. It gives the slopes, and each column's score.
    """
    count, scale = len(freedom), np.sqrt(freedom)[:, None]
    sizes, axes = np.linalg.eigh(gram[:count, :count] * scale * scale.T)
    sizes, fitted = sizes.clip(0), axes.T @ (gram[:count, count:] * scale)
    penalties = np.logspace(-6, 1, 15)[:, None] * gram.diagonal()[:GUIDES].mean()
    inverse = 1 / (sizes + penalties)
    left = gram.diagonal()[count:] - (inverse * (2 - sizes * inverse)) @ np.square(fitted)
    # Neighbouring cells are not independent, so each degree of freedom counts twice.
    spare = np.maximum(samples - 2 * (sizes * inverse).sum(1), 1e-3 * np.arange(1, len(penalties) + 1))
    scores = left.clip(1e-9 * gram.diagonal()[count:]) / np.square(spare)[:, None]
    return scale * (axes @ (inverse[scores.argmin(0)].T * fitted)), scores.min(0)


def _covariance(rows: Floats) -> list[list[float]]:
    """Of rows whose weights sum to one, with strays held back."""
    rows = bounded(rows.astype(np.float64), 5)
    return (rows.T @ rows).tolist()
