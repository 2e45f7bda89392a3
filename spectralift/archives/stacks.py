"""A labelled array or dataset as one plain array of pixels, and the labels that make cubes of its parts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray

from spectralift.cubes.cube import Cube
from spectralift.cubes.options import ReadOptions
from spectralift.cubes.rasters import Array
from spectralift.errors import InvalidInput
from spectralift.formats import cf
from spectralift.formats.notes import Notes, Variable
from spectralift.layers.quality import with_own_layers

Labelled = xarray.DataArray | xarray.Dataset


class _Layer(NamedTuple):
    planes: int | slice
    """Where it is in the pixels: one plane, or a run of them along the band dimension."""
    dtype: np.dtype[Any]
    attrs: dict[Any, Any]
    encoding: dict[Any, Any]


@dataclass(frozen=True)
class Stack:
    """All but the pixels, which are shaped (*dates, planes, rows, columns). It is small enough to send."""

    dates: tuple[str, ...]
    """The dimensions that are not rows, columns or bands, such as time."""
    band: str
    plane: tuple[str, str]
    layers: dict[str | None, _Layer]
    """A Dataset's variables, or under None a DataArray."""
    labels: xarray.Dataset
    """The attributes, and the coordinates that do not run along rows or columns."""

    def cube(self, pixels: Array, date: tuple[int, ...], coordinates: Any = None) -> Cube:
        """One date's (planes, rows, columns), read as the array that they came from would be."""
        labels = self.labels.isel(dict(zip(self.dates, date, strict=True)), missing_dims="ignore")
        labels, variables = labels.assign_coords(coordinates), {}
        for name, layer in self.layers.items():
            values = pixels.reshape(pixels.shape[-3:])[layer.planes].astype(layer.dtype, copy=False)
            axes = (self.band, *self.plane)[-values.ndim :]
            variables[name] = xarray.Variable(axes, values, layer.attrs, layer.encoding)
        whole: Any = labels.assign(variables)
        return with_own_layers(Cube.from_array(whole[None] if None in variables else whole), ReadOptions())


def taken_apart(source: Labelled) -> tuple[Stack, Any]:
    """The labels, and the pixels as a NumPy or a Dask array. Nothing of a Dask array is computed."""
    if not isinstance(source, Labelled):
        raise InvalidInput("Give an xarray DataArray or Dataset. `reconstruct` takes cubes and plain arrays.")
    arrays: dict[Any, xarray.DataArray] = (
        dict(source.data_vars) if isinstance(source, xarray.Dataset) else {None: source}
    )
    roles = {str(name): _role(str(name)) for array in arrays.values() for name in array.dims}
    y, x, band = (next((name for name in roles if roles[name] == role), "") for role in "hwc")
    arrays = {name: array for name, array in arrays.items() if {y, x} <= set(array.dims)}
    if not (arrays and (band or None not in arrays)) or 0 in source.sizes.values():
        raise InvalidInput(
            f"The dimensions {dict(source.sizes)} do not show rows, columns and bands. Name them y, x and "
            "band, or give a Dataset with a variable for each band.",
            "no_cube",
        )
    every = (name for array in arrays.values() for name in map(str, array.dims))
    dates = {name: source.sizes[name] for name in every if name not in (y, x, band)}
    layers, parts, start = {}, [], 0
    for name, array in arrays.items():
        count = array.sizes.get(band, 1)
        planes = slice(start, start + count) if band in array.dims else start
        layers[name], start = _Layer(planes, array.dtype, array.attrs, array.encoding), start + count
        parts.append(
            array.variable.set_dims(dates | {band: count, y: array.sizes[y], x: array.sizes[x]}).data
        )
    beside = source.drop_vars([name for name in arrays if name is not None])
    beside = beside if isinstance(beside, xarray.Dataset) else beside.coords.to_dataset()
    labels = beside.drop_dims([y, x], errors="ignore").compute()
    pixels = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-3)
    return Stack(tuple(dates), band, (y, x), layers, labels), pixels


def _role(dimension: str) -> str:
    """What the readers take a dimension of this name to count."""
    axis = Variable((1,), np.dtype(int), lambda: np.zeros(1), {}, lambda: [dimension])
    return cf.role(Notes({"": axis}, ""), 0)
