"""What routes run in the parser pool. A task is a model, which travels as JSON, with a `run` method.

The API imports this module, so a task imports native libraries only when it runs.
"""

import math
from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from spectralift.analysis.regions import StatisticsOptions, statistics
from spectralift.cubes.options import ExportOptions
from spectralift.cubes.scratch import Claim
from spectralift.cubes.views import cut
from spectralift.derived.request import Derive
from spectralift.errors import LimitExceeded
from spectralift.files import write
from spectralift.files.writing import checked_format, converted, fitting_scale
from spectralift.formats.blocks import Blocks
from spectralift.formats.registry import FORMATS, FormatName
from spectralift.geo.areas import in_pixels
from spectralift.models import Model
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.code_files import write_together
from spectralift.store.cubes import StoredCube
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


class FileTask(Task[None]):
    """Writes a file of a stored cube."""

    record: StoredCube
    path: Path = Path()
    """Where to. The response that sends the file sets it."""


class Export(FileTask):
    format: FormatName
    options: ExportOptions
    derive: Derive | None = None

    def run(self, stores: Stores) -> None:
        cube, options = stores.cubes.open(self.record), in_pixels(self.options, self.record)
        if self.derive:
            from spectralift.derived.cubes import derive  # which loads kernels

            cube = derive(cube, **dict(self.derive))
        width = np.dtype(options.dtype or cube.info.dtype).itemsize
        # Text is longer than its values, and the others are made from a temporary copy.
        times = 3 if self.format in ("csv", "cog") or options.dtype == "int16" else 1
        _room = Claim(times * width * math.prod(cut(cube, options.window, options.bands).shape))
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


class PackTogether(FileTask):
    """Writes an `.npz` of several cubes, of which `record` is one."""

    records: dict[str, StoredCube]

    def run(self, stores: Stores) -> None:
        _room = Claim(sum(record.size for record in self.records.values()))
        write_together({name: stores.cubes.open(record) for name, record in self.records.items()}, self.path)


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
