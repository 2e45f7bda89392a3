"""Response tables as spreadsheets save them: a column of wavelengths, then a column a band."""

import csv
import math
import re
import unicodedata
from collections import Counter

import numpy as np

from spectralift.cubes.bands import in_nanometres, nanometres_per_unit
from spectralift.cubes.curves import Curve
from spectralift.errors import InvalidInput

Row = tuple[int, list[str]]
"""A line's number, counted from 1, and its cells."""

MAX_BANDS = 1024
_NUMBER = re.compile(
    r"([-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[-+]?[0-9]{1,2})?)\s*(%|nm|[μu]m)?", re.I
)
_THOUSANDS = re.compile(r"(?<=[0-9])[ '’](?=[0-9]{3})")
_BLANKS = {"", "-", "na", "n/a", "nan", "null", "#n/a"}
_WAVELENGTH = re.compile(r"(?<![a-z])(wave|wvl|lambda|λ|wl\b)|^[(\[]?[nμ]m[)\]]?$", re.I)


def parse_table(text: str) -> tuple[np.ndarray, list[Curve]]:
    """The table's wavelengths in nm, rising, and a curve for each further column."""
    if "\0" in text:
        raise _fault("is not plain text. Save it as CSV in UTF-8")
    rows = _split(text)
    numeric = [index for index, row in enumerate(rows) if _holds_values(row[1])]
    if len(numeric) < 2:
        raise _fault("needs at least two rows, each with a wavelength and then one response a band")
    # A first or last row with a mistyped cell must not pass for a title or a footnote.
    start = numeric[0] - (numeric[0] > 0 and _mistyped(rows[numeric[0] - 1][1]))
    stop = numeric[-1] + 1 + any(_mistyped(cells) for _, cells in rows[numeric[-1] + 1 :][:1])
    body = rows[start:stop]
    width = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    above = [cells for _, cells in rows[:start] if len(cells) >= width and any(cells[1:])]
    titles = next(
        (cells for cells in above if any(map(_WAVELENGTH.search, cells)) and all(cells[1:width])), None
    )
    titles = titles or (above[-1] if above else [""] * width)
    body = [_of_width(row, width) for row in body if row[1] != titles]
    if width > 2 * MAX_BANDS:
        raise _fault(f"has {width} columns; a sensor has at most {MAX_BANDS} bands")
    columns = [(title, _values(body, place)) for place, title in enumerate(titles[:width])]
    numbers = [(title, values) for title, values in columns if values is not None and _is_used(title, values)]
    first = next((place for place, (title, _) in enumerate(numbers) if _WAVELENGTH.search(title)), 0)
    # What counts the rows left of the wavelengths is no band.
    bands = [band for band in numbers[:first] if (np.abs(np.diff(band[1])) != 1).any()] + numbers[first + 1 :]
    if not 0 < len(bands) <= MAX_BANDS:
        raise _fault(f"has {len(bands)} bands beside its wavelengths; it may have from 1 to {MAX_BANDS}")
    order = np.argsort(numbers[first][1], kind="stable")
    wavelengths = _wavelengths(numbers[first][1][order])
    return wavelengths, [_curve(title or None, wavelengths, values[order]) for title, values in bands]


def _split(text: str) -> list[Row]:
    """The lines that hold something, cut at the delimiter that gives the most rows of numbers."""
    lines = enumerate(
        unicodedata.normalize("NFKC", text).removeprefix("\ufeff").replace("−", "-").splitlines(), 1
    )
    kept = [(number, line) for number, line in lines if line.strip() and not line.lstrip().startswith("#")]

    def cells(line: str, delimiter: str) -> list[str]:
        line = " ".join(line.split()) if delimiter == " " else line
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]

    def score(delimiter: str) -> int:
        return sum(_holds_values(cells(line, delimiter)) for _, line in kept[:200])

    try:
        delimiter = max(";\t,| ", key=score)
        rows = [(number, cells(line, delimiter)) for number, line in kept]
    except csv.Error:
        raise _fault("is not delimited text") from None
    return [row for row in rows if any(row[1])]


def _number(cell: str) -> float | None:
    """NaN for a blank cell, and None for text."""
    if cell.lower() in _BLANKS:
        return math.nan
    if len(cell) > 60 or not (match := _NUMBER.fullmatch(_THOUSANDS.sub("", cell))):
        return None
    return float(match[1].replace(",", ".")) / (100 if match[2] == "%" else 1)


def _holds_values(cells: list[str]) -> bool:
    values = [_number(cell) for cell in cells if cell]
    numbers = sum(value is not None and math.isfinite(value) for value in values)
    return numbers >= 2 and values[0] is not None


def _mistyped(cells: list[str]) -> bool:
    return len(cells) > 1 and cells[0][:1].isdigit() and any(map(_NUMBER.fullmatch, cells))


def _of_width(row: Row, width: int) -> Row:
    line, cells = row
    if len(cells) < width or any(cells[width:]):
        raise _fault(f"has {len(cells)} cells on line {line}, but {width} on most lines")
    return row


def _values(body: list[Row], place: int) -> np.ndarray | None:
    """A column's numbers, or None for a column of remarks."""
    values = [_number(cells[place]) for _, cells in body]
    if None not in values:
        return np.array(values)
    if not any(value is not None and math.isfinite(value) for value in values):
        return None
    line, cells = body[values.index(None)]
    raise _fault(f"has {cells[place][:40]!r} on line {line}, where a number such as 1234.5 belongs")


def _is_used(title: str, values: np.ndarray) -> bool:
    """Spreadsheets save stray empty columns. One with a title is a band that lacks its values."""
    return bool(title) or not np.isnan(values).all()


def _wavelengths(column: np.ndarray) -> np.ndarray:
    if np.isnan(column).any():
        raise _fault("has a row with no wavelength")
    wavelengths = np.array(in_nanometres(column, nanometres_per_unit(column)))
    if not 100 <= wavelengths[0] < wavelengths[-1] <= 1e5:
        raise _fault(
            f"runs from {column[0]:g} to {column[-1]:g} in its wavelength column. Give wavelengths first, "
            "all in nm or all in µm, with no thousands separator"
        )
    return wavelengths


def _curve(name: str | None, wavelengths: np.ndarray, response: np.ndarray) -> Curve:
    """Blank cells are filled in between given ones and are zero beyond them. Repeated rows are averaged."""
    given = ~np.isnan(response)
    if response[given].sum() <= 0:
        raise _fault(
            f"has no positive response in {f'column {name[:40]!r}' if name else 'one of its columns'}"
        )
    filled = np.where(given, response, np.interp(wavelengths, wavelengths[given], response[given], 0, 0))
    distinct, place = np.unique(wavelengths, return_inverse=True)
    return Curve(name, distinct, np.bincount(place, filled) / np.bincount(place))


def _fault(what: str) -> InvalidInput:
    return InvalidInput(f"The response table {what}.", "invalid_sensor")
