"""The cells of a text table: from bytes to lines, cells and numbers, and back as safe CSV."""

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput, LimitExceeded

Rows = list[tuple[int, str]]
"""Lines of text, each with its number in the file."""
WORD = math.inf
"""The value of a cell that is neither a number nor blank."""
WAVELENGTH_TITLE = re.compile(
    r"(?<![a-z])(wave(len|num|(?![a-z]))|wellenl|wvl|lambda|λ|wl\b)|^[(\[]?[nμ]m[)\]]?$", re.I
)
GROUPED = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}( ?nm)?")
"""A number whose one mark may set off decimals or thousands."""

_MOST_LINES, _LONGEST_LINE, _MOST_IN_QUOTES = 1_000_000, 1_000_000, 20
_MISCUT = re.compile(r"-?[0-9.,]+[\s;|]+-?[0-9.,]+")
"""What is left of two numbers when a line is split at their decimal commas."""
_WITH_UNIT = re.compile(r"([-+]?[0-9.,]+(?:e[-+]?[0-9]+)?) ?(%|nm|[μu]m)?", re.I)
_THOUSANDS = re.compile(r"(?<=[0-9])(?:[ '’]|,(?=[0-9,]*\.)|\.(?=[0-9.]*,))(?=[0-9]{3})")
_BLANKS = {"", "-", "na", "n/a", "nan", "inf", "infinity", "null", "#n/a"}
# Quotes protect a cell only from the separator that the file was written with.
_CELL_START, _FORMULA = r"(?<![^,;|])", r"(?=['\" ]*[-=+@－＝＋＠])"
_UNESCAPED, _ESCAPED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")


def decode(data: bytes) -> str:
    """Text in UTF-8, UTF-16 or Windows's Western code page."""
    from charset_normalizer import from_bytes  # Only text files should pay for its import.

    # A table has too few words to be judged as a language, so the first encoding that fits is taken.
    fitting = ["utf_8", "utf_16", "cp1252", "latin_1"]
    return str(
        from_bytes(
            data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=fitting, preemptive_behaviour=False
        ).best()
    )


def split_lines(text: str) -> tuple[Rows, str]:
    """The lines that hold something, and the delimiter that gives the most rows of numbers."""
    lines = text.replace("\0", "").removeprefix("\ufeff").splitlines()
    if len(lines) > _MOST_LINES or max(map(len, lines), default=0) > _LONGEST_LINE:
        raise LimitExceeded(
            f"A text table has at most {_MOST_LINES:,} lines of {_LONGEST_LINE:,} characters. "
            "Cut it into parts, or save it as an ENVI spectral library or an array."
        )
    sample = spread([row for row in enumerate(lines) if row[1]])
    scores = {mark: sum(_score(split_cells(line[:400], mark)) for _, line in sample) for mark in ";\t|, "}
    # Names hold spaces and numbers hold commas, so those two must do clearly better.
    delimiter = next(mark for mark in scores if scores[mark] >= 0.6 * max(scores.values()))
    for start in [place for place, line in enumerate(lines) if '"' in line and line.count('"') % 2]:
        # A quoted cell may run over several lines. A stray quote must not swallow them.
        ahead = lines[start : start + _MOST_IN_QUOTES]
        with suppress(csv.Error):
            next(reader := csv.reader(ahead, delimiter=delimiter, skipinitialspace=True, strict=True))
            count = reader.line_num
            lines[start : start + count] = [" ".join(ahead[:count])] + [""] * (count - 1)
    return [row for row in enumerate(lines, 1) if row[1].strip().lstrip(f' \t"{delimiter}')], delimiter


def spread(rows: Rows) -> Rows:
    """An even sample: some forty rows, or ten long ones."""
    return rows and rows[:: 1 + len(rows) // (40 if len(rows[len(rows) // 2][1]) < 2000 else 10)]


def _score(cells: list[str]) -> int:
    """A row of several numbers counts in full. One of a name and a number only breaks a tie."""
    others = [cell for cell in cells if not math.isfinite(number(cell))]
    return (
        0 if len(cells) < 2 or any(map(_MISCUT.fullmatch, others)) else min(len(cells) - len(others), 2) ** 8
    )


def split_cells(line: str, delimiter: str, first: int = _LONGEST_LINE) -> list[str]:
    """A line's cells, or at least the `first` few."""
    line = " ".join(line.split()) if delimiter == " " else line
    if not (quoted := line.rfind('"') + 1):
        return [cell.strip() for cell in line.split(delimiter, first)[:first]]
    line = line[:quoted] + delimiter.join(line[quoted:].split(delimiter, first)[:first])
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        raise fault("is not delimited text") from None


def fault(what: str) -> InvalidInput:
    return InvalidInput(f"The table {what}.", "invalid_table")


def number(cell: str) -> float:
    """NaN for a blank cell, and `WORD` for text. Decimals may take a comma."""
    if cell.replace(".", "", 1).isdecimal() and len(cell) < 300:
        return float(cell)
    if cell[:1].isalpha():
        return math.nan if cell.lower() in _BLANKS else WORD
    try:
        # Python would read the name 1_2 as 12.
        value = float(cell.replace(",", ".").replace("_", "?"))
        return math.nan if math.isinf(value) else value
    except ValueError:
        if cell.lower() in _BLANKS:
            return math.nan
    if len(cell) > 60:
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
    return ",".join(map(_written, cells)) + end


def _written(cell: str | float | None) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else str(cell)
    text = _UNESCAPED.sub("'", " ".join(cell.split()))
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,;|"]', text) else text


def as_name(cell: str) -> str:
    """Without control characters, and without the apostrophes that `csv_line` put before formulas."""
    if not (cell.isascii() and cell.isprintable()):
        cell = " ".join(re.sub(r"[\0-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", cell)).split())
    return _ESCAPED.sub("", cell) if "'" in cell else cell
