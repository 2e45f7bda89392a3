"""NetCDF-3, in its classic and 64-bit offset forms, which scipy maps."""

from collections import ChainMap
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.io import netcdf_file

from spectralift.cubes.cube import Cube, Raster
from spectralift.cubes.rasters import Array, Lazy
from spectralift.cubes.source import Source
from spectralift.formats import cf
from spectralift.formats.notes import Variable, arranged
from spectralift.formats.variables import read_variables

_DEFAULT_FILLS = {"h": -32767, "i": -2147483647, "f": 9.969209968386869e36, "d": 9.969209968386869e36}
"""What NetCDF puts where nothing was written, by type."""


@dataclass(kw_only=True)
class _Mapped(Variable):
    """Only copies leave here, because scipy cannot close a file while a view of it lives."""

    file: Any
    name: str

    def raster(self, axes: tuple[int, ...], source: Source) -> Raster:
        dtype = np.dtype(self.dtype)

        def fetch(rows: slice, columns: slice) -> Array:
            window = arranged(self.file.variables[self.name].data.view(dtype), axes)[rows, columns]
            return np.array(window, dtype.newbyteorder("="), order="C")

        return Lazy((*(self.shape[axis] for axis in axes), 1)[:3], dtype.newbyteorder("="), fetch)


def read(source: Source) -> Cube:
    file = netcdf_file(source.path, mmap=True)
    return read_variables({name: _variable(file, name) for name in file.variables}, source)


def _variable(file: Any, name: str) -> Variable:
    stored = file.variables[name]
    own, fill, dimensions = stored._attributes, _DEFAULT_FILLS.get(stored.typecode()), list(stored.dimensions)
    unwritten = (
        {"_FillValue": fill} if fill and not {"missing_value", "nodata", "_Unsigned"} & set(own) else {}
    )
    return cf.in_netcdf_terms(
        _Mapped(
            stored.shape,
            stored.data.dtype,
            lambda: file.variables[name].data.copy(),
            ChainMap(own, unwritten, file._attributes),
            lambda: dimensions,
            file=file,
            name=name,
        )
    )
