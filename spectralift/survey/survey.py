"""All that is judged or measured over a whole cube: its units, its noise and where it is clipped."""

import numpy as np

from spectralift.cubes.cube import Cube, Floats
from spectralift.models import Model
from spectralift.pairs.pair import Pair
from spectralift.survey.cells import Flags, are_whole, brightness, is_lit, sample_cells, summarise
from spectralift.survey.clipping import Clipping, find_clipping
from spectralift.survey.dark import without_dark
from spectralift.survey.familiarity import unfamiliar_share
from spectralift.survey.judging import Verdict, judge
from spectralift.survey.likelihood import TOO_BRIGHT, Expectation
from spectralift.survey.noise import Statistics, measure
from spectralift.survey.readings import FRACTIONS

_GLARE = 1.5
"""Times the pair's level. Brighter cells, such as a lamp's, have no say in the statistics."""
_GROUND = 0.25
"""If a smaller share of the cells is lit, they are objects on a black ground."""
_UNLIT = 300
"""A sample that is so many times darker than the pair's level may have missed a small object."""


class Survey(Model):
    units: float = 1.0
    """The input divided by this is in the pair's own units."""
    dark: float
    """How many times the pair's dark level the cube has. The statistics are of the cube without it."""
    statistics: Statistics
    noisy: bool
    """Whether the cube has more noise than the clean cubes that the pair learned from."""
    clipping: Clipping | None = None
    unfamiliar: float
    """The share of the cube that is unlike all that the pair knows."""
    warning: str | None = None
    """A mistake that the input hints at, too weakly to be refused for it."""
    decisions: tuple[str, ...] = ()
    """What was decided for the user from the cube's values, as sentences for the report."""


def survey_input(
    cube: Cube,
    pair: Pair,
    bands: tuple[int, ...],
    noise: tuple[float, ...] | None = None,
    check: bool = True,
    calibrated: bool = False,
) -> Survey:
    """Raises `InvalidInput` if a band is empty or, with `check`, if the values are mistaken or ambiguous.

    `noise` is each band's standard deviation, if the user gave it.
    """
    info = cube.info.replace(known_linear=True, stated=("scale", "offset")) if calibrated else cube.info
    cells, expected, verdict = sample_cells(cube, bands), Expectation.of(pair), Verdict()
    clipping = None if info.table else find_clipping(cells, info)
    if info.table:
        cells = cells[np.isfinite(cells[..., 0])][:, None]
    sizes = brightness(cells)
    # In the pair's own units, what is far brighter than the pair's examples is a lamp and not the subject.
    own = 2 * np.sum(sizes <= TOO_BRIGHT * expected.bright) > len(cells)
    counts = expected.bright < FRACTIONS and are_whole(cells)
    lit = is_lit(sizes, expected.level if own and not counts else np.inf)
    # The networks of a pair with no level learned brightness relative to the cube.
    absolute = bool(pair.record.level or pair.mixture or info.table)
    # A bare pair's atoms may have any length, and say nothing about units.
    if absolute and (pair.mixture or pair.record.method != "imported") and (sample := summarise(cells, lit)):
        verdict = judge(sample, info, pair.record, expected, check)
    dark = verdict.units if absolute else pair.dark.units(cells) if pair.dark else 0.0
    cells, level = without_dark(cells, pair, dark), verdict.units * expected.level
    if info.table:
        statistics, noisy = _of_table(pair, level, noise), False
    elif absolute:
        plain = (brightness(cells) if pair.dark else sizes) <= _GLARE * level
        statistics, noisy = _measured(cells, plain | (2 * plain[lit].sum() < lit.sum()), lit, pair, not noise)
        statistics, noisy = statistics.at_level(level), noisy and statistics.scale > level / _UNLIT
    else:
        statistics, noisy = _measured(cells, np.ones_like(lit), lit, pair, not noise)
    noisy = any(noise) if noise else noisy
    statistics = statistics.with_noise(noise) if noise else statistics
    return Survey(
        units=verdict.units,
        dark=dark,
        statistics=statistics,
        noisy=noisy,
        clipping=clipping,
        unfamiliar=unfamiliar_share(cells, lit, verdict.units, statistics, noisy, pair, expected),
        warning=verdict.warning,
        decisions=verdict.decisions + (clipping.decisions if clipping else ()),
    )


def _measured(cells: Floats, plain: Flags, lit: Flags, pair: Pair, noise: bool) -> tuple[Statistics, bool]:
    """The statistics of the `plain` cells, and whether those that are lit have noise worth removing."""

    def of(chosen: Flags) -> tuple[Statistics, bool]:
        found = measure(cells if chosen.all() else cells[chosen], noise)
        return found, found.share(pair.low_atoms) > pair.record.clean_below

    if lit.sum() < _GROUND * len(lit):
        return of(plain & lit)
    # Shadows have little texture, so they show the noise best. But they do not make a cube noisy.
    statistics, noisy = of(plain)
    return statistics, noisy and (bool(lit.all()) or of(plain & lit)[1])


def _of_table(pair: Pair, level: float, noise: tuple[float, ...] | None) -> Statistics:
    """A row's result must not depend on the other rows, so the pair's atoms stand in for them."""
    atoms = pair.low_atoms.astype(np.float64)
    moments, none = atoms @ atoms.T / np.square(atoms).sum() * len(atoms), [0.0] * len(atoms)
    scale = level / 2
    moments = (moments + np.diag(np.square(np.divide(noise or none, scale)))).tolist()
    return Statistics(
        scale=scale,
        bright=2,
        moments=moments,
        detail=moments,
        variance=none,
        floor=none,
        slope=none,
        table=True,
    )
