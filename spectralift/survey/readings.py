"""The table of readings: what a cube's values may mean, where neither its file nor its user has said.

A reading's cost is how much likelier than the plain one it must make the pixels, as a logarithm.
`python -m benchmarks.mistakes --validate` shows what the costs let pass, and what they refuse in error.
"""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from spectralift.cubes.cube import CubeInfo, Doubles
from spectralift.cubes.srgb import linear_light
from spectralift.pairs.density import Density
from spectralift.pairs.pair import PairRecord, Side
from spectralift.sensors.curves import BUILT_IN
from spectralift.sensors.matching import BandLabels
from spectralift.survey.bands import labels_of
from spectralift.survey.cells import Sample
from spectralift.survey.likelihood import TOO_BRIGHT, Expectation

OVERWHELMING = 5.0
"""Odds of 150 to 1."""
_REFLECTANCE_SCALES = {1: 0, 100: 0, 255: 5, 10000: 0, 32768: 5, 65535: 6}
"""The values that mean white, with their costs. Software for drones' mosaics writes 32768."""
_CAMERA_SCALES = {1: 0, 100: 0, 255: 0, 4095: 0, 10000: 5, 65535: 0}
_ANY_FACTOR = np.linspace(-0.6, 0.6, 25)
"""Powers of ten around the factor that gives the pair's own brightness."""
FRACTIONS = 2
"""Values that stay below this are fractions of white, and not counts."""
_ODD = 1.5
"""Below this oddness, no time is spent on searching among all orders."""


class Reading(NamedTuple):
    units: float
    """The values divided by this are in the pair's units."""
    pixels: Doubles
    """The sample's pixels, as it reads them."""
    cost: float
    mistake: str | None = None
    """What is wrong with the input if this reading is right, and the options that settle it."""
    stretch: Doubles | float = 0.0
    """The logarithm of its Jacobian, apart from that of the units."""
    doubt: float = 0.0
    """How much more than its cost it takes to stop a job, and not only to warn."""


def is_stated(info: CubeInfo, term: str) -> bool:
    """Whether the `scale` or the `offset` was given. A photo's profile and a vendor's product give both."""
    changed = getattr(info, term) != CubeInfo.model_fields[term].default
    return term in info.stated or changed or info.encoding == "srgb" or bool(info.sensor and info.quantity)


def scales(sample: Sample, info: CubeInfo, expected: Expectation) -> list[Reading]:
    """The scales that the statements, the data type and the range of the values leave open."""
    top, bright, stated = sample.top, expected.bright, is_stated(info, "scale")
    # A stated scale gives physical values, whatever type they were stored in.
    dtype = np.dtype(np.float32 if stated else info.dtype)
    costs = _full_scales(top, dtype, expected)
    counts, fractions = sample.whole and top > FRACTIONS, top <= FRACTIONS and not sample.whole
    wrong_type = (
        counts if bright < FRACTIONS else (fractions and bright > 50) or (dtype == np.uint8 and bright > 255)
    )
    if stated and bright < FRACTIONS:
        costs = {1.0: -4 * OVERWHELMING} | {units: OVERWHELMING for units in costs if units > 1}
    elif fractions and 5 < bright <= 50:
        costs[1.0] = 0.0  # either fractions, or a dark scene in per cent
    elif top > expected.faintest and not wrong_type:
        # The pair's own units stand, however dark the scene. Only land has shapes that can tell otherwise.
        glaring = sample.bright > TOO_BRIGHT * bright
        others = [u for u in costs if (expected.land and (u > 1 or dtype.kind == "f")) or (glaring and u > 1)]
        costs = {units: costs[units] * (bright < FRACTIONS) for units in others} | {1.0: -OVERWHELMING}
    believed = stated and top <= FRACTIONS and 1 in costs
    if sample.bright > TOO_BRIGHT * bright * max(costs, default=0) and not believed:
        # Units that no table has, such as those of radiance.
        power = np.log10(sample.bright / bright)
        costs.setdefault(10.0 ** round(power), OVERWHELMING)
        if not expected.infrared:
            # A camera's factor may be any number, and with a dark level a rough one costs much.
            costs = dict.fromkeys((10 ** (power + _ANY_FACTOR)).tolist(), OVERWHELMING + 1) | costs
    return [Reading(units, sample.pixels / units, cost) for units, cost in costs.items()]


