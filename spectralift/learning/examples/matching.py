"""Even out the exposures of real pairs, and leave out the pixels and pairs whose sides do not match."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.cubes.validity import Flags
from spectralift.errors import InvalidInput
from spectralift.learning.examples.agreement import Agreement, fit_agreement

_PIXELS, _VALUES = 30_000, 4 << 20
_FEWEST_PIXELS = 40
"""With fewer, a chance fit cannot be told from a real one."""
_MOST_MISMATCHED = 0.5
_LAG = 4
"""In pixels. Differences this far apart are the scene's own detail, and not its noise or its vignetting."""


def match_sides(
    high: Floats, low: Floats, valid: Flags, source: NDArray[np.intp], names: Sequence[str]
) -> tuple[Floats, Flags, list[str]]:
    """The few-band tiles at one exposure, the pixels that match, and what was decided."""
    if valid.sum() < _FEWEST_PIXELS or not (_has_light(low) and _has_light(high)):
        return low, valid, []
    wrong: list[int] = []
    while True:
        kept = valid & ~np.isin(source, wrong)[:, None, None]
        if not kept.any():
            raise InvalidInput(
                "The two sides do not show the same scene, in any of the pairs. Check that each few-band "
                "cube goes with its own hyperspectral cube, and that neither is turned or mirrored.",
                "pairs_do_not_match",
            )
        agreement = _fitted(high, low, kept, source, len(names))
        evened, matching, shares = low.copy(), kept.copy(), {}
        for pair in np.unique(source[kept.any((1, 2))]).tolist():
            own = source == pair
            evened[own] = agreement.evened(low[own], pair)
            predicted = np.stack([agreement.predicted(high[tile]) for tile in np.flatnonzero(own)])
            matching[own] &= ~agreement.mismatched(predicted, evened[own])
            related = _related(predicted / agreement.gains, evened[own] / agreement.gains, matching[own])
            shares[pair] = 1 - matching[own].sum() / kept[own].sum() if related else 1.0
        if max(shares.values()) <= _MOST_MISMATCHED:
            break
        # The fit is made again without them, since they have had a say in it.
        wrong += [pair for pair, share in shares.items() if share > _MOST_MISMATCHED]
    decisions = [
        f"The two sides of {names[pair]} do not match, so it was left out." for pair in sorted(wrong)
    ]
    for pair, share in shares.items():
        if (exposure := agreement.exposures[pair]) != 1:
            decisions.append(
                f"The few-band side of {names[pair]} was divided by {exposure:.4g}, its exposure."
            )
        if share >= 0.001:
            decisions.append(f"In {names[pair]}, {share:.1%} of the pixels do not match, and were left out.")
    return evened, matching, decisions


def _has_light(tiles: Floats) -> bool:
    return any(np.nan_to_num(tile).any() for tile in tiles)


def _fitted(high: Floats, low: Floats, valid: Flags, source: NDArray[np.intp], pairs: int) -> Agreement:
    """Fitted to a sample in which each pair has about as many pixels.

    Pixels that are bright on both sides are preferred, or objects would be outliers of a black ground.
    """
    each = max(_FEWEST_PIXELS, min(_PIXELS, _VALUES // high.shape[3]) // pairs)
    random, places = np.random.default_rng(0), []
    for pair in range(pairs):
        own = np.flatnonzero(source == pair)
        tile, row, column = np.nonzero(valid[own])
        if not len(tile):
            continue
        sizes = (
            np.abs(np.einsum("...b->...", side[own])[valid[own]], dtype=np.float64) for side in (high, low)
        )
        odds = np.minimum(*(size / (size.mean() or 1) for size in sizes)) + 0.1
        taken = np.sort(np.argsort(random.exponential(size=len(odds)) / odds)[:each])
        places.append(np.stack([own[tile], row, column])[:, taken])
    at = tuple(np.concatenate(places, axis=1))
    return fit_agreement(high[at].astype(np.float64), low[at].astype(np.float64), source[at[0]], pairs)


def _related(predicted: NDArray[np.floating], seen: NDArray[np.floating], valid: Flags) -> bool:
    """Whether the tiles of one pair vary together. Two unrelated smooth scenes can, but not in detail."""
    if valid.sum() < _FEWEST_PIXELS or seen[valid].std(0).mean() < 0.1 * np.abs(seen[valid]).mean():
        return True
    overall = _correlation(predicted[valid], seen[valid])
    both = valid[..., _LAG:] & valid[..., :-_LAG]
    if overall > 0.85 or both.sum() < 10 * _FEWEST_PIXELS:
        return overall > 0.45
    details = ((side[:, :, _LAG:] - side[:, :, :-_LAG])[both] for side in (predicted, seen))
    return (overall + _correlation(*details)) / 2 > 0.45


def _correlation(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    first, second = first - first.mean(0), second - second.mean(0)
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300))
