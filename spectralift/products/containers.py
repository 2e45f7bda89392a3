"""The files of a folder, a zip or a tar, behind one interface and one set of limits."""

import gzip
import io
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, TypeVar

from spectralift.cubes.cube import Cube
from spectralift.cubes.options import ReadOptions
from spectralift.cubes.rasters import Array, Lazy, stored_bytes
from spectralift.cubes.scratch import Claim, Unpacked, keep_alive
from spectralift.cubes.source import Source, parsing
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.formats import envi, sidecars
from spectralift.formats.registry import (
    ALL_FORMATS,
    ASD,
    HEAD_BYTES,
    SPECTROMETER_SUFFIXES,
    TAR,
    ZARR_MARKS,
    Format,
    identify,
)
from spectralift.layers.quality import Openers

MOST_FILES = 20_000
_LARGEST_LISTING = 512 * MOST_FILES
_LARGEST_TEXT = 16 << 20
_EMPTY_RATIO, _EMPTY_BYTES = 500, 256 << 20
"""Deflate packs zeros 1,030 to one. A large archive that packs half as well holds nothing else."""
_ARCHIVES = ("zip", TAR.title)
_RASTER_SUFFIXES = tuple(
    suffix
    for each in ALL_FORMATS
    if each.signatures and each.title not in _ARCHIVES
    for suffix in each.suffixes
)
T = TypeVar("T")


class Member(NamedTuple):
    size: int
    open: Callable[[], IO[bytes]]
    path: Path | None = None
    """Where it lies on disk, if it needs no unpacking."""
    unpacked: Unpacked | None = None


class Files:
    """Members are unpacked under names of our own, so theirs never become paths.

    `opener` reads one file of any format.
    """

    def __init__(
        self,
        kind: str,
        members: Iterable[tuple[str, Member]],
        source: Source,
        opener: Callable[[Source], Cube],
    ) -> None:
        self.kind, self.source, self.opener = kind, source, opener
        named = ((PurePosixPath(name.replace("\\", "/")), member) for name, member in members)
        self.members = {str(path): member for path, member in named if not _is_hidden(path.name)}
        self._formats: dict[str, Format | None] = {}
        self._unpacked: dict[str, Member] = {}
        self._decoded_bytes = 0

    def within(self, names: Iterable[str]) -> "Files":
        """Some of the files."""
        part = copy(self)
        part.members = {name: self.members[name] for name in names}
        for derived in ("headers", "rasters"):
            vars(part).pop(derived, None)
        return part

    @cached_property
    def headers(self) -> dict[str, str]:
        """The ENVI header of each member that has one."""
        headers = {name for name in self.members if name.lower().endswith(".hdr")}
        others = [name for name in self.members if name not in headers]
        if len(headers) == len(others) == 1:
            return {others[0]: headers.pop()}
        names = {name.lower(): name for name in self.members}
        return {data: name for name in sorted(headers) if (data := envi.data_name(name, names))}

    @cached_property
    def rasters(self) -> list[str]:
        """The members that a reader knows, or whose names say so: a damaged band must not go unnoticed.

        Archives are not among them, nor the overviews and masks that GDAL keeps as `a.tif.ovr`.
        """
        found = {name: None for name in self.members if name in self.headers or self._looks_like_raster(name)}
        return [name for name in found if name.rpartition(".")[0] not in found]

    def _looks_like_raster(self, name: str) -> bool:
        if name.lower().endswith((*_RASTER_SUFFIXES, ".hdr")):
            return not name.lower().endswith(".hdr")
        return (format := self._format(name)) is not None and format.title not in _ARCHIVES

    def is_measurement(self, name: str) -> bool:
        """Whether a spectrometer wrote a member. Older ASD software numbers its files, as in `soil.001`."""
        suffix = PurePosixPath(name).suffix.lower()
        return suffix in SPECTROMETER_SUFFIXES or (suffix[1:].isdigit() and self._format(name) is ASD)

    def _format(self, name: str) -> Format | None:
        if name not in self._formats:
            self._formats[name] = identify(self.start(name, HEAD_BYTES))
        return self._formats[name]

    def start(self, name: str, size: int) -> bytes:
        with _naming(name), parsing(self.kind), self.members[name].open() as member:
            return member.read(size)

    def text(self, name: str) -> bytes:
        """The whole of a metadata file."""
        if self.members[name].size > _LARGEST_TEXT:
            raise LimitExceeded(
                f"{name[-120:]} is too large for metadata: the limit is {_LARGEST_TEXT:,} bytes."
            )
        return self.start(name, _LARGEST_TEXT)

    def path(self, name: str) -> Path:
        """A member as a file on disk, which lasts as long as this object or a cube that is read from it."""
        if (member := self._unpacked.get(name, self.members[name])).path is None:
            with parsing(self.kind), member.open() as stream:
                member = self._unpacked[name] = _unpacked(stream, member.size)
        return member.path or Path()

    def open(self, name: str, options: ReadOptions | None = None, flat: bool = False) -> Cube:
        """One member's cube. What is wrong with it, now or when its values are read, is said by its name."""
        # The members share one allowance, or many small files could each expand to all of it.
        limits = self.source.limits
        left = limits.replace(max_unpacked_bytes=max(1, limits.max_unpacked_bytes - self._decoded_bytes))
        folder, slash, own = name.rpartition("/")
        beside = [each for each in sidecars.names(own) if folder + slash + each in self.members]
        with _naming(name):
            source = Source(
                self.path(name),
                options or ReadOptions(alpha=self.source.options.alpha),
                left,
                self.path(self.headers[name]) if name in self.headers else None,
                flat or self.source.flat,
                {each: self.path(folder + slash + each) for each in beside},
            )
            cube = self.opener(source)
        if isinstance(data := cube.data, Lazy):
            cube = replace(cube, data=Lazy(cube.shape, data.dtype, partial(_fetch_naming, name, data)))
        if unpacked := self._unpacked.get(name, self.members[name]).unpacked:
            keep_alive(unpacked, data)
        self._decoded_bytes += stored_bytes(cube.info)
        return cube

    def layers(self, names: Iterable[str]) -> Openers:
        """Some members as quality layers, under their own names without folder or suffix."""
        return {PurePosixPath(name).stem: partial(self.open, name, flat=True) for name in names}


