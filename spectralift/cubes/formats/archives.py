"""Zip files: an npz, one cube file, ENVI data with its header, or one image a band."""

import io
import shutil
import tempfile
import weakref
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from spectralift.cubes.bands import listed
from spectralift.cubes.cube import Cube
from spectralift.cubes.formats import band_files, envi, npy
from spectralift.cubes.formats.reading import kind_of, open_source
from spectralift.cubes.formats.source import Source, damaged
from spectralift.cubes.formats.variables import read_variables
from spectralift.cubes.options import ReadOptions
from spectralift.cubes.rasters import Array, scratch, stored_bytes
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput, LimitExceeded

_MOST_MEMBERS = 20_000
_LARGEST_LISTING = 512 * _MOST_MEMBERS
_PIECE_BYTES = 1 << 20
_PICTURES = ("PNG", "JPEG")


class _Bounded(io.FileIO):
    """`zipfile` takes the list of members in one read, and builds an object for each."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _LARGEST_LISTING:
            raise _too_many()
        return super().read(size)


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def _too_many() -> LimitExceeded:
    return LimitExceeded(f"The zip holds more than {_MOST_MEMBERS:,} files. Zip one cube's files only.")


def read(source: Source) -> Cube:
    with _Bounded(source.path) as content, zipfile.ZipFile(content) as file:
        archive = _Archive(file, source)
        if archive.members and all(name.endswith(".npy") for name in archive.members):
            return cut(archive.read_npz(), bands=source.options.bands)
        names = archive.rasters()
        if wanted := source.options.variable:
            chosen = [
                name for name in names if wanted in (name, PurePosixPath(name).name, PurePosixPath(name).stem)
            ]
            if len(chosen) == 1:
                return archive.open(chosen[0], source.options.replace(variable=None))
        if len(names) == 1:
            return archive.open(names[0], source.options)
        if not names:
            raise InvalidInput(
                "The zip holds no image, cube, or ENVI data with its header: "
                f"{listed(archive.members) or 'it is empty'}.",
                "no_cube",
            )
        if wanted:
            raise InvalidInput(
                f"`variable={wanted[:120]}` names no one file. The zip holds: {listed(names)}.",
                "unknown_variable",
            )
        each = partial(archive.open, options=ReadOptions(alpha=source.options.alpha))
        return band_files.read(names, each, archive.product_metadata(), source)


class _Archive:
    """Members are unpacked under fixed names, so their own never become paths."""

    def __init__(self, file: zipfile.ZipFile, source: Source) -> None:
        if len(file.infolist()) > _MOST_MEMBERS:
            raise _too_many()
        self.file, self.source, self.unpacked = file, source, 0
        self.members = {
            name: member
            for member in file.infolist()
            if not (name := member.filename.replace("\\", "/")).endswith("/")
            and not PurePosixPath(name).name.startswith(".")
        }
        if any(member.flag_bits & 1 for member in self.members.values()):
            raise InvalidInput(
                "The zip is encrypted. Zip the files again without a password.", "unknown_format"
            )
        # Python bounds the memory of one read for these two methods only.
        if {member.compress_type for member in self.members.values()} - {
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        }:
            raise InvalidInput(
                "The zip uses a rare compression. Zip the files again with Deflate.", "unknown_format"
            )
        declared = sum(member.file_size for member in self.members.values())
        source.limits.check_unpacked(declared, source.path.stat().st_size)
        self.headers: dict[str, str] = {}

    def rasters(self) -> list[str]:
        """The members that a reader knows. A zip inside a zip is not opened."""
        headers = {name for name in self.members if name.lower().endswith(".hdr")}
        names = {name.lower(): name for name in self.members}
        self.headers = {data: name for name in sorted(headers) if (data := envi.data_name(name, names))}
        others = [name for name in self.members if name not in headers]
        if len(headers) == len(others) == 1:
            self.headers = {others[0]: headers.pop()}
        kinds = {
            name: "ENVI" if name in self.headers else kind_of(self._start(name, 4096)) for name in others
        }
        # Beside a cube may lie its overviews or mask, `a.tif.ovr`, and a quicklook, `a.png`.
        cubes = {name for name, kind in kinds.items() if kind not in (None, "zip", *_PICTURES)}
        stems = {_stem(name) for name in cubes}
        return [
            name
            for name, kind in kinds.items()
            if (name in cubes or (kind in _PICTURES and _stem(name) not in stems))
            and _stem(name) not in cubes
        ]

    def product_metadata(self) -> str:
        """The text of a Sentinel-2 or Landsat product's own description."""
        return "".join(
            self._start(name, _PIECE_BYTES).decode(errors="replace")
            for name in list(filter(band_files.METADATA.search, self.members))[:1]
        )

    def _start(self, name: str, size: int) -> bytes:
        with self.file.open(self.members[name]) as member:
            return member.read(size)

    def open(self, name: str, options: ReadOptions) -> Cube:
        # The members share one allowance, or many small files could each expand to all of it.
        limits = self.source.limits
        left = limits.replace(max_unpacked_bytes=max(1, limits.max_unpacked_bytes - self.unpacked))
        with ExitStack() as cleanup:
            folder = Path(tempfile.mkdtemp(prefix="spectralift-"))
            cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            path = self._unpack(name, folder / "data")
            header = self._unpack(self.headers[name], folder / "header") if name in self.headers else None
            cube = open_source(replace(self.source, path=path, header=header, options=options, limits=left))
            # The folder lives as long as its values can be read.
            weakref.finalize(cube.data, cleanup.pop_all().close)
        self.unpacked += stored_bytes(cube.info)
        return cube

    def _unpack(self, name: str, target: Path) -> Path:
        with self.file.open(self.members[name]) as member, target.open("wb") as file:
            shutil.copyfileobj(member, file, _PIECE_BYTES)
        return target

    def read_npz(self) -> Cube:
        variables = {}
        for name, member in self.members.items():
            with self.file.open(member) as file:
                variables[name.removesuffix(".npy")] = npy.variable(
                    file, member.file_size, partial(self._bytes, member)
                )
        return read_variables(variables, self.source)

    def _bytes(self, member: zipfile.ZipInfo) -> Array:
        out = scratch((member.file_size,), np.uint8)
        with self.file.open(member) as file:
            for start in range(0, len(out), _PIECE_BYTES):
                piece = out[start : start + _PIECE_BYTES]
                if file.readinto(piece.data) != len(piece):  # type: ignore[attr-defined]
                    raise damaged("zip")
        return out
