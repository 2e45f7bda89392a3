"""The CF conventions for axes and for missing values (https://cfconventions.org, sections 2.5 and 4)."""

import math
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.rasters import Array
from spectralift.cubes.source import Source, with_flags
from spectralift.formats.notes import LARGEST_NOTE, Notes, Variable, as_texts

_ROLES = {
    "c": r"(n_?|number_of_)?(bands?|channels?)|c|wavelengths?(_3d|_[nu]m)?|wl|wvl|lambda|spectral|variable"
    r"|(sensor_band_central_)?radiation_wavelength|sensor_band_identifier",
    "h": r"y|ydim|lat|latitude|northing|rows?|(number_of_)?lines?|downtrack|alongtrack"
    r"|projection_y_coordinate",
    "w": r"x|xdim|lon|longitude|easting|col(umn)?s?|samples?|crosstrack|pixels_per_line"
    r"|projection_x_coordinate",
    "t": r"t|time|dates?|frames?|depth|lev(el)?s?",
}
_MARKS = ("_FillValue", "missing_value")
_BOUNDS = ("valid_range", "valid_min", "valid_max")


def role(notes: Notes, axis: int) -> str:
    """What an axis counts: h for rows, w for columns, c for bands, t for none of these, or '' if unknown."""
    words = [notes.axis_names[axis]]
    if along := notes.coordinate(axis):
        words += [along.text("standard_name"), along.text("axis")]
        words += ["band"] * (np.dtype(along.dtype).kind in "OSUT" and len(notes.axis_names) > 2)
    found = (key for word in words for key, pattern in _ROLES.items() if re.fullmatch(pattern, word, re.I))
    return next(found, "")


def in_netcdf_terms(variable: Variable) -> Variable:
    """NetCDF's classic model has no unsigned type and no text. It marks the one, and spells out the other."""
    dtype, shape = np.dtype(variable.dtype), variable.shape
    if dtype == "S1" and len(shape) == 2 and 0 < math.prod(shape) <= LARGEST_NOTE:
        words = np.dtype(f"S{shape[1]}")
        return Variable(shape[:1], words, lambda: np.ascontiguousarray(variable.load()).view(words)[:, 0])
    if dtype.kind != "i" or variable.text("_Unsigned").lower() != "true":
        return variable
    unsigned, given = np.dtype(dtype.str.replace("i", "u")), variable.attributes
    marks = {key: np.asarray(given[key]).astype(unsigned) for key in (*_MARKS, *_BOUNDS) if key in given}
    attributes: Mapping[str, Any] = ChainMap(marks, given)  # type: ignore[arg-type]
    return replace(
        variable, dtype=unsigned, load=lambda: variable.load().view(unsigned), attributes=attributes
    )


def with_missing_values(cube: Cube, notes: Notes, source: Source) -> Cube:
    """No-data is the fill value, each of the missing values, and whatever is outside the valid range."""
    info = cube.info
    stated = [notes.attributes.get(key) for key in _MARKS]
    stated.append(notes.find(("_fillvalue", "missing_value", "nodata", "data_ignore_value"), (1,))[0])
    marks = list(dict.fromkeys(mark for value in stated for mark in _numbers(value) if math.isfinite(mark)))
    cube = replace(cube, info=info.replace(nodata=marks[0] if marks else None))
    low, high = _valid_range(notes.attributes, cube)
    if len(marks) < 2 and (low, high) == (-math.inf, math.inf):
        return cube

    def flagged(values: Array) -> Array:
        flags = (values < low) | (values > high)
        for mark in marks:
            flags |= values == mark
        return flags

    return with_flags(cube, flagged, source)


def _numbers(value: Any) -> list[float]:
    """An attribute's numbers. Some writers give them as text."""
    array = np.ravel([] if value is None else value)
    try:
        return [float(item) for item in (array if array.dtype.kind in "iuf" else as_texts(array))][:100]
    except ValueError:
        return []


def _valid_range(attributes: Mapping[str, Any], cube: Cube) -> tuple[float, float]:
    """In stored values, as CF asks. Some writers give it in physical ones, which shows in its type."""
    whole, info = _numbers(attributes.get("valid_range")), cube.info
    lows, highs = (_numbers(attributes.get(key)) for key in _BOUNDS[1:])
    low, high = whole if len(whole) == 2 else ((*lows, -math.inf)[0], (*highs, math.inf)[0])
    floats = any(np.asarray(attributes[key]).dtype.kind == "f" for key in _BOUNDS if key in attributes)
    if floats and "int" in info.dtype and isinstance(info.scale, float) and isinstance(info.offset, float):
        bounds = np.sort((np.array([low, high]) - info.offset) / info.scale).round(3)
        if np.abs(bounds[np.isfinite(bounds)]).max(initial=0) <= 2 * np.iinfo(info.dtype).max:
            low, high = bounds.tolist()
    return (low, high) if low < high else (-math.inf, math.inf)
