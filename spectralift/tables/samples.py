"""Tables of spectra, whatever their file: making one from a picture, joining several, and naming samples."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np

from spectralift.cubes.cube import ALL, Cube, CubeInfo
from spectralift.cubes.rasters import Array, Lazy, as_range
from spectralift.cubes.source import describe
from spectralift.errors import InvalidInput

File = TypeVar("File", str, Path)
_NOTES = re.compile(r"read_?me|licen[cs]e|notes?$|metadata$", re.I)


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
    """The texts beside spectral libraries that are spectra too, and not a library's own classes or notes."""
    found, described = [], {PurePosixPath(library).stem for library in libraries}
    for text in texts:
        with suppress(InvalidInput):
            if PurePosixPath(text).stem not in described and read(text).info.wavelengths:
                found.append(text)
    return found


def stacked(tables: Mapping[str, Cube]) -> Cube:
    """One table from several files' tables, in physical values. A lone sample is named after its file."""
    first_file, first = next(iter(tables.items()))
    bands = first.info.model_dump(include={"wavelengths", "fwhm", "band_names"})
    names: list[str] = []
    for file, table in tables.items():
        info = table.info
        if (info.shape[2], info.wavelengths, info.band_names) != (
            first.shape[2],
            bands["wavelengths"],
            bands["band_names"],
        ):
            raise InvalidInput(
                f"{file[:120]} has other bands than {first_file[:120]}, so they do not make one table. "
                "Give them as separate files, or choose one with `variable`.",
                "band_mismatch",
            )
        stem = re.sub(r"\.\w{1,4}$", "", PurePosixPath(file).name)
        names += (
            [stem] if info.shape[0] == 1 else info.sample_names or [f"{stem} {n}" for n in sample_names(info)]
        )
    values = np.concatenate([table.values() for table in tables.values()])
    bad = sorted({band for table in tables.values() for band in table.info.bad_bands})
    return Cube(
        values, describe(values.shape, values.dtype, table=True, sample_names=names, bad_bands=bad, **bands)
    )
