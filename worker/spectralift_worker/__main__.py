"""`python -m spectralift_worker`: warm the kernels once, then keep forked RQ workers running.

One takes the large tasks and one the small ones. When a long task holds up another owner, or a training holds
up a large reconstruction, a spare is forked for as long as it is needed, and the tasks share the cores.
"""

import gc
import logging
import os
import secrets
import signal
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from spectralift.errors import SpectraliftError
from spectralift.learning.warm import warm_up
from spectralift.serving.lifeline import die_with
from spectralift.serving.logs import start_logging
from spectralift.settings import Settings
from spectralift_worker.slots import Slot, Turnstile, Watchdog, new_slot
from spectralift_worker.worker import LargeTasks, Leasing, SmallTasks

log = logging.getLogger("spectralift_worker")
_STOPS = {signal.SIGINT, signal.SIGTERM}
_TICK = 0.1
_MEMORY_FOR_A_SPARE = 1 << 30


@dataclass(frozen=True)
class _Child:
    kind: type[Leasing]
    spare: bool
    slot: Slot
    watchdog: Watchdog


class Family:
    """A worker's processes."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._name, self._turnstile = settings, secrets.token_hex(8), Turnstile()
        self._children: dict[int, _Child] = {}

    def tend(self) -> None:
        for pid, child in list(self._children.items()):
            if os.waitpid(pid, os.WNOHANG)[0]:
                log.info("a process for %s tasks ended", self._children.pop(pid).kind.role)
            elif child.watchdog.is_frozen(child.slot.beats):
                log.warning("a process for %s tasks froze and is killed", child.kind.role)
                os.kill(pid, signal.SIGKILL)
        for kind in (SmallTasks, LargeTasks):
            alike = [child for child in self._children.values() if child.kind is kind]
            if all(child.spare for child in alike):
                self._fork(kind, spare=False)
            elif self._needs_a_spare([child.slot for child in alike]):
                self._fork(kind, spare=True)

    def stop(self) -> None:
        for pid in self._children:
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)
        for pid in self._children:
            os.waitpid(pid, 0)

    def _needs_a_spare(self, slots: list[Slot]) -> bool:
        if not (all(slot.busy for slot in slots) and any(slot.in_the_way for slot in slots)):
            return False
        for slot in slots:
            slot.in_the_way = False
        fits = len(slots) < self._settings.tasks_at_once
        return fits and psutil.virtual_memory().available > _MEMORY_FOR_A_SPARE

    def _fork(self, kind: type[Leasing], spare: bool) -> None:
        parent, slot = os.getpid(), new_slot()
        if pid := os.fork():
            self._children[pid] = _Child(kind, spare, slot, Watchdog(pid, self._settings))
            return
        try:
            die_with(parent)
            kind(self._settings, self._name, slot, self._turnstile).run(spare)
        except Exception as error:
            log.warning("the process for %s tasks failed: %s", kind.role, error)
            time.sleep(5 if isinstance(error, SpectraliftError) else 0.5)
        finally:
            os._exit(0)


def main() -> None:
    settings = Settings.load()
    start_logging(settings.log_level)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    family = Family(settings)
    with suppress(KeyboardInterrupt):
        _warm(settings)
        while True:
            family.tend()
            time.sleep(_TICK)
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
    family.stop()


def _warm(settings: Settings) -> None:
    log.info("loading the kernels; the first start on a machine compiles them")
    started = time.monotonic()
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    warm_up()
    log.info("the kernels are warm", extra={"fields": {"seconds": round(time.monotonic() - started, 2)}})
    tempfile.tempdir = str(settings.data_dir)  # the disk on which scratch files are claimed
    # A collection in a job would otherwise copy every page that holds an inherited object.
    gc.collect()
    gc.freeze()


if __name__ == "__main__":
    main()
