"""Run the queue server, the workers and the API on one machine, and start again whichever dies."""

import fcntl
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import httpx
from redis import RedisError

from spectralift.errors import SpectraliftError
from spectralift.serving.keys import owners_by_key
from spectralift.serving.lifeline import die_with
from spectralift.serving.queue_server import server_command
from spectralift.settings import Settings
from spectralift.store.objects import open_objects
from spectralift.store.stores import Stores

log = logging.getLogger(__name__)
_TICK = 0.1
_STOP_SECONDS = 8


def part_command(package: str) -> list[str]:
    """Runs the API or a worker. With -P, files in the current folder cannot stand in for modules."""
    return [sys.executable, "-P", "-m", package]


def part_environment(settings: Settings) -> dict[str, str]:
    """BLAS gets one thread: more would fight the kernels' own, and be started anew in every forked job."""
    return {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ) | settings.environment()


def prepare(settings: Settings) -> None:
    """Make a new store, and report wrong settings here, once, and not by children that fail over and over."""
    open_objects(settings, create=True)
    stores = Stores(settings)
    # A queue server that is not up yet is checked by the workers and by /readyz.
    with stores.redis, suppress(RedisError):
        stores.check_queue_server()


@dataclass
class _Child:
    name: str
    command: Sequence[str]
    keeps_open: Sequence[int] = ()
    process: "subprocess.Popen[bytes] | None" = None
    started: float = 0.0
    quick_deaths: int = 0
    due: float = 0.0


class Supervisor:
    """Enter it to start the children, and leave it to stop them. Use it on the main thread."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._children: list[_Child] = []
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
            lock = _lock_folder(self.settings.data_dir)
            stack.callback(os.close, lock)
            owners_by_key(self.settings)
            prepare(self.settings)
            self._redis = stack.enter_context(Stores(self.settings).redis)
            self.settings = self.settings.model_copy(update={"port": _free_port(self.settings)})
            stack.callback(self._stop)
            if not self.settings.redis_url:
                # The server keeps the lock too, so that two never write one log.
                self._children.append(_Child("queue server", server_command(self.settings.data_dir), [lock]))
                while not self._queue_answers():
                    self._tend(most_deaths=3)
                    time.sleep(_TICK / 5)
            self._children += [
                _Child("worker", part_command("spectralift_worker")) for _ in range(self.settings.workers)
            ]
            self._children.append(_Child("API", part_command("spectralift_service")))
            self._tend()
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._exit.close()

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.settings.host, self.settings.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.settings.port}"

    def wait_until_ready(self) -> None:
        """Return once jobs can run. The first start on a machine compiles the kernels."""
        with httpx.Client(base_url=self.url, trust_env=False) as http:
            while True:
                self._tend(most_deaths=3)
                with suppress(httpx.TransportError):
                    if http.get("/readyz" if self.settings.workers else "/healthz").is_success:
                        return
                time.sleep(_TICK)

    def supervise(self) -> None:
        """Keep the children running until Ctrl-C or SIGTERM."""
        with suppress(KeyboardInterrupt):
            while True:
                self._tend()
                time.sleep(_TICK)

    def _queue_answers(self) -> bool:
        try:
            return bool(self._redis.ping())
        except RedisError:
            return False

    def _tend(self, most_deaths: int | None = None) -> None:
        now = time.monotonic()
        for child in self._children:
            if child.process and (status := child.process.poll()) is not None:
                child.quick_deaths = child.quick_deaths + 1 if now - child.started < 30 else 0
                if child.quick_deaths == most_deaths:
                    raise SpectraliftError(
                        f"The {child.name} keeps ending with status {status}. Its log says why; "
                        f"the queue server's is in {self.settings.data_dir / 'queue'}."
                    )
                log.warning("the %s ended with status %s and will be started again", child.name, status)
                child.process, child.due = None, now + min(5, _TICK * 2 ** min(child.quick_deaths, 6))
            if not child.process and now >= child.due:
                child.started = now
                child.process = subprocess.Popen(
                    child.command,
                    env=part_environment(self.settings),
                    stdin=subprocess.DEVNULL,
                    pass_fds=child.keeps_open,
                    # Ctrl-C reaches the supervisor alone, which stops the children in order.
                    process_group=0,
                    preexec_fn=partial(die_with, os.getpid()),
                )

    def _stop(self) -> None:
        """The queue server goes last, so that workers can hand their tasks back."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        for last in (False, True):
            processes = [c.process for c in self._children if c.process and bool(c.keeps_open) == last]
            for process in processes:
                process.terminate()
            deadline = time.monotonic() + _STOP_SECONDS
            for process in processes:
                try:
                    process.wait(max(0, deadline - time.monotonic()))
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()


def _lock_folder(data_dir: Path) -> int:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(data_dir / "serve.lock", os.O_CREAT | os.O_RDWR, 0o600)
    except OSError as error:
        raise SpectraliftError(f"The data folder {data_dir} cannot be used: {error.strerror}.") from error
    # The children of a `serve` that was just killed take a moment to go.
    for _ in range(10):
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        time.sleep(_TICK)
    os.close(lock)
    raise SpectraliftError(
        f"Another `spectralift serve` is using {data_dir}. Stop it, or give another --data-dir.",
        "folder_in_use",
    )


def _free_port(settings: Settings) -> int:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        with socket.create_server((settings.host, settings.port), family=family) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is unknown"
        raise SpectraliftError(
            f"Cannot listen on {settings.host}:{settings.port}: {reason}. Give another --host or --port.",
            "address_in_use",
        ) from error
