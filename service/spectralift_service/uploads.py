"""Turning a file that was sent, or one at an address, into a stored cube. It runs in the parser pool."""

import math
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from spectralift.cubes.cube import Cube
from spectralift.cubes.options import Area, Limits, ReadOptions
from spectralift.cubes.views import cut
from spectralift.files import read
from spectralift.geo.areas import window_of
from spectralift.settings import Settings
from spectralift.store.cubes import StoredCube
from spectralift.store.stores import Stores
from spectralift.survey.bands import with_empty_bands_flagged
from spectralift_service.tasks import Task


@contextmanager
def _processor_time(seconds: float) -> Iterator[None]:
    """End this process if the block computes for longer. Unlike an exception, that works in native code."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _limits(settings: Settings) -> Limits:
    return Limits(
        max_pixels=settings.max_pixels,
        max_bands=settings.max_bands,
        max_unpacked_bytes=settings.max_unpacked_bytes,
    )


class StoreUpload(Task[StoredCube]):
    owner: str
    id: str
    files: dict[str, Path]
    filename: str | None
    mask_name: str | None
    options: ReadOptions
    area: Area

    def run(self, stores: Stores) -> StoredCube:
        cube = self._open(stores)
        return self._store(stores, cut(cube, window_of(cube.info, self.area)))

    def _open(self, stores: Stores) -> Cube:
        extras: dict[str, Any] = {
            "header": self.files.get("header"),
            "mask": self.files.get("mask"),
            "mask_name": self.mask_name,
        }
        given, limits = self.options.model_dump(exclude_none=True), _limits(stores.settings)
        with _processor_time(self._seconds):
            return read(self.files["file"], filename=self.filename or "", limits=limits, **extras, **given)

    def _store(self, stores: Stores, cube: Cube) -> StoredCube:
        with _processor_time(self._seconds + math.prod(cube.shape) / 500_000):
            return stores.cubes.add(self.owner, self.id, with_empty_bands_flagged(cube), self.filename)

    @property
    def _seconds(self) -> float:
        """Damage can send a decoder into an endless loop, so a small file gets little time."""
        return 5 + sum(path.stat().st_size for path in self.files.values()) / 100_000


class FetchUpload(StoreUpload):
    """`files` says where to put what the addresses hold."""

    urls: dict[str, str]

    def run(self, stores: Stores) -> StoredCube:
        from spectralift_service.fetching import RemoteFile, connection
        from spectralift_service.tiff_parts import copy_part

        with connection() as http:
            remote = {name: RemoteFile(http, stores.settings, url) for name, url in self.urls.items()}
            # A mask has to be laid over the whole file.
            partial = self.area != Area() and len(remote) == 1
            part = partial and copy_part(
                remote["file"], self.files["file"], self.area, _limits(stores.settings)
            )
            _claims = [] if part else [file.save(self.files[name]) for name, file in remote.items()]
        if not part:
            return super().run(stores)
        cube = self._open(stores)
        if cube.info.pixel_sizes:
            corner = tuple(
                own - moved for own, moved in zip(cube.info.pixel_corner, part.corner, strict=True)
            )
            cube = replace(cube, info=cube.info.replace(pixel_corner=corner))
        return self._store(stores, cut(cube, part.window))
