"""Mistakes in the input that its own values show.

Each suspected mistake is undone on a sample of pixels. If that makes them far likelier under the pair's
density, and usual, then the mistake was made. Evidence is a logarithm of the ratio of the two likelihoods,
for the median pixel. `python -m benchmarks.mistakes` counts what is caught and what is refused in error.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from spectralift.errors import InvalidInput
from spectralift.pairs.density import Density
from spectralift.pairs.pair import Pair, PairRecord
from spectralift.pairs.part import Doubles
from spectralift.sensors.curves import BUILT_IN
from spectralift.survey.bands import labels_of

_USUAL = 2.5
"""The most oddness that the median pixel may keep once a mistake is undone."""
_ODD = 1.2
"""Below this oddness, no time is spent on trying every swap of two bands."""
_FEWEST_PIXELS = 16
"""With fewer, one odd material could be taken for a mistake, so twice the evidence is asked for."""
_TIDIER = 0.5
"""Another order must cut the bands' disorder to this share."""
_HINT = 0.3
"""This share of the evidence that a refusal for gamma takes is enough for a warning."""


class Suspect(NamedTuple):
    cause: str
    mended: Doubles
    needed: float
    """The evidence that it takes."""
    stretch: Doubles | float = 0.0
    """The logarithm of the mending's Jacobian."""
    quantile: float = 0.5


def implausible(cause: str) -> InvalidInput:
    return InvalidInput(
        f"{cause} To run it as it is, turn `check_input` off.", "implausible_input", "check_input"
    )


def check_pixels(pixels: Doubles, pair: Pair, units: float, linear: bool) -> str | None:
    """Raise `InvalidInput` if (pixels, bands), in the pair's units, show a mistake. Else give any warning.

    `linear` says that the values are known to have no gamma, since they were decoded or calibrated.
    """
    density, record = pair.input_density, pair.record
    if density is None or not len(pixels):
        return None
    given, odd = density.log_likelihood(pixels), float(np.median(density.oddness(pixels)))

    def evidence(suspect: Suspect) -> float:
        gains = density.log_likelihood(suspect.mended) + suspect.stretch - given
        return float(np.quantile(gains, suspect.quantile)) / (1 if len(pixels) >= _FEWEST_PIXELS else 2)

    suspects = [
        *_orders(pixels, record, density, odd),
        *_offsets(pixels, record, units),
        *_haze(pixels, record),
    ]
    gamma = _gamma(pixels, record)
    hint = 0 if linear else evidence(gamma) / gamma.needed
    # Without a prior, bright and pale scenes look like encoded ones. Only an odd one is refused.
    if hint > 1 and (record.prior == "land" or (odd > _USUAL and record.held_out == "cubes")):
        suspects.append(gamma)
    shown = [
        (weight, suspect.cause)
        for suspect in suspects
        if (weight := evidence(suspect)) > suspect.needed
        and np.quantile(density.oddness(suspect.mended), 1 - suspect.quantile) < _USUAL
    ]
    if shown:
        raise implausible(max(shown)[1])
    if hint > _HINT and len(pixels) >= _FEWEST_PIXELS and (record.prior != "land" or hint > 2 * _HINT):
        return "The values are as pale as gamma-encoded ones. If they are such, read them with encoding=srgb."
    return None


