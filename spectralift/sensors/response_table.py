"""Response tables as spreadsheets and makers save them.

There are four layouts: a column of wavelengths and then a column a band; a column of wavelengths for each
band; a row a band, with its centre and width or its edges; and a row for each band and wavelength.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from spectralift.cubes.bands import in_nanometres, nanometres_per_unit
from spectralift.errors import InvalidInput
from spectralift.sensors.curves import Curve, gaussians
from spectralift.tables.delimited import WAVELENGTH_TITLE, Row, holds_values, is_number, number, split_rows

MAX_BANDS = 1024
_BAND_TITLE = re.compile(r"(band|channel|name|label)[ _]?(name|number|no\.?|id|#)?", re.I)
_WIDTH_TITLE = re.compile(r"fwhm|width|(?<![a-z])bw(?![a-z])", re.I)
_CENTRE_TITLE = re.compile(r"cent(er|re|ral)|(?<![a-z])(cwl?|peak|mid)(?![a-z])", re.I)
_EDGE_TITLES = [
    re.compile(rf"(?<![a-z])({words})(?![a-z])", re.I)
    for words in ("min|minimum|lower|start|from", "max|maximum|upper|end|stop|to")
]
_RESPONSE_TITLE = re.compile(r"resp|rsr|srf|sensitiv|transmi|weight|^qe|value", re.I)
_LAYOUTS = (
    "Title its columns: `wavelength` and then one for each band, `wavelength` before each band's own, "
    "or `wavelength` and `fwhm` for a list of centres and widths"
)


class _Column(NamedTuple):
    title: str
    values: np.ndarray
    heading: str
    """What stands above the title, as a band's name does above its two columns."""


def parse_table(text: str) -> tuple[np.ndarray | None, list[Curve]]:
    """The wavelengths in nm that all bands share, if they do, and each band's curve."""
    rows = split_rows(text, "The response table", "invalid_sensor")
    columns, labels = _columns(*_without_labels(rows))
    axes = [place for place, column in enumerate(columns) if WAVELENGTH_TITLE.search(column.title)]
    grid = None
    if listed := _from_centres(columns, labels):
        curves = listed
    elif labels:
        curves = _from_long_rows(columns, labels)
    elif len(axes) > 1 or _alternates(columns):
        curves = _from_column_pairs(columns, axes)
    else:
        grid, curves = _from_columns(columns, axes[0] if axes else 0)
    if not 0 < len(curves) <= MAX_BANDS:
        raise _fault(f"has {len(curves)} bands beside its wavelengths; it may have from 1 to {MAX_BANDS}")
    return grid, curves


def _without_labels(rows: list[Row]) -> tuple[list[Row], dict[int, str]]:
    """Take out a column that names each row's band. The names are given by line."""
    for at, (_, titles) in enumerate(rows[:20]):
        place = next((n for n, title in enumerate(titles) if _BAND_TITLE.fullmatch(title)), None)
        if place is not None and len(titles) > 2 and not holds_values(titles[:place] + titles[place + 1 :]):
            labels = {line: cells[place] for line, cells in rows[at + 1 :] if place < len(cells)}
            return [(line, cells[:place] + cells[place + 1 :]) for line, cells in rows[at:]], labels
    return rows, {}


