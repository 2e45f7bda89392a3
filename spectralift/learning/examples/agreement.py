"""Compare the two sides of real pairs: each pair's exposure, and the pixels and pairs that do not match.

The many bands hold nearly all that the few do, so one linear map predicts the few-band side of every pair:

    low = exposure × (high @ response + haze) + black

Each pair has an exposure of its own. What this model misses by far is not the same ground on both sides.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Doubles, Floats
from spectralift.fusion.components import principal_axes

_COMPONENTS = 24
_ROUNDS, _STARTS = 10, 12
_FAR = 6
"""A pixel does not match if its residual is this many times the usual one, and `_PLAIN` as well."""
_PLAIN = 0.3
"""The share of a pixel's own size that a residual must reach."""
_SAME_EXPOSURE = 0.02


@dataclass(frozen=True)
class Agreement:
    """The fitted model. The few-band side is in units of `gains`, so that every band counts alike."""

    response: Doubles
    haze: Doubles
    black: Doubles
    exposures: Doubles
    """Of each pair, relative to the exposure that the pair of dictionaries is to have."""
    gains: Doubles
    usual: float
    """The median residual."""

    def evened(self, low: Floats, pair: int) -> Floats:
        """The few-band values of one pair, (…, bands), at the common exposure."""
        black = (self.black * self.gains).astype(np.float32)
        return low if self.exposures[pair] == 1 else (low - black) / np.float32(self.exposures[pair]) + black

    def predicted(self, high: Floats) -> Floats:
        """What the few-band side should be at the common exposure."""
        matrix, offset = self.response * self.gains, (self.haze + self.black) * self.gains
        return high @ matrix.astype(np.float32) + offset.astype(np.float32)

    def mismatched(self, predicted: Floats, evened: Floats) -> NDArray[np.bool_]:
        """Where the two sides plainly show different things."""
        residual, *sizes = (_size(values / self.gains) for values in (predicted - evened, predicted, evened))
        return residual > np.maximum(_FAR * self.usual, _PLAIN * np.maximum(*sizes) + 0.1)


def fit_agreement(high: Doubles, low: Doubles, pair: NDArray[np.intp], pairs: int) -> Agreement:
    """Fit the model to (pixels, bands) of both sides. `pair` numbers each pixel's pair, in rising order."""
    gains = np.quantile(np.abs(low), 0.75, axis=0)
    gains = np.where(gains > 0, gains, np.abs(low).max() or 1)
    axes = principal_axes(high, _COMPONENTS)
    inputs, low = np.pad(high @ axes, ((0, 0), (0, 1)), constant_values=1), low / gains
    members = [np.flatnonzero(pair == number) for number in range(pairs)]
    ratios = _size(low) / np.maximum(_size(high), 1e-300)
    exposures = np.array([np.median(ratios[own]) if len(own) else 0 for own in members])
    exposures = np.where(exposures > 0, exposures / (np.median(ratios) or 1), 1)

    weights = _robust_start(inputs, low / exposures[pair, None])
    for _ in range(_ROUNDS):
        matrix, black, exposures, residuals = _improved(inputs, low, pair, exposures, weights)
        weights = _weights(residuals)
    sizes, weights = _size(low / exposures[pair, None]), np.maximum(weights, 1e-12)
    # An exposure is real if it changes the pair by more than the model's own error there.
    doubts = np.sqrt(
        np.bincount(pair, weights * residuals**2, pairs)
        / (np.bincount(pair, weights * sizes**2, pairs) + 1e-300)
    )
    white = (axes.sum(0) @ matrix[:-1] + matrix[-1]) * gains
    common = _common_exposure(exposures[np.unique(pair)], white)
    if (np.abs(np.log(exposures / common)) > np.maximum(doubts, _SAME_EXPOSURE))[np.unique(pair)].any():
        matrix, exposures = matrix * common, exposures / common
        exposures[np.abs(np.log(exposures)) < _SAME_EXPOSURE / 4] = 1
    else:
        exposures = np.ones(pairs)
        matrix, black, _, residuals = _improved(inputs, low, pair, exposures, weights, fixed=True)
    return Agreement(axes @ matrix[:-1], matrix[-1], black, exposures, gains, float(np.median(residuals)))


