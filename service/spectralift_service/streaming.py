"""Sending npy and GeoTIFF files while they are made from the store, with no copy on disk."""

import mmap
import re
from collections.abc import AsyncIterator, Iterator
from functools import cache

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import Response, StreamingResponse
from threadpoolctl import threadpool_limits

from spectralift.formats.blocks import Blocks


async def send_blocks(header: bytes, blocks: Blocks, request: Headers, headers: dict[str, str]) -> Response:
    """The file, or the range of it that the request asks for. `headers` has its ETag and its type."""
    size = len(header) + blocks.size
    asked = _asked_range(request, headers["etag"], size)
    if asked is not None and not asked:
        return Response(None, 416, {"content-range": f"bytes */{size}"})
    part = asked or range(size)
    headers = headers | {"accept-ranges": "bytes", "content-length": str(len(part))}
    if asked:
        headers["content-range"] = f"bytes {part.start}-{part.stop - 1}/{size}"
    values = range(max(0, part.start - len(header)), max(0, part.stop - len(header)))
    pieces = blocks.stream(values) if values else iter(())
    # Making the first piece before the status is sent lets a store that is down give a 503.
    first = await run_in_threadpool(_next_piece, pieces)
    chunks = _chunks(memoryview(header)[part.start : part.stop], first, pieces)
    return StreamingResponse(chunks, 206 if asked else 200, headers)


async def _chunks(
    header: memoryview, piece: memoryview | None, rest: Iterator[memoryview]
) -> AsyncIterator[memoryview]:
    """Each piece is made only once the client has taken the one before, so a lost client stops the work."""
    yield header
    while piece:
        yield piece
        piece = await run_in_threadpool(_next_piece, rest)


def _next_piece(pieces: Iterator[memoryview]) -> memoryview | None:
    _keep_blas_to_one_thread()
    piece = next(pieces, None)
    if piece:
        # A piece may be mapped from the store. Touching its pages spares the event loop a wait for the disk.
        piece[:: mmap.PAGESIZE].tobytes()
    return piece


@cache
def _keep_blas_to_one_thread() -> None:
    """Downloads run side by side, and a resumed one must round as it did before."""
    threadpool_limits(1, "blas")


def _asked_range(headers: Headers, etag: str, size: int) -> range | None:
    """A single byte range, empty if it lies past the end. RFC 9110 lets a server ignore any other kind."""
    match = re.fullmatch(r"bytes=([0-9]{0,18})-([0-9]{0,18})", headers.get("range", ""))
    if not match or not any(match.groups()) or headers.get("if-range", etag) != etag:
        return None
    first, last = match.groups()
    if not first:
        return range(max(0, size - int(last)), size)
    return range(int(first), min(size, int(last) + 1) if last else size)
