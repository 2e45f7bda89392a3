"""What a band's name says: a sensor's number such as B8A, a common name such as red edge, or nothing."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class CommonBand(NamedTuple):
    """Where the bands that go by one name are centred, in nm."""

    usual: float
    lowest: float
    highest: float
    spellings: str
    """A pattern for lower-case words that are joined by single spaces."""


_EDGE, _NIR = r"(?:red ?edge|re)", r"(?:nir|near ?(?:ir|infra ?red))"
COMMON_BANDS = {
    # The first that fits a name holds, so `red edge` stands before `red`.
    "coastal": CommonBand(440, 400, 455, r"coastal|(?:ultra|deep) ?blue"),
    "rededge1": CommonBand(705, 690, 720, rf"{_EDGE} ?1"),
    "rededge2": CommonBand(740, 725, 760, rf"{_EDGE} ?2"),
    "rededge3": CommonBand(783, 765, 800, rf"{_EDGE} ?3"),
    "nir08": CommonBand(865, 845, 885, rf"{_NIR} ?(?:0 ?8|narrow)|narrow ?{_NIR}|{_EDGE} ?4"),
    "nir09": CommonBand(945, 925, 965, rf"{_NIR} ?0 ?9|water ?vapou?r"),
    "nir2": CommonBand(910, 855, 1000, rf"{_NIR} ?2|n2"),
    "rededge": CommonBand(720, 690, 760, r"red ?edge|(?:re|reg)$"),
    "cirrus": CommonBand(1375, 1350, 1400, r"cirrus"),
    "swir1": CommonBand(1610, 1550, 1750, r"(?:swir|short ?wave ?infra ?red) ?(?:1 ?6|1)"),
    "swir2": CommonBand(2200, 2080, 2350, r"(?:swir|short ?wave ?infra ?red) ?(?:2 ?2|2)"),
    "nir": CommonBand(835, 760, 900, rf"{_NIR}(?: ?1)?|^(?:n1?|ir|infra ?red)$"),
    "green1": CommonBand(531, 515, 545, r"green ?(?:i|1)"),
    "yellow": CommonBand(608, 580, 625, r"yellow"),
    "r": CommonBand(655, 585, 690, r"(?<!infra )red|r$"),
    "g": CommonBand(555, 515, 580, r"green|(?:g|gre|grn)$"),
    "b": CommonBand(480, 430, 510, r"blue|(?:b|blu)$"),
}
_SPELLINGS = {name: re.compile(rf"\b(?:{band.spellings})\b") for name, band in COMMON_BANDS.items()}
_DESIGNATION = re.compile(r"b[0-9]{1,3}a?")
_RUN_TOGETHER = re.compile(r"(?<=[a-z]{3})(?=[A-Z])|(?<=[A-Za-z]{3})(?=[0-9]{3})")
"""Where the words of `orthoBlue` and `blue475` meet."""


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def common_name(name: str) -> str | None:
    """The key in `COMMON_BANDS` of a name such as `Red Edge`, `ortho_NIR` or `Band 2 (blue)`."""
    text = " ".join(_words(_RUN_TOGETHER.sub(" ", name)))
    return next((key for key, spelling in _SPELLINGS.items() if spelling.search(text)), None)


def designation(name: str) -> str | None:
    """A sensor's own number for the band: `B02`, `SR_B2` and `T33UUU_B2_10m` all give `b2`."""
    words = _words(name)
    found = [word for word in words if _DESIGNATION.fullmatch(word)]
    # Landsat's ST_B10 is a temperature, and not another spelling of B10.
    if not found or words[: words.index(found[-1])][-1:] == ["st"]:
        return None
    return _without_leading_zeros(found[-1])


def band_key(name: str) -> str:
    """What all spellings of a band's name share."""
    return designation(name) or common_name(name) or _without_leading_zeros(name.strip().casefold())


def _without_leading_zeros(text: str) -> str:
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", text)


def only_count(names: Sequence[str]) -> bool:
    """Whether names differ in nothing but a number, as `Band 1` or `img_07` do, and so say nothing."""
    if len({re.sub(r"[0-9]+", "", name).casefold() for name in names}) > 1:
        return False
    numbers = [designation(name) for name in names]
    if all(numbers):
        return any(numbers == [f"b{first + n}" for n in range(len(names))] for first in (0, 1))
    return len(names) > 1 and len(set(map(common_name, names))) == 1


def natural(name: str) -> list[float | str]:
    """A key that sorts B2 before B8 before B8A before B10, and 450.5 before 1000."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", name.casefold())
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]
