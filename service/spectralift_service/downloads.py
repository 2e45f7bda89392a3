"""Sending cubes: npy and GeoTIFF as they are made, and other formats as files that the pool writes."""

from contextlib import suppress
from email.utils import format_datetime
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import FileResponse, Response
from starlette.types import Receive, Scope, Send

from spectralift.cubes.cube import Cube, CubeInfo
from spectralift.cubes.factored import Factored, packed_type
from spectralift.cubes.options import ExportOptions
from spectralift.cubes.rasters import Lazy, npy_header
from spectralift.derived.request import Derive
from spectralift.formats import npy
from spectralift.formats.blocks import Blocks
from spectralift.formats.registry import FORMATS
from spectralift.store.cubes import StoredCube
from spectralift_service.bodies import scratch
from spectralift_service.context import Parts
from spectralift_service.filenames import attachment, without_suffix
from spectralift_service.schemas import DownloadQuery
from spectralift_service.streaming import send_blocks
from spectralift_service.tasks import BeginStream, Export, FileTask, Task

_RELEASE = version("spectralift")
_STREAMED = ("npy", "tif")
_KEPT_HEADERS = 4
_begun: dict[str, tuple[ExportOptions, bytes]] = {}
"""The latest streams' settled options and headers, for clients that read a file range by range."""
_KEEP_FROM = 64 << 20
"""Exports and previews of cubes this large are kept for the next request."""
_MEDIA: dict[str, Any] = {format.media_type: {} for format in FORMATS.values()}
BINARY: dict[int | str, dict[str, Any]] = {
    200: {"description": "The file.", "content": _MEDIA},
    206: {"description": "The part of it that a Range header asked for.", "content": _MEDIA},
    416: {"description": "The Range lies past the file's end."},
}


def cube_response(context: Parts, record: StoredCube, query: DownloadQuery) -> Response:
    kind = FORMATS[query.format]
    part = ""
    if query.window:
        top, left, height, width = query.window
        part = f"-rows-{top}-{top + height - 1}-columns-{left}-{left + width - 1}"
    headers = attachment(without_suffix(record.filename or ""), record.id, part + kind.suffix)
    options = ExportOptions(**{name: getattr(query, name) for name in ExportOptions.model_fields})
    derive = Derive.parse(query.derive) if query.derive else None
    if query.format in _STREAMED and not derive:
        begin = BeginStream(record=record, format=query.format, options=options)
        return _Streamed(context, begin, kind.media_type, headers)
    export = Export(record=record, format=query.format, options=options, derive=derive)
    return MadeFile(context, export, kind.media_type, headers)


async def send_coefficients(data: Factored, size: tuple[int, int], request: Headers, name: str) -> Response:
    """A factored cube's packed pixels, as they are stored."""
    pixel = packed_type(len(data.basis))
    info = CubeInfo(shape=(*size, pixel.itemsize), dtype="uint8")
    stored = Lazy(info.shape, np.uint8, lambda *window: data.coefficients[window].view(np.uint8))
    headers = {
        "content-type": "application/octet-stream",
        "etag": f'"{sha256(name.encode()).hexdigest()[:32]}"',
    }
    return await send_blocks(npy_header(size, pixel), Blocks.of_pixels(Cube(stored, info)), request, headers)


class _Download(Response):
    def __init__(
        self, context: Parts, record: StoredCube, task: Task[Any], media_type: str, headers: dict[str, str]
    ) -> None:
        super().__init__(media_type=media_type)
        self._context, self._owner = context, record.owner
        self._name = f"{record.id}-{sha256(repr((_RELEASE, task)).encode()).hexdigest()[:32]}"
        self.raw_headers = []
        self.headers.update(
            headers
            | {
                "content-type": media_type,
                "etag": f'"{self._name}"',
                "last-modified": format_datetime(record.created),
            }
        )


class MadeFile(_Download):
    """What a task of the parser pool writes for a cube."""

    def __init__(self, context: Parts, task: FileTask, media_type: str, headers: dict[str, str]) -> None:
        super().__init__(context, task.record, task, media_type, headers)
        self._task = task

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        kept = self._context.exports / self._name
        async with scratch(self._context, self._owner) as (folder, claim):
            try:
                # The link keeps the file from a sweep, and marks it as used.
                (path := folder / "kept").hardlink_to(kept)
            except FileNotFoundError:
                await self._make(path := folder / "made", kept)
                await run_in_threadpool(claim.written, path.stat().st_size)
            # Some formats hold the time of their writing, so only the very same file can be resumed.
            etag = f'"{self._name}-{path.stat().st_mtime_ns:x}"'
            response = FileResponse(path, headers=dict(self.headers) | {"etag": etag})
            response.chunk_size = 1 << 20
            await response(scope, receive, send)

    async def _make(self, path: Path, kept: Path) -> None:
        await self._context.pool.call(self._task.replace(path=path), self._owner)
        if self._task.record.size >= _KEEP_FROM:
            kept.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                kept.hardlink_to(path)


class _Streamed(_Download):
    """A header, and then values that this process makes from the store as the client takes them."""

    def __init__(self, context: Parts, task: BeginStream, media_type: str, headers: dict[str, str]) -> None:
        super().__init__(context, task.record, task, media_type, headers)
        self._task = task

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        task, header = self._task, b""
        if task.format != "npy" or task.options != ExportOptions():
            options, header = _begun.get(self._name) or await self._begin()
            task = task.replace(options=options)
        blocks = await run_in_threadpool(task.blocks, self._context.stores)
        header = header or npy.header(blocks.cube.info)
        response = await send_blocks(header, blocks, Headers(scope=scope), dict(self.headers))
        await response(scope, receive, send)

    async def _begin(self) -> tuple[ExportOptions, bytes]:
        async with scratch(self._context, self._owner) as (folder, _):
            options = await self._context.pool.call(self._task.replace(path=folder / "header"), self._owner)
            _begun[self._name] = begun = options, (folder / "header").read_bytes()
        for old in list(_begun)[:-_KEPT_HEADERS]:
            del _begun[old]
        return begun
