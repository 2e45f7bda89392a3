"""The lines of a table of spectra, with their cells as numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spectralift.cubes.rasters import Array
from spectralift.tables.delimited import Lines, cells_of, lines_of, number, rows_of

_FAILED_FORMULA = re.compile(r"#(N/A|[A-Z/0]+[!?])", re.I)
_MOST_LABELS = 4
_RUN_CHARACTERS = 1 << 17
_IN_ERRORS = "The table", "invalid_table"


@dataclass(eq=False, slots=True)
class Line:
    """A row's cells are kept as one string, which takes a sixth of the memory that a list of them does."""

    number: int
    joined: str
    values: Array
    texts: tuple[int, ...]
    """The places of cells that are neither numbers nor blank."""
    remark: bool
    """Whether the line starts with #, which is left out of its first cell."""
    count: int
    """How many cells are numbers."""

    def fits(self, width: int) -> bool:
        """Whether it has that many cells, but for empty ones at its end."""
        return len(self.values) == width or (len(self.values) > width and not any(self.cells[width:]))

    @property
    def cells(self) -> list[str]:
        return self.joined.split("\0")

    def cell(self, place: int) -> str:
        return self.joined.split("\0", place + 1)[place]


def read_lines(text: str) -> Iterator[Line]:
    """Runs of plain lines are converted by NumPy, and any others cell by cell."""
    numbered, delimiter = lines_of(text, *_IN_ERRORS, remarks=True)
    step = 1 + _RUN_CHARACTERS * len(numbered) // max(len(text), 1)
    for start in range(0, len(numbered), step):
        run = Lines(numbered[start : start + step], delimiter)
        try:
            yield from _plain_lines(run)
        except ValueError:
            yield from (_line(*row) for row in rows_of(run, *_IN_ERRORS))


def _line(place: int, cells: list[str]) -> Line:
    remark = cells[0].startswith("#") and not _FAILED_FORMULA.fullmatch(cells[0])
    cells[0] = cells[0].removeprefix("#").strip() if remark else cells[0]
    joined = "\0".join(cells)
    head = [number(cell) for cell in cells[:_MOST_LABELS]]
    try:
        rest = np.array(joined.replace(",", ".").split("\0")[_MOST_LABELS:], float)
    except ValueError:
        head, rest = list(map(number, cells)), np.empty(0)
    values = np.concatenate([np.array(head, float), rest])
    return Line(place, joined, values, _places_of_texts(head), remark, int(np.isfinite(values).sum()))


def _places_of_texts(values: list[float | None]) -> tuple[int, ...]:
    return tuple([place for place, value in enumerate(values) if value is None]) if None in values else ()


def _plain_lines(run: Lines) -> list[Line]:
    """Raises `ValueError` unless all lines have a few labels and then equally many numbers."""
    delimiter, separator = run.delimiter, run.delimiter if run.delimiter != " " else None
    first = map(number, run.numbered[0][1].split(separator, _MOST_LABELS)[:_MOST_LABELS])
    labels = 1 + max(_places_of_texts(list(first)), default=0)
    parts = [line.split(separator, labels) for _, line in run.numbered]
    starts = [delimiter.join(cells[:-1]) for cells in parts]
    if any(len(cells) <= labels or not cells[-1].strip() for cells in parts) or any(
        not start.strip() or "#" in start or start.count('"') % 2 or len(start) > 1000 for start in starts
    ):
        raise ValueError("a line is short, is a remark, or has a delimiter within quotes")
    rests = [cells[-1] for cells in parts]
    dotted = rests if delimiter == "," else [rest.replace(",", ".") for rest in rests]
    numbers = np.loadtxt(dotted, delimiter=separator, comments=None, ndmin=2)
    heads = [cells_of(start, delimiter) for start in starts]
    leading = [list(map(number, head)) for head in heads]
    values = np.hstack([np.array(leading, float).reshape(len(heads), labels), numbers])
    tails = (
        rest.replace(delimiter, "\0").replace(" ", "") if separator else "\0".join(rest.split())
        for rest in rests
    )
    counts = np.isfinite(values).sum(axis=1).tolist()
    return [
        Line(place, "\0".join([*head, tail]), row, _places_of_texts(lead), False, count)
        for (place, _), head, tail, row, lead, count in zip(
            run.numbered, heads, tails, values, leading, counts, strict=True
        )
    ]