def _is_hidden(name: str) -> bool:
    return name.startswith(".") and name not in ZARR_MARKS


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise type(error)(f"{name[-120:]}: {error.detail}", error.code, error.field, error.choices) from error


def _fetch_naming(name: str, data: Lazy, rows: slice, columns: slice) -> Array:
    with _naming(name):
        return data[rows, columns]


def on_disk(path: Path, unpacked: Unpacked | None = None) -> Member:
    return Member(path.stat().st_size, partial(io.FileIO, path), path, unpacked)


def _unpacked(stream: IO[bytes], size: int) -> Member:
    file = Unpacked(stream, size)
    return on_disk(file.path, file)


def _too_many(kind: str) -> LimitExceeded:
    return LimitExceeded(f"The {kind} holds more than {MOST_FILES:,} files. Give one cube's files only.")


def at_most(items: Iterable[T], kind: str) -> Iterator[T]:
    for count, item in enumerate(items):
        if count == MOST_FILES:
            raise _too_many(kind)
        yield item


class _Bounded:
    """`zipfile` takes its list of members in one read, and `tarfile` each member's notes."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        if size > _LARGEST_LISTING:
            raise _too_many("archive")
        return self._file.read(size)


@contextmanager
def files_of(source: Source, opener: Callable[[Source], Cube]) -> Iterator[Files]:
    """The files of a folder, a zip, or a tar that may be compressed with gzip."""
    if source.path.is_dir():
        yield Files("folder", at_most(folder_members(source.path), "folder"), source, opener)
        return
    with ExitStack() as stack:
        file = stack.enter_context(io.FileIO(source.path))
        head = os.pread(file.fileno(), HEAD_BYTES, 0)
        if identify(head) is not TAR:
            archive = stack.enter_context(zipfile.ZipFile(_Bounded(file)))
            yield Files("zip", _zip_members(archive, source), source, opener)
        elif head.startswith(b"\x1f\x8b"):
            yield Files("tar", _gzipped_members(file, source), source, opener)
        else:
            yield Files("tar", _tar_members(file, source), source, opener)


def folder_members(folder: Path, start: str = "") -> Iterator[tuple[str, Member]]:
    """The files under a folder, without hidden ones, a Zarr store's chunks, and deeper links to folders."""
    entries = sorted((each for each in os.scandir(folder) if not _is_hidden(each.name)), key=lambda e: e.name)
    yield from ((start + e.name, on_disk(Path(e))) for e in entries if e.is_file())
    if not any(entry.name in ZARR_MARKS for entry in entries):
        for entry in entries:
            if entry.is_dir(follow_symlinks=not start) and os.access(entry, os.R_OK):
                yield from folder_members(Path(entry), f"{start}{entry.name}/")


