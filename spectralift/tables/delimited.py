"""Delimited text as spreadsheets and people save it: its rows, its cells and their numbers."""

import csv
import math
import re
import unicodedata
from typing import NamedTuple

from spectralift.errors import InvalidInput

Row = tuple[int, list[str]]
"""A line's number, counted from 1, and its cells."""

WAVELENGTH_TITLE = re.compile(
    r"(?<![a-z])(wave(len|num|(?![a-z]))|wvl|lambda|λ|wl\b)|^[(\[]?[nμ]m[)\]]?$", re.I
)
_NUMBER = re.compile(
    r"([-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[-+]?[0-9]{1,3})?)\s*(%|nm|[μu]m)?", re.I
)
_THOUSANDS = re.compile(r"(?<=[0-9])[ '’](?=[0-9]{3})")
_BLANKS = {"", "-", "na", "n/a", "nan", "null", "#n/a"}


class Lines(NamedTuple):
    """The lines of a text that hold something, and the delimiter that gives the most rows of numbers."""

    numbered: list[tuple[int, str]]
    delimiter: str


def lines_of(text: str, what: str, code: str, remarks: bool = False) -> Lines:
    """`what` names the text in an error, such as `The response table`, and `code` is that error's.

    Lines that start with # are left out, unless `remarks` asks for them.
    """
    if "\0" in text:
        raise InvalidInput(f"{what} is not plain text. Save it as CSV in UTF-8.", code)
    lines = unicodedata.normalize("NFKC", text).removeprefix("\ufeff").replace("−", "-").splitlines()
    kept = [row for row in enumerate(lines, 1) if row[1].strip() and (remarks or row[1].lstrip()[0] != "#")]

    def score(delimiter: str) -> float:
        """A row of several numbers counts in full. One of a name and a number only breaks a tie."""
        sample = (cells_of(line[:400], delimiter) for _, line in kept[:: 1 + len(kept) // 50])
        counts = (sum(map(is_number, row)) for row in sample if len(row) > 1)
        return sum(min(count, 2) ** 8 for count in counts)

    # Names hold spaces and numbers hold commas, so those two must do clearly better.
    scores = {delimiter: score(delimiter) for delimiter in ";\t|, "}
    return Lines(kept, next(key for key in scores if scores[key] >= 0.6 * max(scores.values())))


def cells_of(line: str, delimiter: str) -> list[str]:
    line = re.sub(r"^# ", "#", " ".join(line.split())) if delimiter == " " else line
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def rows_of(lines: Lines, what: str, code: str) -> list[Row]:
    """Without the lines that have only empty cells."""
    try:
        return [(place, row) for place, line in lines.numbered if any(row := cells_of(line, lines.delimiter))]
    except csv.Error:
        raise InvalidInput(f"{what} is not delimited text.", code) from None


def split_rows(text: str, what: str, code: str) -> list[Row]:
    return rows_of(lines_of(text, what, code), what, code)


def number(cell: str) -> float | None:
    """NaN for a blank cell, and None for text."""
    if cell.replace(".", "", 1).isdecimal():
        return float(cell)
    if cell.lower() in _BLANKS:
        return math.nan
    if len(cell) > 60 or cell[0].isalpha() or not (match := _NUMBER.fullmatch(_THOUSANDS.sub("", cell))):
        return None
    return float(match[1].replace(",", ".")) / (100 if match[2] == "%" else 1)


def is_number(cell: str) -> bool:
    return (value := number(cell)) is not None and math.isfinite(value)


def holds_values(cells: list[str]) -> bool:
    """Whether a row starts with a number and has another."""
    filled = [cell for cell in cells if cell]
    return sum(map(is_number, filled)) >= 2 and number(filled[0]) is not None
