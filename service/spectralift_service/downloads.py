"""Sending cubes: straight from their strips where possible, and otherwise as files that the pool writes."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from spectralift.cubes.formats.registry import FORMATS
from spectralift.cubes.options import ExportOptions
from spectralift.store.cubes import StoredCube
from spectralift_service.bodies import scratch
from spectralift_service.context import Parts
from spectralift_service.filenames import attachment, without_suffix
from spectralift_service.schemas import DownloadQuery
from spectralift_service.tasks import Export, FileTask

_CHUNK = 4 << 20
_KEEP_FROM = 64 << 20
"""Exports and previews of cubes this large are kept for the next request."""
_MEDIA: dict[str, Any] = {format.media_type: {} for format in FORMATS.values()}
BINARY: dict[int | str, dict[str, Any]] = {
    200: {"description": "The file.", "content": _MEDIA},
    206: {"description": "The part of it that a Range header asked for.", "content": _MEDIA},
    416: {"description": "The Range lies past the file's end."},
}


def cube_response(context: Parts, record: StoredCube, query: DownloadQuery) -> Response:
    suffix, media_type = FORMATS[query.format].suffix, FORMATS[query.format].media_type
    headers = attachment(without_suffix(record.filename or ""), record.id, suffix)
    options = ExportOptions(**{name: getattr(query, name) for name in ExportOptions.model_fields})
    # The writer turns a float cube's no-data into NaN, and applies a mask.
    verbatim = not record.masked and (record.nodata is None or np.dtype(record.dtype).kind != "f")
    if query.format == "npy" and options == ExportOptions() and verbatim:
        return _StoredArray(context, record, media_type, headers)
    return MadeFile(context, Export(record=record, format=query.format, options=options), media_type, headers)


class MadeFile(Response):
    """What a task of the parser pool writes for a cube."""

    def __init__(self, context: Parts, task: FileTask, media_type: str, headers: dict[str, str]) -> None:
        super().__init__(media_type=media_type)
        self._context, self._task, self._sent_headers = context, task, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        context, task = self._context, self._task
        path = context.exports / f"{task.record.id}-{sha256(repr(task).encode()).hexdigest()[:32]}"
        async with scratch(context) as folder:
            try:
                # The link keeps the file from a sweep, and marks it as used.
                (folder / "kept").hardlink_to(path)
                path = folder / "kept"
                path.touch()
            except FileNotFoundError:
                path = await self._make(folder / "made", path)
            response = FileResponse(path, headers=self._sent_headers, media_type=self.media_type)
            response.chunk_size = 1 << 20
            await response(scope, receive, send)

    async def _make(self, path: Path, kept: Path) -> Path:
        await self._context.pool.call(self._task.replace(path=path))
        if self._task.record.size >= _KEEP_FROM:
            kept.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                kept.hardlink_to(path)
        return path


class _StoredArray(Response):
    """An `.npy` header and then the stored strips, with no file in between."""

    def __init__(self, context: Parts, record: StoredCube, media_type: str, headers: dict[str, str]) -> None:
        super().__init__(media_type=media_type)
        self._objects, self._record = context.stores.objects, record
        self._sent_headers = headers | {"accept-ranges": "bytes", "etag": f'"{record.id}"'}
        self._header = record.npy_header()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size, headers = len(self._header) + self._record.size, self._sent_headers
        asked = _asked_range(Headers(scope=scope), headers["etag"], size)
        if asked is not None and not asked:
            return await Response(None, 416, {"content-range": f"bytes */{size}"})(scope, receive, send)
        part = asked or range(size)
        headers["content-length"] = str(len(part))
        if asked:
            headers["content-range"] = f"bytes {part.start}-{part.stop - 1}/{size}"
        pieces = self._pieces(part)
        # Reading the first piece before the status is sent lets a store that is down give a 503.
        first = [await run_in_threadpool(self._objects.view, *piece) for piece in pieces[:1]]
        chunks = self._chunks([self._header[part.start : part.stop], *first], pieces[1:])
        await StreamingResponse(chunks, 206 if asked else 200, headers, self.media_type)(scope, receive, send)

    def _pieces(self, part: range) -> list[tuple[str, int, int]]:
        """Each chunk's key, and where it starts and stops in that object."""
        line, pieces = self._record.row_bytes, []
        for key, top, bottom in self._record.strips():
            offset = len(self._header) + top * line
            start, stop = max(0, part.start - offset), min((bottom - top) * line, part.stop - offset)
            pieces += [(key, at, min(at + _CHUNK, stop)) for at in range(start, stop, _CHUNK)]
        return pieces

    async def _chunks(
        self, ready: Sequence[bytes | memoryview], pieces: Sequence[tuple[str, int, int]]
    ) -> AsyncIterator[bytes | memoryview]:
        for chunk in ready:
            yield chunk
        for piece in pieces:
            yield await run_in_threadpool(self._objects.view, *piece)


def _asked_range(headers: Headers, etag: str, size: int) -> range | None:
    """A single byte range, empty if it lies past the end. RFC 9110 lets a server ignore any other kind."""
    match = re.fullmatch(r"bytes=([0-9]{0,18})-([0-9]{0,18})", headers.get("range", ""))
    if not match or not any(match.groups()) or headers.get("if-range", etag) != etag:
        return None
    first, last = match.groups()
    if not first:
        return range(max(0, size - int(last)), size)
    return range(int(first), min(size, int(last) + 1) if last else size)
