"""Writing NetCDF-4 under the CF conventions, with bands first, as GDAL and rioxarray expect them."""

from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from spectralift.cubes.cube import ALL, Cube, CubeInfo
from spectralift.cubes.rasters import Lazy
from spectralift.formats import cf_position, own_tags
from spectralift.formats.cf_position import Coordinate
from spectralift.formats.hdf5 import add_dimension, as_stored
from spectralift.formats.notes import notes_of

_STRIP_BYTES = 16 << 20
_AS_ATTRIBUTES = ("cube_cloud_share", "cube_decisions")


def labels(info: CubeInfo) -> tuple[tuple[str, ...], dict[str, Coordinate], dict[str, Any]]:
    """A cube's dimensions, its coordinates and its attributes, apart from those about its stored values."""
    notes, band = notes_of(info), "wavelength" if info.wavelengths else "band"
    if info.wavelengths:
        about = {"units": "nm", "standard_name": "radiation_wavelength", "long_name": "wavelength"}
        found: dict[str, Coordinate] = {band: ((band,), notes["wavelengths"], about)}
    else:
        found = {band: ((band,), np.arange(1, info.shape[2] + 1, dtype=np.int32), {})}
    for name, about in (("fwhm", {"units": "nm"}), ("band_names", {}), ("good_wavelengths", {})):
        if name in notes:
            found[name] = ((band,), notes[name], about)
    attributes = {name: notes[name].item() for name in _AS_ATTRIBUTES if name in notes} | own_tags.tags_of(
        info
    )
    if info.table:
        found |= {"sample": (("sample",), notes["sample_names"], {})} if info.sample_names else {}
        return ("sample", band), found, attributes
    if place := cf_position.coordinates(info):
        attributes["grid_mapping"] = cf_position.GRID_MAPPING
    return (band, "y", "x"), found | place, attributes


class Layout(NamedTuple):
    """A cube as a file under the CF conventions holds it, be that NetCDF or Zarr."""

    cube: Cube
    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fill: float | None
    coordinates: dict[str, Coordinate]
    attributes: dict[str, Any]
    shared: dict[str, Any]
    """The attributes of the whole file."""

    @classmethod
    def of(cls, cube: Cube) -> "Layout":
        info, (rows, columns, bands) = cube.info, cube.shape
        dimensions, coordinates, attributes = labels(info)
        # CF has one scale for all bands and knows no gamma, so such a cube is written as physical values.
        if not (
            isinstance(info.scale, float) and isinstance(info.offset, float) and info.encoding == "linear"
        ):
            info = info.replace(dtype="float32", nodata=None, scale=1.0, offset=0.0)
            cube = Cube(Lazy(cube.shape, np.float32, cube.values), info)
        elif (info.scale, info.offset) != (1, 0):
            attributes |= {"scale_factor": info.scale, "add_offset": info.offset}
        if not (info.table or info.crs or info.transform or info.gcps):
            # With no coordinates, GDAL and xarray's plots put the first row at the bottom.
            for name, places in (("x", np.arange(columns) + 0.5), ("y", -0.5 - np.arange(rows))):
                about = {"axis": name.upper(), "standard_name": f"projection_{name}_coordinate"}
                coordinates[name] = ((name,), places, about)
        attributes["coordinates"] = " ".join(name for name in coordinates if name not in dimensions)
        shared = {"Conventions": "CF-1.9", "source": "Spectralift"}
        shared |= {"comment": own_tags.ESTIMATE} if info.provenance else {}
        shape, dtype = (rows, bands) if info.table else (bands, rows, columns), np.dtype(info.dtype)
        fill = np.nan if info.nodata is None and dtype.kind == "f" else info.nodata
        return cls(cube, dimensions, shape, dtype, fill, coordinates, attributes, shared)

    def fill_rows(self, data: Any, rows: slice) -> None:
        values = self.cube.data[rows, ALL]
        if self.cube.info.table:
            data[rows] = values[:, 0]
        else:
            data[:, rows] = np.ascontiguousarray(values.transpose(2, 0, 1))


def write(cube: Cube, path: Path) -> None:
    _, dimensions, shape, dtype, fill, coordinates, attributes, shared = laid = Layout.of(cube)
    if fill is not None:
        attributes["_FillValue"] = np.array([fill], dtype)
    with h5py.File(path, "w", locking=False, track_order=True) as file:
        _set_attributes(file, shared)
        for name, (_, values, _) in coordinates.items():
            file.create_dataset(name, data=as_stored(values), track_order=True)
        for name, size in zip(dimensions, shape, strict=True):
            add_dimension(file, name, size)
        data = file.create_dataset("cube", shape, dtype, fill_time="never", fillvalue=fill, track_order=True)
        for name, (axes, _, about) in (coordinates | {"cube": (dimensions, np.empty(0), attributes)}).items():
            _set_attributes(file[name], about)
            for axis, dimension in zip(file[name].dims, axes if name not in dimensions else (), strict=False):
                axis.attach_scale(file[dimension])
        for strip in cube.strips(_STRIP_BYTES):
            laid.fill_rows(data, strip)


def _set_attributes(item: h5py.HLObject, attributes: dict[str, Any]) -> None:
    """Text has a fixed length, which NetCDF takes for its classic `char`. Every reader knows that type."""
    for key, value in attributes.items():
        if not isinstance(value, str):
            item.attrs[key] = value
        elif value:
            item.attrs[key] = np.bytes_(value.encode())
