"""The one parser of delimited text: its block of values, and the titles, units and notes around it."""

import csv
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

import numpy as np

from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.tables.cells import GROUPED, WAVELENGTH_TITLE, WORD, number, unescaped, with_thousands

_MOST_LINES, _LONGEST_LINE, _SAMPLED_LINES, _RUN_CHARACTERS = 1_000_000, 1_000_000, 40, 1 << 17
_REMARK = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])\s*")
"""A spreadsheet's failed formulas start with # too."""
_MISCUT = re.compile(r"-?[0-9.,]+[\s;|]+-?[0-9.,]+")
_CORNER = re.compile(r"(sample|spectrum)?[ _.]?(id|name|no\.?|class|label|index)?s?", re.I)
_UNIT = re.compile(
    r"\[.*\]|\(.*\)|[nμu]m|(nano|micro)\w+|%|percent|-|[01]-1|a\.?u\.?|counts|reflectance|", re.I
)
_HEADING = re.compile(r"\W*(band|channel)", re.I)
_BAND_EDGE = re.compile(r"cent(er|re)|min|max", re.I)
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|st(d|d?\.? ?dev)|sd|min|max):?", re.I)
_STATISTICS = np.nansum, np.nanmean, np.nanmedian, np.nanstd, partial(np.nanstd, ddof=1), np.nanmin, np.nanmax
_DOUBT = (
    "whose {} may mark decimals or thousands. Save numbers with a decimal point and no thousands separator"
)
_MISSING, _MISSING_BEYOND = -9999, 1e30
"""The USGS library marks deleted values with −1.23e34."""


class Line:
    """One line in cells. Only odd lines and those at the block's edges are looked at so closely."""

    def __init__(self, text: str, delimiter: str) -> None:
        self.text, self.remark = text, _REMARK.match(text)
        self.cells = _cells(text[self.remark.end() :] if self.remark else text, delimiter)
        values = list(map(number, self.cells))
        self.count = sum(map(math.isfinite, values))
        self.words = [place for place, value in enumerate(values) if value == WORD]
        self.filled = sum(map(bool, self.cells))

    def fits(self, width: int) -> bool:
        return len(self.cells) >= width and not any(self.cells[width:])

    def only_units(self, start: int = 0) -> bool:
        return all(map(_UNIT.fullmatch, self.cells[start:]))


@dataclass(frozen=True)
class Sheet:
    titles: list[str] | None
    units: list[str]
    """What a row of units gives for each column, or else blanks."""
    numbers: Array
    """(rows, columns), with NaN for blank cells and for words."""
    words: Array
    """Where the words are."""
    rows: list[tuple[int, str]]
    """Each row's line number and text."""
    places: list[int]
    """Where each column is in a line. Empty ones are left out."""
    delimiter: str
    notes: dict[int, Line]
    """The lines above and between the rows, by number."""
    summaries: tuple[str, ...] = ()
    """The names of last rows, such as `Mean`, that were left out."""

    @property
    def width(self) -> int:
        return len(self.places)

    def is_numeric(self, column: int) -> bool:
        """A few words among numbers are typing errors. A first column of whole numbers may be mixed names."""
        if not (words := self.words[:, column].sum()):
            return True
        numbers = self.numbers[np.isfinite(self.numbers[:, column]), column]
        return bool(words <= len(numbers) / (10 if column == 0 and not (numbers % 1).any() else 1))

    def cells(self, row: int) -> list[str]:
        cells = _cells(self.rows[row][1], self.delimiter)
        return [cells[place] if place < len(cells) else "" for place in self.places]

    def texts(self, column: int) -> list[str]:
        place = self.places[column]
        found = ("".join(_cells(text, self.delimiter, place + 1)[place : place + 1]) for _, text in self.rows)
        return [unescaped(cell[:200]) for cell in found]

    def values(self, columns: list[int], complete: bool = False) -> Array:
        """The numbers in some columns. A word among them is an error, and with `complete` so is a gap."""
        if not columns:
            raise fault("has no column of values")
        if (words := self.words.take(columns, axis=1)).any():
            row, column = np.argwhere(words)[0]
            raise self._at(row, columns[column], "where a number such as 1234.5 belongs")
        values = self.numbers.take(columns, axis=1)
        values[(np.abs(values) > _MISSING_BEYOND) | (values == _MISSING)] = np.nan
        if complete and (gaps := np.isnan(values).any(axis=1)).any():
            raise fault(f"has no wavelength on line {self.rows[gaps.argmax()][0]}")
        return values

    def titled_by_first_row(self) -> "Sheet":
        return replace(self._only(slice(1, None)), titles=self.cells(0))

    def _only(self, rows: slice) -> "Sheet":
        return replace(self, numbers=self.numbers[rows], words=self.words[rows], rows=self.rows[rows])

    def _at(self, row: int, column: int, why: str) -> InvalidInput:
        return fault(f"has {self.cells(row)[column][:40]!r} on line {self.rows[row][0]}, {why}")


