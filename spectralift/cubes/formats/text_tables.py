"""Tables of spectra as CSV or other delimited text, with a sample in each row or in each column."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np

from spectralift.cubes.bands import listed, name_fields, spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.cubes.delimited import WAVELENGTH_TITLE, number
from spectralift.cubes.formats.sheet import Sheet, fault, read_sheet
from spectralift.cubes.formats.source import Source, describe
from spectralift.cubes.formats.tables import sample_names
from spectralift.cubes.labels import common_name, designation
from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput, LimitExceeded

_NAME_TITLE = re.compile(
    r"((sample|spectrum|file|patch|plot)[ _.]?)?(id|name|no\.?|nr\.?|number|#)|sample|", re.I
)
_OTHER_TITLE = re.compile(
    r"index|idx|unnamed: 0|[of]id|class|label|row|col(umn)?|lat(itude)?|lon(g|gitude)?|easting|northing|time",
    re.I,
)
_WIDTH_TITLE = re.compile(r"fwhm\b.*|band ?width\b.*", re.I)
_BAND_TITLE = re.compile(r"(band|channel)s?([ _.]?(name|id|no\.?|number))?", re.I)
_TITLED_WAVELENGTH = re.compile(r"[^\W\d]*[ _.-]?([0-9]{3,5}(?:[.,][0-9]+)?)[ _]?(?:nm)?", re.I)
_NAME_AND_WAVELENGTH = re.compile(r"(.+) \(([0-9.]+) nm\)")
_FORMULA_STARTS = ("=", "+", "-", "@")
_MOST_LINES, _LONGEST_LINE, _MOST_KEYS = 1_000_000, 1_000_000, 16
_MOST_NAMED_BANDS = 20
_WRITE_BYTES = 1 << 20


def read(source: Source) -> Cube:
    source.limits.check_text(source.path.stat().st_size)
    sheet = read_sheet(_within_limits(source.path.read_text("utf-8-sig", errors="replace")))
    if sheet.titles is None and _starts_with_titles(sheet, source):
        sheet = sheet.titled_by_first_row()
    if (column := _wavelength_column(sheet, source)) is not None or _bands_run_down(sheet, source):
        values, fields = _sample_in_each_column(sheet, column)
    else:
        values, fields = _sample_in_each_row(sheet)
    shape = (len(values), 1, values.shape[1])
    source.check(shape, values.dtype)
    if sheet.summaries:
        note = f"These last rows of the table were not taken as samples: {listed(sheet.summaries)}."
        fields["decisions"] = [*fields.get("decisions", ()), note]
    if names := fields.get("sample_names"):
        # A leading apostrophe keeps a spreadsheet from taking a name for a formula.
        fields["sample_names"] = [n[1:] if n[:1] == "'" and n[1:2] in _FORMULA_STARTS else n for n in names]
    return Cube(np.ascontiguousarray(values)[:, None], describe(shape, values.dtype, table=True, **fields))


def _within_limits(text: str) -> str:
    if text.count("\n") > _MOST_LINES or max(map(len, text.split("\n"))) > _LONGEST_LINE:
        raise LimitExceeded(
            f"A text table has at most {_MOST_LINES:,} lines of {_LONGEST_LINE:,} characters. "
            "Cut it into parts, or save it as an ENVI spectral library or an array."
        )
    return text


def _could_be_wavelengths(lines: Array) -> Array:
    """For each row of numbers, whether it runs through nm or µm in one direction, but for a few overlaps."""
    steps = np.sign(np.diff(lines, axis=-1))
    ordered = (np.abs(steps.sum(axis=-1)) >= 0.8 * steps.shape[-1]) & (steps.shape[-1] > 0)
    low, high = lines.min(axis=-1), lines.max(axis=-1)
    return ordered & (((low >= 150) & (high <= 30_000)) | ((low >= 0.15) & (high <= 30)))


def _evenly_spaced(line: Array) -> bool:
    steps = np.diff(line)
    return (
        len(steps) >= 3 and np.mean(np.abs(steps - np.median(steps)) <= 0.05 * abs(np.median(steps))) >= 0.7
    )


def _leads_with_wavelengths(lines: Array, what: str) -> bool:
    """Whether the first of several untitled lines of numbers is their wavelengths, and not one of them."""
    if len(lines) < 2 or not (could := _could_be_wavelengths(lines))[0] or _counts(lines[0]):
        return False
    first, others = lines[0], np.nan_to_num(lines[1:])
    in_nm = first.min() >= 150
    apart = in_nm and others.max() <= (first.min() / 2 if first.min() >= 300 else 2)
    if apart or (_evenly_spaced(first) and not _evenly_spaced(others[0])):
        return True
    if could[1:].any() or len(first) < 8:
        return False
    if len(lines) == 2 and len(first) > 30:
        return True
    if in_nm or (others.max() <= 1.2 and first.max() > 1.5):
        raise _undecided(what)
    return False


def _undecided(line: str) -> InvalidInput:
    return InvalidInput(
        f"The table's first {line} may or may not be wavelengths. If it is, put a cell `wavelength` before "
        "them. If every row is a sample, set `layout` to `table`.",
        "choose_layout",
        "layout",
        ["table"],
    )


def _counts(line: Array) -> bool:
    return bool(line[0] in (0, 1) and (np.diff(line) == 1).all())


def _wavelength_column(sheet: Sheet, source: Source) -> int | None:
    """The column that holds wavelengths, if there is a sample in each further column."""
    if sheet.titles is None:
        if source.options.layout == "table" or not sheet.is_numeric(0):
            return None
        return 0 if _leads_with_wavelengths(sheet.numbers.T, "column") else None
    for place, title in enumerate(sheet.titles):
        column = sheet.numbers[:, place]
        if WAVELENGTH_TITLE.search(title) and _title_wavelength(title) is None and sheet.is_numeric(place):
            others = sheet.titles[place + 1 :]
            # In the corner, the word may title the rest of its row.
            if not (place == 0 and _titled_wavelengths(others) and not _could_be_wavelengths(column)):
                return place
    first = sheet.numbers[:, 0]
    numbered = sheet.titles[0] and _NAME_TITLE.fullmatch(sheet.titles[0])
    if numbered or not sheet.is_numeric(0) or not _could_be_wavelengths(first) or _counts(first):
        return None
    if across := list(_titled_wavelengths(sheet.titles[1:]).values()):
        # Samples may be numbered 1001, 1002 and so on. A spectrometer that steps by 1 nm has many more bands.
        serial = [len(line) < 100 and bool((np.diff(line) == 1).all()) for line in (first, across)]
        if serial[0] == serial[1] and not sheet.titles[0] and source.options.layout != "table":
            raise _undecided("column")
        return 0 if serial[1] and not serial[0] else None
    return (
        0
        if not _are_band_names(sheet.titles[1:]) and _leads_with_wavelengths(sheet.numbers.T, "column")
        else None
    )


def _bands_run_down(sheet: Sheet, source: Source) -> bool:
    """Whether a table with no wavelengths has a band in each row."""
    if source.options.layout:
        return source.options.layout == "chw"
    if sheet.titles and (_titled_wavelengths(sheet.titles[1:]) or _are_band_names(sheet.titles[1:])):
        return False
    if sheet.titles and sheet.titles[0] and _NAME_TITLE.fullmatch(sheet.titles[0]):
        return False
    if (sheet.titles and _BAND_TITLE.fullmatch(sheet.titles[0])) or _are_band_names(sheet.texts(0)):
        return True
    rows, columns = sheet.numbers.shape
    given = len(source.options.wavelengths or ())
    return given == rows and given != sum(map(sheet.is_numeric, range(columns))) and not source.options.bands


def _are_band_names(names: list[str]) -> bool:
    """Samples are called `red tile` or `B1` too, but not all of them."""
    known = [name for name in names if len(name) < 12 and (designation(name) or common_name(name))]
    return len(known) >= max(2, 0.8 * len(names))


def _title_wavelength(title: str) -> float | None:
    """The number in a title such as `400`, `0.4`, `400 nm`, `X400` or `wl_400.5`."""
    value = number(match[1] if (match := _TITLED_WAVELENGTH.fullmatch(title)) else title)
    return value if value and value > 0 else None


def _titled_wavelengths(titles: list[str]) -> dict[int, float]:
    """The wavelength of each column that is titled with one."""
    found = {place: value for place, title in enumerate(titles) if (value := _title_wavelength(title))}
    line = np.array(list(found.values()))
    in_range = len(line) > 1 and (line[:2].min() >= 150 or (line.max() <= 30 and (line % 1).any()))
    return found if in_range else {}


def _sample_in_each_column(sheet: Sheet, wavelengths: int | None) -> tuple[Array, dict[str, Any]]:
    titles = sheet.titles or [""] * sheet.width
    widths = next((place for place, title in enumerate(titles) if _WIDTH_TITLE.fullmatch(title)), None)
    labels = [place for place in range(sheet.width) if not sheet.is_numeric(place)]
    aside = {wavelengths, widths, *labels}
    samples = [
        place
        for place, title in enumerate(titles)
        if place not in aside
        and not _BAND_TITLE.fullmatch(title)
        and not (place < (wavelengths or 0) and _counts(sheet.numbers[:, place]))
    ]
    if wavelengths is None:
        fields = name_fields(sheet.texts(labels[0])) if labels else {}
        return sheet.values(samples).T, fields | {
            "sample_names": sheet.titles and [titles[p] for p in samples]
        }
    centres = sheet.values([wavelengths], complete=True)[:, 0]
    if len(np.unique(centres)) <= len(centres) / 2:
        return _from_long_form(sheet, centres, sorted([*labels, *samples]), titles[wavelengths])
    # Some instruments give each sample its own copy of the wavelengths.
    copies = [place for place in samples if titles[place] and titles[place] == titles[wavelengths]]
    copies += [place for place in samples if np.array_equal(sheet.numbers[:, place], centres)]
    if any(not np.array_equal(sheet.numbers[:, place], centres) for place in copies):
        raise fault("has several wavelength columns that differ. Save one grid of wavelengths a file")
    samples = sorted(set(samples) - set(copies))
    names = [titles[place] for place in samples]
    fields = _bands_at(centres, None if widths is None else sheet.values([widths]), titles[wavelengths])
    if labels and _are_band_names(sheet.texts(labels[0])):
        fields["band_names"] = sheet.texts(labels[0])
    in_percent = names and all(re.search(r"[(\[ ]%[)\]]?$", name) for name in names) and not sheet.has_percent
    return sheet.values(samples).T, fields | {
        "sample_names": names if any(names) else None,
        "scale": 0.01 if in_percent else None,
    }


def _bands_at(centres: Array, widths: Array | None, title: str) -> dict[str, Any]:
    units = "wavenumber" if re.search(r"wave ?number|cm-1|1/cm", title, re.I) else ""
    fields: dict[str, Any] = spectral_fields(centres, widths, units)
    if fields and min(fields["wavelengths"]) < 100:
        raise fault(
            f"has wavelengths from {centres.min():g} to {centres.max():g}. "
            "Give them all in nm or all in µm, with no thousands separator"
        )
    return fields


def _from_long_form(
    sheet: Sheet, centres: Array, others: list[int], title: str
) -> tuple[Array, dict[str, Any]]:
    """A line for each sample and wavelength: what names the sample, and last of all the value."""
    numeric = [place for place in others if sheet.is_numeric(place)]
    keys = zip(
        *(sheet.texts(place) for place in others[:_MOST_KEYS] if place not in numeric[-1:]), strict=True
    )
    names = [" ".join(key) for key in keys]
    rows = {name: row for row, name in enumerate(dict.fromkeys(names))}
    grid, bands = np.unique(centres, return_inverse=True)
    if (
        not numeric
        or len(set(zip(names, bands, strict=False))) < len(centres)
        or len(rows) * len(grid) > 2 * len(bands)
    ):
        raise fault("repeats its wavelengths. Give each sample a row or a column of its own")
    values = np.full((len(rows), len(grid)), np.nan)
    values[[rows[name] for name in names], bands] = sheet.values(numeric[-1:])[:, 0]
    return values, _bands_at(grid, None, title) | {"sample_names": list(rows)}


def _sample_in_each_row(sheet: Sheet) -> tuple[Array, dict[str, Any]]:
    numeric = [place for place in range(sheet.width) if sheet.is_numeric(place)]
    titles = sheet.titles or []
    fields: dict[str, Any] = {}
    if centres := _titled_wavelengths(titles):
        for place in numeric:
            untitled = number(titles[place]) is not None or titles[place].startswith("#")
            if untitled and place not in centres and place and (sheet.numbers[:, place] % 1 > 0).any():
                raise fault(f"has no wavelength above its column {sheet.places[place] + 1}")
        bands, fields = list(centres), _bands_at(np.array(list(centres.values())), None, titles[0])
    elif titles:
        aside = {place for place, title in enumerate(titles) if _describes_samples(title, place, titles)}
        bands = [place for place in numeric if place not in aside]
        fields = _named_bands([titles[place] for place in bands])
    else:
        bands = numeric[1:] if len(sheet.numbers) > 3 and _counts(sheet.numbers[:, 0]) else numeric
    rest = sorted(set(range(sheet.width)) - set(bands))
    # A column that is titled as names comes first, then one of text, then one that only counts.
    naming = [place for place in rest if titles and titles[place] and _NAME_TITLE.fullmatch(titles[place])]
    naming = sorted(naming + rest[:1], key=sheet.is_numeric) if naming else sorted(rest, key=sheet.is_numeric)
    if naming:
        fields["sample_names"] = sheet.texts(naming[0])
    if unused := [titles[place] for place in rest if titles and place != naming[0] and titles[place]]:
        fields["decisions"] = [f"These columns of the table were not taken as bands: {listed(unused)}."]
    return sheet.values(bands), fields


def _starts_with_titles(sheet: Sheet, source: Source) -> bool:
    """Whether a first row of numbers is the header: wavelengths, or the columns' own numbers."""
    numeric = [place for place in range(sheet.width) if sheet.is_numeric(place)]
    corner, first = sheet.texts(0)[0], sheet.numbers[0, numeric]
    first = first[~np.isnan(first)]
    if len(sheet.numbers) < 2 or len(first) < 2:
        return False
    if _counts(first) and len(first) > 2 and not _counts(sheet.numbers[1, numeric]):
        return True
    if source.options.layout == "table" and number(corner) is not None and corner:
        return bool(first.min() >= 150 > np.nanmax(sheet.numbers[1:]))
    if (
        corner
        and numeric[0] == 0
        and _evenly_spaced(sheet.numbers[:, 0])
        and _could_be_wavelengths(sheet.numbers[:, 0])
    ):
        return False
    return _leads_with_wavelengths(sheet.numbers[:, numeric][:, -len(first) :], "row")


