"""Response tables as spreadsheets and makers save them.

There are four layouts: a column of wavelengths and then a column a band; a column of wavelengths for each
band; a row a band, with its centre and width or its edges; and bands one under another.
"""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spectralift.cubes.bands import in_nanometres, nanometres_per_unit
from spectralift.cubes.labels import common_name, designation
from spectralift.errors import InvalidInput
from spectralift.sensors.curves import MAX_BANDS, Curve, gaussians
from spectralift.tables.cells import WAVELENGTH_TITLE, fault, split_cells
from spectralift.tables.sheet import Sheet, read_sheet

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
_NO_ROWS = "The response table needs at least two rows, each with a wavelength and then one response a band."


class _Column(NamedTuple):
    title: str
    values: np.ndarray
    heading: str
    """What stands above the title, as a band's name does above its two columns."""


def parse_table(text: str) -> tuple[np.ndarray | None, list[Curve]]:
    """The wavelengths in nm that all bands share, if they do, and each band's curve."""
    try:
        return _curves(read_sheet(text))
    except InvalidInput as error:
        detail = error.detail.replace("The table", "The response table")
        raise InvalidInput(detail if error.code != "unknown_format" else _NO_ROWS, "invalid_sensor") from None


def _curves(sheet: Sheet) -> tuple[np.ndarray | None, list[Curve]]:
    columns, labels = _columns(sheet)
    axes = [place for place, column in enumerate(columns) if WAVELENGTH_TITLE.search(column.title)]
    axis, grid = axes[0] if axes else 0, None
    runs_across = not axes and sheet.titles and WAVELENGTH_TITLE.search(sheet.titles[0])
    if listed := _from_centres(columns, labels):
        curves = listed
    elif len(sheet.rows) < 2 or len(columns) < 2 or runs_across:
        raise InvalidInput(_NO_ROWS)
    elif len(set(labels)) < len(labels):
        curves = _from_stack(columns, axis, labels, labels)
    elif len(axes) > 1 or _alternates(columns):
        curves = _from_column_pairs(columns, axes)
    elif len(columns) == 2 and (stack := _stack(sheet, columns[axis].values, columns[1 - axis].values)):
        curves = _from_stack(columns, axis, *stack)
    else:
        grid, curves = _from_columns(columns, axis)
    if not 0 < len(curves) <= MAX_BANDS:
        raise fault(f"has {len(curves)} bands beside its wavelengths; it may have from 1 to {MAX_BANDS}")
    return grid, curves


def _columns(sheet: Sheet) -> tuple[list[_Column], list[str]]:
    """The columns of numbers, and each row's band if a column names it. Columns of remarks are left out."""
    if sheet.width > 2 * MAX_BANDS:
        raise fault(f"has {sheet.width} columns; a sensor has at most {MAX_BANDS} bands")
    if (
        not sheet.titles
        and len(sheet.rows) > 2
        and not re.search(r"\d", sheet.cells(0)[0])
        and sheet.is_numeric(0)
    ):
        sheet = sheet.titled_by_first_row()
    titles = sheet.titles or [""] * sheet.width
    remarks = np.ravel(sheet.words.any(axis=0) & np.isnan(sheet.numbers).all(axis=0))
    naming = [place for place, title in enumerate(titles) if _BAND_TITLE.fullmatch(title) and sheet.width > 2]
    if not naming and remarks[0] and (sheet.width == 3 or any(map(_WIDTH_TITLE.search, titles))):
        naming = [0]
    above = (split_cells(note, sheet.delimiter) for note in sheet.notes.values())
    over = next((upper for upper, lower in pairwise(above) if set(titles) <= set(lower)), [])
    columns = [
        _Column(titles[column], sheet.values([column])[:, 0], "".join(over[place : place + 1]))
        for column, place in enumerate(sheet.places)
        if not remarks[column] and column not in naming[:1]
    ]
    labels: list[str] = sheet.texts(naming[0]) if naming else []
    # A spreadsheet's merged cells name a band on its first row only.
    for row in range(1, len(labels)):
        labels[row] = labels[row] or labels[row - 1]
    return columns, labels


def _stack(sheet: Sheet, wavelengths: np.ndarray, response: np.ndarray) -> tuple[list[str], list[str]] | None:
    """Each row's band and that band's name, if a heading or a new run of wavelengths starts each band."""
    lines, headings = [line for line, _ in sheet.rows], {}
    for line, note in sheet.notes.items():
        if name := _band_in(" ".join(split_cells(note, sheet.delimiter))):
            headings[int(np.searchsorted(lines, line))] = name
    steps, low = np.diff(wavelengths), ~(response > 0.1 * np.nanmax(response, initial=0))
    back = steps * np.sign(np.median(steps)) < 0
    set_off = (np.diff(lines) > np.median(np.diff(lines))) & (np.abs(steps) > 1.5 * np.median(np.abs(steps)))
    # Detectors that overlap step back a little too, but not where the response has fallen to nothing.
    anew = (back & (np.abs(steps) > np.ptp(wavelengths) / 2)) | ((back | set_off) & low[:-1] & low[1:])
    starts = sorted(
        {0, *(headings if 0 in headings else ()), *(np.flatnonzero(anew) + 1).tolist()} - {len(lines)}
    )
    lengths = np.diff([*starts, len(lines)])
    if len(starts) < 2 or lengths.min() < 3 or back.mean() > 1 / 3:
        return None
    names = [headings.get(start, "") for start in starts]
    return np.repeat(starts, lengths).astype(str).tolist(), np.repeat(names, lengths).tolist()


