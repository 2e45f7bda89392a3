"""The disk space that reading takes in temporary files. It is claimed before it is used."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from spectralift.errors import LimitExceeded

PIECE_BYTES = 1 << 20
_held: dict[int, int] = {}
_guards: list[Callable[[int], object]] = []


@contextmanager
def claiming(guard: Callable[[int], object]) -> Iterator[None]:
    """Call `guard` before each temporary file that this process makes, with the bytes that all would take.

    It refuses by raising. Values are decoded when they are asked for, so the block covers their use too.
    """
    _guards.append(guard)
    try:
        yield
    finally:
        _guards.remove(guard)


class Claim:
    """Space on disk, which counts for as long as this object lives."""

    def __init__(self, size: int) -> None:
        for guard in _guards:
            guard(size + sum(_held.copy().values()))
        if size > PIECE_BYTES and size > (free := shutil.disk_usage(tempfile.gettempdir()).free):
            raise LimitExceeded(
                f"Reading needs {size:,} bytes of temporary files, and the disk has {free:,} free."
            )
        _held[id(self)] = size
        weakref.finalize(self, _held.pop, id(self))


class Unpacked:
    """The first `size` bytes of a stream as a file, which goes when nothing refers to this object."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        # A file takes a whole block, however little it holds.
        self._claim = Claim(max(size, 4096))
        handle, name = tempfile.mkstemp(prefix="spectralift-")
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with os.fdopen(handle, "wb") as file:
            while piece := stream.read(min(PIECE_BYTES, size - file.tell())):
                file.write(piece)


def keep_alive(needed: object, user: object) -> None:
    """Keep one object until another is gone."""
    weakref.finalize(user, lambda _: None, needed)
