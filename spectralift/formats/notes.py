"""A file's named arrays, and what the attributes and small arrays around a cube say about it."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

import numpy as np

from spectralift.cubes.bands import as_printed, name_fields, spectral_fields
from spectralift.cubes.cube import ALL, CubeInfo, Quantity, Raster
from spectralift.cubes.rasters import Allocate, Array, in_blocks, native
from spectralift.cubes.source import Source, bad_bands, parsing
from spectralift.formats import own_tags

LARGEST_NOTE = 16 << 20
_WAVELENGTHS = tuple(
    name + unit
    for name in (
        *("wavelengths", "wavelength", "central_wavelength", "center_wavelength", "wavelen", "waves", "wave"),
        *("wl", "wls", "wvl", "lambda", "band_centers", "band_centres"),
    )
    for unit in ("", "_nm", "_um", "_3d")
)
_NOTED = {"wavelengths", "fwhm", "band_names", "sample_names", "nodata", "scale", "offset", "encoding"}
_NOTED |= {"crs", "transform", "gcps", "cloud_share"}
_WIDTHS = ("fwhm", "full_width_half_max", "bandwidth")
_LENGTH_UNIT = re.compile(r"[nuµμ]m|(nano|micro)met(er|re)s?|microns?", re.I)


@dataclass
class Variable:
    shape: tuple[int, ...]
    dtype: np.dtype[Any] | None
    """None for what cannot be read as an array, such as a cell array or a link."""
    load: Callable[[], Array]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    axis_names: Callable[[], list[str]] = list

    def raster(self, axes: tuple[int, ...], source: Source) -> Raster:
        """The values as (rows, columns, bands), which are the given `axes`. All others have length 1."""
        return native(arranged(self.load(), axes))

    @property
    def real(self) -> bool:
        return self.dtype is not None and self.dtype.kind in "iuf"

    def text(self, attribute: str) -> str:
        return "".join(as_texts(self.attributes.get(attribute)))


def arranged(array: Array, axes: tuple[int, ...]) -> Array:
    moved = np.moveaxis(array, axes, range(len(axes)))
    return np.atleast_3d(moved.reshape(moved.shape[: len(axes)]))


def in_chunks(
    variable: Variable,
    axes: tuple[int, ...],
    chunk: Sequence[int],
    get: Callable[[Any], Any],
    kind: str | None,
) -> Raster:
    """`Variable.raster` for values that come in whole chunks. `get` takes a slice for each axis.

    `kind` is the format to call damaged if that fails.
    """
    dtype = np.dtype(variable.dtype).newbyteorder("=")

    def decode(rows: slice, columns: slice, _: Allocate) -> Array:
        chosen = dict(zip(axes, (rows, columns), strict=False))
        with parsing(kind) if kind else nullcontext():
            window = get(tuple(chosen.get(axis, ALL) for axis in range(len(variable.shape))))
        return arranged(np.asarray(window, dtype), axes)

    shape = (*(variable.shape[axis] for axis in axes), 1)[:3]
    return in_blocks(shape, dtype, (chunk[axes[0]], chunk[axes[1]]), decode)


def last_part(name: str) -> str:
    return re.split(r"[/.]", name)[-1].lower()


def as_texts(value: Any) -> list[str]:
    items = np.ravel([] if value is None else value)
    return [
        (item.decode(errors="replace") if isinstance(item, bytes) else str(item)).strip() for item in items
    ]


class Notes:
    """One variable's attributes and the variables around it, the nearest first."""

    def __init__(self, variables: Mapping[str, Variable], name: str) -> None:
        self.name, self.variable = last_part(name), variables[name]
        self.attributes = self.variable.attributes
        group = name[: len(name) - len(self.name)]
        self.around = [
            (last_part(other), variable)
            for other, variable in sorted(variables.items(), key=lambda item: not item[0].startswith(group))
            if variable.dtype is not None and other != name
        ]
        self._small = [
            (other, variable)
            for other, variable in self.around
            if 0 < math.prod(variable.shape) * np.dtype(variable.dtype).itemsize <= LARGEST_NOTE
        ]

    @cached_property
    def axis_names(self) -> list[str]:
        names = self.variable.axis_names()
        return names if len(names) == len(self.variable.shape) else [""] * len(self.variable.shape)

    def coordinate(self, axis: int | None) -> Variable | None:
        """The variable that has an axis's name, and a value for each place along it."""
        if axis is None:
            return None
        wanted = (self.axis_names[axis].lower(), (self.variable.shape[axis],))
        return next((other for name, other in self._small if (name, other.shape) == wanted), None)

    def find(self, names: tuple[str, ...], sizes: tuple[int, ...], text: bool = False) -> tuple[Any, str]:
        """The first value under one of the names that has one of the sizes, and its units.

        A variable goes before an attribute, since it is kept in step when bands are picked or sorted.
        """
        for name, variable in self._small:
            if name in names and math.prod(variable.shape) in sizes and variable.real != text:
                return variable.load(), variable.text("units")
        for key in self.attributes:
            if key.lower().replace(" ", "_") in names:
                value = np.asarray(self.attributes[key])
                value = value if text else _as_numbers(value)
                if value.size in sizes and (value.dtype.kind in "iuf") != text:
                    return value, self.variable.text("wavelength_units")
        return None, ""

    def text(self, *names: str) -> str:
        return "".join(as_texts(self.find(names, (1,), text=True)[0]))

    def own_text(self, key: str) -> str:
        """What `notes_of` wrote."""
        return self.text(f"{self.name}_{key}", f"cube_{key}")

    def spectral(self, bands: int, axis: int | None) -> dict[str, Any]:
        along = self.coordinate(axis)
        if along and along.real and _LENGTH_UNIT.fullmatch(along.text("units")):
            centres, units = along.load(), along.text("units")
        else:
            centres, units = self.find(_WAVELENGTHS, (bands,))
        if centres is None:
            # NTIRE's files keep wavelengths in `bands`; other files keep band numbers there.
            centres, units = self.find(("bands", "band"), (bands,))
            centres = centres if centres is not None and _are_no_band_numbers(centres) else None
        return spectral_fields(centres, self.find(_WIDTHS, (bands,))[0], units)

    def sample_names(self, axis: int) -> list[str] | None:
        along, count = self.coordinate(axis), self.variable.shape[axis]
        names = self.find(("sample_names", "names", "spectra_names"), (count,), text=True)[0]
        return as_texts(along.load() if names is None and along else names) or None

    def about_bands(self, bands: int, axis: int | None) -> dict[str, Any]:
        """Fields of `CubeInfo`, but for no-data and the position. `axis` is that of the bands."""
        fields = name_fields(self._band_names(bands, axis)) | self.spectral(bands, axis)
        if (good := self.find(("good_wavelengths", "bbl", "bad_band_list"), (bands,))[0]) is not None:
            fields["bad_bands"] = bad_bands(good)
        # A variable called `scale_factor` may well be a zoom factor, so only attributes go by that name.
        for key, attribute in (("scale", "scale_factor"), ("offset", "add_offset")):
            value = self._of_opened_bands(f"{key}s", bands, axis)
            if value is None:
                value = self.attributes.get(attribute, self.find((f"{self.name}_{key}",), (1, bands))[0])
            fields[key] = None if value is None else as_printed(value).tolist()
        if fields["scale"] is None and (divisor := self._divisor()) > 1:
            fields["scale"] = 1 / divisor
        share = self.find(("cube_cloud_share",), (1,))[0]
        return fields | {
            "encoding": "srgb" if self.own_text("encoding") == "srgb" else None,
            "known_linear": self.own_text("encoding") == "linear",
            # Release 0.2 wrote these two, which are now among `own_tags`.
            "sensor": self.own_text("sensor") or None,
            "quantity": quantity if (quantity := self.own_text("quantity")) in get_args(Quantity) else None,
            "cloud_share": None if share is None else share.item(),
            "decisions": self.own_text("decisions").splitlines(),
        }

    def _divisor(self) -> float:
        """What ENVI and NEON divide whole numbers by. CF's `scale_factor`, in lower case, multiplies."""
        keys = ("reflectance_scale_factor", "reflectance scale factor", "Scale_Factor", "Scale Factor")
        stated = _as_numbers(np.ravel(next((self.attributes[k] for k in keys if k in self.attributes), 1)))
        whole = np.dtype(self.variable.dtype).kind in "iu"
        return float(stated[0]) if whole and stated.size == 1 and stated.dtype.kind in "iuf" else 1.0

    def _band_names(self, bands: int, axis: int | None) -> list[str]:
        if (along := self.coordinate(axis)) and np.dtype(along.dtype).kind in "OSUT":
            return as_texts(along.load())
        names = self.find(("band_names", "band_name", "band", "bands", "common_name"), (bands,), text=True)[0]
        return as_texts(self._of_opened_bands("long_name", bands, axis) if names is None else names)

    def _of_opened_bands(self, attribute: str, bands: int, axis: int | None) -> Array | None:
        """A list that rioxarray made for all of a file's bands, for those whose numbers are still there."""
        values = np.ravel(self.attributes.get(attribute, []))
        if len(values) < 2:
            return None
        numbers = along.load() if (along := self.coordinate(axis)) and along.real else np.zeros(1)
        if np.isin(numbers, np.arange(len(values)) + 1).all():
            return values[numbers.astype(int) - 1]
        return values if len(values) == bands else None