def _zip_members(file: zipfile.ZipFile, source: Source) -> Iterator[tuple[str, Member]]:
    source.limits.check_unpacked(sum(each.file_size for each in file.infolist()), source.path.stat().st_size)
    for member in at_most(file.infolist(), "zip"):
        if member.flag_bits & 1:
            raise InvalidInput(
                "The zip is encrypted. Zip the files again without a password.", "unknown_format"
            )
        # Python bounds the memory of one read for these two methods only.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidInput(
                "The zip uses a rare compression. Zip the files again with Deflate.", "unknown_format"
            )
        if not member.filename.endswith(("/", "\\")):
            yield member.filename, Member(member.file_size, partial(file.open, member))


class _StrictEntry(tarfile.TarInfo):
    """`tarfile` takes a damaged entry for the archive's end, and so loses the files behind it."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_StrictEntry":
        try:
            return super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError:
            if buf == bytes(tarfile.BLOCKSIZE):
                raise
            raise EOFError from None


def _tar_members(content: Any, source: Source, unpack: bool = False) -> Iterator[tuple[str, Member]]:
    """Plain files only: a link could stand for any other member, many times over."""
    last, declared = "its start", 0
    try:
        file = tarfile.TarFile(fileobj=_Bounded(content), tarinfo=_StrictEntry)
        for entry in at_most(file, "tar"):
            last, declared = entry.name[-120:], declared + entry.size
            _check_unpacked(declared, source)
            if entry.isreg():
                member = Member(entry.size, partial(tarfile.ExFileObject, file, entry))
                yield entry.name, _unpacked(member.open(), entry.size) if unpack else member
    except (EOFError, tarfile.ReadError, zlib.error):
        raise InvalidInput(
            f"The tar is damaged or cut short at or after {last}. Download or copy it again.", "damaged_file"
        ) from None


def _gzipped_members(file: io.FileIO, source: Source) -> Iterator[tuple[str, Member]]:
    """A gzip stream can be read only from its start, so each member is unpacked as it passes."""
    # It ends with its unpacked size, modulo 4 GiB. A stream that was cut short ends with any number.
    packed = source.path.stat().st_size
    if (size := int.from_bytes(os.pread(file.fileno(), 4, packed - 4), "little")) < 1032 * packed:
        _check_unpacked(size, source)
        Claim(size)
    with gzip.open(file) as stream:
        yield from _tar_members(stream, source, unpack=True)
        # Its checksum is compared at its end, behind the tar's padding.
        stream.read(_LARGEST_LISTING)


def _check_unpacked(size: int, source: Source) -> None:
    source.limits.check_unpacked(size, packed := source.path.stat().st_size)
    if size > max(_EMPTY_BYTES, _EMPTY_RATIO * packed):
        raise LimitExceeded(
            f"The tar would unpack to {size:,} bytes, over {_EMPTY_RATIO} times its size, so its files are "
            "nearly empty. If they do hold data, unpack it and give the folder, or zip them."
        )
