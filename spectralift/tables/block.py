"""Where a text's rows of values are, and which lines are their titles, their units and notes."""

import math
import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from spectralift.errors import InvalidInput
from spectralift.tables.cells import WAVELENGTH_TITLE, WORD, Rows, number, split_cells, spread

_REMARK = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])\s*")
"""A spreadsheet's failed formulas start with # too."""
_CORNER = re.compile(r"(sample|spectrum)?[ _.]?(id|name|no\.?|class|label|index)?s?", re.I)
_UNIT = re.compile(
    r"\[.*\]|\(.*\)|[nμu]m|(nano|micro)\w+|%|percent|-|[01]-1|a\.?u\.?|counts|reflectance|units?|", re.I
)
_HEADING = re.compile(r"\W*(band|channel)", re.I)
_HEAD_LINES = 40


class Block(NamedTuple):
    rows: Rows
    width: int
    titles: list[str] | None
    units: list[str]
    notes: dict[int, str]
    ragged: bool = False
    """Whether columns may end on different rows, as bands with wavelengths of their own do."""


class _Line:
    """One line in cells. Only odd lines and those at the block's edges are looked at so closely."""

    def __init__(self, text: str, delimiter: str) -> None:
        self.text, self.remark = text, _REMARK.match(text)
        self.cells = split_cells(text[self.remark.end() :] if self.remark else text, delimiter)
        values = list(map(number, self.cells))
        self.count, self.filled = sum(map(math.isfinite, values)), sum(map(bool, self.cells))
        self.words = [place for place, value in enumerate(values) if value == WORD]

    def fits(self, width: int) -> bool:
        return len(self.cells) >= width and not any(self.cells[width:])

    def only_units(self, start: int = 0) -> bool:
        return all(map(_UNIT.fullmatch, self.cells[start:]))


def is_axis(title: str) -> bool:
    """Whether a column's title says that it holds wavelengths. `wavelength_400` titles one band."""
    return bool(WAVELENGTH_TITLE.search(title)) and not re.search(r"\d{3}$", title)


def find_block(lines: Rows, delimiter: str) -> Block:
    """The usual row is judged from a sample of the lines. The block runs from the first such to the last."""
    sample, every = [_Line(text, delimiter) for _, text in spread(lines)], range(len(lines))
    usual = [line for line in sample if line.count >= max(2, len(line.words))]
    usual = usual or [line for line in sample[1:] if line.count and len(line.cells) > 1]
    if not (widths := Counter(len(line.cells) for line in usual)):
        raise _no_table()
    heads = (split_cells(text[:400], delimiter) for _, text in lines[:_HEAD_LINES])
    ragged = max(widths) > 3 and delimiter != " " and any(sum(map(is_axis, head)) > 1 for head in heads)
    width = max(widths, key=lambda width: (ragged or widths[width], width))
    usual = [line for line in sample if line.count and line.fits(width)]
    fewest = min(sorted(line.count for line in usual)[len(usual) // 2], 4) / 2
    # Names may start with #, as `#1` and `#ff0000` do, but then few other lines start with a number.
    starts = [0 in line.words for line in usual if not line.remark]
    named = 2 * sum(starts) > len(starts) or not starts

    @lru_cache(8)
    def line_at(at: int) -> _Line:
        return _Line(lines[at][1], delimiter)

    def is_full(line: _Line) -> bool:
        return line.fits(width) and (named or not line.remark) and line.count > fewest

    def is_faulty_row(line: _Line) -> bool:
        """A row at the edge with gaps or typing errors must not pass for a title or a footnote."""
        gaps = line.words in ([], [0] * named) and not line.only_units(named)
        mistyped = line.count > 0 and line.cells[0][:1].isdigit() and line.fits(width)
        return not line.remark and len(line.cells) >= width and (gaps or mistyped)

    def is_note(line: _Line, is_footnote: bool) -> bool:
        if line.remark:
            return not (named and line.count and len(line.cells) >= width)
        if is_footnote:
            return not (
                is_faulty_row(line) or (line.count and len(line.words) < 2 and len(line.cells) > named)
            )
        only_words = len(line.words) == line.filled and not line.cells[0][:1].isdigit()
        return only_words or (bool(_HEADING.match(line.text)) and not is_full(line))

    start, last = (next((at for at in way if is_full(line_at(at))), -1) for way in (every, every[::-1]))
    if start < 0:
        raise _no_table()
    first = line_at(start)
    while start and not _is_header(first) and is_faulty_row(line_at(start - 1)):
        start -= 1
    above = {at: line_at(at) for at in every[:start][-_HEAD_LINES:]}
    fitting = {at: line for at, line in above.items() if not any(line.cells[width:])}
    fitting = {at: line for at, line in fitting.items() if line.filled >= max(2, first.filled - 1)}
    header, units, start = _head(fitting, [line_at(at) for at in every[start : start + 2]], start, width)
    rows, notes = [], {lines[at][0]: line.text for at, line in above.items() if at < start}
    for at, (place, text) in enumerate(lines[start:], start):
        odd = at > last or (mark := text.lstrip()[0]) == "#" or not (named or mark.isdigit())
        if (header and text == header.text) or (odd and is_note(line_at(at), at > last)):
            notes[place] = text
        else:
            rows.append((place, text))
    # R and pandas leave out the title of the rows' names.
    titles = [""] * any(first.cells[len(header.cells) :]) + header.cells + [""] * width if header else None
    return Block(rows, width, titles and titles[:width], units.cells if units else [], notes, ragged)


def _is_header(line: _Line) -> bool:
    """A header of numbers, such as wavelengths, shows by its first cell."""
    corner = line.cells[0]
    return bool(WAVELENGTH_TITLE.search(corner) or (line.words and corner and _CORNER.fullmatch(corner)))


def _head(
    above: dict[int, _Line], rows: list[_Line], start: int, width: int
) -> tuple[_Line | None, _Line | None, int]:
    """The titles, the units and the first row's place, from the wide lines above the first two rows."""
    first = rows[0]
    if _is_header(first) or (first.remark and not (above or first.words or first.cells[0].isdigit())):
        return (first, rows[-1], start + 2) if rows[-1].only_units() else (first, None, start + 1)
    *_, upper, lower = None, None, *above.values()
    if upper and lower:
        pairs = zip(upper.cells, lower.cells, strict=False)
        if lower.only_units() or any(
            is_axis(title) and unit and _UNIT.fullmatch(unit) for title, unit in pairs
        ):
            return upper, lower, start
        # Under a full line of titles, one with some numbers is a row with errors.
        full = upper.filled == lower.filled == width and start - 1 in above
        if full and lower.count and not (upper.count or _is_header(lower)):
            return upper, None, start - 1
    return lower, None, start


def _no_table() -> InvalidInput:
    return InvalidInput(
        "The file is text, but holds no table of numbers with at least two columns.", "unknown_format"
    )
