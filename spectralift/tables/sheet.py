"""The block of values in a delimited text, without the titles, remarks and empty lines around it."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput
from spectralift.tables.delimited import WAVELENGTH_TITLE, number
from spectralift.tables.sheet_lines import Line, read_lines

_CORNER = re.compile(r"(sample|spectrum)?[ _.]?(id|name|no\.?|class|label|index)?s?", re.I)
_UNIT = re.compile(r"[(\[]?([nμu]m|%|-|[01]-1|a\.?u\.?|reflectance)?[)\]]?", re.I)
_GROUPED = re.compile(r"(?:^|\0)-?[1-9][0-9]{0,2},[0-9]{3}(?:\0|$)")
_DOTTED = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_SUMMARY = re.compile(
    r"((grand )?totals?|sum|mean|average|avg|median|st(d|dev|d\.? ?dev)|sd|min|max):?", re.I
)
_MISSING_BELOW = -1e30
"""The USGS library marks deleted values with −1.23e34."""
_MISSING = -9999


@dataclass(frozen=True)
class Sheet:
    titles: list[str] | None
    numbers: Array
    """(rows, columns), with NaN for blank cells and for text."""
    lines: list[Line]
    places: list[int]
    """Where each column is in a line. Empty ones are left out."""
    text_counts: Counter[int]
    summaries: list[str]
    """The names of last rows, such as `Mean`, that were left out."""

    @property
    def width(self) -> int:
        return len(self.places)

    @property
    def has_percent(self) -> bool:
        return any("%" in line.joined for line in self.lines)

    def is_numeric(self, column: int) -> bool:
        """A few words among numbers are typing errors. A first column of whole numbers may be mixed names."""
        if not self.text_counts[self.places[column]]:
            return True
        numbers = self.numbers[np.isfinite(self.numbers[:, column]), column]
        may_be_names = column == 0 and not (numbers % 1).any()
        return self.text_counts[self.places[column]] <= len(numbers) / (10 if may_be_names else 1)

    def texts(self, column: int) -> list[str]:
        place = self.places[column]
        marks = ("#" * (line.remark and not place) for line in self.lines)
        return [mark + line.cell(place)[:200] for mark, line in zip(marks, self.lines, strict=True)]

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
        return np.where((values < _MISSING_BELOW) | (values == _MISSING), np.nan, values)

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
    lines = list(read_lines(text))
    widths = Counter(len(line.values) for line in lines if line.count >= max(2, len(line.texts)))
    widths = widths or Counter(len(line.values) for line in lines[1:] if line.count and len(line.values) > 1)
    if not widths:
        raise InvalidInput(
            "The file is text, but holds no table of numbers with at least two columns.", "unknown_format"
        )
    width = max(widths, key=lambda width: (widths[width], width))
    fitting = [line for line in lines if line.count and line.fits(width)]
    # Names may start with #, as `#1` and `#ff0000` do, but then no other line starts with a number.
    named = all(0 in line.texts for line in fitting if not line.remark)
    usual = np.median([line.count for line in fitting])
    full = [line for line in fitting if (named or not line.remark) and 2 * line.count > min(usual, 4)]
    if not full:
        raise fault("has no row of numbers")
    first, last = lines.index(full[0]), lines.index(full[-1])

    def lacks_values(line: Line) -> bool:
        """Whether a line at the edge is a row with gaps, and no title or footnote."""
        filled = not all(map(_UNIT.fullmatch, line.cells[named:])) and len(line.values) >= width
        return filled and not line.remark and line.texts in ((), (0,) * named)

    titles, start = _titles(lines[: first + 1], width, lacks_values)
    body = [
        _of_width(line, width)
        for place, line in enumerate(lines[start:], start)
        if (not line.remark or (named and line.count and len(line.values) >= width))
        # A last row that is short or mistyped must not pass for a footnote.
        and (
            place <= last
            or lacks_values(line)
            or (line.count and len(line.texts) < 2 and len(line.values) > named)
        )
        and not (titles and line.joined.startswith(titles[0]) and line.cells[:width] == titles)
    ]
    summaries: list[str] = []
    while len(body) > 2 and _SUMMARY.fullmatch(body[-1].cells[0]):
        summaries.insert(0, body.pop().cells[0])
    if not body:
        raise fault("has titles, but no values under them")
    _check_commas(body)
    numbers = np.array([line.values[:width] for line in body])
    numbers[np.isinf(numbers)] = np.nan
    # With no titles, the first row may still be a header of wavelengths.
    _check_points(body[not titles :], numbers[int(not titles) :])
    counts = Counter(place for line in body for place in line.texts)
    used = [
        p for p in range(width) if counts[p] or (titles and titles[p]) or np.isfinite(numbers[:, p]).any()
    ]
    return Sheet(
        titles and [titles[place] for place in used], numbers[:, used], body, used, counts, summaries
    )


def _titles(
    lines: list[Line], width: int, lacks_values: Callable[[Line], bool]
) -> tuple[list[str] | None, int]:
    """The header among the lines down to the first full row, and the place at which the values start."""
    first, start = lines[-1], len(lines) - 1
    corner = first.cells[0]
    # A header of numbers, such as wavelengths, shows by its first cell.
    headed = WAVELENGTH_TITLE.search(corner) or (first.texts and corner and _CORNER.fullmatch(corner))
    filled = np.flatnonzero(list(map(bool, first.cells)))
    while start and not headed and lacks_values(lines[start - 1]):
        start -= 1
    above = [line for line in lines[:start] if sum(map(bool, line.cells)) >= max(2, len(filled) - 1)]
    above = [line for line in above if not any(line.cells[width:])]
    if headed or (first.remark and not above and not corner.isdigit() and not first.texts):
        return first.cells[:width], len(lines)
    # A line of units may stand under the titles.
    above = [line for line in above if not all(map(_UNIT.fullmatch, line.cells))] or above
    if not above:
        return None, start
    last = above[-1]
    # One that starts with a number is a first row of values, with errors.
    if not last.remark and len(last.values) == width and np.isfinite(last.values[0]):
        return _titles(lines[: lines.index(last) + 1], width, lacks_values)
    # R and pandas leave out the title of the rows' names.
    cells = [""] * bool(len(last.values) <= filled[-1]) + last.cells
    return (cells + [""] * width)[:width], start


def _of_width(line: Line, width: int) -> Line:
    if not line.fits(width):
        raise fault(f"has {len(line.values)} cells on line {line.number}, but {width} on most lines")
    return line


def _check_commas(body: list[Line]) -> None:
    """Refuse 1,234 where it may be a thousand: unless other numbers show that commas are decimal."""
    doubtful = next((line for line in body if "," in line.joined and _GROUPED.search(line.joined)), None)
    if doubtful is None:
        return
    cells = (cell for line in body for cell in line.cells if "," in cell and number(cell) is not None)
    if all(map(_GROUPED.search, cells)):
        cell = next(filter(_GROUPED.search, doubtful.cells))
        raise _ambiguous(cell, doubtful, "comma")


def _check_points(body: list[Line], numbers: Array) -> None:
    """Refuse 1.234 in a column whose other values are whole and in the hundreds."""
    if not (large := np.abs(numbers) >= 100).any():
        return
    whole = (numbers == np.floor(numbers)) & large
    doubtful = (
        whole.any(axis=0) & (numbers > np.floor(numbers)).any(axis=0) & ~(np.abs(numbers) >= 1000).any(axis=0)
    )
    for place in np.flatnonzero(doubtful)[:8]:
        dotted = [line for line in body if "." in line.cell(place)]
        if (
            dotted
            and all(_DOTTED.fullmatch(line.cells[place]) for line in dotted)
            and 20 * whole[:, place].sum() > len(body)
        ):
            raise _ambiguous(dotted[0].cells[place], dotted[0], "point")


def _ambiguous(cell: str, line: Line, mark: str) -> InvalidInput:
    return fault(
        f"has {cell!r} on line {line.number}, whose {mark} may mark decimals or thousands. "
        "Save numbers with a decimal point and no thousands separator"
    )


def fault(what: str) -> InvalidInput:
    return InvalidInput(f"The table {what}.", "invalid_table")
