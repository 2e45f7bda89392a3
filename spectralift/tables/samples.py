"""Tables of spectra, whatever their file: making one from a picture, joining several, and naming samples."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np

from spectralift.cubes.cube import ALL, Cube, CubeInfo
from spectralift.cubes.rasters import Array, Lazy, as_range
from spectralift.cubes.source import describe
from spectralift.errors import InvalidInput
from spectralift.instruments import usgs

File = TypeVar("File", str, Path)
_NOTES = re.compile(
    r"read_?me|licen[cs]e|(notes?|metadata|manifest|.*\.ancillary|.*_meta)$|errorbars_|.*_(bandpass_\(|srf_band)",
    re.I,
)
"""With those of ECOSTRESS's library, of ARTMO and of the USGS library."""
_FEWEST_RESAMPLED = 20


def is_notes(name: str) -> bool:
    """Whether a text among spectra is named as one about them."""
    return bool(_NOTES.match(PurePosixPath(name).stem))


def sample_names(info: CubeInfo) -> Iterator[str]:
    """A name for each spectrum: its own, its number from 1, or its pixel's place."""
    rows, columns, _ = info.shape
    if info.table:
        return iter(info.sample_names or map(str, range(1, rows + 1)))
    return (f"row {row} column {column}" for row in range(rows) for column in range(columns))


def as_table(cube: Cube) -> Cube:
    """A table with a sample for each pixel. An image of one band is a matrix: it has a sample in each row."""
    rows, columns, bands = cube.shape
    if cube.info.table:
        return cube
    if bands == 1 and columns > 1:
        kept = cube.info.model_dump(include={"nodata", "scale", "offset"})
        info = describe((rows, 1, columns), cube.info.dtype, table=True, **kept)
        return Cube(Lazy(info.shape, info.dtype, lambda part, _: cube.data[part, ALL].swapaxes(1, 2)), info)
    return pixels_as_table(cube)


def pixels_as_table(cube: Cube) -> Cube:
    rows, columns, bands = cube.shape
    unplaced = dict.fromkeys(("crs", "transform", "gcps", "rpcs"))
    info = cube.info.replace(shape=(rows * columns, 1, bands), table=True, **unplaced)

    def pixels(samples: slice, of_mask: bool = False) -> Array:
        span = as_range(samples)
        top = span[0] // columns
        block = (cube.mask if of_mask and cube.mask is not None else cube.data)[
            top : span[-1] // columns + 1, ALL
        ]
        return block.reshape(-1, 1, *block.shape[2:])[span[0] - top * columns :: span.step][: len(span)]

    mask = (
        None if cube.mask is None else Lazy(info.shape[:2], bool, lambda part, _: pixels(part, of_mask=True))
    )
    return Cube(Lazy(info.shape, info.dtype, lambda part, _: pixels(part)), info, mask)


def further_spectra(
    libraries: Iterable[File], texts: Iterable[File], read: Callable[[File], Cube]
) -> list[File]:
    """The texts beside libraries or measurements that are spectra too, and not their classes or a log."""
    found, described = [], {PurePosixPath(library).stem for library in libraries}
    for text in texts:
        with suppress(InvalidInput):
            if PurePosixPath(text).stem not in described and read(text).info.wavelengths:
                found.append(text)
    return found


def stacked(tables: Mapping[str, Cube]) -> Cube:
    """One table from several files' tables, in physical values. A lone sample is named after its file."""
    grids = {file: table for file, table in tables.items() if usgs.is_wavelengths(file)}
    spectra = {
        file: usgs.with_wavelengths(table, grids) for file, table in tables.items() if file not in grids
    }
    tables, decisions = _on_one_grid(spectra or tables)
    infos = [table.info for table in tables.values()]
    names: list[str] = []
    for file, info in zip(tables, infos, strict=True):
        stem = re.sub(r"\.[A-Za-z]\w{0,3}$", "", PurePosixPath(file).name)
        names += (
            [stem] if info.shape[0] == 1 else info.sample_names or [f"{stem} {n}" for n in sample_names(info)]
        )
    values = np.concatenate([table.values() for table in tables.values()])
    fields = infos[0].model_dump(include={"wavelengths", "fwhm", "band_names"}) | {
        "bad_bands": sorted({band for info in infos for band in info.bad_bands}),
        "stated": ["scale"] * all("scale" in info.stated for info in infos),
        "decisions": [*dict.fromkeys(decision for info in infos for decision in info.decisions)][:20]
        + decisions,
    }
    return Cube(values, describe(values.shape, values.dtype, table=True, sample_names=names, **fields))


def _on_one_grid(tables: Mapping[str, Cube]) -> tuple[Mapping[str, Cube], list[str]]:
    """Spectrometers' tables that differ are interpolated to the commonest wavelengths."""
    bands = {
        file: (t.info.wavelengths or (), t.info.band_names or (), t.shape[2]) for file, t in tables.items()
    }
    if len(counts := Counter(bands.values())) == 1:
        return tables, []
    usual = max(counts, key=lambda key: (counts[key], -key[2], key))
    model, whole = next(file for file in tables if bands[file] == usual), np.array(usual[0])
    kept = np.ones(len(whole), bool)
    for file, (own, *_) in bands.items():
        # A spectrum with a gap is of no use, so the ends that some only just miss are cut off.
        covered = (whole >= min(own, default=0)) & (whole <= max(own, default=0))
        kept &= covered | (covered.sum() < 0.75 * len(whole))
        if bands[file] != usual and min(len(whole), len(own)) < _FEWEST_RESAMPLED:
            raise InvalidInput(
                f"{file[:120]} has other bands than {model[:120]}, so they do not make one table. "
                "Give them as separate files, or choose one with `variable`.",
                "band_mismatch",
            )
    grid = whole[kept]

    def resampled(table: Cube) -> Cube:
        order = np.argsort(own := np.array(table.info.wavelengths), kind="stable")
        rows = [np.interp(grid, own[order], row[order], np.nan, np.nan) for row in table.values()[:, 0]]
        known = table.info.model_dump(include={"sample_names", "stated", "decisions"})
        return Cube.from_array(np.array(rows, np.float32), "table", wavelengths=grid, **known)

    decision = (
        f"The files' wavelengths differ, so their spectra were interpolated to those of {model[:120]} "
        f"from {grid.min():g} to {grid.max():g} nm. Beyond its own range, a spectrum is no-data."
    )
    return {file: resampled(table) for file, table in tables.items()}, [decision]
