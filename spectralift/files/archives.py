"""What a folder, zip or tar holds: a product, one cube's file, one image a band, or an npz's arrays."""

import re
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from spectralift import products
from spectralift.cubes.bands import listed
from spectralift.cubes.cube import Cube
from spectralift.cubes.labels import natural
from spectralift.cubes.rasters import Array, scratch
from spectralift.cubes.source import Source, damaged
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.formats import npy
from spectralift.formats.registry import LIBRARY_SUFFIX, TEXT
from spectralift.formats.variables import read_variables
from spectralift.products import band_files
from spectralift.products.containers import PIECE_BYTES, Files, Member, files_of
from spectralift.products.raw_capture import refuse_raw_capture
from spectralift.tables import samples as tables

_ARCHIVE = re.compile(r"\.(zip|tar|tar\.gz|tgz)$", re.I)
_ORDERED_PRODUCT = re.compile(r"(^|/)(ENMAP|DESIS|PRS_|S2[A-D]_)[^/]*$", re.I)


def read(source: Source) -> Cube:
    """An order or a download may be an archive around the product's own, which is then opened too."""
    with files_of(source) as files:
        inner = list(filter(_ARCHIVE.search, files.members))
        ordered = list(filter(_ORDERED_PRODUCT.search, inner))
        inner = ordered or ([] if len(inner) != 1 or files.rasters or _texts(files) else inner)
        if len(inner) != 1:
            return _read(files)
        with files_of(replace(source, path=files.path(inner[0]))) as product:
            return _read(product)


def _texts(files: Files) -> list[str]:
    return [
        name for name in files.members if name.lower().endswith(TEXT.suffixes) and not tables.is_notes(name)
    ]


def _read(files: Files) -> Cube:
    source = files.source
    if files.kind == "zip" and files.members and all(name.endswith(".npy") for name in files.members):
        return cut(_read_npz(files), bands=source.options.bands)
    if not (wanted := source.options.variable) and (cube := products.from_files(files)):
        return cube
    names = files.rasters or _texts(files)
    only_tables = all(name.lower().endswith(LIBRARY_SUFFIX) for name in files.rasters)
    if files.rasters and only_tables:
        names = names + tables.further_spectra(files.rasters, _texts(files), files.open)
    chosen = [name for name in names if wanted in (name, PurePosixPath(name).name, PurePosixPath(name).stem)]
    if len(chosen) == 1:
        return files.open(chosen[0], source.options.replace(variable=None))
    if len(names) == 1:
        return files.open(names[0], source.options)
    if not names:
        raise InvalidInput(
            f"The {files.kind} holds no image, cube, or ENVI data with its header: "
            f"{listed(files.members) or 'it is empty'}.",
            "no_cube",
        )
    if wanted:
        raise InvalidInput(
            f"`variable={wanted[:120]}` names no one file. The {files.kind} holds: {listed(names)}.",
            "unknown_variable",
            field="variable",
            choices=names[:100],
        )
    if only_tables:
        return tables.stacked({name: files.open(name, source.options) for name in sorted(names, key=natural)})
    refuse_raw_capture(files)
    return band_files.read(files)


def _read_npz(files: Files) -> Cube:
    variables = {}
    for name, member in files.members.items():
        with member.open() as file:
            variables[name.removesuffix(".npy")] = npy.variable(file, member.size, partial(_bytes, member))
    return read_variables(variables, files.source)


def _bytes(member: Member) -> Array:
    out = scratch((member.size,), np.uint8)
    with member.open() as file:
        for start in range(0, len(out), PIECE_BYTES):
            piece = out[start : start + PIECE_BYTES]
            if file.readinto(piece.data) != len(piece):  # type: ignore[attr-defined]
                raise damaged("zip")
    return out
