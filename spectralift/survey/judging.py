"""Choose among the readings of a cube's values, or stop where they are mistaken or ambiguous."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spectralift.cubes.cube import CubeInfo, Doubles
from spectralift.pairs.pair import PairRecord
from spectralift.survey.cells import Sample
from spectralift.survey.likelihood import Expectation
from spectralift.survey.readings import OVERWHELMING, Reading, is_stated, mistakes, scales
from spectralift.survey.stated import implausible

_TIE = 2.0
"""Two readings both fit if their scores are closer than this."""
_SPARED = 0.2
"""The share of the pixels, such as a lamp's, that a reading need not explain."""
_USUAL = 2.5
"""The most oddness that the median pixel may keep once a mistake is undone."""
_ALIKE = 0.06
"""The angle, in radians, within which two pixels are of one material."""


class Verdict(NamedTuple):
    units: float = 1.0
    decisions: tuple[str, ...] = ()
    warning: str | None = None


def scores(readings: Sequence[Reading], pixels: Doubles, expected: Expectation) -> Doubles:
    """The logarithm of how well each reading explains (pixels, bands), less its cost."""
    count, bands = pixels.shape
    found = expected.log_likelihood(np.concatenate([r.pixels for r in readings])).reshape(-1, count)
    for row, reading in zip(found, readings, strict=True):
        row += reading.stretch - bands * np.log(reading.units)
    # Against one common measure, so that the spared pixels are the odd ones and not the bright ones.
    gains = np.sort(found - expected.unknown(pixels))[:, int(_SPARED * count) :].mean(1)
    # One material counts for about half, since the odd ones are the likeliest to be seen alone.
    return np.sqrt(materials(pixels) - 0.7) * gains - [reading.cost for reading in readings]


def materials(pixels: Doubles) -> float:
    """How many materials (pixels, bands) show. A thousand pixels of one roof are one witness."""
    shapes = pixels / np.linalg.norm(pixels, axis=1, keepdims=True)
    distinct = np.sum(1 / np.exp((shapes @ shapes.T - 1) / _ALIKE**2).sum(1))
    # Mixtures of three materials look like many, but span only three dimensions.
    rank = np.linalg.matrix_rank(shapes, rtol=0.002)
    return float(distinct if rank > 3 or rank == shapes.shape[1] else min(distinct, rank))


def ranked_scales(sample: Sample, info: CubeInfo, expected: Expectation) -> list[tuple[float, Reading]]:
    """The possible scales with their scores, the likeliest first."""
    readings = scales(sample, info, expected)
    # Where nothing else tells a camera's scales apart, the one that gives the pair's own brightness leads.
    off = np.abs(np.log([sample.bright / reading.units / expected.bright for reading in readings]))
    found = scores(readings, sample.pixels, expected) - (0 if expected.land else off)
    ranked = zip(found.tolist(), readings, strict=True)
    return sorted(ranked, key=lambda entry: -entry[0])


def judge(sample: Sample, info: CubeInfo, record: PairRecord, expected: Expectation, check: bool) -> Verdict:
    """The units of a cube. With `check`, raises `InvalidInput` if it is mistaken, or two scales fit it."""
    (score, best), *others = ranked_scales(sample, info, expected)
    white = best.units * (expected.white or 1)
    if is_stated(info, "scale") and best.cost > 0:
        if check:
            raise implausible(
                f"With the scale that is stated, the values reach {sample.top:.4g}, and those of the pair "
                f"are about {expected.bright:.2g}. Give the right `scale`."
            )
        return Verdict()
    warning = _check(best, sample, info, record, expected) if check else None
    rivals = [(score - own, other) for own, other in others if own + other.cost > score + best.cost - _TIE]
    if check and expected.land and (ties := [r for gap, r in rivals if gap < _TIE and r.cost <= best.cost]):
        other = ties[0].units * (expected.white or 1)
        raise implausible(
            f"Nothing states the values' scale, and they fit both {white:g} and {other:g} as a reflectance "
            f"of 1. Give scale={1 / white:.6g} or scale={1 / other:.6g}."
        )
    if best.units == 1:
        return Verdict(warning=warning)
    also = f", though {_times(rivals[0][1].units)} would fit too" if rivals else ""
    decision = (
        f"The values were taken to be {_times(best.units)} the pair's{also}. The result is scaled alike."
    )
    advice = "" if is_stated(info, "scale") else " If you know their `scale`, give it."
    return Verdict(best.units, (decision + advice,), warning)


def _check(
    plain: Reading, sample: Sample, info: CubeInfo, record: PairRecord, expected: Expectation
) -> str | None:
    """Raise `InvalidInput` for a mistake that the values show. One that they only hint at is a warning."""

    def leads(suspects: list[Reading], expected: Expectation) -> Doubles:
        found = scores([plain, *suspects], sample.pixels, expected)
        return found[1:] - found[0]

    density = expected.density
    if not density or not (suspects := list(mistakes(plain, sample, info, record, expected))):
        return None
    found = leads(suspects, expected)
    suspect, lead = suspects[found.argmax()], np.max(found - [each.doubt for each in suspects])
    if expected.land:
        shown = bool(lead > 0)
    else:
        # Only the land prior knows all that may come. Another pair must know the mended pixels, and one
        # that has seen a single scene can only tell a mistake that any spectrum would show.
        usual = float(np.median(density.oddness(suspect.pixels - expected.dark))) < _USUAL
        unschooled = replace(expected, density=None, gains=np.ones_like(expected.gains))
        schooled = bool(record.prior) or record.held_out == "cubes"
        shown = bool(lead > OVERWHELMING and usual and (schooled or leads([suspect], unschooled)[0] > 0))
    if shown:
        raise implausible(str(suspect.mistake))
    return suspect.mistake if found.max() > -_TIE else None


def _times(units: float) -> str:
    return f"{units:.5g} times" if units > 1 else f"1/{1 / units:.5g} of"
