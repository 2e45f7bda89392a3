"""Zarr, as a folder or as a zip of one. It is laid out like NetCDF, as xarray has it."""

import base64
import math
import warnings
import zipfile
from collections import ChainMap
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from spectralift.cubes.cube import Cube, Raster
from spectralift.cubes.source import Source
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.formats import netcdf
from spectralift.formats.blocks import tile_height
from spectralift.formats.notes import Variable, in_chunks
from spectralift.formats.registry import ZARR_MARKS
from spectralift.formats.variables import read_variables

_MOST_OBJECTS = 2000
_CHUNK_BYTES = 8 << 20


def _zarr() -> Any:
    try:
        import zarr
    except ImportError:
        raise InvalidInput(
            "Zarr needs an optional package: install `spectralift[dask]`, or use NetCDF.", "unknown_format"
        ) from None
    return zarr


@dataclass(kw_only=True)
class _Chunked(Variable):
    array: Any

    def raster(self, axes: tuple[int, ...], source: Source) -> Raster:
        return in_chunks(self, axes, self.array.chunks, self.array.__getitem__, "Zarr")


def read(source: Source) -> Cube:
    zarr, root = _zarr(), ""
    store = zarr.storage.LocalStore(source.path, read_only=True) if source.path.is_dir() else None
    if store is None:
        with zipfile.ZipFile(source.path) as archive:
            source.limits.check_block(max(member.file_size for member in archive.filelist), "chunk")
            marks = [path for path in map(PurePosixPath, archive.namelist()) if path.name in ZARR_MARKS]
        root = "/".join(min(marks, key=lambda path: len(path.parts)).parts[:-1])
        store = zarr.storage.ZipStore(source.path, mode="r")
    with warnings.catch_warnings(action="ignore"):
        top = zarr.open(store, path=root, mode="r")
        if isinstance(top, zarr.Array):
            return read_variables({"": _variable(top, {}, source)}, source)
        members = dict(top.members(max_depth=4))
    if len(members) > _MOST_OBJECTS:
        raise LimitExceeded(
            f"The Zarr store has more than {_MOST_OBJECTS:,} arrays. Save the cube on its own."
        )
    arrays = {name: member for name, member in members.items() if isinstance(member, zarr.Array)}
    shared = dict(top.attrs)
    return read_variables({name: _variable(arrays[name], shared, source) for name in sorted(arrays)}, source)


def _variable(array: Any, shared: dict[str, Any], source: Source) -> Variable:
    # One of Zarr's codecs unpickles a chunk, which runs whatever code that holds.
    if "pickle" in repr((array.filters, array.compressors)).lower():
        raise InvalidInput("The Zarr store holds pickled data, which is never read.", "unknown_format")
    source.limits.check_block(math.prod(array.shards or array.chunks) * array.dtype.itemsize, "chunk")
    own = {key: value for key, value in array.attrs.items() if not isinstance(value, dict)}
    axes = own.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None) or ()
    # xarray keeps `_FillValue` as the array's own in version 2, and a float's as base64 in version 3.
    if "_ARRAY_DIMENSIONS" in own and array.fill_value is not None:
        own.setdefault("_FillValue", array.fill_value)
    elif isinstance(fill := own.get("_FillValue"), str) and fill.endswith("="):
        own["_FillValue"] = np.frombuffer(base64.b64decode(fill), "<f8")
    return _Chunked(
        array.shape,
        np.dtype(np.uint8) if array.dtype.kind == "b" else array.dtype,
        lambda: np.asarray(array[...]),
        ChainMap(own, shared),
        lambda: [name or "" for name in axes],
        array=array,
    )


def write(cube: Cube, path: Path) -> None:
    """A zip if the name ends so, and otherwise a folder."""
    if path.suffix.lower() != ".zip":
        return _write_folder(cube, path)
    with TemporaryDirectory(dir=path.parent) as folder, zipfile.ZipFile(path, "w") as archive:
        _write_folder(cube, Path(folder))
        for file in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
            archive.write(file, file.relative_to(folder))
            file.unlink()


def _write_folder(cube: Cube, path: Path) -> None:
    """In Zarr's version 2, which GDAL reads too."""
    zarr, laid = _zarr(), netcdf.Layout.of(cube)
    group = zarr.open_group(path, mode="w", zarr_format=2, attributes=laid.shared)

    def create(name: str, axes: tuple[str, ...], about: dict[str, Any], **options: Any) -> Any:
        plain = {key: np.asarray(value).tolist() for key, value in about.items()}
        return group.create_array(name, attributes=plain | {"_ARRAY_DIMENSIONS": axes}, **options)

    for name, (axes, values, about) in laid.coordinates.items():
        create(name, axes, about, shape=values.shape, dtype=values.dtype, fill_value=None)[...] = values
    (rows, columns, bands), size = cube.shape, laid.dtype.itemsize
    most = max(1, _CHUNK_BYTES // (bands * size))
    height = min(rows, most if cube.info.table else tile_height(columns, bands * size))
    chunks = (height, bands) if cube.info.table else (bands, height, min(columns, max(1, most // height)))
    options = {"shape": laid.shape, "dtype": laid.dtype, "chunks": chunks, "fill_value": laid.fill}
    data = create("cube", laid.dimensions, laid.attributes, **options)
    if mapping := laid.coordinates.get(laid.attributes.get("grid_mapping", "")):
        # Where GDAL looks for it.
        data.attrs.update({"_CRS": {"wkt": mapping[2]["crs_wkt"]}} if "crs_wkt" in mapping[2] else {})
    for top in range(0, rows, height):
        laid.fill_rows(data, slice(top, min(top + height, rows)))
    zarr.consolidate_metadata(path, zarr_format=2)
