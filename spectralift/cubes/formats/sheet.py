"""The block of values in a delimited text, without the titles, remarks and empty lines around it."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from spectralift.cubes.delimited import WAVELENGTH_TITLE, each_row, number
from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput

_CORNER = re.compile(r"(sample|spectrum)?[ _.]?(id|name|no\.?|class|label|index)?s?", re.I)
_UNIT = re.compile(r"[(\[]?([nμu]m|%|-|[01]-1|a\.?u\.?|reflectance)?[)\]]?", re.I)
_GROUPED = re.compile(r"(?:^|\0)-?[1-9][0-9]{0,2},[0-9]{3}(?:\0|$)")
_MISSING_BELOW = -1e30
"""The USGS library marks deleted values with −1.23e34."""


@dataclass(frozen=True)
class _Line:
    """A row's cells are kept as one string, which takes a sixth of the memory that a list of them does."""

    number: int
    joined: str
    values: Array
    texts: tuple[int, ...]
    """The places of cells that are neither numbers nor blank."""
    remark: bool
    """Whether the line starts with #, which is left out of its first cell."""

    @classmethod
    def of(cls, line: int, cells: list[str]) -> "_Line":
        remark = cells[0].startswith("#") and cells[0].lower() != "#n/a"
        cells[0] = cells[0].removeprefix("#").strip() if remark else cells[0]
        try:
            return cls(line, "\0".join(cells), np.array(cells, float), (), remark)
        except ValueError:
            values = list(map(number, cells))
        texts = tuple(place for place, value in enumerate(values) if value is None)
        return cls(line, "\0".join(cells), np.array(values, float), texts, remark)

    @property
    def cells(self) -> list[str]:
        return self.joined.split("\0")

    @property
    def count(self) -> int:
        return int(np.isfinite(self.values).sum())


@dataclass(frozen=True)
class Sheet:
    titles: list[str] | None
    numbers: Array
    """(rows, columns), with NaN for blank cells and for text."""
    lines: list[_Line]
    places: list[int]
    """Where each column is in a line. Empty ones are left out."""
    text_counts: Counter[int]

    @property
    def width(self) -> int:
        return len(self.places)

    @property
    def has_percent(self) -> bool:
        return any("%" in line.joined for line in self.lines)

    def is_numeric(self, column: int) -> bool:
        """A few words among numbers are typing errors, but for the first column, which may hold any names."""
        texts, numbers = self.text_counts[self.places[column]], np.isfinite(self.numbers[:, column]).sum()
        return bool(texts <= numbers / (10 if column == 0 else 1))

    def texts(self, column: int) -> list[str]:
        place = self.places[column]
        marks = ("#" * (line.remark and not place) for line in self.lines)
        return [mark + line.cells[place][:200] for mark, line in zip(marks, self.lines, strict=True)]

    def values(self, columns: list[int], complete: bool = False) -> Array:
        """The numbers in some columns. A word among them is an error, and with `complete` so is a gap."""
        if not columns:
            raise fault("has no column of values")
        wanted, values = {self.places[column] for column in columns}, self.numbers[:, columns]
        for line, row in zip(self.lines, values, strict=True):
            if words := wanted.intersection(line.texts):
                cell = line.cells[min(words)][:40]
                raise fault(f"has {cell!r} on line {line.number}, where a number such as 1234.5 belongs")
            if complete and np.isnan(row).any():
                raise fault(f"has no wavelength on line {line.number}")
        return np.where(values < _MISSING_BELOW, np.nan, values)

    def titled_by_first_row(self) -> "Sheet":
        first, *rest = self.lines
        return replace(
            self,
            titles=[first.cells[place] for place in self.places],
            numbers=self.numbers[1:],
            lines=rest,
            text_counts=self.text_counts - Counter(first.texts),
        )


