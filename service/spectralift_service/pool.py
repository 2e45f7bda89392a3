"""The subprocesses that run native file parsers and writers, so that a crash takes nothing else down."""

import asyncio
import json
import logging
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections import defaultdict
from contextlib import suppress

from pydantic_core import to_json

from spectralift.errors import InvalidInput, LimitExceeded, SpectraliftError
from spectralift.serving import logs
from spectralift.settings import Settings
from spectralift.store.errors import Unavailable
from spectralift_service.problems import error_for
from spectralift_service.tasks import R, Task

log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 300
_INTERRUPTS = 10


class ParserPool:
    """Starts with one process, and adds more while calls have to wait. Each runs one call at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Last in, first out: a quiet service keeps using its warmest process.
        self._idle: asyncio.LifoQueue[Process] = asyncio.LifoQueue()
        self._lives: set[asyncio.Task[None]] = set()
        share = settings.max_owner_parsers or settings.parsers
        self._shares: defaultdict[str | None, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(share)
        )
        self._starting, self._failed_starts = False, 0
        self._grow()

    async def call(self, task: Task[R], owner: str | None = None) -> R:
        """Run a task for an owner, by default the request's. Cancelling the call interrupts the task."""
        async with self._shares[owner := owner or logs.owner.get()]:
            process = await self._take()
            exchange = asyncio.create_task(self._exchange(process, task, owner))
            try:
                reply = await asyncio.shield(exchange)
            except asyncio.CancelledError:
                await _interrupt(process, exchange)
                raise
        result, problem = json.loads(reply)
        if problem:
            raise error_for(*problem)
        return task.parse_result(result)

    async def _exchange(self, process: Process, task: Task[R], owner: str | None) -> bytes:
        assert process.stdin
        assert process.stdout
        seconds = self._settings.parser_seconds
        try:
            process.stdin.write(to_json([type(task).__name__, task, owner, logs.request_id.get()]) + b"\n")
            reply = await asyncio.wait_for(process.stdout.readline(), seconds)
        except TimeoutError:
            _signal(process, signal.SIGKILL)
            raise LimitExceeded(f"The file took longer than the limit of {seconds:g} s. Cut it up.") from None
        except BaseException:
            _signal(process, signal.SIGKILL)
            raise
        if not reply.endswith(b"\n"):
            raise _cause_of_death(await process.wait())
        self._idle.put_nowait(process)
        return reply

    async def close(self) -> None:
        for life in self._lives:
            life.cancel()
        await asyncio.gather(*self._lives, return_exceptions=True)

    async def _take(self) -> Process:
        failed_before = self._failed_starts
        for _ in range(_PATIENCE_SECONDS):
            if self._failed_starts >= failed_before + 3:
                raise Unavailable("No parser process starts. The service's log says why.", "parser_killed")
            if self._idle.empty():
                self._grow()
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    process = await self._idle.get()
                if process.returncode is None:
                    if self._settings.max_owner_parsers and self._idle.empty():
                        self._grow()  # so that another owner does not have to wait for its start
                    return process
        raise Unavailable("Every parser process is busy. Try again shortly.", "parsers_busy")

    def _grow(self) -> None:
        if not self._starting and len(self._lives) < self._settings.parsers:
            self._starting = True
            life = asyncio.create_task(self._live())
            self._lives.add(life)
            life.add_done_callback(self._lives.discard)

    async def _live(self) -> None:
        process = None
        try:
            try:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "spectralift_service.parsers", str(os.getpid())),
                    env=os.environ | self._settings.environment() | {"SPECTRALIFT_API_KEYS": ""},
                    stdin=PIPE,
                    stdout=PIPE,
                    limit=256 << 20,
                    start_new_session=True,
                )
                assert process.stdout
                if await process.stdout.readline():
                    self._idle.put_nowait(process)
                else:
                    self._failed_starts += 1
            finally:
                self._starting = False
            log.warning("a parser process ended with status %s", await process.wait())
        finally:
            if process:
                _signal(process, signal.SIGKILL)
                await process.wait()


async def _interrupt(process: Process, exchange: "asyncio.Task[bytes]") -> None:
    """Stop a task, and keep its process if it listens, since a new one takes a second to start."""
    for _ in range(_INTERRUPTS):
        if not exchange.done():
            _signal(process, signal.SIGINT)
            await asyncio.wait([exchange], timeout=0.1)
    exchange.cancel()
    await asyncio.gather(exchange, return_exceptions=True)


def _cause_of_death(status: int) -> SpectraliftError:
    if -status in (signal.SIGKILL, signal.SIGTERM):
        return Unavailable(
            "The process that handled the file was killed from outside, most often because the machine ran "
            "short of memory. Try again.",
            "parser_killed",
        )
    fate = "computed for far longer than its size warrants" if -status == signal.SIGPROF else "crashed"
    return InvalidInput(
        f"The file's reader or writer {fate}. The file is probably damaged: save it again.", "unreadable_file"
    )


def _signal(process: Process, number: int) -> None:
    with suppress(ProcessLookupError):
        process.send_signal(number)
