"""A process of the parser pool: its loop, and the functions that routes run in it."""

import json
import math
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from zipfile import ZipFile

import numpy as np
from pydantic import ConfigDict, validate_call
from pydantic_core import to_json

from spectralift.cubes.formats import read, write
from spectralift.cubes.formats.registry import FormatName
from spectralift.cubes.options import ExportOptions, Limits, ReadOptions
from spectralift.cubes.previews import preview_png
from spectralift.cubes.views import cut
from spectralift.errors import LimitExceeded
from spectralift.pair import Pair
from spectralift.serving import logs
from spectralift.serving.lifeline import die_with
from spectralift.settings import Settings
from spectralift.store.cubes import StoredCube
from spectralift.store.disk import require_room, scratch_folder
from spectralift.store.records import DictionaryRecord
from spectralift.store.stores import Stores
from spectralift_service.problems import explain


@contextmanager
def _processor_time(seconds: float) -> Iterator[None]:
    """End this process if the block computes for longer. Unlike an exception, that works in native code."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def store_upload(
    stores: Stores, owner: str, id: str, files: dict[str, Path], filename: str | None, options: ReadOptions
) -> StoredCube:
    settings = stores.settings
    limits = Limits(
        max_pixels=settings.max_pixels,
        max_bands=settings.max_bands,
        max_unpacked_bytes=settings.max_unpacked_bytes,
    )
    extras: dict[str, Any] = {"header": files.get("header"), "mask": files.get("mask")}
    given = options.model_dump(exclude_none=True)
    # Damage can send a decoder into an endless loop, so a small file gets little time.
    seconds = 5 + sum(path.stat().st_size for path in files.values()) / 100_000
    with _processor_time(seconds):
        cube = read(files["file"], filename=filename or "", limits=limits, **extras, **given)
    with _processor_time(seconds + math.prod(cube.shape) / 500_000):
        return stores.cubes.add(owner, id, cube, filename)


def export(
    stores: Stores, record: StoredCube, path: Path, format: FormatName, options: ExportOptions
) -> None:
    cube = stores.cubes.open(record)
    width = np.dtype(options.dtype or record.dtype).itemsize
    require_room(path.parent, width * math.prod(cut(cube, options.window, options.bands).shape))
    write(cube, path, format, **options.model_dump(exclude_none=True))


def preview(stores: Stores, record: StoredCube, path: Path, bands: tuple[int, ...] | None, size: int) -> None:
    path.write_bytes(preview_png(stores.cubes.open(record), bands, size=size))


def pack_codes(stores: Stores, record: StoredCube, path: Path, weights: StoredCube) -> None:
    """An `.npz` written strip by strip, which `numpy.savez` cannot do."""
    require_room(path.parent, record.size + weights.size)
    with ZipFile(path, "w") as archive:
        for name, part in (("indices", record), ("weights", weights)):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                member.write(part.npy_header())
                for key, top, bottom in part.strips():
                    member.write(stores.objects.view(key, 0, (bottom - top) * part.row_bytes))


def import_pair(stores: Stores, owner: str, id: str, path: Path, name: str | None) -> DictionaryRecord:
    pair, most = Pair.load(path), stores.settings.max_atoms
    if pair.record.atoms > most:
        raise LimitExceeded(f"The pair has {pair.record.atoms} atoms, and the limit is {most}.")
    return stores.registry.add(owner, id, pair, name)


def atoms(stores: Stores, id: str, start: int, count: int) -> dict[str, Any]:
    pair, chosen = stores.registry.load(id), slice(start, start + count)
    return {
        "start": start,
        "high": pair.high_atoms.T[chosen].tolist(),
        "low": pair.low_atoms.T[chosen].tolist(),
    }


@cache
def _function(name: str) -> Callable[..., Any]:
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(resolve_name(name))


def _answer(stores: Stores, line: bytes) -> bytes:
    name, arguments, request_id = json.loads(line)
    logs.request_id.set(request_id)
    try:
        # Readers unpack zips into the temporary folder. This one goes even if the process is killed.
        with scratch_folder(stores.settings.data_dir / "scratch") as folder:
            tempfile.tempdir = str(folder)
            return to_json([_function(name)(stores, **arguments), None])
    except Exception as error:
        return to_json([None, explain(error)])


def main(parent: int) -> None:
    """Print a line once ready, and then answer each line of standard input with `[result, problem]`."""
    die_with(parent)
    # Native libraries print to standard output, so replies get their own descriptor.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    settings = Settings.load()
    logs.start_logging(settings.log_level)
    stores = Stores(settings)
    for reply in chain([b"ready"], (_answer(stores, line) for line in sys.stdin.buffer)):
        replies.write(reply + b"\n")
        replies.flush()


if __name__ == "__main__":
    main(int(sys.argv[1]))
