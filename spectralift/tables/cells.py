"""The cells of a text table: bytes to text, a cell's number, and cells that spreadsheets keep as text."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np

from spectralift.cubes.rasters import Array

WORD = math.inf
"""The value of a cell that is neither a number nor blank."""
WAVELENGTH_TITLE = re.compile(
    r"(?<![a-z])(wave(len|num|(?![a-z]))|wellenl|wvl|lambda|λ|wl\b)|^[(\[]?[nμ]m[)\]]?$", re.I
)
GROUPED = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}( ?nm)?")
"""A number whose one mark may set off decimals or thousands."""

_WITH_UNIT = re.compile(r"([-+]?[0-9.,]+(?:e[-+]?[0-9]+)?) ?(%|nm|[μu]m)?", re.I)
_THOUSANDS = re.compile(r"(?<=[0-9])(?:[ '’]|,(?=[0-9,]*\.)|\.(?=[0-9.]*,))(?=[0-9]{3})")
_BLANKS = {"", "-", "na", "n/a", "null", "#n/a"}
# Quotes protect a cell only from the separator that the file was written with.
_CELL_START, _FORMULA = r"(?<![^,;|])", r"(?=['\" ]*[-=+@－＝＋＠])"
_UNESCAPED, _ESCAPED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")


def decode(data: bytes) -> str:
    """Text in UTF-8, UTF-16 or Windows's Western code page."""
    from charset_normalizer import from_bytes  # Only text files should pay for its import.

    # A table has too few words to be judged as a language, so the first encoding that fits is taken.
    fitting = ["utf_8", "utf_16", "cp1252", "latin_1"]
    return str(from_bytes(data, 1, 1, 1, cp_isolation=fitting, preemptive_behaviour=False).best())


def number(cell: str) -> float:
    """NaN for a blank cell, and `WORD` for text. Decimals may take a comma."""
    try:
        # Python would read the name 1_2 as 12.
        value = float(cell.replace(",", ".").replace("_", "?"))
        return math.nan if math.isinf(value) else value
    except ValueError:
        if cell.lower() in _BLANKS:
            return math.nan
    if len(cell) > 60 or cell[0].isalpha():
        return WORD
    plain = _THOUSANDS.sub("", unicodedata.normalize("NFKC", cell).replace("−", "-"))
    if not (match := _WITH_UNIT.fullmatch(plain)) or match[1] == cell:
        return WORD
    return number(match[1]) / (100 if match[2] == "%" else 1)


def with_thousands(wavelengths: Array, cells: Callable[[], list[str]], in_nm: bool = False) -> Array:
    """`1,200` among wavelengths such as `975` is 1200 nm, whether it means nm or µm."""
    small, large = (wavelengths >= 1) & (wavelengths < 30), wavelengths >= 100
    if not (small.any() and (in_nm or large.any())):
        return wavelengths
    grouped = np.array([bool(GROUPED.fullmatch(cell)) for cell in cells()])
    return np.where(small & grouped & ~grouped[large].any(), np.round(wavelengths * 1000), wavelengths)


def csv_line(cells: Iterable[str | float | None], end: str = "\n") -> str:
    """A line of CSV in which no text is a formula, whichever separator a spreadsheet splits it at."""
    return ",".join(_escaped(cell) if isinstance(cell, str) else _plain(cell) for cell in cells) + end


def _plain(value: float | None) -> str:
    return "" if value is None else str(value)


def _escaped(text: str) -> str:
    text = _UNESCAPED.sub("'", " ".join(text.split()))
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,;|"]', text) else text


def unescaped(cell: str) -> str:
    """Without the apostrophes that `csv_line` put before formulas."""
    return _ESCAPED.sub("", cell) if "'" in cell else cell
