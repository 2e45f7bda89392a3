"""Bringing a cube to the values that a format can hold, and writing it whole or not at all."""

import errno
import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes import int16
from spectralift.cubes.cube import ALL, Cube, as_cube
from spectralift.cubes.factored import Factored, unpack
from spectralift.cubes.options import ExportOptions
from spectralift.cubes.rasters import Array, Lazy, stored_bytes
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.files.reading import PathLike
from spectralift.formats import npy
from spectralift.formats.blocks import Blocks
from spectralift.formats.registry import FORMATS, ZARR_MARKS, Format, load
from spectralift.geo.areas import window_of
from spectralift.kernels.threads import one_blas_thread
from spectralift.staging import staged

_KEPT_BYTES = 512 << 20
"""Coefficients of up to this size wait in memory, and not in a file, while the step of int16 is found."""
_SUFFIXES = {suffix: name for name, format in reversed(FORMATS.items()) for suffix in format.suffixes}


def format_of(path: PathLike) -> str:
    """The format that a file's suffix calls for."""
    ends = ("".join(Path(path).suffixes[-count:]).lower() for count in (2, 1))
    if (name := next(filter(None, map(_SUFFIXES.get, ends)), None)) is None:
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
    kind = checked_format(format or format_of(target), chosen)
    cube = as_cube(source)
    cube = cut(cube, window_of(cube.info, chosen), chosen.bands)
    _check_room(target.parent, math.prod(cube.shape) * np.dtype(chosen.dtype or cube.info.dtype).itemsize)
    with staged(target) as file, ExitStack() as stack:
        scale = chosen.scale
        if chosen.dtype == "int16" and not scale:
            cube = stack.enter_context(_spooled(cube, file.parent))
            scale = fitting_scale(cube)
        load(kind.writer)(converted(cube, kind, chosen.dtype, scale), file)
        # A folder cannot be moved over another.
        if file.is_dir() and target.is_dir() and any((target / mark).exists() for mark in ZARR_MARKS):
            shutil.rmtree(target)


def checked_format(name: str, options: ExportOptions) -> Format:
    if name not in FORMATS:
        raise InvalidInput(
            f"There is no format {name[:40]!r}. Choose one of {', '.join(FORMATS)}.", "unknown_format"
        )
    if name == "npy" and options.dtype == "int16" and options.scale is None:
        raise InvalidInput(
            "An npy file cannot record its scale, so int16 needs a `scale`.", "invalid_parameter"
        )
    if options.scale and not 1e-30 <= options.scale <= 1e30:
        raise InvalidInput("Give a scale from 1e-30 to 1e30, or none.", "invalid_parameter")
    return FORMATS[name]


def converted(cube: Cube, format: Format, dtype: str | None, scale: float | None) -> Cube:
    """The cube as a format's writer takes it: as stored, as physical values, or as multiples of `scale`."""
    if dtype:
        cube = _physical(cube)
    return _storable(_scaled(cube, scale) if scale else cube, format)


@one_blas_thread()
def fitting_scale(cube: Cube, given: float | None = None) -> float:
    """The finest round step with which int16 holds the cube. A `given` one is only checked."""
    data, peak = _physical(cube).data, 0.0
    for rows in cube.strips(npy.WRITE_BYTES):
        if isinstance(data, Factored):
            # A value that fits the step so far changes nothing.
            bound = int16.MOST * (given or (peak and int16.finest_scale(peak)))
            peak = max(peak, data.largest_above((rows, ALL), bound))
        else:
            peak = max(peak, int16.largest_size(data[rows, ALL]))
    int16.require_fit(peak, scale := given or int16.finest_scale(peak))
    return scale


@contextmanager
def _spooled(cube: Cube, folder: Path) -> Iterator[Cube]:
    """The cube from a temporary copy of its values or coefficients, if it may be costly to read twice."""
    data = cube.data
    if isinstance(data, np.ndarray):
        yield cube
        return
    cube = kept = _physical(cube)
    if factored := isinstance(data := cube.data, Factored) and data:
        coefficients = Lazy(cube.shape, np.float32, lambda *window: unpack(factored.coefficients[window]))
        kept = Cube(coefficients, cube.info.with_bands(len(factored.basis)))
        if stored_bytes(kept.info) <= _KEPT_BYTES:
            yield replace(cube, data=replace(factored, coefficients=coefficients[ALL, ALL]))
            return
    _check_room(folder, stored_bytes(kept.info) + stored_bytes(cube.info) // 2)
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        Blocks.of_pixels(kept).save(Path(file.name), b"")

        def fetch(rows: slice, columns: slice) -> Array:
            # A map for each window, so that the pages that have been read do not add up in memory.
            return np.asarray(np.memmap(file.name, "<f4", "r", shape=kept.shape))[rows, columns]

        copy = Lazy(kept.shape, np.float32, fetch)
        yield replace(cube, data=replace(factored, coefficients=copy) if factored else copy)


def _check_room(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(errno.ENOSPC, f"The file needs {size:,} bytes, but the disk has {free:,} free")


def _physical(cube: Cube) -> Cube:
    info = cube.info.replace(dtype="float32", nodata=None, scale=1.0, offset=0.0, encoding="linear")
    if info == cube.info and cube.mask is None:
        return cube
    return Cube(Lazy(cube.shape, np.float32, cube.values), info)


def _scaled(cube: Cube, scale: float) -> Cube:
    stated = sorted({"scale", *cube.info.stated}, reverse=True)
    info = cube.info.replace(dtype="int16", scale=scale, nodata=int16.NODATA, stated=stated)
    if isinstance(cube.data, Factored):
        return Cube(replace(cube.data, scale=scale), info)

    def fetch(rows: slice, columns: slice) -> Array:
        values = cube.values(rows, columns)
        int16.require_fit(int16.largest_size(values), scale)
        int16.round_steps(values / np.float32(scale), scale, out := np.empty(values.shape, np.int16))
        return out

    return Cube(Lazy(cube.shape, np.int16, fetch), info)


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
    if dtype == cube.info.dtype and mask is None and (nodata is None or dtype.kind != "f"):
        return Cube(cube.data, cube.info.replace(nodata=nodata))

    def fetch(rows: slice, columns: slice) -> Array:
        values = cube.data[rows, columns].astype(dtype, copy=False)
        if nodata is not None and dtype.kind == "f":
            values = np.where(np.isnan(values) | cube.info.marks_nodata(values), dtype.type(marker), values)
        return (
            values if mask is None else np.where(mask[rows, columns][..., None], values, dtype.type(marker))
        )

    return Cube(Lazy(cube.shape, dtype, fetch), cube.info.replace(dtype=dtype.name, nodata=nodata))
