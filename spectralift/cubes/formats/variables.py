"""Files of named arrays (npy, npz, MAT, HDF5): which array is the cube, and what the others say about it."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spectralift.cubes.bands import as_printed, listed, name_fields, spectral_fields
from spectralift.cubes.cube import Cube, CubeInfo, Raster
from spectralift.cubes.formats.source import Source, describe
from spectralift.cubes.rasters import Array, native
from spectralift.errors import InvalidInput

_LARGEST_NOTE = 1 << 20
_WAVELENGTHS = (
    *("wavelengths", "wavelength", "wavelength_nm", "wavelengths_nm", "central_wavelength"),
    *("wl", "wvl", "wavelen", "lambda", "band_centers", "band_centres"),
)
_NODATA = ("_fillvalue", "missing_value", "nodata", "data_ignore_value")
_AXIS_NAMES = {
    "c": r"(n_?|number_of_)?(bands?|channels?)|wavelengths?(_3d)?|wl|wvl|lambda|spectral",
    "h": r"y|ydim|lat|latitude|northing|rows?|(number_of_)?lines?|downtrack|alongtrack",
    "w": r"x|xdim|lon|longitude|easting|col(umn)?s?|samples?|crosstrack|pixels_per_line",
}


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


def arranged(array: Array, axes: tuple[int, ...]) -> Array:
    moved = np.moveaxis(array, axes, range(len(axes)))
    return np.atleast_3d(moved.reshape(moved.shape[: len(axes)]))


def read_variables(
    variables: Mapping[str, Variable],
    source: Source,
    locate: Callable[[Variable, tuple[int, ...]], dict[str, Any]] | None = None,
) -> Cube:
    """`locate` gives the format's own `crs` and `transform` of a variable whose axes are known."""
    name = _choose(variables, source)
    variable, notes = variables[name], _Notes(variables, name)
    axes = _axes(variable, source.options.layout, notes)
    shape = (*(variable.shape[axis] for axis in axes), 1)[:3]
    dtype = np.dtype(variable.dtype)
    source.check(shape, dtype)
    fields = notes.fields(shape[2]) | (locate(variable, axes) if locate else {})
    return Cube(variable.raster(axes, source), describe(shape, dtype, **fields))


def _cube_axes(shape: tuple[int, ...]) -> list[int]:
    """The axes that are left when those of length 1, such as time or batch, are dropped down to three."""
    spare = [axis for axis, size in enumerate(shape) if size == 1][: max(0, len(shape) - 3)]
    return [axis for axis in range(len(shape)) if axis not in spare]


def _choose(variables: Mapping[str, Variable], source: Source) -> str:
    ranks = {name: len(_cube_axes(v.shape)) if v.real else 0 for name, v in variables.items()}
    everything = listed(
        f"{name} {'×'.join(map(str, variables[name].shape))}".strip()
        for name in sorted(variables, key=lambda name: ranks[name] != 3)
    )
    wanted = source.options.variable
    if wanted and "" not in variables:
        found = [name for name in variables if name == wanted.strip("/")]
        found = found or [name for name in variables if _last_part(name) == wanted.lower()]
        if len(found) == 1 and ranks[found[0]] in (2, 3):
            return found[0]
        fault = (
            "is not an array of real numbers with 2 or 3 axes" if len(found) == 1 else "names no one array"
        )
        raise InvalidInput(
            f"`variable={wanted[:120]}` {fault}. The file holds: {everything}.", "unknown_variable"
        )
    cubes = [name for name, rank in ranks.items() if rank == 3 or (rank == 2 and source.flat)]
    if len(cubes) == 1:
        return cubes[0]
    if "" in variables:
        only = variables[""]
        raise InvalidInput(
            "A cube is an array of real numbers shaped (rows, columns, bands), "
            f"but this one has shape {only.shape} and type {only.dtype}.",
            "no_cube",
        )
    raise InvalidInput(
        f"The file holds {f'{len(cubes)} cubes' if cubes else 'no array with rows, columns and bands'}. "
        f"Choose one of its variables with `variable`: {everything or 'it has none'}.",
        "choose_variable",
    )