def _as_numbers(value: Array) -> Array:
    """An attribute that was copied from a text header, such as `{450, 550}`, as numbers if it is some."""
    if value.dtype.kind not in "OSU":
        return value
    try:
        return np.array(re.sub(r"[][{},]", " ", " ".join(as_texts(value))).split(), float)
    except ValueError:
        return value


def _are_no_band_numbers(values: Array) -> bool:
    return bool(values.min() >= 200 or (values.max() < 30 and (values % 1).any()))


def notes_of(info: CubeInfo) -> dict[str, Array]:
    """The variables to write beside one called `cube`, from which a reader gets `info` back."""
    notes = info.model_dump(include=_NOTED, exclude_defaults=True) | own_tags.tags_of(info)
    if info.nodata is None and info.dtype.startswith("float"):
        notes["nodata"] = math.nan
    if info.bad_bands:
        notes["good_wavelengths"] = [float(band not in info.bad_bands) for band in range(info.shape[2])]
    texts = {
        "layout": "table" * info.table,
        "encoding": "linear" * (info.known_linear and info.encoding == "linear"),
        "decisions": "\n".join(info.decisions),
        "rpcs": info.rpcs and json.dumps(info.rpcs),
    }
    notes |= {key: text for key, text in texts.items() if text}
    own = {"scale", "offset", "encoding", "layout", "cloud_share", "decisions"}
    return {f"cube_{key}" if key in own else key: np.array(value) for key, value in notes.items()}