def _full_scales(top: float, dtype: np.dtype, expected: Expectation) -> dict[float, float]:
    """The units that the table's scales would give to values that reach `top`, with their costs."""
    table = _REFLECTANCE_SCALES if expected.infrared else _CAMERA_SCALES
    if dtype == np.uint8:
        table = {1: 0, 255: 0}
    elif dtype.kind != "f":
        # Small numbers in a wide type are a dark scene, and not one of 8 bits.
        table = {white: cost for white, cost in table.items() if white not in (100, 255)}
    bright, costs = expected.bright, dict[float, float]()
    for (white, cost), own in product(table.items(), _own_scales(expected)):
        # Sunlit snow reaches twice white in a satellite's counts. Twice 100 is dark water in them.
        room = 1.02 if not expected.infrared else 1.3 if white in (100, 255) else 2.2
        fits = expected.faintest / own < top / white <= max(room, 2.2 * bright / own)
        if fits and (white == 1) == (top <= FRACTIONS):
            # A camera's values that are no longer integers have been through some program.
            costs[white / own] = cost * (expected.infrared or dtype.kind != "f")
    return costs


def _own_scales(expected: Expectation) -> list[float]:
    """The full scales that the pair's own values may have, the least first."""
    if expected.white:
        return [expected.white]
    table, bright = _REFLECTANCE_SCALES if expected.infrared else _CAMERA_SCALES, expected.bright
    fitting: list[float] = [white for white in table if white / 12 < bright < FRACTIONS * white]
    return fitting or [min(table, key=lambda white: abs(np.log(white / bright)))]


def mistakes(
    plain: Reading, sample: Sample, info: CubeInfo, record: PairRecord, expected: Expectation
) -> Iterator[Reading]:
    """What may be wrong with values in the scale of `plain`, as far as the cube leaves it open."""
    pixels, white = plain.pixels, expected.white or 1

    def mended(
        pixels: Doubles, mistake: str, cost: float = OVERWHELMING, stretch: Doubles | float = 0.0
    ) -> Reading:
        return Reading(plain.units, pixels, plain.cost + cost, mistake, stretch)

    if BandLabels.of(info).silent and not info.sensor and info.encoding != "srgb" and expected.density:
        labels = labels_of(record.low)
        for stack, cost in _stacks(record.low, pixels - expected.dark, expected.density).items():
            cause = (
                f"The cube's bands seem to be in another order. Their values fit {labels.listing(stack)}, "
                f"and the pair takes {labels.listing()}. Reorder them, or give their `band_names` or "
                "`wavelengths`."
            )
            yield mended(pixels[:, np.argsort(stack)], cause, cost)
    negative = np.mean(pixels.min(1) < -0.04 * white) > 0.25
    if not (info.known_linear or info.encoding == "srgb" or info.quantity or negative):
        full = _own_scales(expected)[0]
        light = linear_light(pixels / full)
        slopes = (linear_light(pixels / full + 1e-4) - light) / 1e-4
        cause = (
            "The values seem to be gamma-encoded, and the pair takes linear ones. "
            "Give encoding=srgb if they are, and encoding=linear if they are not."
        )
        gamma = mended(light * full, cause, OVERWHELMING * (1 + expected.land / 2), np.log(slopes).sum(1))
        # A camera's bright and pale scene looks the same, and values with a stated scale are physical ones.
        physical = not expected.land or is_stated(info, "scale") or is_stated(info, "offset")
        # Mixtures of a few pale materials look encoded too, and reflectance seldom is.
        yield gamma._replace(doubt=np.inf if physical else 4 * OVERWHELMING)
    if not expected.land:
        return
    if not info.quantity and record.low.wavelengths:
        cause = (
            "The values are as blue and hazy as top-of-atmosphere reflectance, and the pair is for surface "
            "reflectance. Use the scene's Level-2 product, or correct it for the atmosphere first."
        )
        path, passed = _clear_air(record.low)
        for thickness in (0.7, 1.0):
            yield mended(
                (pixels - thickness * path * white) / passed, cause, 1.5 * OVERWHELMING, -np.log(passed).sum()
            )
    if negative and not (info.sensor and info.quantity):
        cause = (
            "Many values are far below zero, as when Sentinel-2's offset of 0.1 is taken off twice. "
            "Read them with an `offset` that is larger by 0.1 in reflectance."
        )
        yield mended(pixels + 0.1 * white, cause, OVERWHELMING * (1 + 3 * is_stated(info, "offset")))
    if not is_stated(info, "offset"):
        for reading in _offsets(sample, info, record, white):
            yield reading._replace(cost=reading.cost + min(plain.cost, 0))


