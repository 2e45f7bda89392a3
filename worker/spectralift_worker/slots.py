"""What the processes of one worker share: signs of life, and which queues they are serving."""

import ctypes
import fcntl
import mmap
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from tempfile import TemporaryFile

import psutil

from spectralift.settings import Settings

_LEAST_PROGRESS = 0.005


class Slot(ctypes.Structure):
    """What a process tells its parent, through memory that both see."""

    _fields_ = (
        ("beats", ctypes.c_int64),  # rises as long as the process is not stuck
        ("busy", ctypes.c_bool),
        ("in_the_way", ctypes.c_bool),  # a queue that no process serves is waiting for this one's task to end
    )


def new_slot() -> Slot:
    return Slot.from_buffer(mmap.mmap(-1, ctypes.sizeof(Slot)))


class Turnstile:
    """Lets one process of a worker at a time serve a queue, so that one owner cannot occupy them all.

    Each queue is a byte of a nameless file. The system frees a dead process's locks.
    """

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115  (lives as long as the worker)

    @contextmanager
    def entering(self, queue: str) -> Iterator[bool]:
        """False if another process is serving the queue."""
        place = int.from_bytes(sha256(queue.encode()).digest()[:7])
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
        except (BlockingIOError, PermissionError):
            yield False
            return
        try:
            yield True
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, place)


class Watchdog:
    """Tells a frozen process from a slow one: some count of its progress has stopped rising."""

    def __init__(self, pid: int, settings: Settings) -> None:
        self.process, self._settings = psutil.Process(pid), settings
        self._progress, self._asked, self._still = 0.0, time.monotonic(), 0.0

    def is_frozen(self, progress: float) -> bool:
        """Ask about once a second. A stopped process gets less time than one that may wait for a disk."""
        # A long gap means that the asker stood still too, as in a suspended machine.
        self._still += min(2, time.monotonic() - self._asked)
        self._asked = time.monotonic()
        if progress > self._progress + _LEAST_PROGRESS:
            self._progress, self._still = progress, 0.0
        with suppress(psutil.NoSuchProcess):
            if self._still >= self._settings.lease_seconds and self.process.status() == psutil.STATUS_STOPPED:
                return True
        return self._still >= self._settings.stall_seconds
