"""ENVI: bare values, which are mapped, beside a text header."""

import math
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from spectralift.cubes.cube import ALL, Cube
from spectralift.cubes.formats.envi_header import DATA_TYPES, Header, fault, header_text
from spectralift.cubes.formats.npy import write_values
from spectralift.cubes.formats.registry import ENVI_DATA_SUFFIXES as DATA_SUFFIXES
from spectralift.cubes.formats.source import Source, describe
from spectralift.cubes.rasters import native, reserve, stored_bytes
from spectralift.errors import InvalidInput

_AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
"""The file's axes, as places in (rows, columns, bands)."""


def header_name(data: str, names: Mapping[str, str]) -> str | None:
    """The header of a data file, `a.img.hdr` or else `a.hdr`, among `names` keyed by their lower case."""
    stem = data.removesuffix(PurePosixPath(data).suffix)
    return names.get(f"{data}.hdr".lower()) or names.get(f"{stem}.hdr".lower())


def data_name(header: str, names: Mapping[str, str]) -> str | None:
    """The data file of a header, among `names` keyed by their lower case."""
    guesses = (header[:-4].lower() + suffix for suffix in ("", *DATA_SUFFIXES, ".bin", ".cube", ".hyspex"))
    return next((names[guess] for guess in guesses if guess in names), None)


def read(source: Source) -> Cube:
    header_path = source.header or source.path
    if not header_path.is_file():
        raise InvalidInput(f"There is no header file {header_path.name!r} in that folder.", "no_file")
    header = Header(header_path)
    shape = tuple(header.count(key) for key in ("lines", "samples", "bands"))
    order = header.choice("byte order", {0: "<", 1: ">"}, default=0)
    dtype = np.dtype(order + header.choice("data type", DATA_TYPES))
    axes = header.choice("interleave", _AXES, default="bsq" if shape[2] == 1 else None)
    if header.count("file compression", 0):
        raise fault("file compression", "is set; unpack the data and remove that line")
    start, actual = header.count("header offset", 0), source.path.stat().st_size
    if actual != (expected := start + math.prod(shape) * dtype.itemsize):
        values = f"{' × '.join(map(str, shape))} values of {dtype.name}"
        values += f" after {start} bytes" if start else ""
        raise InvalidInput(
            f"The ENVI header calls for {expected} bytes ({values}), but the data file has {actual} bytes. "
            "Check `data type` and the sizes, and that the file is whole.",
            "size_mismatch",
        )
    source.check(shape, dtype)
    fields = header.about_bands(shape[2], wavelengths=source.options.wavelengths is None) | header.position()
    stored = np.memmap(source.path, dtype, "r", start, tuple(shape[axis] for axis in axes))
    return Cube(native(np.asarray(stored).transpose(np.argsort(axes))), describe(shape, dtype, **fields))


def write(cube: Cube, path: Path) -> None:
    """A data file and its header if the suffix is one of ENVI's, and otherwise a zip of the two."""
    suffix = path.suffix.lower()
    interleave = suffix[1:] if suffix[1:] in _AXES else "bip"
    header = header_text(cube.info, interleave)
    if suffix not in (*DATA_SUFFIXES, ".hdr"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("cube.hdr", header)
            entry = zipfile.ZipInfo("cube.img", time.localtime()[:6])
            entry.file_size = stored_bytes(cube.info)
            with archive.open(entry, "w") as member:
                write_values(cube, member)
        return
    (path if suffix == ".hdr" else path.with_suffix(".hdr")).write_text(header, "utf-8")
    with (path.with_suffix(".img") if suffix == ".hdr" else path).open("wb") as file:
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
