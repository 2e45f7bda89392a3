"""What users can say about a file that is read or written, and the limits on files."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from spectralift.errors import LimitExceeded
from spectralift.models import Model


def _as_list(given: Any) -> Any:
    """Take arrays, ranges, and lists as a query string or a shell gives them: `1,2,3` or `[1, 2, 3]`."""
    given = given.tolist() if hasattr(given, "tolist") else given
    items: list[Any] = []
    for item in given if isinstance(given, list | tuple | range) else [given]:
        if isinstance(item, str):
            items += [part.strip(" \t\r\n\"'") for part in item.strip().strip("[](){},").split(",")]
        else:
            items.append(item)
    return items


def _as_numbers(given: Any) -> Any:
    return [part for item in _as_list(given) for part in (item.split() if isinstance(item, str) else [item])]


def _as_metres(given: Any) -> Any:
    return [number for item in _as_numbers(given) if (number := str(item).removesuffix("m"))]


def _as_names(given: Any) -> Any:
    """Only a lone text is split, since a name in a list may hold brackets, as `Band 1 (blue)` does."""
    items = given.tolist() if hasattr(given, "tolist") else given
    items = list(items) if isinstance(items, list | tuple) else [items]
    names = str(items[0]).strip().strip("[]{},").split(",") if len(items) == 1 else items
    return [str(name).strip(" \t\r\n\"'") for name in names]


def _as_bands(given: Any) -> Any:
    whole = re.compile(r"-?(0|[1-9][0-9]{0,8})")
    items = [f"{item}nm" if isinstance(item, float) and item % 1 else item for item in _as_list(given)]
    return [int(item) if isinstance(item, str) and whole.fullmatch(item) else item for item in items]


def _as_crs(given: Any) -> Any:
    """Also take a bare EPSG code, or a CRS of rasterio or pyproj."""
    text = given.to_wkt() if hasattr(given, "to_wkt") else str(given).strip()
    return f"EPSG:{text}" if text.isdigit() else text


def _one_or_each(given: Any) -> Any:
    numbers = _as_numbers(given)
    return numbers[0] if len(numbers) == 1 else numbers


def _not_zero(scale: float | tuple[float, ...]) -> float | tuple[float, ...]:
    if 0 in (scale if isinstance(scale, tuple) else (scale,)):
        raise ValueError("a scale of 0 would erase the values")
    return scale


Wavelengths = Annotated[tuple[PositiveFloat, ...], Field(min_length=1), BeforeValidator(_as_numbers)]
Sizes = Annotated[tuple[Annotated[float, Field(ge=1e-3, le=1e5)], ...], BeforeValidator(_as_metres)]
_Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
Names = Annotated[tuple[_Name, ...], Field(min_length=1, max_length=4096), BeforeValidator(_as_names)]
Bands = Annotated[tuple[int | str, ...], Field(min_length=1, max_length=4096), BeforeValidator(_as_bands)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_as_numbers)]
PerBand = Annotated[float | tuple[float, ...], BeforeValidator(_one_or_each)]
Window = Annotated[
    tuple[NonNegativeInt, ...], Field(min_length=4, max_length=4), BeforeValidator(_as_numbers)
]


class ReadOptions(Model):
    """Each option that is given replaces what the file says."""

    variable: str | None = None
    """Which array to take from a MAT, HDF5, NetCDF or npz file, or which file from a folder or archive."""
    layout: Literal["hwc", "chw", "hcw", "table"] | None = None
    """The order of an array's axes: h is rows, w is columns and c is bands. `table` is samples by bands."""
    bands: Bands | None = None
    """The bands to keep, in order: names, or indices counted from 0."""
    band_names: Names | None = None
    """The name of each band of the file, or of each kept band: red, green, blue, nir, or B2, B3, B4, SCL."""
    wavelengths: Wavelengths | None = None
    """The centre of each kept band, in nm. Values that are all under 100 are taken as µm."""
    pixel_sizes: Sizes | None = None
    """The pixel size at which each kept band was measured: in metres as in 10,20,60, or as ratios, 1,2,6."""
    nodata: float | Literal["nan"] | None = None
    """The stored value that marks no-data. NaN always does, so `nan` sets the file's value aside."""
    scale: Annotated[PerBand, AfterValidator(_not_zero)] | None = None
    """Physical value = stored value × scale + offset. One number, or one a band."""
    offset: PerBand | None = None
    """Added after the scale. One number, or one a band."""
    encoding: Literal["linear", "srgb"] | None = None
    """`srgb` undoes a photo's gamma. It is the default for colour JPEG and 8-bit colour PNG."""
    alpha: bool | None = None
    """Whether a layer that the file tags as alpha is a mask (true) or a band (false)."""
    clouds: Literal["mask", "keep"] | None = None
    """`keep` leaves in what a product flags as cloud, cirrus or cloud shadow. By default that is masked."""

    @field_validator("nodata", mode="before")
    @classmethod
    def _nan_as_a_word(cls, given: Any) -> Any:
        return "nan" if str(given).lower() == "nan" else given


