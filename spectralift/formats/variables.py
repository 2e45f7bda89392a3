"""Files of named arrays (npy, npz, MAT, HDF5, NetCDF): which array is the cube, and which axis is which."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spectralift.cubes.bands import band_indices, listed, spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.cubes.labels import COMMON_BANDS, common_name, designation, natural
from spectralift.cubes.rasters import Lazy
from spectralift.cubes.source import Source, describe
from spectralift.errors import InvalidInput
from spectralift.formats import cf, cf_position, own_tags
from spectralift.formats.notes import Notes, Variable, last_part
from spectralift.formats.units import with_units
from spectralift.layers.names import is_band
from spectralift.layers.quality import with_quality
from spectralift.layers.stacking import stacked

_NUMBERED_BAND = re.compile(r"(?:[a-z]+_)?(?:band|channel|ch)_?[0-9]{1,3}|oa[0-9]{2}_(radiance|reflectance)")
_NAMED_BY_WAVELENGTH = re.compile(
    r"(?:rrs|rho[stw]|r[a-z]*|l[tw]|band|wl)_?([3-9][0-9]{2}|[12][0-9]{3})(?:nm)?"
)
_SIDES = (("nrow", "ncol"), ("nrows", "ncols"), ("n_row", "n_col"), ("lines", "columns"))


def read_variables(variables: Mapping[str, Variable], source: Source) -> Cube:
    """The cube among a file's variables, with what the others say about it."""
    variables = _with_pixels_unfolded(variables)
    if bands := _band_variables(variables, source):
        return _stacked(bands, variables, source)
    return _as_cube(Notes(variables, _choose(variables, source)), source)


def _as_cube(notes: Notes, source: Source, plane: bool = False) -> Cube:
    variable = notes.variable
    table = None if plane else _table_axes(notes, source)
    axes = table or _axes(notes, None if plane else source.options.layout, plane)
    sizes = [variable.shape[axis] for axis in axes]
    shape = (sizes[0], 1, sizes[1]) if table else (*sizes, 1)[:3]
    dtype = np.dtype(variable.dtype)
    source.check(shape, dtype)
    data = stored = variable.raster(axes, source)
    fields: dict[str, Any] = notes.about_bands(shape[2], axes[-1] if table or len(axes) == 3 else None)
    if table:
        data = Lazy(shape, dtype.newbyteorder("="), lambda rows, _: stored[rows, :].swapaxes(1, 2))
        fields |= {"table": True, "sample_names": notes.sample_names(axes[0])}
    else:
        fields |= cf_position.read(notes, axes)
    cube = cf.with_missing_values(Cube(data, describe(shape, dtype, **fields)), notes, source)
    units = variable.text("units") or variable.text("Units")
    return with_units(own_tags.restored(cube, notes.text), units, variable.text("standard_name"))


def _cube_axes(shape: tuple[int, ...], fewest: int = 3) -> list[int]:
    """The axes that are left when those of length 1, such as time or batch, are dropped down to `fewest`."""
    spare = [axis for axis, size in enumerate(shape) if size == 1][: max(0, len(shape) - fewest)]
    return [axis for axis in range(len(shape)) if axis not in spare]


def _is_matrix(variable: Variable) -> bool:
    return variable.real and sum(size > 1 for size in variable.shape) == 2


