"""xarray's labelled arrays as cubes, and back. They are read as the NetCDF files that they mirror."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spectralift.cubes.cube import Cube, Raster
from spectralift.cubes.options import Limits, ReadOptions
from spectralift.cubes.rasters import Array, Lazy
from spectralift.cubes.source import Source
from spectralift.errors import InvalidInput
from spectralift.formats import cf
from spectralift.formats.notes import Variable, arranged
from spectralift.formats.variables import read_variables

_NO_LIMITS = Limits(**dict.fromkeys(Limits.model_fields, 1 << 62))


@dataclass(kw_only=True)
class _Labelled(Variable):
    array: Any
    """An `xarray.Variable`, whose values may still be on disk or not yet computed."""

    def raster(self, axes: tuple[int, ...], source: Source) -> Raster:
        dtype = np.dtype(self.dtype).newbyteorder("=")

        def fetch(rows: slice, columns: slice) -> Array:
            window = self.array.isel({self.array.dims[axes[0]]: rows, self.array.dims[axes[1]]: columns})
            return arranged(window.values, axes).astype(dtype, copy=False)

        return Lazy((*(self.shape[axis] for axis in axes), 1)[:3], dtype, fetch)


def from_xarray(labelled: Any, layout: str | None = None) -> Cube:
    """A `DataArray`, or a `Dataset` of one cube or of one variable a band."""
    if labelled.dims == ("dim_0", "dim_1") and not labelled.coords:
        return Cube.from_array(labelled.values, layout)
    arrays = dict(labelled.variables if hasattr(labelled, "data_vars") else labelled.coords.variables)
    variables = {str(name): _variable(array) for name, array in arrays.items()}
    chosen = None
    if not hasattr(labelled, "data_vars"):
        if (
            len(labelled.dims) - labelled.shape.count(1) > 3
            or labelled.ndim < 2
            or labelled.dtype.kind not in "iuf"
        ):
            raise InvalidInput(
                f"A cube is real numbers by rows, columns and bands, but this array is {labelled.dtype} "
                f"by {dict(labelled.sizes)}. Pick one time or level with `.isel`.",
                "no_cube",
            )
        variables[chosen := "cube"] = _variable(labelled.variable)
    options = ReadOptions.parse({"variable": chosen, "layout": layout})
    cube = read_variables(variables, Source(Path(), options, _NO_LIMITS))
    if not _is_scaled_already(cube):
        return cube
    note = "The array's scale and offset were not applied, since its values are physical ones already."
    return Cube(
        cube.data, cube.info.replace(scale=1.0, offset=0.0, decisions=(*cube.info.decisions, note)), cube.mask
    )


def _is_scaled_already(cube: Cube) -> bool:
    """xarray keeps attributes through arithmetic, so `counts * scale` still names the scale.

    Counts are whole numbers or, once averaged, far larger than a scaled count of 16 bits can be.
    """
    info, (rows, columns, _) = cube.info, cube.shape
    if not info.dtype.startswith("float") or np.max(info.scale) > 0.01:
        return False
    sample = cube.data[:: 1 + rows // 16, :: 1 + columns // 64]
    sample = sample[np.isfinite(sample) & ~info.marks_nodata(sample)]
    largest = 65535 * np.max(info.scale) + np.max(np.abs(info.offset))
    return bool((sample % 1).any() and np.abs(sample).max() <= min(largest, 100))


def _variable(array: Any) -> Variable:
    attributes = {
        key: array.encoding[key] for key in ("grid_mapping",) if key in array.encoding
    } | array.attrs
    # xarray unpacks the values, and leaves their valid range as it was stored.
    scale, offset = array.encoding.get("scale_factor", 1), array.encoding.get("add_offset", 0)
    if (scale, offset) != (1, 0) and "scale_factor" not in attributes:
        packed = np.dtype(array.encoding.get("dtype", "f4")).kind in "iu"
        for key, slack in (("valid_range", [-0.5, 0.5]), ("valid_min", -0.5), ("valid_max", 0.5)):
            if key in attributes and (np.asarray(attributes[key]).dtype.kind in "iu" or not packed):
                attributes[key] = np.add(attributes[key], np.multiply(slack, packed)) * scale + offset
    dtype = array.dtype if isinstance(array.dtype, np.dtype) else np.dtype(object)
    plain = {str(key): value for key, value in attributes.items() if not isinstance(value, dict)}
    return cf.in_netcdf_terms(
        _Labelled(
            array.shape,
            dtype,
            lambda: np.asarray(array.values),
            plain,
            lambda: list(map(str, array.dims)),
            array=array,
        )
    )


def to_xarray(cube: Cube) -> Any:
    import xarray

    from spectralift.formats.netcdf import labels

    dimensions, coordinates, attributes = labels(cube.info)
    if "band" in coordinates and "band_names" in coordinates:
        coordinates["band"] = coordinates.pop("band_names")
    encoding = {key: attributes.pop(key) for key in ("grid_mapping",) if key in attributes}
    values = cube.values()
    values = values[:, 0] if cube.info.table else values.transpose(2, 0, 1)
    labelled = xarray.DataArray(values.copy(), coordinates, dimensions, "cube", attributes)
    labelled.encoding = encoding
    return labelled
