"""The subprocesses that run native file parsers and writers, so that a crash takes nothing else down."""

import asyncio
import json
import logging
import os
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

from pydantic_core import to_json

from spectralift.errors import InvalidInput
from spectralift.serving.logs import request_id
from spectralift.settings import Settings
from spectralift.store.errors import Unavailable
from spectralift_service.problems import error_for
from spectralift_service.tasks import R, Task

log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 300


class ParserPool:
    """Starts with one process, and adds more while calls have to wait. Each runs one call at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Last in, first out: a quiet service keeps using its warmest process.
        self._idle: asyncio.LifoQueue[Process] = asyncio.LifoQueue()
        self._lives: set[asyncio.Task[None]] = set()
        self._starting = False
        self._grow()

    async def call(self, task: Task[R]) -> R:
        """Run a task in one of the processes."""
        process = await self._take()
        reply = b""
        try:
            assert process.stdin
            assert process.stdout
            process.stdin.write(to_json([type(task).__name__, task, request_id.get()]) + b"\n")
            reply = await asyncio.wait_for(process.stdout.readline(), self._settings.parser_seconds)
        except TimeoutError:
            raise InvalidInput(
                f"The file took longer than the limit of {self._settings.parser_seconds:g} s. Cut it up.",
                "limit_exceeded",
            ) from None
        finally:
            if reply.endswith(b"\n"):
                self._idle.put_nowait(process)
            else:
                _kill(process)
        if not reply.endswith(b"\n"):
            raise InvalidInput(
                "The file's reader or writer crashed or hung. The file is probably damaged: save it again.",
                "unreadable_file",
            )
        result, problem = json.loads(reply)
        if problem:
            raise error_for(*problem)
        return task.parse_result(result)

    async def close(self) -> None:
        for life in self._lives:
            life.cancel()
        await asyncio.gather(*self._lives, return_exceptions=True)

    async def _take(self) -> Process:
        for _ in range(_PATIENCE_SECONDS):
            if self._idle.empty():
                self._grow()
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    process = await self._idle.get()
                if process.returncode is None:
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
            finally:
                self._starting = False
            log.warning("a parser process ended with status %s", await process.wait())
        finally:
            if process:
                _kill(process)
                await process.wait()


def _kill(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
