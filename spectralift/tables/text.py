"""Tables of spectra as CSV or other delimited text, with a sample in each row or in each column."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np

from spectralift.cubes.bands import listed, name_fields, spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.cubes.rasters import Array
from spectralift.cubes.source import Source, describe
from spectralift.errors import LimitExceeded
from spectralift.formats.registry import ASD_TITLE, ENVI_PLOT_TITLE
from spectralift.tables.delimited import number
from spectralift.tables.layout import (
    BAND_TITLE,
    NAME_TITLE,
    are_band_names,
    bands_run_down,
    only_counts,
    starts_with_titles,
    titled_wavelengths,
    wavelength_column,
)
from spectralift.tables.samples import sample_names
from spectralift.tables.sheet import Sheet, fault, read_sheet

_OTHER_TITLE = re.compile(
    r"index|idx|unnamed: 0|[of]id|class|label|row|col(umn)?|lat(itude)?|lon(g|gitude)?|easting|northing|time",
    re.I,
)
_WIDTH_TITLE = re.compile(r"fwhm\b.*|band ?width\b.*", re.I)
_READING_TITLE = re.compile(r"(rad|irr|dn)[a-z. ]*\((ref\.?|target)\)$", re.I)
"""The two readings from which a field spectrometer works out the reflectance in its last column."""
_NAME_AND_WAVELENGTH = re.compile(r"(.+) \(([0-9.]+) nm\)")
_ENVI_COLUMN = re.compile(r"^Column [0-9]+: (.*?)(?:~~[0-9]+)?$", re.M)
_FORMULA_STARTS = ("=", "+", "-", "@")
_MOST_LINES, _LONGEST_LINE, _MOST_KEYS = 1_000_000, 1_000_000, 16
_MOST_NAMED_BANDS = 20
_WRITE_BYTES = 1 << 20


def read(source: Source) -> Cube:
    source.limits.check_text(source.path.stat().st_size)
    sheet = read_sheet(
        _without_preamble(_within_limits(source.path.read_text("utf-8-sig", errors="replace")))
    )
    if sheet.titles is None and starts_with_titles(sheet, source):
        sheet = sheet.titled_by_first_row()
    if (column := wavelength_column(sheet, source)) is not None or bands_run_down(sheet, source):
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


def _without_preamble(text: str) -> str:
    """ASD's header has zero bytes in it, and a plot that ENVI saved names its columns one to a line."""
    if ASD_TITLE in text[:64]:
        return text.replace("\0", "")
    if text.startswith(ENVI_PLOT_TITLE):
        titles = (title.replace('"', "") for title in _ENVI_COLUMN.findall(text))
        return " ".join(f'"{title}"' for title in titles) + _ENVI_COLUMN.sub("", text[text.find("\n") :])
    return text


def _within_limits(text: str) -> str:
    if text.count("\n") > _MOST_LINES or max(map(len, text.split("\n"))) > _LONGEST_LINE:
        raise LimitExceeded(
            f"A text table has at most {_MOST_LINES:,} lines of {_LONGEST_LINE:,} characters. "
            "Cut it into parts, or save it as an ENVI spectral library or an array."
        )
    return text


def _sample_in_each_column(sheet: Sheet, wavelengths: int | None) -> tuple[Array, dict[str, Any]]:
    titles = sheet.titles or [""] * sheet.width
    widths = next((place for place, title in enumerate(titles) if _WIDTH_TITLE.fullmatch(title)), None)
    labels = [place for place in range(sheet.width) if not sheet.is_numeric(place)]
    aside = {wavelengths, widths, *labels}
    samples = [
        place
        for place, title in enumerate(titles)
        if place not in aside
        and not BAND_TITLE.fullmatch(title)
        and not (place < (wavelengths or 0) and only_counts(sheet.numbers[:, place]))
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
    samples = [place for place in samples if not _READING_TITLE.search(titles[place])] or samples
    names = [titles[place] for place in samples]
    fields = _bands_at(centres, None if widths is None else sheet.values([widths]), titles[wavelengths])
    if labels and are_band_names(sheet.texts(labels[0])):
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
    if centres := titled_wavelengths(titles):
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
        bands = numeric[1:] if len(sheet.numbers) > 3 and only_counts(sheet.numbers[:, 0]) else numeric
    rest = sorted(set(range(sheet.width)) - set(bands))
    # A column that is titled as names comes first, then one of text, then one that only counts.
    naming = [place for place in rest if titles and titles[place] and NAME_TITLE.fullmatch(titles[place])]
    naming = sorted(naming + rest[:1], key=sheet.is_numeric) if naming else sorted(rest, key=sheet.is_numeric)
    if naming:
        fields["sample_names"] = sheet.texts(naming[0])
    if unused := [titles[place] for place in rest if titles and place != naming[0] and titles[place]]:
        fields["decisions"] = [f"These columns of the table were not taken as bands: {listed(unused)}."]
    return sheet.values(bands), fields


def _describes_samples(title: str, place: int, titles: list[str]) -> bool:
    # X and Y are a position, unless Z makes them a colour.
    position = title.lower() in ("x", "y") and "z" not in map(str.lower, titles)
    return position or bool(
        _OTHER_TITLE.fullmatch(title) or (NAME_TITLE.fullmatch(title) and (title or not place))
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