def _columns(rows: list[Row], labels: dict[int, str]) -> tuple[list[_Column], list[str]]:
    """The columns of numbers, without titles above them and footnotes below, and each row's label."""
    numeric = [index for index, row in enumerate(rows) if holds_values(row[1])]
    if len(numeric) < 2:
        raise _fault("needs at least two rows, each with a wavelength and then one response a band")
    # A first or last row with a mistyped cell must not pass for a title or a footnote.
    start = numeric[0] - (numeric[0] > 0 and _mistyped(rows[numeric[0] - 1][1]))
    stop = numeric[-1] + 1 + any(_mistyped(cells) for _, cells in rows[numeric[-1] + 1 :][:1])
    body, head = rows[start:stop], [cells for _, cells in rows[:start]]
    # Bands with wavelengths of their own end on different rows.
    ragged = any(sum(map(bool, map(WAVELENGTH_TITLE.search, cells))) > 1 for cells in head)
    lengths = Counter(len(cells) for _, cells in body)
    width = max(lengths) if ragged else lengths.most_common(1)[0][0]
    if width > 2 * MAX_BANDS:
        raise _fault(f"has {width} columns; a sensor has at most {MAX_BANDS} bands")
    above = [cells for cells in head if len(cells) >= width and any(cells[1:])]
    titles = next(
        (cells for cells in above if any(map(WAVELENGTH_TITLE.search, cells)) and all(cells[1:width])), None
    )
    titles = titles or (above[-1] if above else [""] * width)
    headings = [*(head[head.index(titles) - 1] if titles in head[1:] else []), *[""] * width]
    body = [_of_width(row, width, ragged) for row in body if row[1] != titles]
    columns = [
        _Column(title, values, headings[place])
        for place, title in enumerate(titles[:width])
        # Spreadsheets save stray empty columns. One with a title is a band that lacks its values.
        if (values := _values(body, place)) is not None and (title or not np.isnan(values).all())
    ]
    return columns, [labels.get(line, "") for line, _ in body] if labels else []


def _mistyped(cells: list[str]) -> bool:
    return len(cells) > 1 and cells[0][:1].isdigit() and any(map(is_number, cells))


def _of_width(row: Row, width: int, ragged: bool) -> Row:
    line, cells = row
    if (len(cells) < width and not ragged) or any(cells[width:]):
        raise _fault(f"has {len(cells)} cells on line {line}, but {width} on most lines")
    return line, cells + [""] * (width - len(cells))


def _values(body: list[Row], place: int) -> np.ndarray | None:
    """A column's numbers, or None for a column of remarks."""
    cells = [row[place] for _, row in body]
    values = [number(cell) for cell in cells]
    wrong = [at for at, value in enumerate(values) if value is None or abs(value) > 1e100]
    if not wrong:
        return np.array(values)
    if not any(map(is_number, cells)):
        return None
    line, cell = body[wrong[0]][0], cells[wrong[0]]
    raise _fault(f"has {cell[:40]!r} on line {line}, where a number such as 1234.5 belongs")


def _from_centres(columns: list[_Column], labels: list[str]) -> list[Curve]:
    """Gaussian bands from a row a band. Empty if the titles do not say that the table is such a list."""

    def titled(pattern: re.Pattern[str]) -> list[np.ndarray]:
        return [column.values for column in columns if pattern.search(column.title)]

    widths, (lower, upper) = titled(_WIDTH_TITLE), map(titled, _EDGE_TITLES)
    if widths:
        others = [column.values for column in columns if not _WIDTH_TITLE.search(column.title)]
        named = titled(_CENTRE_TITLE) or titled(WAVELENGTH_TITLE)
        centres = [values for values in named if values is not widths[0]] or others
        if len(centres) != 1 or len(widths) != 1:
            raise _fault("has a column of widths, but no one column of centres to go with it. " + _LAYOUTS)
        centre, width = centres[0], widths[0]
    elif len(lower) == len(upper) == 1:
        centre, width = (lower[0] + upper[0]) / 2, upper[0] - lower[0]
    else:
        return []
    if not ((centre > 0) & (width > 0)).all() or centre.max() > 1e5:
        raise _fault("needs a positive centre and width in every row")
    names = [f"B{label}" if label.isdigit() else label or None for label in labels or [""] * len(centre)]
    return [curve._replace(name=name) for curve, name in zip(gaussians(centre, width), names, strict=True)]


def _from_long_rows(columns: list[_Column], labels: list[str]) -> list[Curve]:
    """A row for each band and wavelength. If no label comes twice, the labels only count the rows."""
    axis = next((place for place, column in enumerate(columns) if WAVELENGTH_TITLE.search(column.title)), 0)
    if len(set(labels)) == len(labels):
        return _from_columns(columns, axis)[1]
    if len(columns) != 2 or len(set(labels)) > MAX_BANDS:
        raise _fault("names a band in each row, so it needs two further columns: wavelength and response")
    wavelengths, response, of_row = columns[axis].values, columns[1 - axis].values, np.array(labels)
    return [
        _curve(f"B{label}" if label.isdigit() else label, wavelengths[rows], response[rows])
        for label in dict.fromkeys(labels)
        for rows in [of_row == label]
    ]


