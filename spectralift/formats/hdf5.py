"""HDF5, and NetCDF-4 and MAT 7.3, which are built on it."""

import importlib
import math
import re
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from spectralift.cubes.cube import ALL, Cube, Raster
from spectralift.cubes.rasters import Allocate, Array, in_blocks, native
from spectralift.cubes.source import Source, parsing
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.formats import cf
from spectralift.formats.notes import Variable, arranged, as_texts, notes_of
from spectralift.formats.npy import WRITE_BYTES
from spectralift.formats.variables import read_variables

_MOST_OBJECTS = 20_000
_ELSEWHERE = " (in another file, which is never read)"
_NO_VARIABLE = "This is a netCDF dimension but not a netCDF variable."
_MATLAB_NUMBERS = re.compile(r"double|single|u?int(8|16|32|64)|logical")


@dataclass(kw_only=True)
class _Stored(Variable):
    dataset: h5py.Dataset
    reversed_axes: bool

    def raster(self, axes: tuple[int, ...], source: Source) -> Raster:
        dataset, shape = self.dataset, (*(self.shape[axis] for axis in axes), 1)[:3]
        stored_axes = tuple(dataset.ndim - 1 - axis for axis in axes) if self.reversed_axes else axes
        stored = np.dtype(self.dtype)
        start = dataset.id.get_offset() if dataset.id.get_storage_size() == dataset.nbytes else None
        if start is not None and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype):
            mapped = np.memmap(source.path, stored, "r", start, dataset.shape)
            return native(arranged(np.asarray(mapped), stored_axes))
        _require_filters(dataset)
        chunk, dtype = dataset.chunks or (1,) * dataset.ndim, stored.newbyteorder("=")
        source.limits.check_block(math.prod(chunk) * dtype.itemsize, "chunk")

        def decode(rows: slice, columns: slice, allocate: Allocate) -> Array:
            chosen = dict(zip(stored_axes, (rows, columns), strict=False))
            window = tuple(chosen.get(axis, slice(0, size)) for axis, size in enumerate(dataset.shape))
            out = allocate(tuple(part.stop - part.start for part in window), dataset.dtype.newbyteorder("="))
            with parsing("HDF5"):
                dataset.read_direct(out, window)
            return arranged(out.view(dtype), stored_axes)

        return in_blocks(shape, dtype, (chunk[stored_axes[0]], chunk[stored_axes[1]]), decode)


def read(source: Source, product: Callable[..., Cube | None] | None = None, matlab: bool = False) -> Cube:
    """`product` is shown the open file, its variables and the source, and gives the cube if it knows them."""
    # `in_blocks` keeps chunks within one budget; HDF5 would keep 8 MiB for each open cube.
    file = h5py.File(source.path, "r", locking=False, rdcc_nbytes=0)
    datasets, outside = _own_datasets(file, source)
    variables = {
        name: _matlab_variable(dataset) if matlab else _variable(dataset, datasets)
        for name, dataset in datasets.items()
        if not (matlab and name.startswith("#"))
    }
    variables |= {name + _ELSEWHERE: Variable((), None, lambda: np.empty(0)) for name in outside}
    return (product and product(file, variables, source)) or read_variables(variables, source)


def _own_datasets(file: h5py.File, source: Source) -> tuple[dict[str, h5py.Dataset], list[str]]:
    """The datasets whose values are in this file, and the names of those that point outside it.

    Only hard links are followed: a soft link may lead through an external one.
    """
    links: dict[str, Any] = {}

    def note(name: str, link: Any) -> bool | None:
        if not name.startswith("#refs#"):
            links[name] = link
        return len(links) > _MOST_OBJECTS or None

    if file.visititems_links(note):
        raise LimitExceeded(f"The file has more than {_MOST_OBJECTS:,} objects. Save the cube on its own.")
    outside = [name for name, link in links.items() if isinstance(link, h5py.ExternalLink)]
    datasets = {}
    for name, link in links.items():
        if isinstance(link, h5py.HardLink) and isinstance(item := file[name], h5py.Dataset):
            if item.is_virtual or item.external:
                outside.append(name)
            elif item.shape is not None:
                # Even a short list may sit in one huge chunk.
                source.limits.check_block(
                    math.prod(item.chunks or ()) * item.id.get_type().get_size(), "chunk"
                )
                datasets[name] = item
    return datasets, outside


def _require_filters(dataset: h5py.Dataset) -> None:
    """Load Zstandard, Blosc, LZ4 and the like if the values need them. They take a while to load."""
    properties = dataset.id.get_create_plist()
    for code, *_ in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            importlib.import_module("hdf5plugin")
        if not h5py.h5z.filter_avail(code):
            raise InvalidInput(
                f"The file is compressed with HDF5's filter {code}, which is not installed. "
                "Save it with gzip or Zstandard.",
                "unknown_format",
            )


def _whole(dataset: h5py.Dataset) -> Array:
    _require_filters(dataset)
    return np.asarray(dataset[()])


