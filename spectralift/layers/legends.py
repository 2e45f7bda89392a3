"""The table of quality layers: how each is named, which values it holds, and what they flag.

Cloud, cirrus, haze and cloud shadow count as cloudy. Snow and water do not.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.labels import designation
from spectralift.cubes.rasters import Array
from spectralift.layers.names import words

Flags = Callable[[Array], Any]
"""From (rows, columns, bands) of a layer to a flag a pixel."""
_LAST = r"(?=( clip| subset| raw| [0-9]+m)*$)"
"""An everyday word names a layer only at the end of a name."""


def _whole(values: Array) -> bool:
    return not (values % 1).any()


class Legend(NamedTuple):
    title: str
    names: str
    """A pattern for some of a layer's `words`."""
    cloudy: Flags | None = None
    unsound: Flags | None = None
    """Where there is no sound measurement at all."""
    blank: int = 0
    """What the layer holds outside the scene."""
    holds: Callable[[Array], Any] = _whole
    """Whether a layer's distinct values may be this legend's. Rescaled or averaged flags are not."""
    unmistakable: Callable[[Array], Any] | None = None
    """Whether they tell the layer without its name."""
    bands: tuple[int, ...] = (1,)


def _bits(bits: int, band: int = 0) -> Flags:
    return lambda values: values[..., band].astype(np.uint16) & bits != 0


def _classes(*classes: int, bands: tuple[int, ...] = (0,)) -> Flags:
    return lambda values: np.logical_or.reduce([values[..., b] == each for b in bands for each in classes])


def _among(*allowed: int) -> Callable[[Array], Any]:
    return lambda values: np.isin(values, allowed).all()


def _is_qa_pixel(values: Array) -> bool:
    """Every pixel but fill has a confidence for cloud and for shadow, and some are clear or cloudy."""
    flags = values[values > 1]
    if not flags.size or flags.max() > 0xFFFF or (flags % 2).any():
        return False
    bits = flags.astype(np.uint16)
    return bool(((bits >> 8 & 3 != 0) & (bits >> 10 & 3 != 0)).all() and (bits & 0b1011110 != 0).any())


def _is_fmask(values: Array) -> bool:
    """Bits 6 and 7 rate the aerosol, so that clear land and water are 64 or more. Bit 0 is unused."""
    flags = values[values != 255]
    if (flags % 2).any() or (flags > 255).any() or not np.isin(flags, (64, 96, 128, 160, 192, 224)).any():
        return False
    return bool(0 not in flags or np.count_nonzero(flags) > 1)


# Bits 1 to 4 are dilated cloud, cirrus, cloud and cloud shadow. Bit 0 is fill.
QA_PIXEL = Legend("QA_PIXEL", "qa ?pixel", _bits(0b11110), _bits(1), 1, unmistakable=_is_qa_pixel)
# Bit n - 1 says that band n is saturated. Bit 9 is a dropped pixel, and bit 11 ground that terrain hides.
_DROPPED_OR_HIDDEN = 1 << 9 | 1 << 11
QA_RADSAT = Legend("QA_RADSAT", "qa ?radsat", unsound=_bits(0x1FF | _DROPPED_OR_HIDDEN))
# Class 3 is cloud shadow, 8 and 9 are cloud and 10 is cirrus. 0 is no data, and 1 is defective.
SCL = Legend(
    "SCL",
    "scl|(quality )?scene ?classification",
    _classes(3, 8, 9, 10),
    _classes(0, 1),
    holds=lambda values: _among(*range(12))(values) and values.max(initial=0) > 1,
)
# Its bands are opaque cloud, cirrus and snow.
MSK_CLASSI = Legend("MSK_CLASSI", "msk classi b00", lambda values: values[..., :2].any(axis=2), bands=(1, 3))
# Bit 10 is opaque cloud, and bit 11 cirrus.
QA60 = Legend("QA60", "qa60", _bits(0b11 << 10), holds=_among(0, 1024, 2048, 3072))
# Bits 1 to 3 are cloud, next to cloud or shadow, and cloud shadow. HLS has no 5, which is water elsewhere.
FMASK = Legend(
    "Fmask",
    "fmask",
    lambda values: _bits(0b1110)(values) & (values[..., 0] != 5),
    _classes(255),
    255,
    unmistakable=_is_fmask,
)
# Its bands are clear, snow, shadow, light haze, heavy haze, cloud, confidence, and the older UDM.
UDM2 = Legend(
    "UDM2",
    "udm2",
    _classes(1, bands=(2, 3, 4, 5)),
    _bits(1, band=7),
    unmistakable=lambda values: _whole(values) and values.max(initial=0) <= 255,
    bands=(8,),
)
# Bit 1 is cloud. Bit 0 is fill, and bits 2 to 6 are bands that were lost or are suspect.
UDM = Legend("UDM", "(dn )?udm1?", _bits(0b10), _bits(0b1111101), 1)
# Cloud and shadow are 1. Cirrus is 1, 2 or 3, from thin to thick.
ENMAP = Legend("QL_QUALITY", "ql quality (cloud|cloudshadow|cirrus)", _classes(1, 2, 3))
# Its first band flags shadow, and its sixth and seventh flag cloud over land and over water.
DESIS = Legend("QL_QUALITY-2", "ql quality 2", _classes(1, bands=(0, 5, 6)), bands=(8, 9, 10))
CLOUD_MASK = Legend(
    "cloud mask",
    r"(?<!no )(?<!not )((opaque |cirrus )?clouds?( ?mask| flag)?|(cloud )?shadow|haze( light| heavy)?|clm"
    r"|msk classi (opaque|cirrus))" + _LAST,
    _classes(1),
    holds=_among(0, 1, 255),
)
DATA_MASK = Legend(
    "data mask", f"data ?mask|(alpha|valid( pixels?)?( mask)?){_LAST}", unsound=_classes(0), holds=len
)

LEGENDS = (
    QA_PIXEL,
    QA_RADSAT,
    # Landsat's Collection 1: bit 3 is cloud shadow, bit 5 cloud and bit 0 fill.
    Legend("pixel_qa", "pixel ?qa", _bits(0b101000), _bits(1), 1),
    SCL,
    MSK_CLASSI,
    QA60,
    # Digital Earth Australia's classes: no data, clear, cloud, shadow, snow and water.
    Legend("oa_fmask", "oa fmask", _classes(2, 3), _classes(0), holds=_among(*range(6))),
    FMASK,
    UDM2,
    UDM,
    ENMAP,
    DESIS,
    CLOUD_MASK,
    DATA_MASK,
)
_NAMED = [(re.compile(rf"\b(?:{legend.names})\b"), legend) for legend in LEGENDS]


def named(name: str) -> tuple[Legend, str] | None:
    """The legend that a layer's name gives, and the words before it, which say whose layer it is."""
    text = words(name)
    found = ((legend, text[: match.start()]) for pattern, legend in _NAMED if (match := pattern.search(text)))
    return next(found, None)


def for_bands(legend: Legend, info: CubeInfo) -> Legend:
    """Saturation counts only in the bands that a cube has."""
    numbers = [designation(name) or "" for name in info.band_names or [""]]
    if legend is not QA_RADSAT or not all(numbers):
        return legend
    bits = sum(1 << band - 1 for band in range(1, 10) if f"b{band}" in numbers)
    return legend._replace(unsound=_bits(bits | _DROPPED_OR_HIDDEN))
