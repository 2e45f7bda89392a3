"""A cube's place on the ground under the CF conventions, and as rioxarray records it: read and written."""

import json
from typing import Any

import numpy as np

from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.rasters import Array
from spectralift.formats.notes import Notes, Variable, as_texts
from spectralift.geo import geolocation

Coordinate = tuple[tuple[str, ...], Array, dict[str, Any]]
"""A variable's dimensions, values and attributes."""

GRID_MAPPING = "spatial_ref"
_X_NAMES, _Y_NAMES = ("lon", "longitude", "xc"), ("lat", "latitude", "yc")
_MAPPING_KEYS = ("crs_wkt", "spatial_ref", "epsg_code", "proj4")
_MOST_LOCATED_PIXELS = 25_000_000


def read(notes: Notes, axes: tuple[int, ...]) -> dict[str, Any]:
    """Fields of `CubeInfo`. Coordinates go before a stated transform, which cropping leaves out of date."""
    names = (*notes.variable.text("grid_mapping").lower().split(":")[:1], GRID_MAPPING, "crs")
    mapping = next((other for name in names for own, other in notes.around if own == name), notes.variable)
    stated = _stated_transform(notes, mapping)
    fields: dict[str, Any] = {
        "crs": _crs(notes, mapping),
        "rpcs": _rpcs(notes.text("rpcs") or mapping.text("rpcs")),
    }
    if (points := _control_points(notes, mapping)) and not stated:
        return fields | (_from_arrays(notes, axes, fields["crs"]) or {"gcps": points})
    y, x = (notes.coordinate(axis) for axis in axes[:2])
    if x and y and x.real and y.real:
        in_degrees = notes.axis_names[axes[0]].lower() in _Y_NAMES[:2] or y.text("units").startswith("degree")
        crs = fields["crs"] or ("EPSG:4326" if in_degrees else None)
        if crs or stated:
            centres = _decoded(x), _decoded(y)
            if stated and not mapping.text("GeoTransform") and _are_corners(*centres, stated):
                centres = centres[0] + stated[0] / 2, centres[1] + stated[4] / 2
            return fields | {"crs": crs} | _from_axes(*centres, crs, stated)
    return fields | (_from_arrays(notes, axes, fields["crs"]) or {"transform": stated})


def _are_corners(x: Array, y: Array, transform: list[float]) -> bool:
    """stackstac's x and y are the pixels' corners, as the transform that it states beside them shows."""
    a, _, c, _, e, f = transform
    places = ((x - c) / a, (y - f) / e) if a and e else ()
    return bool(places) and all(np.allclose(p, np.round(p[0]) + np.arange(len(p)), 0, 0.01) for p in places)


def _decoded(variable: Variable) -> Array:
    """Unpacked, and in metres if they are in kilometres."""
    stored, given = variable.load(), variable.attributes
    scale, offset = (np.ravel(given.get(*term))[0] for term in (("scale_factor", 1.0), ("add_offset", 0.0)))
    return (stored.astype(np.float64) * scale + offset) * (1000 if variable.text("units") == "km" else 1)


def _crs(notes: Notes, mapping: Variable) -> str | None:
    texts = [*map(mapping.text, _MAPPING_KEYS), notes.text("crs").removeprefix("+init=")]
    texts += [f"EPSG:{code}" for code in as_texts(notes.find(("epsg", "crs"), (1,))[0])]
    if not any(texts) and not mapping.text("grid_mapping_name"):
        return None
    from spectralift.geo.gdal import checked_crs

    if crs := next(filter(None, map(checked_crs, filter(None, texts))), None):
        return crs
    import pyproj

    given = {key: np.ravel(value) for key, value in mapping.attributes.items() if key not in _MAPPING_KEYS}
    terms = {
        key: value.tolist() if value.dtype.kind in "iuf" else as_texts(value) for key, value in given.items()
    }
    try:
        return checked_crs(
            pyproj.CRS.from_cf({k: v[0] if len(v) == 1 else v for k, v in terms.items()}).to_wkt()
        )
    except (pyproj.exceptions.CRSError, KeyError):
        return None


def _stated_transform(notes: Notes, mapping: Variable) -> list[float] | None:
    if len(terms := mapping.text("GeoTransform").split()) == 6:
        transform = [float(terms[place]) for place in (1, 2, 0, 4, 5, 3)]
        return None if transform == [1, 0, 0, 0, 1, 0] else transform
    own = notes.find(("transform",), (6, 9))[0]
    return None if own is None else np.ravel(own)[:6].tolist()


def _rpcs(text: str) -> dict[str, str] | None:
    if not text.startswith("{"):
        return None
    from spectralift.geo.gdal import checked_rpcs

    terms = json.loads(text).items()
    return checked_rpcs({key.upper(): " ".join(as_texts(value)) for key, value in terms if value is not None})


