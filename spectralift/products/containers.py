"""The files of a folder, a zip or a tar, behind one interface and one set of limits."""

import gzip
import io
import os
import shutil
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, TypeVar

from spectralift.cubes.cube import Cube
from spectralift.cubes.options import ReadOptions
from spectralift.cubes.rasters import stored_bytes
from spectralift.cubes.source import Source
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.files.reading import kind_of, open_source
from spectralift.formats import envi
from spectralift.formats.registry import HEAD_BYTES

MOST_FILES = 20_000
PIECE_BYTES = 1 << 20
_LARGEST_LISTING = 512 * MOST_FILES
_LARGEST_TEXT = 16 << 20
_PICTURES = ("PNG", "JPEG")
T = TypeVar("T")


class Member(NamedTuple):
    size: int
    open: Callable[[], IO[bytes]]
    path: Path | None = None
    """Where it lies on disk, if it needs no unpacking."""


class _Scratch:
    """A temporary folder that goes when nothing refers to it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="spectralift-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class Files:
    """Members are unpacked under fixed names, so their own never become paths."""

    def __init__(self, kind: str, members: Iterable[tuple[str, Member]], source: Source) -> None:
        self.kind, self.source = kind, source
        self.members: dict[str, Member] = {}
        self._unpacked: dict[str, tuple[Path, _Scratch]] = {}
        self._decoded_bytes = declared = 0
        for name, member in _at_most(members, kind):
            if member.path is None:
                declared += member.size
                source.limits.check_unpacked(declared, source.path.stat().st_size)
            path = PurePosixPath(name.replace("\\", "/"))
            if not path.name.startswith("."):
                self.members[str(path)] = member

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
        """The members that a reader knows. An archive inside an archive is not among them."""
        kinds = {
            name: "ENVI" if name in self.headers else kind_of(self.start(name, HEAD_BYTES))
            for name in self.members
            if not name.lower().endswith(".hdr")
        }
        # Beside a cube may lie its overviews or mask, `a.tif.ovr`, and a quicklook, `a.png`.
        cubes = {name for name, kind in kinds.items() if kind not in (None, "zip", "tar", *_PICTURES)}
        stems = {_stem(name) for name in cubes}
        return [
            name
            for name, kind in kinds.items()
            if (name in cubes or (kind in _PICTURES and _stem(name) not in stems))
            and _stem(name) not in cubes
        ]

    def start(self, name: str, size: int) -> bytes:
        with self.members[name].open() as member:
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
        if (path := self.members[name].path) is not None:
            return path
        if name not in self._unpacked:
            folder = _Scratch()
            with self.members[name].open() as member, (folder.path / "data").open("wb") as file:
                shutil.copyfileobj(member, file, PIECE_BYTES)
            self._unpacked[name] = folder.path / "data", folder
        return self._unpacked[name][0]

    def open(self, name: str, options: ReadOptions | None = None, flat: bool = False) -> Cube:
        # The members share one allowance, or many small files could each expand to all of it.
        limits = self.source.limits
        left = limits.replace(max_unpacked_bytes=max(1, limits.max_unpacked_bytes - self._decoded_bytes))
        cube = open_source(
            replace(
                self.source,
                path=self.path(name),
                header=self.path(self.headers[name]) if name in self.headers else None,
                options=options or ReadOptions(alpha=self.source.options.alpha),
                limits=left,
                flat=flat or self.source.flat,
            )
        )
        if unpacked := self._unpacked.pop(name, None):
            weakref.finalize(cube.data, lambda folder: None, unpacked[1])
        self._decoded_bytes += stored_bytes(cube.info)
        return cube


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def _too_many(kind: str) -> LimitExceeded:
    return LimitExceeded(f"The {kind} holds more than {MOST_FILES:,} files. Give one cube's files only.")


def _at_most(items: Iterable[T], kind: str) -> Iterator[T]:
    rest = iter(items)
    yield from islice(rest, MOST_FILES)
    if any(True for _ in rest):
        raise _too_many(kind)


class _Bounded(io.FileIO):
    """`zipfile` takes its list of members in one read, and `tarfile` each member's notes."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _LARGEST_LISTING:
            raise _too_many("archive")
        return super().read(size)


@contextmanager
def files_of(source: Source) -> Iterator[Files]:
    """The files of a folder, a zip, or a tar that may be compressed with gzip."""
    if source.path.is_dir():
        yield Files("folder", folder_members(source.path), source)
        return
    with ExitStack() as stack:
        content: IO[bytes] = stack.enter_context(_Bounded(source.path))
        head = os.pread(content.fileno(), HEAD_BYTES, 0)
        if kind_of(head) == "zip":
            yield Files("zip", _zip_members(stack.enter_context(zipfile.ZipFile(content))), source)
            return
        if head.startswith(b"\x1f\x8b"):
            content = stack.enter_context(_without_gzip(content, source))
        yield Files(
            "tar", _tar_members(stack.enter_context(tarfile.open(fileobj=content, mode="r:"))), source
        )


def folder_members(folder: Path, deep: bool = True) -> Iterator[tuple[str, Member]]:
    """The files in a folder and, if `deep`, under it. Hidden ones and links to folders are left out."""
    for parent, folders, names in _at_most(os.walk(folder), "folder"):
        folders[:] = sorted(name for name in folders if deep and not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        for path in filter(Path.is_file, paths):
            yield (
                path.relative_to(folder).as_posix(),
                Member(path.stat().st_size, partial(io.FileIO, path), path),
            )


def pack(folder: Path, target: Path) -> None:
    """Write the files that a reader would see in a folder as a tar."""
    with tarfile.open(target, "w", dereference=True) as archive:
        for name, _ in _at_most(folder_members(folder), "folder"):
            archive.add(folder / name, f"{folder.resolve().name}/{name}")


def _zip_members(file: zipfile.ZipFile) -> Iterator[tuple[str, Member]]:
    for member in _at_most(file.infolist(), "zip"):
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


def _tar_members(file: tarfile.TarFile) -> Iterator[tuple[str, Member]]:
    """Plain files only: a link could stand for any other member, many times over."""
    for member in _at_most(file, "tar"):
        if member.isreg():
            yield member.name, Member(member.size, partial(tarfile.ExFileObject, file, member))


@contextmanager
def _without_gzip(content: IO[bytes], source: Source) -> Iterator[IO[bytes]]:
    """Members are read in any order, which a gzip stream allows only by starting again for each."""
    with gzip.open(content) as stream, tempfile.TemporaryFile() as file:
        while piece := stream.read(PIECE_BYTES):
            file.write(piece)
            source.limits.check_unpacked(file.tell(), source.path.stat().st_size)
        file.seek(0)
        with _Bounded(file.fileno(), closefd=False) as plain:
            yield plain