def _choose(variables: Mapping[str, Variable], source: Source) -> str:
    ranks = {name: len(_cube_axes(v.shape)) if v.real else 0 for name, v in variables.items()}
    ordered = sorted(variables, key=lambda name: ranks[name] != 3)
    everything = listed(f"{name} {_sizes(variables[name])}".strip() for name in ordered)
    cubes = [name for name, rank in ranks.items() if rank == 3 or (rank == 2 and source.flat)]
    matrices = [name for name, rank in ranks.items() if rank == 2 and _is_matrix(variables[name])]
    choices = (cubes or matrices)[:100]
    wanted = source.options.variable
    if wanted and "" not in variables:
        found = [name for name in variables if name == wanted.strip("/")]
        found = found or [name for name in variables if last_part(name) == wanted.lower()]
        if len(found) == 1 and ranks[found[0]] in (2, 3):
            return found[0]
        fault = (
            "is not an array of real numbers with 2 or 3 axes" if len(found) == 1 else "names no one array"
        )
        detail = f"`variable={wanted[:120]}` {fault}. The file holds: {everything}."
        raise InvalidInput(detail, "unknown_variable", "variable", choices)
    # A cube's uncertainty or flags may have its shape.
    if len(main := [name for name in cubes if len(cubes) == 1 or is_band(last_part(name))]) == 1:
        return main[0]
    # A table of one sample has an axis of length 1, like the lists around it.
    tables = matrices or [name for name in ("", "cube") if ranks.get(name) == 2]
    if not cubes and len(tables) == 1 and _table_axes(Notes(variables, tables[0]), source):
        return tables[0]
    if only := variables.get(""):
        axes = f" ({', '.join(names)})" if (names := only.axis_names()) else ""
        raise InvalidInput(
            "A cube is an array of real numbers shaped (rows, columns, bands), "
            f"but this one has shape {only.shape}{axes} and type {only.dtype}."
            + " If each row is a spectrum, set `layout` to `table`."
            * bool(matrices),
            "no_cube",
            *(("layout", ["table"]) if matrices else ()),
        )
    advice = " Set `layout` to `table` for spectra in rows, or name one variable a band with `bands`."
    raise InvalidInput(
        f"The file holds {f'{len(cubes)} cubes' if cubes else 'no array with rows, columns and bands'}. "
        f"Choose one of its variables with `variable`: {everything or 'it has none'}."
        + advice
        * bool(matrices and not cubes),
        "choose_variable",
        "variable",
        choices,
    )


def _sizes(variable: Variable) -> str:
    """The shape, with the axes' names where there are too many for a cube."""
    names = variable.axis_names() if len(variable.shape) > 3 else []
    return "×".join(map(str, variable.shape)) + f" ({', '.join(names)})" * bool(names)


def _table_axes(notes: Notes, source: Source) -> tuple[int, int] | None:
    """The axes of samples and of bands, if a matrix is a table of spectra and not one band of a picture."""
    shape, options = notes.variable.shape, source.options
    if len(shape) != 2 or source.flat:
        return None
    roles = [cf.role(notes, axis) for axis in (0, 1)]
    given = 0 if options.bands else len(options.wavelengths or ())
    for axis in (1, 0):
        if roles[axis] == "c":
            return 1 - axis, axis
    if options.layout != "table" and (options.layout or set(roles) == {"h", "w"}):
        return None
    for axis in (1, 0):
        if shape[axis] > 1 and (shape[axis] == given or notes.spectral(shape[axis], axis)):
            return 1 - axis, axis
    return (0, 1) if "table" in (options.layout, notes.own_text("layout")) else None


def _axes(notes: Notes, layout: str | None, plane: bool) -> tuple[int, ...]:
    """Which axes are rows, columns and bands: by the user's word, their names, or the wavelengths' count."""
    shape = notes.variable.shape
    axes = _cube_axes(shape, 2 if plane else 3)
    roles = [cf.role(notes, axis) for axis in axes]
    if len(axes) == 2:
        return tuple(axes[::-1] if roles == ["w", "h"] else axes)
    if layout in (None, "table"):
        if others := [
            axis for axis, role in zip(axes, roles, strict=True) if role == "t" and shape[axis] > 1
        ]:
            names = notes.axis_names
            raise InvalidInput(
                f"The array's axes are {', '.join(names)}, and `{names[others[0]]}` is not bands. "
                "If it does count bands, say where they are with `layout`.",
                "choose_layout",
                "layout",
                [("chw", "hcw", "hwc")[axes.index(others[0])]],
            )
        roles = [role.replace("t", "c") for role in roles]
        if "c" not in roles and not {"h", "w"} <= set(roles):
            fitting = [place for place in (2, 0, 1) if notes.spectral(shape[axes[place]], axes[place])]
            roles[next(place for place in (*fitting, 2, 0, 1) if place in fitting or not roles[place])] = "c"
        unclaimed = iter(role for role in "hwc" if role not in roles)
        layout = "".join(
            role if role and role not in roles[:n] else next(unclaimed) for n, role in enumerate(roles)
        )
    return tuple(axes[str(layout).index(role)] for role in "hwc")