def fault(what: str) -> InvalidInput:
    return InvalidInput(f"The table {what}.", "invalid_table")


def read_sheet(text: str, titles: list[str] | None = None) -> Sheet:
    """Parse a table. With `titles`, which an instrument's header may imply, every line is a row."""
    rows, delimiter = _lines(text)
    width, units, notes, ragged = len(titles or ()), [""], dict[int, Line](), False
    if titles is None:
        block = _Block(rows, delimiter)
        width, ragged, (titles, units, rows, notes) = block.width, block.ragged, block.parts()
    if not rows:
        raise fault("has titles, but no values under them")
    numbers = _numbers(rows, delimiter, width, ragged)
    used = ~np.isnan(numbers).all(axis=0) | np.array(titles or "", bool)
    numbers, places = numbers if used.all() else numbers[:, used], np.flatnonzero(used).tolist()
    words = numbers == WORD
    numbers[words] = np.nan
    titles, units = titles and [unescaped(titles[p]) for p in places], (units + [""] * width)
    sheet = Sheet(titles, [units[p] for p in places], numbers, words, rows, places, delimiter, notes)
    if not places:
        raise fault("has no row of numbers")
    _settle_thousands(sheet := _without_summaries(sheet))
    return sheet


def _cells(line: str, delimiter: str, first: int = _LONGEST_LINE) -> list[str]:
    """A line's cells, or at least the `first` few."""
    line = " ".join(line.split()) if delimiter == " " else line
    if not (quoted := line.rfind('"') + 1):
        return [cell.strip() for cell in line.split(delimiter, first)[:first]]
    line = line[:quoted] + delimiter.join(line[quoted:].split(delimiter, first)[:first])
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        raise fault("is not delimited text") from None


