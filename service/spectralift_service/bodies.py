"""Request bodies: JSON, and files that go to disk as they arrive."""

import asyncio
import os
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fastapi import Request
from pydantic_core import from_json
from python_multipart.exceptions import FileError, FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from spectralift.errors import InvalidInput
from spectralift.reconstruction.options import OTHER_CUBES
from spectralift.store.disk import require_room, scratch_folder
from spectralift.store.errors import StorageFull
from spectralift.store.quotas import Claim, Held
from spectralift_service.context import Parts
from spectralift_service.problems import TooLarge

MOST_TEXT = 8 << 20
"""The limit on a JSON body, which is held in memory."""
_BATCH = 2 << 20


def parse_json(text: bytes | str, what: str = "The body") -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InvalidInput(f"{what} is not valid JSON: {error}.", "invalid_json") from None


async def read_json(request: Request) -> Any:
    """Whatever the Content-Type, since `curl -d` sends a form's."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_TEXT:
            raise TooLarge(f"A JSON body takes at most {MOST_TEXT:,} bytes. Send a file as a multipart form.")
    return parse_json(bytes(body))


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


class Scratch(NamedTuple):
    folder: Path
    claim: Claim


@asynccontextmanager
async def scratch(context: Parts, owner: str) -> AsyncIterator[Scratch]:
    """A folder and a claim for its files. Both go when the block ends, even by a cancellation."""
    stack = ExitStack()
    try:
        claim = stack.enter_context(context.stores.quotas.claim(owner, scratch=True))
        yield Scratch(await run_in_threadpool(stack.enter_context, scratch_folder(context.scratch)), claim)
    finally:
        await asyncio.shield(asyncio.to_thread(stack.close))


@dataclass
class Upload:
    files: dict[str, Path] = field(default_factory=dict)
    """By part: always `file`. The paths hold nothing that the user chose."""
    filenames: dict[str, str] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)

    def json(self) -> Any:
        """The body, if it is a JSON object. `curl -d` gives that the same Content-Type as a file."""
        with self.files["file"].open("rb") as file:
            if self.filenames or not file.peek().lstrip().startswith(b"{"):
                return None
            return parse_json(file.read(MOST_TEXT))

    def fingerprint(self) -> list[tuple[str, int, int]]:
        """Tells a repeated request from another one that was sent under its idempotency key by mistake."""
        marks = []
        for part, path in sorted(self.files.items()):
            with path.open("rb") as file:
                checksum = 0
                while block := file.read(1 << 18):
                    checksum = zlib.crc32(block, checksum)
                marks.append((part, file.tell(), checksum))
        return marks


async def receive(request: Request, room: Scratch, parts: tuple[str, ...] = ("file",)) -> Upload:
    """Save a raw body, or the named file parts of a multipart form."""
    upload = Upload()
    if is_multipart(request):
        await _receive_form(request, room, parts, upload)
    else:
        upload.files["file"] = room.folder / "file"
        with upload.files["file"].open("wb") as file:
            await _drain(request, room, file.write)
    if "file" not in upload.files or not upload.files["file"].stat().st_size:
        raise InvalidInput(
            "The request has no file, or an empty one. Send it as the body (curl --data-binary @FILE) "
            "or as the form part `file` (curl -F file=@FILE).",
            "empty_file",
        )
    return upload


async def _receive_form(request: Request, room: Scratch, parts: tuple[str, ...], upload: Upload) -> None:
    """Starlette's own parser spools to nameless files, which a parser process could not open."""

    def on_field(part: Field) -> None:
        name = _text(part.field_name)
        if name in parts and name not in OTHER_CUBES:  # which may be ids
            raise InvalidInput(
                f"The form part `{name}` must be a file (curl -F {name}=@FILE).", "invalid_form"
            )
        if part.value:
            upload.fields[name] = _text(part.value)

    def on_file(part: File) -> None:
        name = _text(part.field_name)
        if not part.size and not part.file_name:  # a browser's file input that was left empty
            return
        if name not in parts or name in upload.files:
            raise InvalidInput(f"The form's files are {', '.join(parts)}, each at most once.", "invalid_form")
        if part.in_memory:
            part.flush_to_disk()
        opened.callback(part.close)
        upload.files[name] = Path(os.fsdecode(part.actual_file_name or b"")).rename(room.folder / name)
        upload.filenames[name] = _text(part.file_name)[-255:]

    boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary")
    config = {
        "UPLOAD_DIR": str(room.folder),
        "UPLOAD_DELETE_TMP": False,
        "MAX_FIELDS": 32,
        "MAX_FIELD_SIZE": 1 << 20,
    }
    ended = []
    with ExitStack() as opened:
        try:
            parser = FormParser(
                "multipart/form-data", on_field, on_file, lambda: ended.append(True), boundary, config=config
            )
            await _drain(request, room, parser.write)
            parser.finalize()
        except FileError as error:
            raise StorageFull("The service's disk cannot take the file.") from error
        except FormParserError as error:
            raise InvalidInput(f"The multipart form cannot be read: {error}", "invalid_form") from None
    if not ended:
        raise InvalidInput(
            "The multipart form is cut short: its closing boundary is missing.", "invalid_form"
        )


def _text(given: bytes | None) -> str:
    return (given or b"").decode(errors="replace")


async def _drain(request: Request, room: Scratch, write: Callable[[bytes], object]) -> None:
    """Claim room for the body, and write it off the event loop, a few megabytes at a time."""
    parts, announced, received = request.state.parts, int(request.headers.get("content-length", 0)), 0

    def begin() -> None:
        # A repeated request may store nothing. A new cube or pair claims its room once its size is known.
        if "idempotency-key" not in request.headers:
            parts.stores.quotas.require_room(Held(request.state.owner, False, 0, announced), exact=True)
        room.claim.resize(announced)

    def flush(chunks: list[bytes], last: bool) -> None:
        room.claim.resize(max(announced, received))
        require_room(room.folder, sum(map(len, chunks)))
        for chunk in chunks:
            write(chunk)
        if last:
            room.claim.written(received)

    if announced > _BATCH:
        await run_in_threadpool(begin)
    chunks, batch, flushed = request.stream(), [], 0
    while chunk := await _next_chunk(chunks, parts.settings.leftover_seconds):
        batch.append(chunk)
        received += len(chunk)
        if received - flushed >= _BATCH:
            await run_in_threadpool(flush, batch, False)
            batch, flushed = [], received
    await run_in_threadpool(flush, batch, True)


async def _next_chunk(chunks: AsyncIterator[bytes], seconds: float) -> bytes:
    """Empty at the end. A client that vanishes without closing its connection counts as gone."""
    try:
        async with asyncio.timeout(seconds):
            return await anext(chunks, b"")
    except TimeoutError:
        raise ClientDisconnect from None
