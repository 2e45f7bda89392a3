"""ENVI: bare values, which are mapped, beside a text header."""

import gzip
import math
import time
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from spectralift.cubes.cube import ALL, Cube
from spectralift.cubes.rasters import Array, native, reserve, scratch, stored_bytes
from spectralift.cubes.source import Source, describe
from spectralift.errors import InvalidInput
from spectralift.formats.band_tags import overlaid
from spectralift.formats.blocks import Blocks
from spectralift.formats.envi_header import DATA_TYPES, Header, header_text
from spectralift.formats.npy import write_values
from spectralift.formats.registry import ENVI_DATA_SUFFIXES as DATA_SUFFIXES
from spectralift.tables.samples import pixels_as_table, sample_names

_PIECE_BYTES = 4 << 20
_AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
"""The file's axes, as places in (rows, columns, bands)."""


def header_name(data: str, names: Mapping[str, str]) -> str | None:
    """The header of a data file, `a.img.hdr` or else `a.hdr`, among `names` keyed by their lower case."""
    plain = data.removesuffix(".gz")
    stems = (data, plain, plain.removesuffix(PurePosixPath(plain).suffix))
    return next(filter(None, (names.get(f"{stem}.hdr".lower()) for stem in stems)), None)


def data_name(header: str, names: Mapping[str, str]) -> str | None:
    """The data file of a header, among `names` keyed by their lower case."""
    suffixes = ("", *DATA_SUFFIXES, ".bin", ".cube", ".hyspex", ".rfl", ".ref", ".rad", ".tif", ".tiff")
    guesses = (header[:-4].lower() + suffix + packed for packed in ("", ".gz") for suffix in suffixes)
    return next((names[guess] for guess in guesses if guess in names), None)


def read(source: Source) -> Cube:
    header = header_of(source)
    shape = tuple(header.count(key) for key in ("lines", "samples", "bands"))
    order = header.choice("byte order", {0: "<", 1: ">"}, default=0)
    dtype = np.dtype(order + header.choice("data type", DATA_TYPES))
    axes = header.choice("interleave", _AXES, default="bsq" if shape[2] == 1 else None)
    fields: dict[str, Any] = {}
    if header.is_library and shape[2] == 1:
        shape, axes = (shape[0], 1, shape[1]), _AXES["bip"]
        fields = {"table": True, "sample_names": header.names("spectra names", shape[0])}
    start = header.count("header offset", 0)
    content = _content(source, header, start, shape, dtype)
    fields |= header.about_bands(shape[2], wavelengths=source.options.wavelengths is None) | header.position()
    stored = content[start:].view(dtype).reshape([shape[axis] for axis in axes])
    return header.completed(
        Cube(native(stored.transpose(np.argsort(axes))), describe(shape, dtype, **fields))
    )


def header_of(source: Source) -> Header:
    if source.header is None or not source.header.is_file():
        name = source.header.name if source.header else ""
        raise InvalidInput(f"There is no header file {name!r} in that folder.", "no_file", field="header")
    return Header(source.header)


def describes_bytes(source: Source) -> bool:
    """Whether the header accounts for the file's size. ENVI also keeps headers beside other formats."""
    header = header_of(source)
    values = math.prod(header.count(key, 0) for key in ("lines", "samples", "bands"))
    size = values * np.dtype(DATA_TYPES.get(header.count("data type", 0), "u1")).itemsize
    return header.count("header offset", 0) + size == source.path.stat().st_size


def annotated(cube: Cube, source: Source) -> Cube:
    """A cube of another format, with what the header beside it says about its bands."""
    header, info = header_of(source), cube.info
    if tuple(header.count(key, 0) for key in ("lines", "samples", "bands")) != cube.shape:
        return overlaid(
            cube, {}, "The ENVI header was not used, because it describes a cube of another size."
        )
    fields = header.about_bands(cube.shape[2], wavelengths=source.options.wavelengths is None)
    fields |= {} if info.transform or info.gcps else header.position()
    return header.completed(overlaid(cube, fields))


def _content(
    source: Source, header: Header, start: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Array:
    """The data file's bytes, unpacked if need be. There must be exactly as many as the header calls for."""
    expected = start + math.prod(shape) * dtype.itemsize

    def check_size(actual: int) -> None:
        if actual != expected:
            values = f"{' × '.join(map(str, shape))} values of {dtype.name}" + f" after {start} bytes" * bool(
                start
            )
            raise InvalidInput(
                f"The ENVI header calls for {expected} bytes ({values}), but the data file has "
                f"{actual} bytes. Check `data type` and the sizes, and that the file is whole.",
                "size_mismatch",
            )

    with source.path.open("rb") as file:
        if not (header.count("file compression", 0) and file.read(2) == b"\x1f\x8b"):
            check_size(source.path.stat().st_size)
            source.check(shape, dtype)
            return np.asarray(np.memmap(source.path, np.uint8, "r"))
    source.check(shape, dtype)
    source.limits.check_unpacked(expected, 0)
    content = scratch((expected,), np.uint8)
    with gzip.open(source.path) as packed:
        pieces = (content[at : at + _PIECE_BYTES] for at in range(0, expected, _PIECE_BYTES))
        check_size(sum(packed.readinto(piece.data) for piece in pieces) + len(packed.read(_PIECE_BYTES)))
    return content


def write_library(cube: Cube, path: Path) -> None:
    """A spectral library, with a spectrum for each of a picture's pixels."""
    if not cube.info.table:
        table = pixels_as_table(cube)
        cube = replace(table, info=table.info.replace(sample_names=tuple(sample_names(cube.info))))
    write(cube, path)


def write(cube: Cube, path: Path) -> None:
    """A data file and its header if the suffix is one of ENVI's, and otherwise a zip of the two.

    A table is written as a spectral library.
    """
    suffix = path.suffix.lower()
    interleave = suffix[1:] if suffix[1:] in _AXES and not cube.info.table else "bip"
    header = header_text(cube.info, interleave)
    if suffix not in (*DATA_SUFFIXES, ".hdr"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(f"{path.stem}.hdr", header)
            entry = zipfile.ZipInfo(path.stem + (".sli" if cube.info.table else ".img"), time.localtime()[:6])
            entry.file_size = stored_bytes(cube.info)
            with archive.open(entry, "w") as member:
                write_values(cube, member)
        return
    (path if suffix == ".hdr" else path.with_suffix(".hdr")).write_text(header, "utf-8")
    data = path.with_suffix(".img") if suffix == ".hdr" else path
    if interleave == "bip":
        return Blocks.of_pixels(cube).save(data, b"")
    with data.open("wb") as file:
        reserve(file, stored_bytes(cube.info))
        if interleave != "bsq":
            write_values(cube, file, _AXES[interleave])
            return
        dtype = np.dtype(cube.info.dtype).newbyteorder("<")
        for rows in cube.strips():
            for band, plane in enumerate(
                np.ascontiguousarray(cube.data[rows, ALL].transpose(2, 0, 1), dtype)
            ):
                file.seek((band * cube.shape[0] + rows.start) * plane[0].nbytes)
                file.write(plane.data)