def _describes_samples(title: str, place: int, titles: list[str]) -> bool:
    # X and Y are a position, unless Z makes them a colour.
    position = title.lower() in ("x", "y") and "z" not in map(str.lower, titles)
    return position or bool(
        _OTHER_TITLE.fullmatch(title) or (_NAME_TITLE.fullmatch(title) and (title or not place))
    )


def _named_bands(titles: list[str]) -> dict[str, Any]:
    if all(title.isdigit() for title in titles):
        return {}
    matches = [match for title in titles if (match := _NAME_AND_WAVELENGTH.fullmatch(title))]
    if len(matches) < len(titles):
        return name_fields(titles)
    return name_fields([match[1] for match in matches]) | spectral_fields(
        [float(match[2]) for match in matches]
    )


def write(cube: Cube, path: Path) -> None:
    """Physical values, with a row for each sample or pixel. No-data and bad bands are NaN."""
    info = cube.info
    titles = [f"{centre:.10g}" for centre in info.wavelengths or ()]
    if info.band_names and not titles:
        titles = list(info.band_names)
    elif info.band_names and len(titles) <= _MOST_NAMED_BANDS:
        titles = [f"{name} ({centre} nm)" for name, centre in zip(info.band_names, titles, strict=True)]
    titles = titles or [f"Band {band + 1}" for band in range(info.shape[2])]
    # Nine digits give every float32 back.
    numbers, names = ",%.9g" * len(titles), sample_names(info)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(map(as_cell, ["name", *titles]))
        name_writer = csv.writer(file, lineterminator="")
        for rows in cube.strips(_WRITE_BYTES):
            values = cube.values(rows).reshape(-1, len(titles))
            values = np.where(np.isfinite(values), values, np.nan)
            values[:, info.bad_bands] = np.nan
            for spectrum, name in zip(values.tolist(), names, strict=False):
                name_writer.writerow([as_cell(name)])
                file.write((numbers % tuple(spectrum)).replace("nan", "NaN") + "\n")


def as_cell(cell: str) -> str:
    """On one line, and never a spreadsheet's formula."""
    cell = " ".join(cell.split())
    return "'" * cell.startswith(_FORMULA_STARTS) + cell
