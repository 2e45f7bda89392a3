"""What an instrument's text says in its header instead of in titles: its columns and their unit."""

import re
from typing import NamedTuple

import numpy as np

from spectralift.errors import InvalidInput
from spectralift.instruments import usgs

_HEAD_CHARACTERS = 1 << 16
_NAMED_READING = re.compile(r"\((ref\.?|target)\)$|^(ref|tgt)\. ?(dn$|/ref)|^chan\.? ?#", re.I)
_BARE_READING = re.compile(r"(dark|ref|reference|white|sample|target)\.?( ?[(\[]counts[)\]])?", re.I)
_RESULT = re.compile(r"reflect|transmi|absorb|irradiance|scope", re.I)
_OF_TARGET = re.compile(r"sample|target|tgt", re.I)


class Export(NamedTuple):
    text: str
    """With `titles`, only the rows of values, each on the line that it had in the file."""
    titles: list[str] | None = None
    scale: float | None = None


def recognise(text: str) -> Export:
    """A text that no instrument's header marks is left as it is."""
    head = text[:_HEAD_CHARACTERS]
    for dialect in (_spectra_vista, _ecostress, _cgats, _envi_plot, _usgs):
        if export := dialect(text, head):
            return export
    return Export(text)


def readings(titles: list[str]) -> list[int]:
    """The columns from which an instrument worked out its one spectrum: dark, reference and target."""
    found = [at for at, title in enumerate(titles) if _NAMED_READING.search(title)]
    bare = {title[:3].lower(): at for at, title in enumerate(titles) if _BARE_READING.fullmatch(title)}
    others = [title for at, title in enumerate(titles) if at not in bare.values()]
    # People call their samples `white` and `dark` too, but then there are further samples.
    if len(bare) > 1 and all(map(_RESULT.search, others)) and (others or {"dar", "ref"} < bare.keys()):
        found += bare.values()
    if len(found) == len(titles):
        targets = [at for at in found if _OF_TARGET.search(titles[at])]
        return [at for at in found if targets and at != targets[-1]]
    return sorted(found)


def _rows(text: str, start: int, stop: int | None = None) -> str:
    return "\n" * text.count("\n", 0, start) + text[start:stop]


def _line(start: str, head: str) -> re.Match[str] | None:
    """The first line that starts so, with its rest as group 1. A spreadsheet may have quoted it."""
    return re.search(rf'(?:\A|(?<=[\r\n]))[ \t"]{{0,8}}{start}([^\r\n]*)', head)


def _spectra_vista(text: str, head: str) -> Export | None:
    if "Spectra Vista SIG Data" in head[:100] and (data := _line("data=", head)):
        return Export(_rows(text, data.end()), ["Wavelength", "Reference", "Target", "Reflectance (%)"])
    return None


def _ecostress(text: str, head: str) -> Export | None:
    """Also the ASTER library, which it replaced."""
    if not ("Y Units" in head and (x := _line("X Units:", head)) and (y := _line("Y Units:", head))):
        return None
    first = re.compile(r'[\r\n][ \t"]*[0-9.,]{1,30}[ \t,;"]{1,30}[-+]?[0-9.]').search(text, y.end())
    across, up, name = (match[1].strip(' \t,;"') for match in (x, y, _line("Name:", head) or y))
    scale = 0.01 if re.search("percent|%", up, re.I) else 1.0
    return first and Export(_rows(text, first.start()), [f"Wavelength: {across}", name], scale)


def _cgats(text: str, head: str) -> Export | None:
    """CGATS.17, as ArgyllCMS (.sp, .ti3) and X-Rite's programs write it."""
    if "BEGIN_DATA_FORMAT" not in head or not (data := _line(r"BEGIN_DATA\b", head)):
        return None

    def keyword(name: str) -> float | None:
        found = re.search(rf'{name}[ \t]+"?([0-9]+(?:\.[0-9]*)?)', head)
        return float(found[1]) if found else None

    titles = head.partition("BEGIN_DATA_FORMAT")[2].partition("END_DATA_FORMAT")[0].split()
    matches = [re.fullmatch(r"(?:SPEC(?:TRAL)?_?|R_)?(?:NM_?)?([0-9]{3,4})", title, re.I) for title in titles]
    centres = {at: float(match[1]) for at, match in enumerate(matches) if match}
    first, last = keyword("SPECTRAL_START_NM"), keyword("SPECTRAL_END_NM")
    # Argyll rounds the wavelengths in its titles.
    if (
        first
        and last
        and np.allclose(even := np.linspace(first, last, len(centres)), [*centres.values()], 0, 1)
    ):
        centres = dict(zip(centres, even.tolist(), strict=True))
    if (stop := text.find("END_DATA", data.end())) < 0:
        raise InvalidInput("The CGATS file is cut short: it has no END_DATA.", "damaged_file")
    white = keyword("SPECTRAL_NORM") or (100 if head.startswith("CTI3") else None)
    rows = re.sub(r"(?m)^[ \t]*#.*", "", _rows(text, data.end(), stop))
    titles = [f"{centres[at]:g}" if at in centres else title for at, title in enumerate(titles)]
    return Export(rows, titles, 1 / white if white and centres else None)


def _envi_plot(text: str, head: str) -> Export | None:
    """A plot that ENVI saved names its columns one to a line."""
    if not head.startswith("ENVI ASCII Plot File"):
        return None
    columns = list(re.finditer(r"(?m)^Column [0-9]+: (.*?)(?:~~[0-9]+)?\r?$", text))
    return Export(_rows(text, columns[-1].end()), [column[1] for column in columns]) if columns else None


def _usgs(text: str, head: str) -> Export | None:
    title = usgs.TITLE.match(head)
    return title and Export(_rows(text, title.end()), [" ".join(title["name"].split())], 1.0)
