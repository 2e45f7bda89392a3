"""All that is measured over a whole cube: its units, its noise and where its bands are clipped."""

from dataclasses import dataclass

import numpy as np

from spectralift.cubes.cube import Cube, Floats
from spectralift.models import Model
from spectralift.pairs.pair import Pair
from spectralift.survey.cells import evenly, sample_cells
from spectralift.survey.clipping import Clipping, find_clipping
from spectralift.survey.dark import without_dark
from spectralift.survey.familiarity import odd_share, typical_pixels, unfamiliar_share
from spectralift.survey.mistakes import check_pixels
from spectralift.survey.noise import Statistics, measure
from spectralift.survey.units import brightness, find_units, pair_level

_GLARE = 1.5
"""Times the pair's level. Brighter cells, such as a lamp's, have no say in the statistics."""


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
    found = survey_cube(cube, pair, bands, noise)
    pixels = typical_pixels(found.cells, found.noisy) / found.units
    check = check and not (cube.info.sensor and cube.info.quantity)
    linear = calibrated or cube.info.known_linear or cube.info.encoding == "srgb"
    if pair.mixture:
        unfamiliar = odd_share(pixels, pair.mixture.density)
    else:
        deviation, cells = np.sqrt(found.statistics.variance) * found.noisy, found.cells
        unfamiliar = unfamiliar_share(
            cells[evenly(len(cells), 1024)] / found.statistics.scale, deviation, pair
        )
    warning = check_pixels(pixels, pair, found.units, linear) if check else None
    fields = {name: value for name, value in vars(found).items() if name != "cells"}
    return Survey(**fields, unfamiliar=unfamiliar, warning=warning)


@dataclass(frozen=True)
class _Found:
    cells: Floats
    """An even sample, (cells, pixels, bands), less the dark level."""
    units: float
    dark: float
    statistics: Statistics
    noisy: bool
    clipping: Clipping | None
    decisions: tuple[str, ...]


def survey_cube(cube: Cube, pair: Pair, bands: tuple[int, ...], noise: tuple[float, ...] | None) -> _Found:
    """`noise` is each band's standard deviation, if the user gave it."""
    cells, table = sample_cells(cube, bands), cube.info.table
    clipping = None if table else find_clipping(cells, cube.info)
    if table:
        cells = cells[np.isfinite(cells[..., 0])][:, None]
    if pair.record.level or pair.mixture or table:
        sizes = brightness(cells)
        dark = units = find_units(cells, sizes, pair)
        level = units * pair_level(pair)
        cells = without_dark(cells, pair, dark)
        plain = (brightness(cells) if pair.dark else sizes) <= _GLARE * level
        sample = cells if plain.all() or plain.sum() < len(plain) / 2 else cells[plain]
        statistics = _of_table(pair, level, noise) if table else measure(sample).at_level(level)
    else:
        # The networks of a pair with no level learned brightness relative to the cube.
        units, dark = 1.0, pair.dark.units(cells) if pair.dark else 0.0
        cells = without_dark(cells, pair, dark)
        statistics = measure(cells)
    noisy = any(noise) if noise else statistics.share(pair.low_atoms) > pair.record.clean_below
    decisions = [] if units == 1 else [_units_sentence(units)]
    decisions += [clipping.sentence] if clipping else []
    statistics = statistics.with_noise(noise) if noise else statistics
    return _Found(cells, units, dark, statistics, noisy, clipping, tuple(decisions))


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


def _units_sentence(units: float) -> str:
    size = f"{units:.5g} times" if units > 1 else f"1/{1 / units:.5g} of"
    return (
        f"The input is plainly not in the pair's units. Its values were taken to be {size} the pair's, "
        "and the result is scaled alike. If you know the file's scale, give it."
    )