def _with_pixels_unfolded(variables: Mapping[str, Variable]) -> Mapping[str, Variable]:
    """Unmixing data sets keep a scene as bands × pixels, column after column, beside `nRow` and `nCol`."""
    sides = {last_part(name): v for name, v in variables.items() if v.real and np.prod(v.shape) == 1}
    stated = next((pair for pair in _SIDES if sides.keys() >= set(pair)), None)
    if not stated:
        return variables
    rows, columns = (int(sides[name].load().item()) for name in stated)

    def unfolded(matrix: Variable) -> Variable:
        if len(matrix.shape) != 2 or not _is_matrix(matrix) or rows * columns not in matrix.shape:
            return matrix
        bands = int(matrix.shape[1] != rows * columns)
        return Variable(
            (rows, columns, matrix.shape[bands]),
            matrix.dtype,
            lambda: np.moveaxis(matrix.load(), bands, 1).reshape(columns, rows, -1).swapaxes(0, 1),
            matrix.attributes,
            lambda: ["row", "column", "band"],
        )

    return {name: unfolded(variable) for name, variable in variables.items()}


def _band_variables(variables: Mapping[str, Variable], source: Source) -> list[str]:
    """The variables that are one band each, if the file has no cube and the user has not chosen another."""
    options = source.options
    if options.variable or options.layout == "table" or source.flat or "" in variables:
        return []
    planes = [name for name, variable in variables.items() if _is_matrix(variable)]
    if any(v.real and len(_cube_axes(v.shape)) == 3 and name not in planes for name, v in variables.items()):
        return []
    known = {name: place for name in planes if (place := _place_in_spectrum(name, variables[name]))}
    ordered = sorted(known, key=known.__getitem__)
    if len(planes) > 1 and any(isinstance(band, str) for band in options.bands or ()):
        ordered += [name for name in planes if name not in known]
        chosen = band_indices(options.bands or (), len(ordered), [_own_name(name) for name in ordered])
        named = [
            index for index, band in zip(chosen, options.bands or (), strict=True) if isinstance(band, str)
        ]
        # Bands that were chosen by index count from the first, so none before them may be left out.
        return [
            ordered[index] for index in (sorted(set(named)) if named == chosen else range(max(chosen) + 1))
        ]
    # The same band in two groups or as two quantities is for the user to choose.
    distinct = len({str(place) for place in known.values()}) == len(known)
    return ordered if len(ordered) > 1 and distinct else []


def _own_name(name: str) -> str:
    return re.split(r"[/.]", name)[-1]


def _place_in_spectrum(name: str, variable: Variable) -> tuple[float, list[Any]] | None:
    """A key that sorts bands, or None if nothing says that the variable is one."""
    name = last_part(name)
    if not is_band(name):
        return None
    if match := _NAMED_BY_WAVELENGTH.fullmatch(name):
        return float(match[1]), []
    if designation(name) or _NUMBERED_BAND.fullmatch(name):
        return 0.0, natural(designation(name) or name)
    if colour := common_name(name):
        return COMMON_BANDS[colour].usual, []
    centre = np.ravel(variable.attributes.get("wavelength", []))
    return (float(centre[0]), []) if centre.size == 1 and centre.dtype.kind in "iuf" else None


def _stacked(names: list[str], variables: Mapping[str, Variable], source: Source) -> Cube:
    source.limits.check_shape((1, 1, len(names)))
    bands = []
    for name in names:
        band = _as_cube(Notes(variables, name), source, plane=True)
        if not band.info.wavelengths and (match := _NAMED_BY_WAVELENGTH.fullmatch(last_part(name))):
            band = replace(band, info=band.info.replace(**spectral_fields([float(match[1])])))
        bands.append(band)
    cube = stacked([_own_name(name) for name in names], bands, source)
    others = [name for name, variable in variables.items() if _is_matrix(variable) and name not in names]
    layers = {_own_name(name): partial(_as_cube, Notes(variables, name), source, True) for name in others}
    return with_quality(own_tags.restored(cube, Notes(variables, names[0]).text), layers, source.options)