def _band_in(heading: str) -> str | None:
    """The band that a line such as `# Band 2` or `Green` announces."""
    if numbered := re.search(r"\b(?:band|channel)\W*([0-9]{1,4}a?)\b", heading, re.I):
        return numbered[1]
    name = re.sub(r"\b(band|channel|wavelengths?)\b", "", heading, flags=re.I).strip(" #;:")
    return name if len(name) < 16 and (designation(name) or common_name(name)) else None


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
            raise fault("has a column of widths, but no one column of centres to go with it. " + _LAYOUTS)
        centre, width = centres[0], widths[0]
    elif len(lower) == len(upper) == 1:
        centre, width = (lower[0] + upper[0]) / 2, upper[0] - lower[0]
    else:
        return []
    if not ((centre > 0) & (width > 0)).all() or centre.max() > 1e5:
        raise fault("needs a positive centre and width in every row")
    names = [f"B{label}" if label.isdigit() else label or None for label in labels or [""] * len(centre)]
    return [curve._replace(name=name) for curve, name in zip(gaussians(centre, width), names, strict=True)]


def _from_stack(columns: list[_Column], axis: int, bands: list[str], names: list[str]) -> list[Curve]:
    """A row for each band and wavelength."""
    if len(columns) != 2 or len(named := dict(zip(bands, names, strict=True))) > MAX_BANDS:
        raise fault("names a band in each row, so it needs two further columns: wavelength and response")
    wavelengths, response, of_row = columns[axis].values, columns[1 - axis].values, np.array(bands)
    return [
        _curve(
            f"B{name}" if name[:1].isdigit() and len(name) < 3 else name or None,
            wavelengths[rows],
            response[rows],
        )
        for band, name in named.items()
        for rows in [of_row == band]
    ]


def _from_column_pairs(columns: list[_Column], axes: list[int]) -> list[Curve]:
    """Each column of wavelengths serves the bands up to the next one."""
    axes = axes if len(axes) > 1 else list(range(0, len(columns), 2))
    curves = []
    for axis, stop in zip(axes, [*axes[1:], len(columns)], strict=True):
        if stop == axis + 1:
            raise fault(f"has no response after its column {columns[axis].title[:40]!r}. " + _LAYOUTS)
        rows = ~np.isnan(columns[axis].values)
        for title, response, heading in columns[axis + 1 : stop]:
            if not np.isnan(response[~rows]).all():
                raise fault("has a row with no wavelength")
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
    wavelengths = columns[axis].values
    # What counts the rows left of the wavelengths is no band.
    bands = [band for band in columns[:axis] if (np.abs(np.diff(band.values)) != 1).any()]
    bands += columns[axis + 1 :]
    curves = [_curve(title or None, wavelengths, values) for title, values, _ in bands]
    if np.array_equal(wavelengths, np.arange(len(wavelengths)) + 1):
        raise fault("has a first column that only counts its rows. " + _LAYOUTS)
    distinct_rows = np.unique(np.nan_to_num([column.values for column in columns]), axis=1).shape[1]
    if distinct_rows > 1.5 * len(np.unique(wavelengths)):
        raise fault("repeats its wavelengths. For bands one under another, keep one column of responses")
    if any(_like_wavelengths(band.values, wavelengths) for band in bands):
        raise fault("has a second column that looks like wavelengths. " + _LAYOUTS)
    if len(bands) == 1 and _like_widths(bands[0], wavelengths):
        raise fault("may be one band's response, or a list of centres and widths. " + _LAYOUTS)
    return np.sort(_in_nanometres(wavelengths)), curves


def _like_widths(column: _Column, wavelengths: np.ndarray) -> bool:
    """A response falls to nearly zero at its ends, and a band's width does not."""
    widths = column.values * nanometres_per_unit(wavelengths)
    plausible = widths.min() > max(1, 0.02 * widths.max()) and (column.values < wavelengths / 2).all()
    return bool(plausible) and not _RESPONSE_TITLE.search(column.title)


def _in_nanometres(column: np.ndarray) -> np.ndarray:
    if np.isnan(column).any() or not column.size:
        raise fault("has a row with no wavelength")
    wavelengths = np.array(in_nanometres(column, nanometres_per_unit(column)))
    if not 100 <= wavelengths.min() < wavelengths.max() <= 1e5:
        raise fault(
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
        raise fault(
            f"has no positive response in {f'column {name[:40]!r}' if name else 'one of its columns'}"
        )
    filled = np.where(given, response, np.interp(wavelengths, wavelengths[given], response[given], 0, 0))
    distinct, place = np.unique(wavelengths, return_inverse=True)
    return Curve(name, distinct, np.bincount(place, filled) / np.bincount(place))