def _lines(text: str) -> tuple[list[tuple[int, str]], str]:
    """The numbered lines that hold something, and the delimiter that gives the most rows of numbers."""
    lines = text.replace("\0", "").removeprefix("\ufeff").splitlines()
    if len(lines) > _MOST_LINES or max(map(len, lines), default=0) > _LONGEST_LINE:
        raise LimitExceeded(
            f"A text table has at most {_MOST_LINES:,} lines of {_LONGEST_LINE:,} characters. "
            "Cut it into parts, or save it as an ENVI spectral library or an array."
        )
    filled = list(filter(None, lines))

    def score(delimiter: str) -> int:
        """A row of several numbers counts in full. One of a name and a number only breaks a tie."""
        sample = (_cells(line[:400], delimiter) for line in filled[:: 1 + len(filled) // _SAMPLED_LINES])
        rows = ([(math.isfinite(number(cell)), cell) for cell in row] for row in sample if len(row) > 1)
        clean = (row for row in rows if not any(_MISCUT.fullmatch(cell) for good, cell in row if not good))
        return sum(min(sum(good for good, _ in row), 2) ** 8 for row in clean)

    # Names hold spaces and numbers hold commas, so those two must do clearly better.
    scores = {delimiter: score(delimiter) for delimiter in ";\t|, "}
    delimiter = next(key for key in scores if scores[key] >= 0.6 * max(scores.values()))
    for start in [place for place, line in enumerate(lines) if '"' in line and line.count('"') % 2]:
        # A quoted cell may run over several lines. A stray quote must not swallow them.
        reader = csv.reader(
            lines[start : start + 20], delimiter=delimiter, skipinitialspace=True, strict=True
        )
        with suppress(csv.Error):
            next(reader)
            span = slice(start, start + reader.line_num)
            lines[span] = [" ".join(lines[span])] + [""] * (reader.line_num - 1)
    return [row for row in enumerate(lines, 1) if row[1].lstrip(f' \t\xa0"{delimiter}')], delimiter


class _Block:
    """Where the rows of values lie among the lines, judged from a sample of them."""

    def __init__(self, lines: list[tuple[int, str]], delimiter: str) -> None:
        self.lines, self.delimiter = lines, delimiter
        sample = [self.line(at) for at in range(0, len(lines), 1 + len(lines) // _SAMPLED_LINES)]
        rows = [line for line in sample if line.count >= max(2, len(line.words))]
        rows = rows or [line for line in sample[1:] if line.count and len(line.cells) > 1]
        if not (widths := Counter(len(line.cells) for line in rows)):
            raise InvalidInput(
                "The file is text, but holds no table of numbers with at least two columns.", "unknown_format"
            )
        # Bands with wavelengths of their own end on different rows.
        heads = (_cells(text[:400], delimiter) for _, text in lines[:_SAMPLED_LINES])
        self.ragged = max(widths) > 3 and delimiter != " " and any(sum(map(is_axis, h)) > 1 for h in heads)
        self.width = max(widths, key=lambda width: (self.ragged or widths[width], width))
        fitting = [line for line in sample if line.count and line.fits(self.width)]
        self.usual = np.median([line.count for line in fitting])
        # Names may start with #, as `#1` and `#ff0000` do, but then few other lines start with a number.
        starts = [0 in line.words for line in fitting if not line.remark]
        self.named = 2 * sum(starts) > len(starts) or not starts

    def line(self, at: int) -> Line:
        return Line(self.lines[at][1], self.delimiter)

    def is_full(self, line: Line) -> bool:
        return (
            line.fits(self.width) and (self.named or not line.remark) and 2 * line.count > min(self.usual, 4)
        )

    def is_faulty_row(self, line: Line) -> bool:
        """A row at the edge with gaps or typing errors must not pass for a title or a footnote."""
        gaps = line.words in ([], [0] * self.named) and not line.only_units(self.named)
        mistyped = line.count > 0 and line.cells[0][:1].isdigit() and line.fits(self.width)
        return not line.remark and len(line.cells) >= self.width and (gaps or mistyped)

    def is_note(self, line: Line) -> bool:
        if line.remark:
            return not (self.named and line.count and len(line.cells) >= self.width)
        only_words = len(line.words) == line.filled and not line.cells[0][:1].isdigit()
        return not self.named and (only_words or (bool(_HEADING.match(line.text)) and not self.is_full(line)))

    def parts(self) -> tuple[list[str] | None, list[str], list[tuple[int, str]], dict[int, Line]]:
        """The titles, the units, the rows and the notes."""
        every = range(len(self.lines))
        first, last = (
            next((at for at in way if self.is_full(self.line(at))), -1) for way in (every, every[::-1])
        )
        if first < 0:
            raise fault("has no row of numbers")
        header, units, start = self.head(first)
        notes = {self.lines[at][0]: self.line(at) for at in every[:start][-_SAMPLED_LINES:]}
        rows, titles = [], header and header.cells
        for at, row in enumerate(self.lines[start:], start):
            mark = row[1].lstrip()[0]
            if header and row[1] == header.text:
                notes[row[0]] = header
            elif at > last:
                line = self.line(at)
                short = line.count and len(line.words) < 2 and len(line.cells) > self.named
                rows += [row] * bool((short or self.is_faulty_row(line)) and not self.is_note(line))
            elif (mark == "#" or not (self.named or mark.isdigit())) and self.is_note(line := self.line(at)):
                notes[row[0]] = line
            else:
                rows.append(row)
        if titles:
            # R and pandas leave out the title of the rows' names.
            unnamed = len(titles) < self.width and any(self.line(first).cells[len(titles) :])
            titles = ([""] * unnamed + titles + [""] * self.width)[: self.width]
        return titles, units.cells if units else [], rows, notes

    def head(self, start: int) -> tuple[Line | None, Line | None, int]:
        """The lines of titles and of units, and where the rows start, given the first full row."""
        first = self.line(start)
        corner = first.cells[0]
        # A header of numbers, such as wavelengths, shows by its first cell.
        headed = WAVELENGTH_TITLE.search(corner) or (first.words and corner and _CORNER.fullmatch(corner))
        while start and not headed and self.is_faulty_row(self.line(start - 1)):
            start -= 1
        above = [self.line(at) for at in range(start)[-_SAMPLED_LINES:]]
        above = [line for line in above if line.filled >= max(2, first.filled - 1)]
        above = [line for line in above if not any(line.cells[self.width :])]
        if headed or (first.remark and not above and not corner.isdigit() and not first.words):
            below = self.line(start + 1) if start + 1 < len(self.lines) else first
            return (first, below, start + 2) if below.only_units() else (first, None, start + 1)
        if len(above) > 1:
            pairs = zip(above[-2].cells, above[-1].cells, strict=False)
            if above[-1].only_units() or any(
                WAVELENGTH_TITLE.search(a) and _UNIT.fullmatch(b or "?") for a, b in pairs
            ):
                return above[-2], above[-1], start
        return above[-1] if above else None, None, start


def is_axis(title: str) -> bool:
    """Whether a column's title says that it holds wavelengths. `wavelength_400` titles one band."""
    return bool(WAVELENGTH_TITLE.search(title)) and not re.search(r"\d{3}$", title)


def _numbers(rows: list[tuple[int, str]], delimiter: str, width: int, ragged: bool) -> Array:
    """Runs of plain rows are converted by NumPy, and any others cell by cell."""

    def cell_by_cell(line: int, text: str) -> list[float]:
        cells = _cells(text, delimiter)
        if (len(cells) < width and not ragged) or any(cells[width:]):
            raise fault(f"has {len(cells)} cells on line {line}, but {width} on most lines")
        return [*map(number, cells[:width]), *[math.nan] * (width - len(cells))]

    numbers, step = np.empty((len(rows), width)), 1 + _RUN_CHARACTERS // len(rows[0][1])
    labels = [0, *np.flatnonzero(~np.isfinite(cell_by_cell(*rows[len(rows) > 1]))).tolist()]
    separator, converters = None if delimiter == " " else delimiter, dict.fromkeys(labels, _label)
    for start in range(0, len(rows), step):
        run, out = rows[start : start + step], numbers[start : start + step]
        dotted = [text if delimiter == "," else text.replace(",", ".") for _, text in run]
        with suppress(ValueError):
            plain = np.loadtxt(dotted, float, None, separator, converters, ndmin=2, quotechar='"')
            if plain.shape == out.shape and np.isinf(plain).sum() == np.isinf(plain[:, [*converters]]).sum():
                out[:] = plain
                continue
        out[:] = [cell_by_cell(*row) for row in run]
    return numbers


def _label(cell: str) -> float:
    if cell.count(".") > 1 and re.search(r"\d\.\d{3}\.", cell):
        raise ValueError("one of its points may have been a comma")
    return number(cell.strip())


def _without_summaries(sheet: Sheet) -> Sheet:
    """A last row is a summary if its name and its values say so. A sample may be called Max."""
    last = range(len(sheet.rows) - 1, 1, -1)[:10]
    named = list(takewhile(lambda row: _SUMMARY.fullmatch("".join(sheet.cells(row)[:1])), last))
    if not (start := next((row for row in reversed(named) if _sums_up(sheet, row)), None)):
        return sheet
    names = tuple(sheet.cells(row)[0] for row in range(start, len(sheet.rows)))
    return replace(sheet._only(slice(start)), summaries=names)


def _sums_up(sheet: Sheet, row: int) -> bool:
    if sheet.titles and WAVELENGTH_TITLE.search(sheet.titles[0]) and not sheet.words[:row, 0].any():
        return True
    values = sheet.numbers[row, given := np.isfinite(sheet.numbers[row])]
    digit = next((10.0**-places for places in range(9) if (values.round(places) == values).all()), 0)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        # With no titles, the first row may still be a header of wavelengths.
        return not values.size or any(
            np.isclose(statistic(sheet.numbers[first:row, given], axis=0), values, 1e-4, digit).mean() >= 0.8
            for first in range(1 if sheet.titles else 2)
            for statistic in _STATISTICS
        )


def _settle_thousands(sheet: Sheet) -> None:
    """Read 1,200 among wavelengths as a thousand. Refuse it among values, unless others show what it is."""
    numbers, titles = sheet.numbers, sheet.titles or [""] * sheet.width
    axes = [place for place, title in enumerate(titles) if is_axis(title) or _BAND_EDGE.match(title)]
    for place in axes:
        in_nm = "nm" in titles[place] + sheet.units[place]
        numbers[:, place] = with_thousands(numbers[:, place], partial(sheet.texts, place), in_nm)
    for line, cells in ((numbers[:, 0], partial(sheet.texts, 0)), (numbers[0], partial(sheet.cells, 0))):
        if len(line) > 2 and (np.diff((whole := with_thousands(line, cells))[1:]) > 0).all():
            line[:] = whole

    def marked(mark: str) -> Iterator[tuple[int, int, str]]:
        within = re.compile(r'"-?\d+,\d' if mark == sheet.delimiter else rf"\{mark}(?<=\d.)\d")
        for row, (_, text) in enumerate(sheet.rows):
            for place, cell in enumerate(sheet.cells(row) if within.search(text) else ()):
                if mark in cell and not sheet.words[row, place]:
                    yield row, place, cell

    # Where commas mark decimals, or whole values stop short of 1000, a point is in doubt.
    doubted = "." if any(not GROUPED.fullmatch(cell) for *_, cell in marked(",")) else ","
    if (large := np.abs(numbers) >= 100).any():
        hundreds = ((whole := numbers == np.floor(numbers)) & large).mean(axis=0) > 0.05
        doubted += "." * bool(
            (hundreds & (~whole & (numbers > 0)).any(axis=0) & ~(numbers >= 1000).any(axis=0)).any()
        )
    for mark in doubted:
        if all(GROUPED.fullmatch(cell) for *_, cell in marked(mark)):
            for row, place, cell in marked(mark):
                if place not in axes and numbers[row, place] == number(cell):
                    raise sheet._at(row, place, _DOUBT.format("comma" if mark == "," else "point"))
