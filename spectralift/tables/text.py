"""Tables of spectra as CSV or other delimited text, with a sample in each row or in each column."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from spectralift.cubes.bands import listed, name_fields, spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.cubes.options import ReadOptions
from spectralift.cubes.rasters import Array
from spectralift.cubes.source import Source, describe
from spectralift.instruments import exports, usgs
from spectralift.tables.cells import WORD, csv_line, decode, fault, number, split_cells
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
from spectralift.tables.sheet import Sheet, read_sheet

_OTHER_TITLE = re.compile(
    r"index|idx|unnamed: 0|[of]id|patch|class|label|row|col(umn)?|"
    r"lat(itude)?|lon(g|gitude)?|easting|northing|time",
    re.I,
)
_WIDTH_TITLE = re.compile(r"fwhm\b.*|band ?width\b.*", re.I)
_NAME_AND_WAVELENGTH = re.compile(r"(.+) \(([0-9.]+) nm\)")
_PERCENT = re.compile(r"(?<![0-9])(?<![0-9] )%|\bpercent", re.I)
_PERCENT_NOTE = re.compile(r"\b(units?|values|reflectance|transmittance)\W+(in )?(%|percent)", re.I)
_MOST_KEYS, _MOST_NAMED_BANDS = 16, 20
_WRITE_BYTES = 1 << 20


def read(source: Source) -> Cube:
    def text_of(path: Path) -> str:
        source.limits.check_text(path.stat().st_size)
        return decode(path.read_bytes())

    table = parse_spectra(text := text_of(source.path), source.options)
    source.check(table.shape, table.info.dtype)
    grids = {path.name: parse_spectra(text_of(path)) for path in usgs.wavelength_files(source.path, text)}
    return usgs.with_wavelengths(table, grids)


def parse_spectra(text: str, options: ReadOptions | None = None, columns: bool = False) -> Cube:
    """The spectra in a text. With `columns`, any two columns are a wavelength and a value."""
    export, options = exports.recognise(text), options or ReadOptions()
    sheet = read_sheet(export.text, export.titles)
    if sheet.titles is None and starts_with_titles(sheet, options):
        sheet = sheet.titled_by_first_row()
    column = 0 if columns and sheet.width == 2 else wavelength_column(sheet, options)
    fields: dict[str, Any]
    if len(export.titles or ()) == 1:
        values, fields = sheet.values([0]).T, {"sample_names": export.titles}
    elif column is not None or bands_run_down(sheet, options):
        values, fields = _sample_in_each_column(sheet, column)
    else:
        values, fields = _sample_in_each_row(sheet)
    if sheet.summaries:
        note = f"These last rows of the table were not taken as samples: {listed(sheet.summaries)}."
        fields["decisions"] = [*fields.get("decisions", ()), note]
    in_percent = fields.pop("in_percent", False)
    if scale := export.scale or (0.01 if in_percent else None):
        fields |= {"scale": scale, "stated": ["scale"]}
    shape = (len(values), 1, values.shape[1])
    return Cube(np.ascontiguousarray(values)[:, None], describe(shape, values.dtype, table=True, **fields))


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
        fields["sample_names"] = sheet.titles and [titles[p] for p in samples]
        return sheet.values(samples).T, fields | {"in_percent": _in_percent(sheet, samples).all()}
    centres = sheet.values([wavelengths], complete=True)[:, 0]
    if len(np.unique(centres)) <= len(centres) / 2:
        return _from_long_form(sheet, centres, sorted([*labels, *samples]), titles[wavelengths])
    # Some instruments give each sample its own copy of the wavelengths.
    copies = [place for place in samples if titles[place] and titles[place] == titles[wavelengths]]
    copies += [place for place in samples if np.array_equal(sheet.numbers[:, place], centres)]
    if any(not np.array_equal(sheet.numbers[:, place], centres) for place in copies):
        raise fault("has several wavelength columns that differ. Save one grid of wavelengths a file")
    samples = sorted(set(samples) - set(copies))
    fields = _bands_at(centres, None if widths is None else sheet.values([widths]), titles[wavelengths])
    if readings := [samples[at] for at in exports.readings([titles[place] for place in samples])]:
        samples, unused = sorted(set(samples) - set(readings)), listed(titles[place] for place in readings)
        fields["decisions"] = [f"These readings of the instrument were not taken as spectra: {unused}."]
    if labels and are_band_names(sheet.texts(labels[0])):
        fields["band_names"] = sheet.texts(labels[0])
    names, values = [titles[place] for place in samples], sheet.values(samples).T
    percent = _in_percent(sheet, samples)
    values[percent & ~percent.all()] /= 100
    return values, fields | {"sample_names": names if any(names) else None, "in_percent": percent.all()}


def _in_percent(sheet: Sheet, columns: list[int]) -> Array:
    """Which columns' titles or units say so. Cells such as 25% have been divided already."""
    titles = sheet.titles or [""] * sheet.width
    notes = filter(_PERCENT_NOTE.search, [*sheet.notes.values(), titles[0]])
    # The line of titles speaks for each column by itself.
    noted = any(not set(split_cells(note, sheet.delimiter)) >= set(titles) for note in notes)
    stated = [noted or bool(_PERCENT.search(f"{titles[p]}, {sheet.units[p]}")) for p in columns]
    first, last = sheet.cells(0), sheet.cells(-1)
    return np.array(stated, bool) & np.array(["%" not in first[p] + last[p] for p in columns], bool)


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
    percent = _in_percent(sheet, numeric[-1:]).all()
    return values, _bands_at(grid, None, title) | {"sample_names": list(rows), "in_percent": percent}


def _sample_in_each_row(sheet: Sheet) -> tuple[Array, dict[str, Any]]:
    numeric = [place for place in range(sheet.width) if sheet.is_numeric(place)]
    titles = sheet.titles or []
    fields: dict[str, Any] = {}
    if centres := titled_wavelengths(titles):
        for place in numeric:
            untitled = number(titles[place]) not in (WORD, 0) or titles[place].startswith("#")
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
    naming = [place for place in naming[:1] if not titles or number(titles[place]) != 0 or len(rest) == 1]
    if naming:
        fields["sample_names"] = sheet.texts(naming[0])
    unused = [place for place in rest if titles and place not in naming and titles[place]]
    if named := listed(titles[p] if number(titles[p]) else f"column {sheet.places[p] + 1}" for p in unused):
        fields["decisions"] = [f"These columns of the table were not taken as bands: {named}."]
    fields["in_percent"] = _in_percent(sheet, bands).all()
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
    titles = [re.sub(r"\b([12])[.,]([0-9]{3} ?nm)", r"\1\2", title) for title in titles]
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
        file.write(csv_line(["name", *titles]))
        for rows in cube.strips(_WRITE_BYTES):
            values = cube.values(rows).reshape(-1, len(titles))
            values = np.where(np.isfinite(values), values, np.nan)
            values[:, info.bad_bands] = np.nan
            for spectrum, name in zip(values.tolist(), names, strict=False):
                file.write(
                    csv_line([name], end="") + (numbers % tuple(spectrum)).replace("nan", "NaN") + "\n"
                )