def _offsets(sample: Sample, info: CubeInfo, record: PairRecord, white: float) -> Iterator[Reading]:
    """The products whose counts have an offset."""
    family = BUILT_IN[record.sensor].family if record.sensor in BUILT_IN else ""
    counts, least = sample.top > FRACTIONS, sample.pixels.min()
    full = 10000 if counts else 1
    if (family == "sentinel-2" or (not family and record.low.bands >= 10)) and least > 0.08 * full:
        cause = (
            "No value is much under 0.1 in reflectance, so Sentinel-2's offset may be left in: its counts "
            f"since 2022 are 10000 × reflectance + 1000. Give scale={np.mean(info.scale) / full:g} with "
            "offset=-0.1 if it is, and with offset=0 if it is not."
        )
        # Counts come with the offset as often as without, and pale ground looks the same either way.
        ambiguous = counts and sample.whole and sample.floor >= 1000
        # Elsewhere the shapes must show it. Most scenes have something that is nearly black in some band.
        cost = OVERWHELMING * (-1 if ambiguous else 1 if sample.floor < 0.13 * full else 1.8)
        yield Reading(full / white, (sample.pixels / full - 0.1) * white, cost, cause)
    if family.startswith("landsat") and least > 6000:
        cause = (
            "The values seem to be the counts of a Landsat Level-2 product. Give scale=0.0000275 with "
            "offset=-0.2 if they are, and their own scale with offset=0 if they are not."
        )
        yield Reading(1 / 2.75e-5 / white, (sample.pixels * 2.75e-5 - 0.2) * white, OVERWHELMING / 2, cause)


def _clear_air(side: Side) -> tuple[Doubles, Doubles]:
    """The light that the air scatters into each band, and the share that it and water vapour let pass."""
    centres = np.array(side.wavelengths)
    scattering, widths = (443 / centres) ** 4, np.hypot(20, np.array(side.fwhm or 0) / 2.355)
    vapour = 0.7 * 20 / widths * np.exp(-0.5 * ((centres - 940) / widths) ** 2)
    return 0.09 * scattering + 8 / centres, np.exp(-0.24 * scattering - 0.05) * (1 - vapour)


def _stacks(side: Side, pixels: Doubles, density: Density) -> dict[tuple[int, ...], float]:
    """The orders that stacks come in, with their costs."""
    bands, names = list(range(side.bands)), side.band_names
    stacks = [bands[::-1], *([sorted(bands, key=names.__getitem__)] if names else [])]
    if names and "B8A" in names:
        sizes = {"B2": 10, "B3": 10, "B4": 10, "B8": 10, "B1": 60, "B9": 60}
        stacks.append(sorted(bands, key=lambda band: names[band] == "B8A"))
        stacks.append(sorted(bands, key=lambda band: sizes.get(names[band], 20)))
    if side.wavelengths:
        colours = [int(np.abs(np.subtract(side.wavelengths, nm)).argmin()) for nm in (660, 560, 485)]
        stacks.append(list(dict.fromkeys([*colours, *bands])))
    costs = dict.fromkeys(map(tuple, stacks), 1.8 * OVERWHELMING)
    if np.median(density.oddness(some := pixels[:: len(pixels) // 12 + 1])) > _ODD:
        # The best of all orders gains something even on correct input.
        costs.setdefault(_likeliest_order(some, density), 1.8 * OVERWHELMING + len(bands) / 2)
    costs.pop(tuple(bands), None)
    return costs


def _likeliest_order(pixels: Doubles, density: Density) -> tuple[int, ...]:
    """Start from the given order, or the bands' ranks in some component, and swap two while that helps."""

    def best(orders: list[tuple[int, ...]]) -> tuple[int, ...]:
        scores = density.log_likelihood(pixels[:, np.argsort(orders)].reshape(-1, pixels.shape[1]))
        return orders[int(scores.reshape(len(pixels), -1).mean(0).argmax())]

    ranks, given = pixels.mean(0).argsort().argsort(), tuple(range(pixels.shape[1]))
    order = best([given, *(tuple(mean.argsort()[ranks].tolist()) for mean in density.means)])
    for _ in given:
        swaps = [tuple({a: b, b: a}.get(band, band) for band in order) for a, b in combinations(given, 2)]
        if order == (order := best([order, *swaps])):
            break
    return order
