"""What every reader is given, and how it reports a file that it cannot read."""

import errno
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from spectralift.cubes.cube import Cube, CubeInfo
from spectralift.cubes.options import Limits, ReadOptions
from spectralift.cubes.rasters import Array, Lazy
from spectralift.errors import InvalidInput, SpectraliftError

_MACHINE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EACCES, errno.EROFS}


@dataclass(frozen=True)
class Source:
    path: Path
    options: ReadOptions
    limits: Limits
    header: Path | None = None
    """An ENVI header that describes `path`."""
    flat: bool = False
    """Whether an array of two axes will do, as it does for a mask."""
    sidecars: Mapping[str, Path] = field(default_factory=dict)
    """The world files and the like that lie beside a picture, by name."""

    def check(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        """Refuse declared (rows, columns, bands) that are past the limits or are not real numbers."""
        dtype = np.dtype(dtype)
        if dtype.kind not in "iuf" or dtype.itemsize > 8:
            raise InvalidInput(
                f"The file holds {dtype.name} values, but a cube holds real numbers.", "no_cube"
            )
        if min(shape) < 1:
            raise InvalidInput(f"The cube is empty: its shape is {shape}.", "no_cube")
        self.limits.check_shape(shape, dtype.itemsize)
        self.limits.check_unpacked(math.prod(shape) * dtype.itemsize, self.path.stat().st_size)


def describe(shape: tuple[int, ...], dtype: DTypeLike, **fields: Any) -> CubeInfo:
    """`CubeInfo` from what a file states. None stands for not stated."""
    stated = {name: value for name, value in fields.items() if value is not None}
    if not math.isfinite(stated.get("nodata", 0)):
        del stated["nodata"]
    for name in stated.keys() & {"scale", "offset"}:
        values = np.ravel(stated[name]).astype(float).tolist()
        stated[name] = values[0] if len(set(values)) == 1 else tuple(values)
    # Some programs write a scale of 0 to mean that there is none.
    if stated.get("scale") == 0:
        del stated["scale"]
    # Libraries and writers fill in a scale of 1 and an offset of 0, so these count only if `stated` has them.
    given = {name for name, plain in (("scale", 1), ("offset", 0)) if stated.get(name, plain) != plain}
    stated["stated"] = sorted(given.union(stated.get("stated", ())), reverse=True)
    return CubeInfo.parse({"shape": shape, "dtype": np.dtype(dtype).name} | stated)


def bad_bands(good: ArrayLike) -> list[int]:
    """The places of the zeros in a list of flags. One that flags every band says nothing."""
    flags = np.ravel(good)
    return np.flatnonzero(flags == 0).tolist() if flags.any() else []


def with_flags(cube: Cube, flagged: Callable[[Array], Array], source: Source) -> Cube:
    """Turn the stored values that are `flagged` into the cube's one no-data value.

    Whole numbers that have none get the first flagged one among their type's ends and its values near zero.
    """
    given, dtype = source.options.nodata, np.dtype(cube.info.dtype)
    if given == "nan":
        return cube
    nodata = cube.info.nodata if given is None else given
    if dtype.kind != "f":
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
        if nodata is None or not (lowest <= nodata <= highest and nodata % 1 == 0):
            ends = np.array([lowest, highest, *range(max(lowest, -32768), min(highest, 65535))], dtype)
            if not (spare := ends[flagged(ends)]).size:
                return cube
            nodata = float(spare[0])
    marker = dtype.type(np.nan if nodata is None else nodata)

    def fetch(rows: slice, columns: slice) -> Array:
        stored = cube.data[rows, columns]
        return np.where(flagged(stored), marker, stored)

    return Cube(Lazy(cube.shape, dtype, fetch), cube.info.replace(nodata=nodata), cube.mask)


def damaged(kind: str) -> InvalidInput:
    return InvalidInput(f"The {kind} file is damaged or cut short. Save or copy it again.", "damaged_file")


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Parsers raise nearly anything on a damaged file, and their messages hold paths of this machine."""
    try:
        yield
    except SpectraliftError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _MACHINE_FAULTS:
            raise
        raise damaged(kind) from error
