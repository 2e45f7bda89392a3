"""What routes run in the parser pool. A task is a model, which travels as JSON, with a `run` method.

The API imports this module, so a task imports native libraries only when it runs.
"""

import math
import signal
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from spectralift.analysis.regions import StatisticsOptions, statistics
from spectralift.cubes.options import Area, ExportOptions, Limits, ReadOptions
from spectralift.cubes.views import cut
from spectralift.errors import LimitExceeded
from spectralift.files import read, write
from spectralift.files.writing import checked_format, converted, fitting_scale
from spectralift.formats.blocks import Blocks
from spectralift.formats.registry import FORMATS, FormatName
from spectralift.geo.areas import in_pixels, window_of
from spectralift.models import Model
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.code_files import write_codes
from spectralift.store.cubes import StoredCube
from spectralift.store.disk import require_room
from spectralift.store.records import DictionaryRecord
from spectralift.store.stores import Stores
from spectralift_service.filenames import harmless, without_suffix
from spectralift_service.schemas import Atoms

R = TypeVar("R")


class Task(Model, Generic[R]):
    kinds: ClassVar[dict[str, type["Task[Any]"]]] = {}
    """Every subclass, by name."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        Task.kinds[cls.__name__] = cls

    @abstractmethod
    def run(self, stores: Stores) -> R:
        """Do the work, in a process of the pool."""

    def parse_result(self, result: Any) -> R:
        """What `run` returned, from its JSON."""
        return TypeAdapter(get_type_hints(self.run)["return"]).validate_python(result)


@contextmanager
def _processor_time(seconds: float) -> Iterator[None]:
    """End this process if the block computes for longer. Unlike an exception, that works in native code."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


class StoreUpload(Task[StoredCube]):
    owner: str
    id: str
    files: dict[str, Path]
    filename: str | None
    options: ReadOptions

    def run(self, stores: Stores) -> StoredCube:
        settings, files = stores.settings, self.files
        limits = Limits(
            max_pixels=settings.max_pixels,
            max_bands=settings.max_bands,
            max_unpacked_bytes=settings.max_unpacked_bytes,
        )
        extras: dict[str, Any] = {"header": files.get("header"), "mask": files.get("mask")}
        given = self.options.model_dump(exclude_none=True)
        # Damage can send a decoder into an endless loop, so a small file gets little time.
        seconds = 5 + sum(path.stat().st_size for path in files.values()) / 100_000
        with _processor_time(seconds):
            cube = read(files["file"], filename=self.filename or "", limits=limits, **extras, **given)
        with _processor_time(seconds + math.prod(cube.shape) / 500_000):
            return stores.cubes.add(self.owner, self.id, cube, self.filename)


class FileTask(Task[None]):
    """Writes a file of a stored cube."""

    record: StoredCube
    path: Path = Path()
    """Where to. The response that sends the file sets it."""


class Export(FileTask):
    format: FormatName
    options: ExportOptions

    def run(self, stores: Stores) -> None:
        cube, options = stores.cubes.open(self.record), in_pixels(self.options, self.record)
        width = np.dtype(options.dtype or self.record.dtype).itemsize
        require_room(self.path.parent, width * math.prod(cut(cube, options.window, options.bands).shape))
        # A zip's members are named after it. A name may take 255 bytes, and a letter up to four.
        stem = harmless(without_suffix(self.record.filename or ""), self.record.id)[:60]
        named = self.path.with_name(stem + FORMATS[self.format].suffix)
        write(cube, named, self.format, **options.model_dump(exclude_none=True))
        named.replace(self.path)


class BeginStream(Task[ExportOptions]):
    """Writes the header of an npy or GeoTIFF download, whose values the API makes as it sends them.

    It settles the options, so that nothing is left to fail once the first byte has gone.
    """

    record: StoredCube
    format: FormatName
    options: ExportOptions
    path: Path = Path()

    def run(self, stores: Stores) -> ExportOptions:
        from spectralift.formats import geotiff

        options = in_pixels(self.options, self.record)
        checked_format(self.format, options)
        if options.dtype == "int16":
            cube = cut(stores.cubes.open(self.record), options.window, options.bands)
            options = options.replace(scale=fitting_scale(cube, options.scale))
        blocks = self.replace(options=options).blocks(stores)
        self.path.write_bytes(geotiff.header(blocks) if blocks.planar else b"")
        return options

    def blocks(self, stores: Stores) -> Blocks:
        """The values behind the header, once the options are settled."""
        options = self.options
        cube = cut(stores.cubes.open(self.record), options.window, options.bands)
        cube = converted(cube, FORMATS[self.format], options.dtype, options.scale)
        return Blocks.of_tiles(cube) if self.format == "tif" else Blocks.of_pixels(cube)


class FindWindow(Task[tuple[int, ...] | None]):
    """Bounds in another CRS take a native library."""

    record: StoredCube
    area: Area

    def run(self, stores: Stores) -> tuple[int, ...] | None:
        return window_of(self.record, self.area)


class DescribeRegions(Task[str]):
    record: StoredCube
    labels: StoredCube | None
    options: StatisticsOptions
    as_csv: bool

    def run(self, stores: Stores) -> str:
        labels = stores.cubes.open(self.labels) if self.labels else None
        found = statistics(stores.cubes.open(self.record), labels=labels, **dict(self.options))
        return found.to_csv() if self.as_csv else found.model_dump_json()


class Preview(FileTask):
    bands: tuple[int, ...] | None
    size: int
    window: tuple[int, ...] | None
    limits: tuple[float, ...] | None

    def run(self, stores: Stores) -> None:
        from spectralift.analysis.previews import preview_png

        cube = stores.cubes.open(self.record, for_display=True)
        self.path.write_bytes(preview_png(cube, self.bands, self.size, self.window, self.limits))


class FindPreviewLimits(Task[list[float]]):
    record: StoredCube
    bands: tuple[int, ...] | None

    def run(self, stores: Stores) -> list[float]:
        from spectralift.analysis.previews import preview_limits

        return preview_limits(stores.cubes.open(self.record, for_display=True), self.bands)


class PackCodes(FileTask):
    """`record` is the cube of indices."""

    weights: StoredCube

    def run(self, stores: Stores) -> None:
        require_room(self.path.parent, self.record.size + self.weights.size)
        write_codes(stores.cubes.open(self.record), stores.cubes.open(self.weights), self.path)


class ImportPair(Task[DictionaryRecord]):
    owner: str
    id: str
    path: Path
    name: str | None

    def run(self, stores: Stores) -> DictionaryRecord:
        pair, most = Pair.load(self.path), stores.settings.max_atoms
        if pair.record.atoms > most:
            raise LimitExceeded(f"The pair has {pair.record.atoms} atoms, and the limit is {most}.")
        return stores.registry.add(self.owner, self.id, pair, self.name)


class ReadAtoms(Task[Atoms]):
    id: str
    start: int
    count: int

    def run(self, stores: Stores) -> Atoms:
        pair, chosen = stores.registry.load(self.id), slice(self.start, self.start + self.count)
        high, low = (atoms.T[chosen].tolist() for atoms in (pair.high_atoms, pair.low_atoms))
        return Atoms(start=self.start, high=high, low=low)