def _variable(dataset: h5py.Dataset, datasets: dict[str, h5py.Dataset]) -> Variable:
    # NetCDF writes no attribute for its default fill value.
    unwritten = {"_FillValue": dataset.fillvalue} if _has_netcdf_fill(dataset) else {}
    attributes = ChainMap(dataset.attrs, unwritten, dataset.file.attrs)
    if as_texts(dataset.attrs.get("NAME", ""))[0].startswith(_NO_VARIABLE):
        return Variable(dataset.shape, None, lambda: np.empty(0))
    dtype = np.dtype(np.uint8) if dataset.dtype.kind == "b" else dataset.dtype
    stored = _Stored(
        dataset.shape,
        dtype,
        lambda: _whole(dataset),
        attributes,
        lambda: _axis_names(dataset, datasets),
        dataset=dataset,
        reversed_axes=False,
    )
    return cf.in_netcdf_terms(stored)


def _has_netcdf_fill(dataset: h5py.Dataset) -> bool:
    netcdf = "_Netcdf4Coordinates" in dataset.attrs and not {"missing_value", "nodata"} & set(dataset.attrs)
    return netcdf and dataset.dtype.kind in "iuf" and dataset.dtype.itemsize > 1 and dataset.fillvalue != 0


def _matlab_variable(dataset: h5py.Dataset) -> Variable:
    """MATLAB's arrays are column-major, so HDF5 sees their axes reversed."""
    kind, shape = as_texts(dataset.attrs.get("MATLAB_class", "double"))[0], dataset.shape[::-1]
    if kind == "char" and len(shape) == 2:
        return Variable(shape[:1], np.dtype(f"U{shape[1]}"), lambda: matlab_text(dataset[()].T))
    dtype = dataset.dtype if _MATLAB_NUMBERS.fullmatch(kind) and "MATLAB_empty" not in dataset.attrs else None
    return _Stored(shape, dtype, lambda: _whole(dataset).T, dataset=dataset, reversed_axes=True)


def matlab_text(codes: Array) -> Array:
    return np.array(["".join(map(chr, row)) for row in codes.tolist()])


def _axis_names(dataset: h5py.Dataset, datasets: dict[str, h5py.Dataset]) -> list[str]:
    if any(labels := as_texts(dataset.attrs.get("DIMENSION_LABELS"))):
        return labels
    if "DIMENSION_LIST" in dataset.attrs:
        scales = [
            references[0] if len(references) else None for references in dataset.attrs["DIMENSION_LIST"]
        ]
        paths = [h5py.h5r.get_name(scale, dataset.id) if scale else b"" for scale in scales]
        return [path.rpartition("/")[2] for path in as_texts(paths)]
    structure = datasets.get("HDFEOS INFORMATION/StructMetadata.0")
    if structure is not None and structure.nbytes < 1 << 20:
        field = re.escape(dataset.name.rpartition("/")[2])
        if match := re.search(
            rf'DataFieldName="{field}"[^(]{{0,200}}\(([^)]{{0,200}})\)', as_texts(structure[()])[0]
        ):
            return match[1].replace('"', "").split(",")
    return []


def as_stored(values: Array) -> Array:
    return values.astype(h5py.string_dtype()) if values.dtype.kind == "U" else values


def add_dimension(file: h5py.File, name: str, size: int) -> h5py.Dataset:
    """Make a dataset what NetCDF takes for a dimension. If there is none, an empty one stands in."""
    label = name if name in file else f"{_NO_VARIABLE}{size:10}"
    scale = file[name] if name in file else file.create_dataset(name, (size,), ">f4", track_order=True)
    scale.make_scale(label)
    return scale


def write(cube: Cube, path: Path) -> None:
    info, notes = cube.info, notes_of(cube.info)
    as_attributes = {"nodata": "_FillValue", "cube_scale": "scale_factor", "cube_offset": "add_offset"}
    of_bands = notes.keys() & {"wavelengths", "fwhm", "band_names", "good_wavelengths"}
    with h5py.File(path, "w", locking=False) as file:
        dataset = file.create_dataset("cube", info.array_shape, info.dtype, fill_time="never")
        names = ("sample", "band") if info.table else ("row", "column", "band")
        for axis, name, size in zip(dataset.dims, names, dataset.shape, strict=True):
            axis.label = name
            axis.attach_scale(add_dimension(file, name, size))
        for name, value in notes.items():
            if name in (*of_bands, "sample_names", "gcps"):
                file[name] = as_stored(value)
            else:
                stored = value.astype(dataset.dtype) if name == "nodata" else as_stored(value)
                dataset.attrs[as_attributes.get(name, name)] = stored
        for name in of_bands:
            file[name].dims[0].attach_scale(file["band"])
        for name in of_bands & {"wavelengths", "fwhm"}:
            file[name].attrs["units"] = "nm"
        for rows in cube.strips(WRITE_BYTES):
            dataset[rows] = np.ascontiguousarray(cube.data[rows, ALL]).reshape(-1, *dataset.shape[1:])