def _orders(pixels: Doubles, record: PairRecord, density: Density, odd: float) -> Iterator[Suspect]:
    """The orders that stacks come in: reversed, sorted by name, with B8A last, or shuffled."""
    labels, bands = labels_of(record.low), list(range(record.low.bands))
    stacks = [bands[::-1]]
    if names := record.low.band_names:
        stacks.append(sorted(bands, key=names.__getitem__))
        stacks.append(sorted(bands, key=lambda band: names[band] == "B8A"))
    if record.low.wavelengths and record.prior == "land":
        # True colour first, as red, green and blue; and Sentinel-2's bands by their pixel size.
        colours = [int(np.abs(np.subtract(record.low.wavelengths, nm)).argmin()) for nm in (660, 560, 485)]
        stacks.append(list(dict.fromkeys([*colours, *bands])))
        sizes = {"B2": 10, "B3": 10, "B4": 10, "B8": 10, "B1": 60, "B9": 60}
        stacks += (
            [sorted(bands, key=lambda band: sizes.get(names[band], 20))] if names and "B8A" in names else []
        )
    needs = dict.fromkeys(map(tuple, stacks), 5.0)
    # Only the land prior knows every spectrum that may come. Other pairs need a second witness, and can
    # then look harder, since most pixels of an indoor scene are too dark to tell anything.
    land = record.prior == "land"
    if not land:
        untidy = _disorder(pixels, _swaps(tuple(bands))).min() < 0.8
        odd = 2 * float(np.quantile(density.oddness(pixels), 0.75)) if untidy else 0
    if odd > _ODD:
        needs = dict.fromkeys(_swaps(tuple(bands)), 7.0) | needs
    if odd > _USUAL:
        # The best of all orders gains something even on correct input.
        needs.setdefault(_likeliest_order(pixels[:: len(pixels) // 16 + 1], density), 5.0 + len(bands) / 2)
    needs.pop(tuple(bands), None)
    for stack, needed in needs.items():
        cause = (
            f"The cube's bands seem to be in another order. Their values fit {labels.listing(stack)}, "
            f"and the pair takes {labels.listing()}. Reorder them, or give their `band_names`."
        )
        mended = pixels[:, np.argsort(stack)]
        if land or (list(stack) == bands[::-1] and record.held_out == "cubes"):
            yield Suspect(cause, mended, needed)
        elif _disorder(pixels, [stack])[0] < _TIDIER:
            yield Suspect(cause, mended, needed, quantile=0.75)


def _disorder(pixels: Doubles, stacks: list[tuple[int, ...]]) -> Doubles:
    """How little neighbouring bands vary together once each order is undone, as a share of what it is now.

    In any scene, bands that are close in wavelength do vary together.
    """
    centred = pixels - pixels.mean(0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-100)
    apart, mended = 1 + 1e-9 - centred.T @ centred, np.argsort(stacks)
    return apart[mended[:, :-1], mended[:, 1:]].sum(1) / apart.diagonal(1).sum()


def _swaps(order: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [tuple({a: b, b: a}.get(band, band) for band in order) for a, b in combinations(order, 2)]


def _likeliest_order(pixels: Doubles, density: Density) -> tuple[int, ...]:
    """Give the bands the ranks in brightness that they have in some component, then swap while that helps."""

    def best(orders: list[tuple[int, ...]]) -> tuple[int, ...]:
        mended = pixels[:, np.argsort(orders)]
        scores = density.log_likelihood(mended.reshape(-1, pixels.shape[1])).reshape(len(pixels), -1)
        return orders[int(scores.mean(0).argmax())]

    ranks = pixels.mean(0).argsort().argsort()
    order = best([tuple(mean.argsort()[ranks].tolist()) for mean in density.means])
    for _ in ranks:
        if order == (order := best([order, *_swaps(order)])):
            break
    return order


def _offsets(pixels: Doubles, record: PairRecord, units: float) -> Iterator[Suspect]:
    if record.prior != "land" or not record.reflectance:
        return
    one, family = record.reflectance, BUILT_IN[record.sensor].family if record.sensor in BUILT_IN else ""
    floors = np.quantile(pixels, 0.02, axis=0) / one
    if (family == "sentinel-2" or (not family and record.low.bands >= 10)) and 0.08 < floors.min() < 0.2:
        cause = (
            "No band is ever darker than about 0.1, so Sentinel-2's offset seems to be left in. Its "
            "counts since 2022 are 10000 × reflectance + 1000: read them with scale=0.0001 and offset=-0.1."
        )
        yield Suspect(cause, pixels - 0.1 * one, 3.2)
        # Cloud says little either way, so in a cloudy scene the clearest tenth decides.
        yield Suspect(cause, pixels - 0.1 * one, 6.5, quantile=0.9)
    if family.startswith("landsat") and floors.min() * units * one > 6000:
        cause = (
            "The values seem to be the counts of a Landsat Level-2 product, which have an offset. "
            "Read them with scale=0.0000275 and offset=-0.2."
        )
        yield Suspect(cause, (pixels * units * 2.75e-5 - 0.2) * one, 5.0)


def _haze(pixels: Doubles, record: PairRecord) -> Iterator[Suspect]:
    """Take a clear atmosphere out: the light that air scatters, and what water vapour absorbs at 940 nm."""
    if record.prior != "land" or not record.reflectance or not record.low.wavelengths:
        return
    centres = np.array(record.low.wavelengths)
    scattering, widths = (443 / centres) ** 4, np.hypot(20, np.array(record.low.fwhm or 0) / 2.355)
    vapour = 0.7 * 20 / widths * np.exp(-0.5 * ((centres - 940) / widths) ** 2)
    path, passed = 0.09 * scattering + 8 / centres, np.exp(-0.24 * scattering - 0.05) * (1 - vapour)
    cause = (
        "The values are as blue and hazy as top-of-atmosphere reflectance, and the pair is for surface "
        "reflectance. Use the scene's Level-2 product, or correct it for the atmosphere first."
    )
    for thickness in (0.7, 1.0):
        yield Suspect(cause, (pixels - thickness * path * record.reflectance) / passed, 5.0)


def _gamma(pixels: Doubles, record: PairRecord) -> Suspect:
    full = record.reflectance or next(
        (top for top in (1, 255, 4095) if (record.level or 0) < 1.2 * top), 65535
    )
    # The sRGB curve, with its straight foot continued below zero.
    curved, base = pixels > 0.04045 * full, (np.maximum(pixels / full, 0) + 0.055) / 1.055
    slopes = np.where(curved, 2.4 / 1.055 * base**1.4, 1 / 12.92)
    cause = (
        "The values seem to be gamma-encoded, and the pair takes linear ones. Read them with encoding=srgb."
    )
    return Suspect(cause, np.where(curved, full * base**2.4, pixels / 12.92), 5.0, np.log(slopes).sum(1))
