"""xarray's labelled arrays as cubes, and back. They are read as the NetCDF files that they mirror."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from spectralift.cubes.cube import Cube, Raster
from spectralift.cubes.options import Limits, ReadOptions
from spectralift.cubes.source import Source
from spectralift.errors import InvalidInput
from spectralift.formats import cf, units
from spectralift.formats.notes import Variable, in_chunks
from spectralift.formats.variables import read_variables
from spectralift.layers.quality import with_own_layers

_NO_LIMITS = Limits(**dict.fromkeys(Limits.model_fields, 1 << 62))


@dataclass(kw_only=True)
class _Labelled(Variable):
    array: Any
    """An `xarray.Variable`, whose values may still be on disk or not yet computed."""

    def raster(self, axes: tuple[int, ...], source: Source) -> Raster:
        # Dask computes a whole chunk for any part of it, so the last ones are kept.
        chunk = [max(sizes) for sizes in self.array.chunks] if self.array.chunks else [1] * len(self.shape)
        return in_chunks(self, axes, chunk, lambda window: self.array[window].values, None)


def from_xarray(labelled: Any, layout: str | None = None, options: ReadOptions | None = None) -> Cube:
    """A `DataArray`, or a `Dataset` of one cube or of one variable a band. Values are read when asked for.

    A caller that gives `options` goes on to choose the bands and to apply the quality layers among them.
    """
    if options is None:
        options = ReadOptions.parse({"layout": layout})
        return with_own_layers(from_xarray(labelled, options=options), options)
    if labelled.dims == ("dim_0", "dim_1") and not labelled.coords:
        return Cube.from_array(labelled.values, options.layout)
    if hasattr(labelled, "data_vars"):
        variables = {
            str(name): _variable(array, labelled.attrs) for name, array in labelled.variables.items()
        }
        usable = options.variable or options.layout or labelled.sizes.get("time", 1) == 1
    else:
        variables = {str(name): _variable(array, {}) for name, array in labelled.coords.variables.items()}
        variables["cube"], options = _variable(labelled.variable, {}), options.replace(variable="cube")
        usable = labelled.ndim - labelled.shape.count(1) <= 3 and labelled.ndim > 1 and variables["cube"].real
    if not usable:
        raise InvalidInput(
            f"A cube is real numbers by rows, columns and bands, but this is "
            f"{getattr(labelled, 'dtype', 'data')} by {dict(labelled.sizes)}. "
            "Pick one time or level with `.isel`, or use `reconstruct_xarray`.",
            "no_cube",
        )
    cube = read_variables(variables, Source(Path(), options, _NO_LIMITS))
    unit = 0.01 if units.IN_PERCENT in cube.info.decisions else 1.0
    if not _is_scaled_already(cube, unit):
        return cube
    note = "The array's scale and offset were not applied, since its values are physical ones already."
    return replace(
        cube, info=cube.info.replace(scale=unit, offset=0.0, decisions=(*cube.info.decisions, note))
    )


def _is_scaled_already(cube: Cube, unit: float) -> bool:
    """xarray keeps attributes through arithmetic, so `counts * scale` still names the scale.

    Counts are whole numbers or, once averaged, far larger than a scaled count of 16 bits can be.
    """
    info, (rows, columns, _) = cube.info, cube.shape
    if not info.dtype.startswith("float") or np.max(info.scale) > 0.01 * unit:
        return False
    sample = cube.data[:: 1 + rows // 16, :: 1 + columns // 64]
    sample = sample[np.isfinite(sample) & ~info.marks_nodata(sample)]
    largest = (65535 * np.max(info.scale) + np.max(np.abs(info.offset))) / unit
    return bool((sample % 1).any() and np.abs(sample).max() <= min(largest, 100))


def _variable(array: Any, shared: Mapping[str, Any]) -> Variable:
    mapping = {key: array.encoding[key] for key in ("grid_mapping",) if key in array.encoding}
    attributes = {**shared, **mapping, **array.attrs}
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
    """Attributes outlive arithmetic, so they do not say that the scale is a stated one."""
    import xarray

    from spectralift.formats.netcdf import labels

    dimensions, coordinates, attributes = labels(cube.info.replace(stated=()))
    if "band" in coordinates and "band_names" in coordinates:
        coordinates["band"] = coordinates.pop("band_names")
    encoding = {key: attributes.pop(key) for key in ("grid_mapping",) if key in attributes}
    values = cube.values()
    values = values[:, 0] if cube.info.table else values.transpose(2, 0, 1)
    labelled = xarray.DataArray(values.copy(), coordinates, dimensions, "cube", attributes)
    labelled.encoding = encoding
    return labelled