class Area(Model):
    window: Window | None = None
    """A part of the cube, in pixels: top, left, height, width."""
    bounds: Annotated[Numbers, Field(min_length=4, max_length=4)] | None = None
    """A part of the cube, on the map: west, south, east, north."""
    crs: Annotated[str, Field(min_length=1, max_length=20_000), BeforeValidator(_as_crs)] | None = None
    """The CRS of map coordinates, such as EPSG:4326 for longitude and latitude. By default the cube's."""

    @model_validator(mode="after")
    def _one_area(self) -> Self:
        if self.bounds and self.window:
            raise ValueError("give a window or bounds, and not both")
        if self.crs and not (self.bounds or getattr(self, "polygon", None)):
            raise ValueError("crs says what bounds are given in, and does not reproject: give bounds too")
        if self.bounds:
            west, south, east, north = self.bounds
            across_180 = self.crs and 180 >= west > 0 > east >= -180
            if south >= north or (west >= east and not across_180):
                raise ValueError("bounds are west, south, east and north, in that order")
        return self


class ExportOptions(Area):
    bands: Bands | None = None
    """The bands to keep, in order: names, indices from 0, or wavelengths as in 550nm and 400-700nm."""
    dtype: Literal["float32", "int16"] | None = None
    """`float32` writes physical values and `int16` scaled ones. By default the stored values are written."""
    scale: PositiveFloat | None = None
    """For int16: one step's physical value, such as 0.0001. By default the finest round one that fits."""

    @model_validator(mode="after")
    def _scale_is_for_integers(self) -> Self:
        if self.scale is not None and self.dtype != "int16":
            raise ValueError("scale goes with dtype=int16")
        return self


class Limits(Model):
    """Checked against what a file declares, before its values are read."""

    max_pixels: PositiveInt = 250_000_000
    """Rows × columns."""
    max_bands: PositiveInt = 4096
    max_unpacked_bytes: PositiveInt = 16 << 30
    """What a compressed or sparse file may expand to."""
    max_block_bytes: PositiveInt = 512 << 20
    """The most that has to be decoded at once: one row, tile, strip or chunk."""

    def check_shape(self, shape: tuple[int, ...], itemsize: int = 4) -> None:
        """Refuse (rows, columns, bands) with too many pixels or bands, or with too long a row."""
        rows, columns, bands = shape
        if rows * columns > self.max_pixels:
            raise LimitExceeded(
                f"The cube has {rows} × {columns} pixels, and the limit is {self.max_pixels:,}. "
                "Cut it into parts."
            )
        if bands > self.max_bands:
            raise LimitExceeded(
                f"The cube has {bands} bands, and the limit is {self.max_bands}. "
                "If its bands come first, give layout=chw."
            )
        self.check_block(columns * bands * max(itemsize, 4), "row")

    def check_block(self, size: int, block: str) -> None:
        if size > self.max_block_bytes:
            raise LimitExceeded(
                f"One {block} of the file takes {size:,} bytes, and the limit is {self.max_block_bytes:,}. "
                "Save it in smaller pieces."
            )

    def check_text(self, size: int) -> None:
        """Text is parsed whole, in several times its size of memory."""
        if size > (most := self.max_block_bytes // 4):
            raise LimitExceeded(
                f"The text has {size:,} bytes, and the limit is {most:,}. "
                "Cut it into parts, or save it as an ENVI spectral library or an array."
            )

    def check_unpacked(self, size: int, file_size: int) -> None:
        if size > max(self.max_unpacked_bytes, file_size):
            raise LimitExceeded(
                f"The file would unpack to {size:,} bytes, and the limit is {self.max_unpacked_bytes:,}. "
                "Cut it into parts, or save it without compression."
            )


DEFAULT_LIMITS = Limits()