def _from_column_pairs(columns: list[_Column], axes: list[int]) -> list[Curve]:
    """Each column of wavelengths serves the bands up to the next one."""
    axes = axes if len(axes) > 1 else list(range(0, len(columns), 2))
    curves = []
    for axis, stop in zip(axes, [*axes[1:], len(columns)], strict=True):
        if stop == axis + 1:
            raise _fault(f"has no response after its column {columns[axis].title[:40]!r}. " + _LAYOUTS)
        rows = ~np.isnan(columns[axis].values)
        for title, response, heading in columns[axis + 1 : stop]:
            if not np.isnan(response[~rows]).all():
                raise _fault("has a row with no wavelength")
            name = heading or columns[axis].heading or title
            curves.append(_curve(name or None, columns[axis].values[rows], response[rows]))
    # `response` and `response.1` name no band.
    unnamed = all(_RESPONSE_TITLE.match(curve.name or "") for curve in curves)
    return [curve._replace(name=None) for curve in curves] if unnamed else curves


def _alternates(columns: list[_Column]) -> bool:
    """Whether every other column holds wavelengths, though its title does not say so."""
    like = [_like_wavelengths(column.values, columns[0].values) for column in columns]
    return len(like) > 2 and like == [True, False] * (len(like) // 2)


def _like_wavelengths(values: np.ndarray, wavelengths: np.ndarray) -> bool:
    """Evenly rising or falling numbers of the wavelengths' size. A response rises and falls."""
    given = values[~np.isnan(values)]
    steps = np.diff(given)
    if len(steps) < 2 or not ((steps > 0).all() or (steps < 0).all()) or np.isnan(wavelengths).all():
        return False
    sized = np.nanmin(wavelengths) / 2 <= given.min() and given.max() <= 8 * np.nanmax(wavelengths)
    return bool(sized and np.abs(steps).max() < 3 * np.abs(steps).min())


def _from_columns(columns: list[_Column], axis: int) -> tuple[np.ndarray, list[Curve]]:
    if len(columns) < 2:
        raise _fault("has no band beside its wavelengths")
    wavelengths = columns[axis].values
    # What counts the rows left of the wavelengths is no band.
    bands = [band for band in columns[:axis] if (np.abs(np.diff(band.values)) != 1).any()]
    bands += columns[axis + 1 :]
    curves = [_curve(title or None, wavelengths, values) for title, values, _ in bands]
    if np.array_equal(wavelengths, np.arange(len(wavelengths)) + 1):
        raise _fault("has a first column that only counts its rows. " + _LAYOUTS)
    if any(_like_wavelengths(band.values, wavelengths) for band in bands):
        raise _fault("has a second column that looks like wavelengths. " + _LAYOUTS)
    if len(bands) == 1 and _like_widths(bands[0], wavelengths):
        raise _fault("may be one band's response, or a list of centres and widths. " + _LAYOUTS)
    return np.sort(_in_nanometres(wavelengths)), curves


def _like_widths(column: _Column, wavelengths: np.ndarray) -> bool:
    """A response falls to nearly zero at its ends, and a band's width does not."""
    widths = column.values * nanometres_per_unit(wavelengths)
    plausible = widths.min() > max(1, 0.02 * widths.max()) and (column.values < wavelengths / 2).all()
    return bool(plausible) and not _RESPONSE_TITLE.search(column.title)


def _in_nanometres(column: np.ndarray) -> np.ndarray:
    if np.isnan(column).any() or not column.size:
        raise _fault("has a row with no wavelength")
    wavelengths = np.array(in_nanometres(column, nanometres_per_unit(column)))
    if not 100 <= wavelengths.min() < wavelengths.max() <= 1e5:
        raise _fault(
            f"runs from {column.min():g} to {column.max():g} in its wavelength column. Give wavelengths "
            "first, all in nm or all in µm, with no thousands separator"
        )
    return wavelengths


def _curve(name: str | None, wavelengths: np.ndarray, response: np.ndarray) -> Curve:
    """Blank cells are filled in between given ones and are zero beyond them. Repeated rows are averaged."""
    order = np.argsort(wavelengths, kind="stable")
    wavelengths, response = _in_nanometres(wavelengths)[order], response[order]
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
