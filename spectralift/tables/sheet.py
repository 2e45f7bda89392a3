"""The one parser of text tables, behind spectra, responses, band lists, lights and charts."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput
from spectralift.tables.block import Block, find_block, is_axis
from spectralift.tables.cells import (
    GROUPED,
    WAVELENGTH_TITLE,
    WORD,
    as_name,
    fault,
    number,
    split_cells,
    split_lines,
    with_thousands,
)

_RUN_CHARACTERS = 1 << 17
_BAND_EDGE = re.compile(r"cent(er|re)|(min|max)(imum)?\b", re.I)
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|st(d|d?\.? ?dev)|sd|min|max):?", re.I)
_STATISTICS = np.nansum, np.nanmean, np.nanmedian, np.nanstd, partial(np.nanstd, ddof=1), np.nanmin, np.nanmax
_DOUBT = (
    "whose {} may mark decimals or thousands. Save numbers with a decimal point and no thousands separator"
)
_MISSING, _MISSING_BEYOND = -9999, 1e30
"""The USGS library marks deleted values with −1.23e34."""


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
    notes: dict[int, str]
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
        cells = split_cells(self.rows[row][1], self.delimiter)
        return [cells[place] if place < len(cells) else "" for place in self.places]

    def texts(self, column: int) -> list[str]:
        place = self.places[column]
        found = (
            "".join(split_cells(text, self.delimiter, place + 1)[place : place + 1]) for _, text in self.rows
        )
        return [as_name(cell[:200]) for cell in found]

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


def read_sheet(text: str, titles: list[str] | None = None) -> Sheet:
    """Parse a table. With `titles`, which an instrument's header may imply, every line is a row."""
    rows, delimiter = split_lines(text)
    block = find_block(rows, delimiter) if titles is None else Block(rows, len(titles), titles, [], {})
    numbers = _numbers(block, delimiter) if block.rows else np.empty((0, block.width))
    used = ~np.isnan(numbers).all(axis=0) | np.array(block.titles or "", bool)
    if not (block.rows and (places := np.flatnonzero(used).tolist())):
        raise fault("has titles, but no values under them")
    numbers = numbers if used.all() else numbers[:, used]
    numbers[words := numbers == WORD] = np.nan
    titles = block.titles and [as_name(block.titles[place]) for place in places]
    units = ["".join(block.units[place : place + 1]) for place in places]
    sheet = Sheet(titles, units, numbers, words, block.rows, places, delimiter, block.notes)
    _settle_thousands(sheet := _without_summaries(sheet))
    return sheet


def _numbers(block: Block, delimiter: str) -> Array:
    """Runs of plain rows are converted by NumPy, and any others cell by cell."""
    rows, width = block.rows, block.width

    def cell_by_cell(line: int, text: str) -> list[float]:
        cells = split_cells(text, delimiter)
        if (len(cells) < width and not block.ragged) or any(cells[width:]):
            raise fault(f"has {len(cells)} cells on line {line}, but {width} on most lines")
        return [*map(number, cells[:width]), *[np.nan] * (width - len(cells))]

    numbers, step = np.empty((len(rows), width)), 1 + _RUN_CHARACTERS // len(rows[0][1])
    labels = sorted({0, *np.flatnonzero(~np.isfinite(cell_by_cell(*rows[len(rows) > 1]))).tolist()})
    converters: Any = dict.fromkeys(labels, lambda cell: number(cell.strip()))
    for start in range(0, len(rows), step):
        run, out = rows[start : start + step], numbers[start : start + step]
        dotted = [text if delimiter == "," or "." in text else text.replace(",", ".") for _, text in run]
        with suppress(ValueError):
            plain = np.loadtxt(
                dotted, float, None, delimiter.strip(" ") or None, converters, ndmin=2, quotechar='"'
            )
            if plain.shape == out.shape and np.isinf(plain).sum() == np.isinf(plain[:, labels]).sum():
                out[:] = plain
                continue
        out[:] = [cell_by_cell(*row) for row in run]
    return numbers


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
    if "total" in sheet.cells(row)[0].lower():
        return bool((values >= np.nansum(sheet.numbers[:row, given], axis=0) - digit).all())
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
    axes = [
        place
        for place, title in enumerate(titles)
        if not title.isdigit() and (is_axis(title) or _BAND_EDGE.match(title))
    ]
    for place in axes:
        in_nm = "nm" in titles[place] + sheet.units[place]
        numbers[:, place] = with_thousands(numbers[:, place], partial(sheet.texts, place), in_nm)
    for line, cells in ((numbers[:, 0], partial(sheet.texts, 0)), (numbers[0], partial(sheet.cells, 0))):
        if (
            not titles[0]
            and len(line) > 2
            and (np.diff((whole := with_thousands(line, cells))[1:]) > 0).all()
        ):
            line[:] = whole

    def marked(mark: str) -> Iterator[tuple[int, int, str]]:
        within = re.compile(r'"-?\d+,\d' if mark == sheet.delimiter else rf"\{mark}(?<=\d.)\d")
        for row, (_, text) in enumerate(sheet.rows):
            for place, cell in enumerate(sheet.cells(row) if within.search(text) else ()):
                if mark in cell and not sheet.words[row, place]:
                    yield row, place, cell

    # Where commas mark decimals, or whole values stop short of 1000, a point is in doubt.
    doubted = "." if any(not GROUPED.fullmatch(cell) for *_, cell in marked(",")) else ","
    if (large := numbers >= 100).any():
        hundreds = ((whole := numbers == np.floor(numbers)) & large).mean(axis=0) > 0.05
        doubted += "." * bool(
            (hundreds & (~whole & (numbers > 0)).any(axis=0) & ~(numbers >= 1000).any(axis=0)).any()
        )
    for mark in doubted:
        if all(GROUPED.fullmatch(cell) for *_, cell in marked(mark)):
            for row, place, cell in marked(mark):
                if place not in axes and numbers[row, place] == number(cell):
                    raise sheet._at(row, place, _DOUBT.format("comma" if mark == "," else "point"))