def _control_points(notes: Notes, mapping: Variable) -> list[Any]:
    if (text := mapping.text("gcps")).startswith("{"):
        points = ((point["properties"], point["geometry"]) for point in json.loads(text)["features"])
        return [
            (at["row"], at["col"], *(term or 0 for term in (*to["coordinates"], 0)[:3])) for at, to in points
        ]
    own = (other for name, other in notes.around if name == "gcps" and other.real and other.shape[1:] == (5,))
    return next((other.load().tolist() for other in own if other.shape[0] <= 100_000), [])


def _from_axes(x: Array, y: Array, crs: str | None, stated: list[float] | None) -> dict[str, Any]:
    """A transform for evenly spaced centres of pixels, and control points for any others."""
    steps = []
    for centres, known in ((x, stated and stated[0]), (y, stated and stated[4])):
        step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else known or 0.0
        step = known if known and abs(step / known - 1) < 1e-9 else float(step)
        if not step or not np.allclose(
            centres, centres[0] + step * np.arange(len(centres)), 0, abs(step) / 4
        ):
            grid = np.broadcast_arrays(x, y[:, None])
            return geolocation.from_arrays(grid[0], grid[1], crs) if crs and step else {}
        steps.append(step)
    across, down = steps
    transform = (across, 0.0, float(x[0]) - across / 2, 0.0, down, float(y[0]) - down / 2)
    return {"transform": stated if stated and np.allclose(stated, transform, 1e-13, 0) else transform}


def _from_arrays(notes: Notes, axes: tuple[int, ...], crs: str | None) -> dict[str, Any]:
    """The place that arrays of each pixel's x and y give."""
    size = tuple(notes.variable.shape[axis] for axis in sorted(axes[:2]))
    fitting = [(name, other) for name, other in notes.around if other.real and other.shape == size]
    found = [next((item for item in fitting if item[0] in names), None) for names in (_X_NAMES, _Y_NAMES)]
    if not (found[0] and found[1]):
        return {}
    x, y = (_decoded(other) if axes[0] < axes[1] else _decoded(other).T for _, other in (found[0], found[1]))
    if found[0][0] != "xc":
        return geolocation.from_arrays(x, y)
    # rioxarray gives a turned grid such arrays, in its own CRS.
    fields = geolocation.from_arrays(x, y, crs or "")
    rows, columns, *ground, _ = np.transpose(fields.get("gcps") or np.zeros((1, 5)))
    places = np.c_[columns, rows, np.ones(len(rows))]
    terms, _, rank, _ = np.linalg.lstsq(places, np.transpose(ground))
    if rank == 3 and np.abs(places @ terms - np.transpose(ground)).max() < 1e-3 * np.abs(terms[:2]).max():
        return {"transform": terms.T.ravel().tolist()}
    return fields | {"crs": crs}


def coordinates(info: CubeInfo) -> dict[str, Coordinate]:
    """The variables that place a cube whose dimensions are `y` and `x`."""
    if not (info.crs or info.transform or info.gcps or info.rpcs):
        return {}
    import pyproj

    from spectralift.geo.gdal import parse_crs

    mapping: dict[str, Any] = {}
    axes: dict[str, dict[str, Any]] = {"X": {}, "Y": {}}
    if info.crs:
        crs = pyproj.CRS.from_wkt(wkt := parse_crs(info.crs).to_wkt())
        mapping = crs.to_cf() | {"crs_wkt": wkt, "spatial_ref": wkt}
        axes |= {axis["axis"]: axis for axis in crs.cs_to_cf()}
    found: dict[str, Coordinate] = {}
    if info.transform:
        a, b, c, d, e, f = info.transform
        mapping["GeoTransform"] = " ".join(map(repr, (c, a, b, f, d, e)))
        if not (b or d):
            found["x"] = (("x",), c + a * (np.arange(info.shape[1]) + 0.5), axes["X"])
            found["y"] = (("y",), f + e * (np.arange(info.shape[0]) + 0.5), axes["Y"])
    elif info.gcps:
        mapping["gcps"] = json.dumps(
            {"type": "FeatureCollection", "features": list(map(_feature, info.gcps))}
        )
        located = info.crs == "EPSG:4326" and info.shape[0] * info.shape[1] <= _MOST_LOCATED_PIXELS
        if located and (arrays := geolocation.to_arrays(info)):
            for name, values, axis in zip(("longitude", "latitude"), arrays, "XY", strict=True):
                found[name] = (("y", "x"), values, {"standard_name": name, "units": axes[axis]["units"]})
    if info.rpcs:
        mapping["rpcs"] = json.dumps(info.rpcs)
    return found | {GRID_MAPPING: ((), np.array(0, np.int32), mapping)}


def _feature(point: tuple[float, ...]) -> dict[str, Any]:
    row, column, *ground = point
    properties = {"id": f"{row:g}_{column:g}", "info": "", "row": row, "col": column}
    return {"type": "Feature", "properties": properties, "geometry": {"type": "Point", "coordinates": ground}}