def _axes(variable: Variable, layout: str | None, notes: "_Notes") -> tuple[int, ...]:
    """Which axes are rows, columns and bands: by the user's word, their names, or the wavelengths' count."""
    axes = _cube_axes(variable.shape)
    if len(axes) == 2:
        return tuple(axes)
    if layout is None:
        names = dict(enumerate(variable.axis_names()))
        roles = [
            next(
                (
                    role
                    for role, words in _AXIS_NAMES.items()
                    if re.fullmatch(words, names.get(axis, ""), re.I)
                ),
                "",
            )
            for axis in axes
        ]
        fitting = [place for place in (2, 0, 1) if notes.spectral(variable.shape[axes[place]])]
        if not {"c"} <= set(roles) and not {"h", "w"} <= set(roles):
            roles[fitting[0] if fitting else 2] = "c"
        unclaimed = iter(role for role in "hwc" if role not in roles)
        layout = "".join(
            role if role and role not in roles[:n] else next(unclaimed) for n, role in enumerate(roles)
        )
    return tuple(axes[layout.index(role)] for role in "hwc")


def _last_part(name: str) -> str:
    return re.split(r"[/.]", name)[-1].lower()


def as_texts(value: Any) -> list[str]:
    items = np.ravel([] if value is None else value)
    return [
        (item.decode(errors="replace") if isinstance(item, bytes) else str(item)).strip() for item in items
    ]


class _Notes:
    """The cube's attributes and the small variables around it, the nearest first."""

    def __init__(self, variables: Mapping[str, Variable], name: str) -> None:
        self.name, self.attributes = _last_part(name), variables[name].attributes
        group = name[: len(name) - len(self.name)]
        self.small = [
            (_last_part(other), variable)
            for other, variable in sorted(variables.items(), key=lambda item: not item[0].startswith(group))
            if variable.dtype is not None
            and 0 < math.prod(variable.shape) * variable.dtype.itemsize <= _LARGEST_NOTE
        ]

    def find(self, names: tuple[str, ...], sizes: tuple[int, ...], text: bool = False) -> tuple[Any, str]:
        """The first value under one of the names that has one of the sizes, and its units."""
        for key in self.attributes:
            if key.lower() in names:
                value = np.asarray(self.attributes[key])
                if value.size in sizes and (value.dtype.kind in "iuf") != text:
                    return value, "".join(as_texts(self.attributes.get("wavelength_units")))
        for name, variable in self.small:
            if name in names and math.prod(variable.shape) in sizes and variable.real != text:
                return variable.load(), "".join(as_texts(variable.attributes.get("units")))
        return None, ""

    def spectral(self, bands: int) -> dict[str, Any]:
        centres, units = self.find(_WAVELENGTHS, (bands,))
        if centres is None:
            # NTIRE's files keep wavelengths in `bands`; other files keep band numbers there.
            centres, units = self.find(("bands", "band"), (bands,))
            centres = centres if centres is not None and centres.min() >= 200 else None
        return spectral_fields(centres, self.find(("fwhm",), (bands,))[0], units)

    def fields(self, bands: int) -> dict[str, Any]:
        fields = name_fields(as_texts(self.find(("band_names",), (bands,), text=True)[0])) | self.spectral(
            bands
        )
        if (nodata := self.find(_NODATA, (1,))[0]) is not None:
            fields["nodata"] = float(nodata.item())
        # A variable called `scale_factor` may well be a zoom factor, so only attributes go by that name.
        for key, attribute in (("scale", "scale_factor"), ("offset", "add_offset")):
            value = self.attributes.get(attribute, self.find((f"{self.name}_{key}",), (1, bands))[0])
            fields[key] = None if value is None else as_printed(value).tolist()
        if as_texts(self.find((f"{self.name}_encoding",), (1,), text=True)[0]) == ["srgb"]:
            fields["encoding"] = "srgb"
        if (transform := self.find(("transform",), (6,))[0]) is not None:
            fields["transform"] = np.ravel(transform).tolist()
        if crs := as_texts(self.find(("crs",), (1,), text=True)[0]):
            from spectralift.cubes.formats.gdal import checked_crs

            fields["crs"] = checked_crs(crs[0])
        return fields


def notes_of(info: CubeInfo) -> dict[str, Array]:
    """The variables to write beside one called `cube`, from which `read_variables` gets `info` back."""
    notes = info.model_dump(exclude={"shape", "dtype"}, exclude_defaults=True)
    if info.nodata is None and info.dtype.startswith("float"):
        notes["nodata"] = math.nan
    own = {"scale", "offset", "encoding"}
    return {f"cube_{key}" if key in own else key: np.array(value) for key, value in notes.items()}
