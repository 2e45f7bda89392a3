"""What every reader is given, and how it reports a file that it cannot read."""

import errno
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.options import Limits, ReadOptions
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
    return CubeInfo.parse({"shape": shape, "dtype": np.dtype(dtype).name} | stated)


def bad_bands(good: ArrayLike) -> list[int]:
    """The places of the zeros in a list of flags. One that flags every band says nothing."""
    flags = np.ravel(good)
    return np.flatnonzero(flags == 0).tolist() if flags.any() else []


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