def _size(values: NDArray[Any]) -> NDArray[Any]:
    return np.sqrt(np.einsum("...b,...b->...", values, values) / values.shape[-1])


def _weights(residuals: Doubles) -> Doubles:
    """Tukey's biweight: no say at all for a pixel that is far off."""
    return np.square(np.maximum(0, 1 - np.square(residuals / max(_FAR * np.median(residuals), 0.05))))


def _solved(inputs: Doubles, targets: Doubles, weights: Doubles) -> Doubles:
    weighted = inputs.T * weights
    return np.asarray(np.linalg.lstsq(weighted @ inputs, weighted @ targets, rcond=1e-10)[0], np.float64)


def _robust_start(inputs: Doubles, low: Doubles) -> Doubles:
    """Weights from the best of several fits, each started on a stretch of neighbouring pixels.

    A fit to all of them would bend towards a large cloud, which would then not stand out.
    """
    every = slice(None, None, len(low) // 3000 + 1)
    some, theirs = inputs[every], low[every]
    stretch = np.arange(len(some)) * _STARTS // len(some)
    fits = []
    for start in (stretch >= 0, *(abs(stretch - number) <= 1 for number in range(0, _STARTS, 2))):
        weights = start.astype(np.float64)
        for _ in range(4):
            matrix = _solved(some, theirs, weights)
            residuals = _size(some @ matrix - theirs)
            weights = (residuals <= np.quantile(residuals, 0.6)).astype(np.float64)
        fits.append((float(np.quantile(residuals, 0.6)), matrix))
    return _weights(_size(inputs @ min(fits, key=lambda fit: fit[0])[1] - low))


def _improved(
    inputs: Doubles,
    low: Doubles,
    pair: NDArray[np.intp],
    exposures: Doubles,
    weights: Doubles,
    fixed: bool = False,
) -> tuple[Doubles, Doubles, Doubles, Doubles]:
    """The best map and black level for these exposures, a Gauss–Newton step on them, and the residuals.

    The step allows for how the map would follow. Alternating between the two would take hundreds of rounds.
    """
    own, count = exposures[pair, None], len(exposures)
    # Black and haze can be told apart only as far as the exposures differ.
    spread = np.ptp(np.log(own)) > 0.2
    design, targets = np.hstack([inputs, spread / own]), low / own
    solution = _solved(design, targets, weights)
    matrix, black = solution[:-1], solution[-1]
    lit, errors = inputs @ matrix, targets - design @ solution
    if not fixed and count > 1:
        firsts = np.flatnonzero(np.diff(pair, prepend=-1))
        weighted = design * weights[:, None]
        inverse = np.linalg.pinv(weighted.T @ design, 1e-10, hermitian=True)
        normal = np.diag(np.add.reduceat(weights * np.vecdot(lit, lit), firsts))
        ridge = 1e-6 * np.diag(normal) + 1e-12
        for band in lit.T:
            shared = np.add.reduceat(weighted * band[:, None], firsts)
            normal -= shared @ inverse @ shared.T
        step = np.linalg.solve(
            normal + np.diag(ridge), np.add.reduceat(weights * np.vecdot(lit, errors), firsts)
        )
        exposures = exposures.copy()
        exposures[pair[firsts]] *= np.exp((step - np.median(step)).clip(-0.5, 0.5))
    return matrix, black, exposures, _size(errors)


def _common_exposure(exposures: Doubles, white: Doubles) -> float:
    """The exposure to bring every pair to. `white` is what a flat spectrum of 1 gives at an exposure of 1.

    It is the one that most pairs have. If there is none, it is the one at which white gives 1 in every band,
    as it does through a simulated sensor, provided that the pairs lie around it. Otherwise it is their mean.
    """
    logs = np.log(exposures)
    median = np.quantile(logs, 0.5, method="lower")
    if (np.abs(logs - median) < _SAME_EXPOSURE).mean() > 0.5:
        return float(np.exp(median))
    if (white > 0).all() and np.ptp(np.log(white)) < 0.2:
        balanced = -np.log(white).mean()
        if abs(balanced - logs.mean()) < np.ptp(logs):
            return float(np.exp(balanced))
    # Pairs in other units altogether have no mean that is anybody's exposure.
    return float(np.exp(median if np.ptp(logs) > np.log(30) else logs.mean()))
