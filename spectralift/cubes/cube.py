"""The Cube type: a raster that can be read by windows, and what is known about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pkgutil import resolve_name
from typing import Any, Literal, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from spectralift.cubes.srgb import linear_light
from spectralift.errors import InvalidInput
from spectralift.models import Model

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
ALL = slice(None)
STRIP_BYTES = 64 << 20
LAYOUTS = {"hwc": (0, 1, 2), "chw": (1, 2, 0), "hcw": (0, 2, 1), "table": (0, 1)}
"""Where each layout has its rows, columns and bands. A table has samples and bands."""
_OF_PIXELS = ("crs", "transform", "gcps", "rpcs", "table", "sample_names")
_XARRAYS = "spectralift.formats.xarrays"
"""Loaded on use, as the reader of any format is."""
Quantity = Literal["surface reflectance", "top-of-atmosphere reflectance", "radiance"]


class Raster(Protocol):
    """Anything that gives an array for `[rows, columns]`: an array, a memory map or a lazy reader."""

    def __getitem__(self, window: tuple[slice, slice], /) -> NDArray[Any]: ...


class CubeInfo(Model):
    shape: tuple[PositiveInt, PositiveInt, PositiveInt]
    """Rows, columns and bands."""
    dtype: str
    """The stored values' type, as numpy names it."""
    wavelengths: tuple[PositiveFloat, ...] | None = None
    """Each band's centre in nm, in the bands' own order."""
    fwhm: tuple[PositiveFloat, ...] | None = None
    """Each band's width in nm."""
    band_names: tuple[str, ...] | None = None
    nodata: float | None = None
    """The stored value that marks no-data. NaN and infinity always do."""
    scale: float | tuple[float, ...] = 1.0
    """Physical value = stored value × scale + offset. One number, or one a band."""
    offset: float | tuple[float, ...] = 0.0
    encoding: Literal["linear", "srgb"] = "linear"
    """`srgb` marks a gamma-encoded photo, whose physical values are linear light from 0 to 1."""
    known_linear: bool = False
    """Whether the file or the user said that the values are linear, so that they are no photo's codes."""
    crs: str | None = None
    transform: tuple[float, float, float, float, float, float] | None = None
    """The affine map (a, b, c, d, e, f) from (column, row) to map position, in rasterio's order."""
    gcps: tuple[tuple[float, float, float, float, float], ...] | None = None
    """Ground control points (row, column, x, y, z) in `crs`, for a cube that is not on a map grid."""
    rpcs: dict[str, str] | None = None
    """The sensor's rational polynomial coefficients, under GDAL's keys."""
    table: bool = False
    """Whether these are spectra with no picture. The shape is then (samples, 1, bands)."""
    sample_names: tuple[str, ...] | None = None
    """The name of each of a table's samples."""
    sensor: str | None = None
    """The sensor that took it, by its built-in name, where that is known."""
    quantity: Quantity | None = None
    """What the physical values are, where that is known."""
    stated: tuple[Literal["scale", "offset"], ...] = ()
    """Which of the two the file or the user gave, so that a scale of 1 or an offset of 0 is believed too."""
    pixel_sizes: tuple[PositiveInt, ...] | None = None
    """The side of each band's own pixels, in the cube's. A larger pixel's value is repeated over it."""
    pixel_corner: tuple[int, int] = (0, 0)
    """A row and a column, which may lie outside the cube, at which a pixel of every band starts."""
    provenance: dict[str, str] | None = None
    """For an estimate: what made it, and from what. Files keep it in their own tags."""
    bad_bands: tuple[NonNegativeInt, ...] = ()
    """The indices of the bands that are flagged as bad. They are stored, but no job uses them."""
    cloud_share: float | None = Field(None, ge=0, le=1)
    """The share of the scene that is masked as cloud, cirrus or cloud shadow."""
    decisions: tuple[str, ...] = ()
    """What the reader decided for the user, in plain sentences."""

    @model_validator(mode="after")
    def _one_value_a_band(self) -> Self:
        for field in ("wavelengths", "fwhm", "band_names", "scale", "offset", "pixel_sizes"):
            values = getattr(self, field)
            if isinstance(values, tuple) and len(values) != self.shape[2]:
                raise ValueError(f"{field} has {len(values)} values, but the cube has {self.shape[2]} bands")
        if max(self.bad_bands, default=0) >= self.shape[2]:
            raise ValueError(f"bad_bands counts from 0, and the cube has {self.shape[2]} bands")
        if self.table and self.shape[1] != 1:
            raise ValueError("a table has the shape (samples, 1, bands)")
        if self.sample_names is not None and (not self.table or len(self.sample_names) != self.shape[0]):
            raise ValueError("sample_names goes with a table, and has one name a sample")
        return self

    @property
    def array_shape(self) -> tuple[int, ...]:
        """The shape in which users get the values: (samples, bands) for a table, and otherwise `shape`."""
        return self.shape[::2] if self.table else self.shape

    @property
    def could_be_codes(self) -> bool:
        """Whether the values are three bands of 8 or 16 bits with no scale, as a photo's are."""
        plain = (self.shape[2], self.scale, self.offset, self.encoding) == (3, 1, 0, "linear")
        return plain and self.dtype in ("uint8", "uint16")

    def as_srgb(self) -> "CubeInfo":
        """sRGB defines its codes as fractions of the largest one."""
        return self.replace(encoding="srgb", scale=1 / np.iinfo(self.dtype).max)

    def with_bands(self, count: int, dtype: str = "float32", **fields: Any) -> "CubeInfo":
        """Describe other values at the same pixels, such as a result. It keeps their place and names."""
        kept = {name: getattr(self, name) for name in _OF_PIXELS}
        return CubeInfo.parse({"shape": (*self.shape[:2], count), "dtype": dtype} | kept | fields)

    def marks_nodata(self, stored: NDArray[Any]) -> NDArray[np.bool_]:
        """Where values are the no-data value. Files give float32's extremes to any number of digits."""
        if self.nodata is not None and abs(abs(self.nodata) / 3.4028235e38 - 1) < 1e-4:
            return stored * np.sign(self.nodata).astype(np.float32) > 3.4e38
        return stored == self.nodata


