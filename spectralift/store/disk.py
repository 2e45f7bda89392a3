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


def require_room(folder: Path, size: int) -> None:
    """Refuse a write that would not leave a reserve, which the queue's log needs to keep deletion working."""
    usage = shutil.disk_usage(folder)
    room = max(0, usage.free - min(_RESERVE, usage.total // 20))
    if size > room:
        raise StorageFull(
            f"This needs {size / 1e6:,.1f} MB of disk, but {room / 1e6:,.1f} MB are free. "
            "Delete cubes that you no longer need, or ask for a window or fewer bands."
        )


@contextmanager
def scratch_folder(root: Path) -> Iterator[Path]:
    """A new folder under `root`, locked for as long as this process uses it."""
    root.mkdir(parents=True, exist_ok=True)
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
