"""`python -m spectralift_worker`: warm the kernels once, then keep two forked RQ workers running.

One takes the large tasks and the other the small ones, so that these never wait behind a training.
"""

import gc
import logging
import os
import signal
import time
from contextlib import suppress

from filelock import FileLock

from spectralift.learning.warm import warm_up
from spectralift.serving.lifeline import die_with
from spectralift.serving.logs import start_logging
from spectralift.settings import Settings
from spectralift_worker.worker import LargeTasks, Leasing, SmallTasks

log = logging.getLogger("spectralift_worker")
_STOPS = {signal.SIGINT, signal.SIGTERM}


def main() -> None:
    settings = Settings.load()
    start_logging(settings.log_level)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    roles: dict[int, type[Leasing]] = {}
    with suppress(KeyboardInterrupt):
        _warm(settings)
        for role in (SmallTasks, LargeTasks):
            _fork(settings, role, roles)
        while True:
            if ended := roles.pop(os.wait()[0], None):
                log.info("the process for %s tasks ended and will be started again", ended.role)
                time.sleep(0.05)
                _fork(settings, ended, roles)
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
    for child in roles:
        os.kill(child, signal.SIGTERM)
    for child in roles:
        os.waitpid(child, 0)


def _warm(settings: Settings) -> None:
    log.info("loading the kernels; the first start on a machine compiles them")
    started = time.monotonic()
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Workers that start together compile once: the first fills the cache for the rest.
    with FileLock(settings.data_dir / "compile.lock"):
        warm_up()
    log.info("the kernels are warm", extra={"fields": {"seconds": round(time.monotonic() - started, 2)}})
    # A collection in a job would otherwise copy every page that holds an inherited object.
    gc.collect()
    gc.freeze()


def _fork(settings: Settings, role: type[Leasing], roles: dict[int, type[Leasing]]) -> None:
    parent = os.getpid()
    if child := os.fork():
        roles[child] = role
        return
    try:
        die_with(parent)
        role(settings).run()
    except Exception as error:
        log.warning("the process for %s tasks failed: %s", role.role, error)
        time.sleep(0.5)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