@dataclass(frozen=True)
class Cube:
    """Stored values, (rows, columns, bands), and any (rows, columns) mask, which is true where valid."""

    data: Raster
    info: CubeInfo
    mask: Raster | None = None
    filename: str | None = None
    """The name of the file that it was read from, for messages."""

    @classmethod
    def from_array(cls, array: ArrayLike, layout: str | None = None, **known: Any) -> "Cube":
        """Wrap an array without copying it. `known` gives fields of `CubeInfo`, such as `wavelengths`.

        `layout` is `hwc` for (rows, columns, bands), which is the default, `chw`, `hcw`, or `table` for
        (samples, bands). An xarray `DataArray` or `Dataset` brings its own axes, labels and position.
        """
        if layout is not None and layout not in LAYOUTS:
            raise InvalidInput(f"layout is one of {', '.join(LAYOUTS)}.", "invalid_parameter")
        plain = {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in known.items()}
        if stated := [name for name in ("scale", "offset") if name in known]:
            plain["stated"] = stated
        if known.get("encoding") == "linear":
            plain["known_linear"] = True
        if type(array).__module__.startswith("xarray."):
            labelled = resolve_name(f"{_XARRAYS}:from_xarray")(array, layout)
            return cls(labelled.data, labelled.info.replace(**plain), labelled.mask)
        if isinstance(array, str | PathLike):
            raise InvalidInput(
                "Give a cube or an array here. `spectralift.read(path)` opens a file as a cube."
            )
        if isinstance(array, np.ma.MaskedArray):
            array = np.ma.filled(array.astype(np.result_type(array.dtype, np.float32)), np.nan)
        data = np.asarray(array)
        table, axes = layout == "table", LAYOUTS[layout or "hwc"]
        data = np.atleast_2d(data) if table else data
        if data.ndim != len(axes) or data.dtype.kind not in "iuf" or not data.size:
            what, shape = ("table", "samples, bands") if table else ("cube", "rows, columns, bands")
            raise InvalidInput(
                f"A {what} is an array of real numbers shaped ({shape}), "
                f"but this one has shape {data.shape} and type {data.dtype}."
                + ' For spectra in rows, give `Cube.from_array(rows, layout="table")`.'
                * (data.ndim == 2)
            )
        data = data[:, None] if table else data.transpose(axes)
        info = CubeInfo.parse({"shape": data.shape, "dtype": data.dtype.name, "table": table} | plain)
        if known.get("encoding") == "srgb" and "scale" not in known and info.dtype in ("uint8", "uint16"):
            info = info.as_srgb()
        return cls(data, info)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.info.shape

    def values(self, rows: slice = ALL, columns: slice = ALL, bands: Sequence[int] | None = None) -> Floats:
        """A window's physical values as contiguous float32, non-finite at no-data and in bad bands.

        This is the one place where scale, offset and gamma are applied. The result may be a view of the
        stored values, so callers do not write to it.
        """
        info, data = self.info, self.data
        scale, offset = (np.broadcast_to(term, info.shape[2]) for term in (info.scale, info.offset))
        if bands is not None and list(bands) != list(range(info.shape[2])):
            scale, offset = scale.take(bands), offset.take(bands)
            # A factored raster can make just these bands.
            if hasattr(data, "with_bands"):
                stored = data.with_bands(list(bands))[rows, columns]
            else:
                stored = data[rows, columns].take(bands, axis=-1)
        else:
            stored = data[rows, columns]
        tabled = info.encoding == "srgb" and stored.dtype == np.uint8 and not (np.ptp(scale) or offset.any())
        with np.errstate(over="ignore", invalid="ignore"):
            if tabled:
                values = linear_light(np.arange(256, dtype=np.float32) * _terse(scale)).take(stored)
            elif (scale != 1).any() or offset.any():
                values = np.multiply(stored, _terse(scale), dtype=np.float32, order="C")
                if offset.any():
                    values += _terse(offset)
            else:
                values = np.ascontiguousarray(stored, dtype=np.float32)
            if info.encoding == "srgb" and not tabled:
                values = linear_light(values)
        if info.nodata is None and self.mask is None and not info.bad_bands:
            return values
        values = values.copy() if np.may_share_memory(values, stored) else values
        if info.nodata is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                np.copyto(values, np.float32(np.nan), where=info.marks_nodata(stored))
        if info.bad_bands:
            values[..., np.isin(range(info.shape[2]) if bands is None else bands, info.bad_bands)] = np.nan
        if self.mask is not None:
            values[np.logical_not(self.mask[rows, columns])] = np.nan
        return values

    def strips(self, limit: int = STRIP_BYTES) -> Iterator[slice]:
        """Row ranges that cover the cube, each at most `limit` bytes as float32 (and at least one row)."""
        rows, columns, bands = self.shape
        step = max(1, limit // (4 * columns * bands))
        return (slice(top, min(top + step, rows)) for top in range(0, rows, step))

    def to_xarray(self) -> Any:
        """The physical values as an `xarray.DataArray`, bands first, with labels and rioxarray's position."""
        return resolve_name(f"{_XARRAYS}:to_xarray")(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """The stored values: (rows, columns, bands), or (samples, bands) for a table."""
        stored = self.data[ALL, ALL]
        return np.array(stored[:, 0] if self.info.table else stored, dtype=dtype, copy=copy)


def as_cube(source: Cube | ArrayLike) -> Cube:
    return source if isinstance(source, Cube) else Cube.from_array(source)


def one_or_several(cubes: Any) -> list[Any]:
    """The cubes of a list, a tuple or an array of four axes. Anything else stands for one cube."""
    several = isinstance(cubes, list | tuple) or (isinstance(cubes, np.ndarray) and cubes.ndim == 4)
    return list(cubes) if several else [cubes]


def _terse(per_band: NDArray[Any]) -> Floats:
    """One number if all are the same, which NumPy applies several times as fast."""
    return (per_band[0] if (per_band == per_band[0]).all() else per_band).astype(np.float32)