def read_sheet(text: str) -> Sheet:
    lines = [_Line.of(*row) for row in each_row(text, "The table", "invalid_table", remarks=True)]
    widths = Counter(len(line.values) for line in lines if line.count >= max(2, len(line.texts)))
    widths = widths or Counter(len(line.values) for line in lines[1:] if line.count and len(line.values) > 1)
    if not widths:
        raise InvalidInput(
            "The file is text, but holds no table of numbers with at least two columns.", "unknown_format"
        )
    width = max(widths, key=lambda width: (widths[width], width))
    fitting = [
        line for line in lines if line.count and width <= len(line.values) and not any(line.cells[width:])
    ]
    # Names may start with #, as `#1` and `#ff0000` do, but then no other line starts with a number.
    named = all(0 in line.texts for line in fitting if not line.remark)
    usual = np.median([line.count for line in fitting])
    full = [line for line in fitting if (named or not line.remark) and 2 * line.count > min(usual, 4)]
    if not full:
        raise fault("has no row of numbers")
    start, stop = full[0].number, full[-1].number
    titles, start = _titles([line for line in lines if line.number <= start], width, start)
    body = [
        _of_width(line, width)
        for line in lines
        if line.number >= start
        and (not line.remark or (named and line.count and len(line.values) >= width))
        # A last row that is short or mistyped must not pass for a footnote.
        and (
            line.number <= stop
            or (line.count and len(line.texts) < 2 and (len(line.values) > 1 or not named))
        )
        and line.cells[:width] != titles
    ]
    if not body:
        raise fault("has titles, but no values under them")
    _check_commas(body)
    numbers = np.array([line.values[:width] for line in body])
    numbers[np.isinf(numbers)] = np.nan
    counts = Counter(place for line in body for place in line.texts)
    used = [
        p for p in range(width) if counts[p] or (titles and titles[p]) or np.isfinite(numbers[:, p]).any()
    ]
    return Sheet(titles and [titles[place] for place in used], numbers[:, used], body, used, counts)


def _titles(lines: list[_Line], width: int, start: int) -> tuple[list[str] | None, int]:
    """The header among the lines down to the first of values, and the line at which the values start."""
    first = lines[-1]
    corner = first.cells[0]
    # A header of numbers, such as wavelengths, shows by its first cell.
    headed = WAVELENGTH_TITLE.search(corner) or (first.texts and corner and _CORNER.fullmatch(corner))
    filled = np.flatnonzero(list(map(bool, first.cells)))
    above = [line for line in lines[:-1] if sum(map(bool, line.cells)) >= max(2, len(filled) - 1)]
    above = [line for line in above if not any(line.cells[width:])]
    if headed or (first.remark and not above and not corner.isdigit() and not first.texts):
        return first.cells[:width], start + 1
    # A line of units may stand under the titles.
    above = [line for line in above if not all(map(_UNIT.fullmatch, line.cells))] or above
    if not above:
        return None, start
    last = above[-1]
    # One that starts with a number is a first row of values, with gaps or errors.
    if not last.remark and len(last.values) == width and np.isfinite(last.values[0]):
        return _titles(lines[: lines.index(last) + 1], width, last.number)
    # R and pandas leave out the title of the rows' names.
    cells = [""] * bool(len(last.values) <= filled[-1]) + last.cells
    return (cells + [""] * width)[:width], start


def _of_width(line: _Line, width: int) -> _Line:
    if len(line.values) < width or (len(line.values) > width and any(line.cells[width:])):
        raise fault(f"has {len(line.values)} cells on line {line.number}, but {width} on most lines")
    return line


def _check_commas(body: list[_Line]) -> None:
    """Refuse 1,234 where it may be a thousand: unless other numbers show that commas are decimal."""
    doubtful = next((line for line in body if "," in line.joined and _GROUPED.search(line.joined)), None)
    if doubtful is None:
        return
    cells = (cell for line in body for cell in line.cells if "," in cell and number(cell) is not None)
    if all(map(_GROUPED.search, cells)):
        cell = next(filter(_GROUPED.search, doubtful.cells))
        raise fault(
            f"has {cell!r} on line {doubtful.number}, whose comma may mark decimals or thousands. "
            "Save numbers with a decimal point and no thousands separator"
        )


def fault(what: str) -> InvalidInput:
    return InvalidInput(f"The table {what}.", "invalid_table")
