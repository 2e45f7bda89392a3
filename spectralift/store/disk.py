"""Local disk: room for a write, and scratch folders that a crash cannot leave behind for long."""

import errno
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spectralift.store.errors import StorageFull

FULL_DISK = (errno.ENOSPC, errno.EDQUOT)
_RESERVE = 256 << 20
_BALLAST = 4 << 20
caches: set[Path] = set()
"""Folders of files that can be made again. They give way when data needs the room."""


def room_in(folder: Path) -> int:
    """The bytes that can still be written, counting those that caches would give up."""
    return max(0, _free(folder) + sum(status.st_size for _, status in _cached(folder)))


def _free(folder: Path) -> int:
    """Less a reserve, which the queue's log needs."""
    usage = shutil.disk_usage(folder)
    return usage.free - min(_RESERVE, usage.total // 20)


def _cached(folder: Path) -> list[tuple[Path, os.stat_result]]:
    """The cached files on a folder's disk that no download is reading, least recently used first."""
    found, device = [], folder.stat().st_dev
    for path in (path for cache in caches for path in cache.glob("*")):
        with suppress(FileNotFoundError):
            if (status := path.stat()).st_dev == device and status.st_nlink == 1:
                found.append((path, status))
    return sorted(found, key=lambda each: each[1].st_ctime)


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < 64 << 10


def keep_ballast(path: Path) -> None:
    """Hold a little of the disk in a file, for when another program has taken all the rest."""
    size = min(_BALLAST, shutil.disk_usage(path.parent).total // 50)
    if not path.exists() and _free(path.parent) > size:
        path.write_bytes(os.urandom(size))  # zeros take no room on a disk that compresses


def require_room(folder: Path, size: int) -> int:
    """Make room for a write, or refuse it. Gives the room that is left after it."""
    room = room_in(folder)
    if size > room:
        raise StorageFull(
            f"This needs {size / 1e6:,.1f} MB of disk, but {room / 1e6:,.1f} MB are free. "
            "Delete cubes that you no longer need, or ask for a window or fewer bands."
        )
    for path, _ in _cached(folder) if size > _free(folder) else ():
        if size > _free(folder):
            path.unlink(missing_ok=True)
    return room - size


@contextmanager
def scratch_folder(root: Path) -> Iterator[Path]:
    """A new folder under `root`, locked for as long as this process uses it."""
    root.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=root))
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(lock)


def clear_abandoned(root: Path) -> None:
    """Remove the scratch folders of processes that have died."""
    for folder in root.glob("*"):
        with suppress(BlockingIOError, FileNotFoundError):
            # A folder is unlocked for a moment when it is new.
            if time.time() - folder.stat().st_mtime < 2:
                continue
            lock = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder, ignore_errors=True)
            finally:
                os.close(lock)
