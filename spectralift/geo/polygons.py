"""Polygons as users give them: GeoJSON, or a list of corners."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import CubeInfo
from spectralift.errors import InvalidInput
from spectralift.geo.areas import to_pixels

_NAMES = ("name", "label", "class", "id")
"""The properties that may name a feature, the likeliest first."""
_MOST_CORNERS = 1_000_000


class Shape(NamedTuple):
    name: str
    parts: list[list[NDArray[np.float64]]]
    """Each part's outline and then its holes, as (corners, 2)."""

    @property
    def corners(self) -> NDArray[np.float64]:
        return np.concatenate([ring for part in self.parts for ring in part])

    def covers(self, top: int, left: int, height: int, width: int) -> NDArray[np.bool_]:
        """Which pixels of a window have their centre inside, for a shape in columns and rows."""
        from rasterio import Affine
        from rasterio.features import geometry_mask

        parts = [{"type": "Polygon", "coordinates": [ring.tolist() for ring in part]} for part in self.parts]
        return geometry_mask(parts, (height, width), Affine.translation(left, top), invert=True)


def as_plain(given: Any) -> Any:
    """JSON text, an array, or an object of Shapely or GeoPandas, as lists and dictionaries."""
    if isinstance(given, str):
        return json.loads(given)
    return given.tolist() if isinstance(given, np.ndarray) else getattr(given, "__geo_interface__", given)


def shapes_in(info: CubeInfo, polygon: Any, crs: str | None) -> list[Shape]:
    """A shape for each feature, in the cube's columns and rows."""
    try:
        shapes = _shapes(polygon)
        corners = np.concatenate([shape.corners for shape in shapes])
        crs = crs or _own_crs(polygon, corners, info)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise InvalidInput(
            "A polygon is a list of three or more (x, y) corners, or GeoJSON of polygons.",
            "invalid_parameter",
            field="polygon",
        ) from None
    pixels = to_pixels(info, corners, crs)
    if len(corners) > _MOST_CORNERS or not (np.abs(pixels) < 1e9).all():
        raise InvalidInput(
            f"The polygon has over {_MOST_CORNERS:,} corners, or some far off the map. Check its `crs`.",
            "invalid_parameter",
            field="polygon",
        )
    sizes = [len(ring) for shape in shapes for part in shape.parts for ring in part]
    rings = iter(np.split(pixels, np.cumsum(sizes)))
    return [Shape(name, [[next(rings) for _ in part] for part in parts]) for name, parts in shapes]


def _shapes(polygon: Any) -> list[Shape]:
    if not isinstance(polygon, Mapping):
        return [Shape("polygon", [[_ring(polygon)]])]
    shapes = []
    for number, feature in enumerate(polygon.get("features", [polygon]), 1):
        geometry = feature.get("geometry", feature)
        parts = {"Polygon": [geometry["coordinates"]], "MultiPolygon": geometry["coordinates"]}[
            geometry["type"]
        ]
        properties = {key.lower(): value for key, value in (feature.get("properties") or {}).items()}
        name = next(
            (properties[key] for key in _NAMES if properties.get(key) is not None), f"polygon {number}"
        )
        shapes.append(Shape(str(name)[:200], [[_ring(part[0]), *map(_ring, part[1:])] for part in parts]))
    return shapes


def _ring(corners: Any) -> NDArray[np.float64]:
    points = np.array(corners, np.float64)[:, [0, 1]]
    if points.ndim != 2 or len(points) < 3:
        raise ValueError("a ring has three corners or more")
    return np.vstack([points, points[:1]])


def _own_crs(polygon: Any, corners: NDArray[np.float64], info: CubeInfo) -> str | None:
    """GeoJSON is in longitude and latitude, unless it names a CRS, as QGIS does, or plainly is not."""
    if not isinstance(polygon, Mapping) or not (info.crs and info.transform):
        return None
    if code := re.search(r"EPSG:+(\d+)", (polygon.get("crs") or {}).get("properties", {}).get("name", "")):
        return f"EPSG:{code[1]}"
    return "EPSG:4326" if (np.abs(corners) <= (180, 90)).all() else None
