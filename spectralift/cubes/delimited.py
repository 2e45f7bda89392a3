"""Delimited text as spreadsheets and people save it: its rows, its cells and their numbers."""

import csv
import math
import re
import unicodedata

from spectralift.errors import InvalidInput

Row = tuple[int, list[str]]
"""A line's number, counted from 1, and its cells."""

WAVELENGTH_TITLE = re.compile(r"(?<![a-z])(wave|wvl|lambda|λ|wl\b)|^[(\[]?[nμ]m[)\]]?$", re.I)
_NUMBER = re.compile(
    r"([-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[-+]?[0-9]{1,3})?)\s*(%|nm|[μu]m)?", re.I
)
_THOUSANDS = re.compile(r"(?<=[0-9])[ '’](?=[0-9]{3})")
_BLANKS = {"", "-", "na", "n/a", "nan", "null", "#n/a"}


def split_rows(text: str, what: str, code: str) -> list[Row]:
    """The lines that hold something, cut at the delimiter that gives the most rows of numbers.

    `what` names the text in an error, such as `The response table`, and `code` is that error's.
    """
    if "\0" in text:
        raise InvalidInput(f"{what} is not plain text. Save it as CSV in UTF-8.", code)
    lines = enumerate(
        unicodedata.normalize("NFKC", text).removeprefix("\ufeff").replace("−", "-").splitlines(), 1
    )
    kept = [(number, line) for number, line in lines if line.strip() and not line.lstrip().startswith("#")]

    def cells(line: str, delimiter: str) -> list[str]:
        line = " ".join(line.split()) if delimiter == " " else line
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]

    def score(delimiter: str) -> int:
        return sum(holds_values(cells(line, delimiter)) for _, line in kept[:200])

    try:
        delimiter = max(";\t,| ", key=score)
        rows = [(number, cells(line, delimiter)) for number, line in kept]
    except csv.Error:
        raise InvalidInput(f"{what} is not delimited text.", code) from None
    return [row for row in rows if any(row[1])]


def number(cell: str) -> float | None:
    """NaN for a blank cell, and None for text."""
    if cell.lower() in _BLANKS:
        return math.nan
    if len(cell) > 60 or not (match := _NUMBER.fullmatch(_THOUSANDS.sub("", cell))):
        return None
    return float(match[1].replace(",", ".")) / (100 if match[2] == "%" else 1)


def holds_values(cells: list[str]) -> bool:
    """Whether a row starts with a number and has another."""
    values = [number(cell) for cell in cells if cell]
    numbers = sum(value is not None and math.isfinite(value) for value in values)
    return numbers >= 2 and values[0] is not None
