"""Which way a table of spectra runs: where its titles, its wavelengths and its bands are."""

import re
from string import ascii_letters

import numpy as np

from spectralift.cubes.labels import common_name, designation
from spectralift.cubes.options import ReadOptions
from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput
from spectralift.tables.cells import WAVELENGTH_TITLE, WORD, number, with_thousands
from spectralift.tables.sheet import Sheet

NAME_TITLE = re.compile(
    r"((sample|spectrum|file|patch|plot)[ _.]?)?(id|name|no\.?|nr\.?|number|#)|sample|", re.I
)
BAND_TITLE = re.compile(r"(band|channel)s?([ _.]?(name|id|no\.?|number))?", re.I)
_TITLED_WAVELENGTH = re.compile(
    r"[^\W\d]*[ _.-]?([0-9]{3,5}(?:[.,][0-9]+)?)[ _]?(?:nm)?(?: ?[(\[]%[)\]])?", re.I
)


def starts_with_titles(sheet: Sheet, options: ReadOptions) -> bool:
    """Whether a first row of numbers is the header: wavelengths, or the columns' own numbers."""
    numeric = [place for place in range(sheet.width) if sheet.is_numeric(place)]
    corner, first = sheet.cells(0)[0], sheet.numbers[0, numeric]
    first = first[~np.isnan(first)]
    if len(sheet.numbers) < 2 or len(first) < 2:
        return False
    if only_counts(first) and len(first) > 2 and not only_counts(sheet.numbers[1, numeric]):
        return True
    if options.layout == "table" and number(corner) != WORD and corner:
        return bool(first.min() >= 150 > np.nanmax(sheet.numbers[1:]))
    if (
        corner
        and numeric[0] == 0
        and _evenly_spaced(sheet.numbers[:, 0])
        and _could_be_wavelengths(sheet.numbers[:, 0])
    ):
        return False
    # ARTMO puts zeros above its model's parameters, and MATLAB's users one in the corner.
    bands = numeric[-len(np.trim_zeros(first, "f")) :][-len(first) :]
    return _leads_with_wavelengths(sheet.numbers.take(bands, axis=1), "row")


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
    if len(lines) < 2 or not (could := _could_be_wavelengths(lines))[0] or only_counts(lines[0]):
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


def only_counts(line: Array) -> bool:
    return bool(line[0] in (0, 1) and (np.diff(line) == 1).all())


def wavelength_column(sheet: Sheet, options: ReadOptions) -> int | None:
    """The column that holds wavelengths, if there is a sample in each further column."""
    if sheet.titles is None:
        if options.layout == "table" or not sheet.is_numeric(0):
            return None
        return 0 if _leads_with_wavelengths(sheet.numbers.T, "column") else None
    for place, title in enumerate(sheet.titles):
        column = sheet.numbers[:, place]
        if WAVELENGTH_TITLE.search(title) and _title_wavelength(title) is None and sheet.is_numeric(place):
            others = sheet.titles[place + 1 :]
            # In the corner, the word may title the rest of its row.
            if not (place == 0 and titled_wavelengths(others) and not _could_be_wavelengths(column)):
                return place
    first = sheet.numbers[:, 0]
    numbered = sheet.titles[0] and NAME_TITLE.fullmatch(sheet.titles[0])
    if numbered or not sheet.is_numeric(0) or not _could_be_wavelengths(first) or only_counts(first):
        return None
    if across := list(titled_wavelengths(sheet.titles[1:]).values()):
        # Samples may be numbered 1001, 1002 and so on. A spectrometer that steps by 1 nm has many more bands.
        serial = [len(line) < 100 and bool((np.diff(line) == 1).all()) for line in (first, across)]
        if serial[0] == serial[1] and not sheet.titles[0] and options.layout != "table":
            raise _undecided("column")
        return 0 if serial[1] and not serial[0] else None
    return (
        0
        if not are_band_names(sheet.titles[1:]) and _leads_with_wavelengths(sheet.numbers.T, "column")
        else None
    )


def bands_run_down(sheet: Sheet, options: ReadOptions) -> bool:
    """Whether a table with no wavelengths has a band in each row."""
    if options.layout:
        return options.layout == "chw"
    if sheet.titles and (titled_wavelengths(sheet.titles[1:]) or are_band_names(sheet.titles[1:])):
        return False
    if sheet.titles and sheet.titles[0] and NAME_TITLE.fullmatch(sheet.titles[0]):
        return False
    if (sheet.titles and BAND_TITLE.fullmatch(sheet.titles[0])) or are_band_names(sheet.texts(0)):
        return True
    rows, columns = sheet.numbers.shape
    given = len(options.wavelengths or ())
    return given == rows and given != sum(map(sheet.is_numeric, range(columns))) and not options.bands


def are_band_names(names: list[str]) -> bool:
    """Samples are called `red tile` or `B1` too, but not all of them."""
    known = [name for name in names if len(name) < 12 and (designation(name) or common_name(name))]
    return len(known) >= max(2, 0.8 * len(names))


def _title_wavelength(title: str) -> float | None:
    """The number in a title such as `400`, `0.4`, `400 nm`, `X400` or `wl_400.5`."""
    value = number(match[1] if (match := _TITLED_WAVELENGTH.fullmatch(title)) else title)
    return value if 0 < value < WORD else None


def titled_wavelengths(titles: list[str]) -> dict[int, float]:
    """The wavelength of each column that is titled with one."""
    found = {place: value for place, title in enumerate(titles) if (value := _title_wavelength(title))}
    cells = [titles[place].lstrip(ascii_letters + "_. ") for place in found]
    line = with_thousands(np.array(list(found.values())), lambda: cells, "nm" in "".join(cells))
    in_range = len(line) > 1 and (line[:2].min() >= 150 or (line.max() <= 30 and (line % 1).any()))
    return dict(zip(found, line.tolist(), strict=True)) if in_range else {}
