"""Request bodies and downloads that never hold a second copy of a cube."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from spectralift.cubes.cube import ALL, Cube
from spectralift.cubes.rasters import npy_header, stored_bytes
from spectralift.progress import OnProgress, Progress

CHUNK = 1 << 20


@dataclass(frozen=True)
class Body:
    """A file, or a cube as `.npy`. It is no generator, so that a retry can go through it again."""

    source: Path | Cube
    on_progress: OnProgress

    def request(self) -> dict[str, Any]:
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(self._size())}
        return {"content": self, "headers": headers}

    def __iter__(self) -> Iterator[bytes]:
        return _counted(self._chunks(), "upload", self._size(), self.on_progress)

    def _size(self) -> int:
        if isinstance(self.source, Path):
            return self.source.stat().st_size
        info = self.source.info
        return len(npy_header(info.shape, info.dtype)) + stored_bytes(info)

    def _chunks(self) -> Iterator[bytes]:
        if isinstance(self.source, Path):
            with self.source.open("rb") as file:
                yield from iter(lambda: file.read(CHUNK), b"")
            return
        yield npy_header(self.source.shape, self.source.info.dtype)
        for rows in self.source.strips(CHUNK):
            yield np.asarray(self.source.data[rows, ALL], self.source.info.dtype).tobytes()


def read_array(response: httpx.Response, on_progress: OnProgress) -> NDArray[Any]:
    """An `.npy` answer, received straight into its array."""
    chunks, start = _download(response, on_progress), b""
    for chunk in chunks:
        start += chunk
        if len(start) >= 10 + int.from_bytes(start[8:10], "little"):  # the header is whole
            break
    head = BytesIO(start)
    npy.read_magic(head)
    shape, _, dtype = npy.read_array_header_1_0(head)
    array = np.empty(shape, dtype)
    unfilled = array.reshape(-1).view(np.uint8).data
    for chunk in chain([head.read()], chunks):
        unfilled[: len(chunk)] = chunk
        unfilled = unfilled[len(chunk) :]
    if unfilled:
        raise httpx.ReadError("the download ended early")
    return array


def save_file(response: httpx.Response, path: Path, on_progress: OnProgress) -> None:
    with path.open("wb") as file:
        file.writelines(_download(response, on_progress))


def _download(response: httpx.Response, on_progress: OnProgress) -> Iterator[bytes]:
    size = int(response.headers.get("Content-Length", 0))
    return _counted(response.iter_bytes(), "download", size, on_progress)


def _counted(chunks: Iterator[bytes], stage: str, size: int, on_progress: OnProgress) -> Iterator[bytes]:
    done = told = 0
    for chunk in chunks:
        yield chunk
        done += len(chunk)
        if done - told >= CHUNK or done == size:
            on_progress(Progress(stage=stage, done=(told := done), total=max(size, done)))
