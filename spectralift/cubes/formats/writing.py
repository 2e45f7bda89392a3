"""Bringing a cube to the values that a format can hold, and writing it whole or not at all."""

import errno
import math
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Cube, as_cube
from spectralift.cubes.formats import npy
from spectralift.cubes.formats.reading import PathLike
from spectralift.cubes.formats.registry import FORMATS, Format, load
from spectralift.cubes.options import ExportOptions
from spectralift.cubes.rasters import Array, Lazy
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput

INT16_NODATA = -32768
_SUFFIXES = {suffix: name for name, format in reversed(FORMATS.items()) for suffix in format.suffixes}


def format_of(path: PathLike) -> str:
    """The format that a file's suffix calls for."""
    if (name := _SUFFIXES.get(Path(path).suffix.lower())) is None:
        raise InvalidInput(
            f"The name {Path(path).name!r} gives no format. End it with one of {', '.join(_SUFFIXES)}.",
            "unknown_format",
        )
    return name


def write(source: Cube | ArrayLike, path: PathLike, format: str | None = None, **options: Any) -> None:
    """Write a cube or a (rows, columns, bands) array, reading it once, strip by strip.

    `format` is one of `FORMATS`, by default the suffix's. `options` are the fields of `ExportOptions`.
    A file at `path` is replaced only when the new one is complete.
    """
    target, chosen = Path(path).absolute(), ExportOptions.parse(options)
    format = format or format_of(target)
    if format not in FORMATS:
        raise InvalidInput(
            f"There is no format {format[:40]!r}. Choose one of {', '.join(FORMATS)}.", "unknown_format"
        )
    if format == "npy" and chosen.dtype == "int16" and chosen.scale is None:
        raise InvalidInput(
            "An npy file cannot record its scale, so int16 needs a `scale`.", "invalid_parameter"
        )
    cube = cut(as_cube(source), chosen.window, chosen.bands)
    spooled = chosen.dtype == "int16" and chosen.scale is None and not isinstance(cube.data, np.ndarray)
    _check_room(
        target.parent,
        math.prod(cube.shape) * (np.dtype(chosen.dtype or cube.info.dtype).itemsize + 4 * spooled),
    )
    with tempfile.TemporaryDirectory(prefix=".spectralift-", dir=target.parent) as work:
        if chosen.dtype:
            cube = _physical(cube)
        if spooled:
            # The scale depends on every value, and a lazy cube may be costly to read twice.
            npy.write(cube, Path(work, "values.npy"))
            cube = Cube(np.load(Path(work, "values.npy"), mmap_mode="r"), cube.info)
        if chosen.dtype == "int16":
            cube = _scaled(cube, chosen.scale or _finest_scale(cube))
        (folder := Path(work, "out")).mkdir()
        load(FORMATS[format].writer)(_storable(cube, FORMATS[format]), folder / target.name)
        # An ENVI header goes last, since it is what makes its data a cube.
        for file in sorted(folder.iterdir(), key=lambda file: file.suffix.lower() == ".hdr"):
            file.replace(target.with_name(file.name))


def _check_room(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(errno.ENOSPC, f"The file needs {size:,} bytes, but the disk has {free:,} free")


def _physical(cube: Cube) -> Cube:
    info = cube.info.replace(dtype="float32", nodata=None, scale=1.0, offset=0.0, encoding="linear")
    return Cube(Lazy(cube.shape, np.float32, cube.values), info)


def _finest_scale(cube: Cube) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that brings every value within int16."""
    sizes = (np.abs(cube.values(rows)) for rows in cube.strips(npy.WRITE_BYTES))
    needed = max(float(size.max(where=size < np.inf, initial=0)) for size in sizes) / 32767 or 1.0
    power = math.floor(math.log10(needed))
    return next(step for digit in (1, 2, 5, 10) if (step := float(f"{digit}e{power}")) >= needed)


def _scaled(cube: Cube, scale: float) -> Cube:
    def fetch(rows: slice, columns: slice) -> Array:
        values = cube.values(rows, columns)
        valid = np.isfinite(values)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            steps = np.rint(values / np.float32(scale))
        if not (np.abs(steps) <= 32767).all(where=valid):
            raise InvalidInput(
                f"With scale={scale:g}, int16 holds values up to {32767 * scale:g}, but the cube has one of "
                f"{np.abs(values[valid]).max():g}. Give a larger scale, or none.",
                "invalid_parameter",
            )
        steps[~valid] = INT16_NODATA
        return steps.astype(np.int16)

    return Cube(
        Lazy(cube.shape, np.int16, fetch), cube.info.replace(dtype="int16", scale=scale, nodata=INT16_NODATA)
    )


def _storable(cube: Cube, format: Format) -> Cube:
    """The cube in a type that the format has, with one marker for all that is no-data.

    Whole numbers with a mask and no spare value have no marker: GeoTIFF gets the mask beside them, npy
    just the values, and the other formats floats.
    """
    dtype, nodata, mask = np.dtype(cube.info.dtype), cube.info.nodata, cube.mask
    with np.errstate(over="ignore", invalid="ignore"):
        held = np.array(math.nan if nodata is None else nodata).astype(dtype)
    nodata = nodata if (np.isfinite(held) if dtype.kind == "f" else held == nodata) else None
    if dtype.kind != "f" and nodata is None and mask is not None:
        if format.takes_mask:
            return Cube(cube.data, cube.info.replace(nodata=None), mask)
        dtype = np.result_type(dtype, np.float32)
    dtype = np.dtype(format.widened.get(dtype.name, dtype))
    marker = math.nan if nodata is None or (format.name == "npy" and dtype.kind == "f") else nodata

    def fetch(rows: slice, columns: slice) -> Array:
        values = cube.data[rows, columns].astype(dtype, copy=False)
        if nodata is not None and dtype.kind == "f":
            values = np.where(np.isnan(values) | cube.info.marks_nodata(values), dtype.type(marker), values)
        return (
            values if mask is None else np.where(mask[rows, columns][..., None], values, dtype.type(marker))
        )

    return Cube(Lazy(cube.shape, dtype, fetch), cube.info.replace(dtype=dtype.name, nodata=nodata))
