"""A cube on the tiles of a web map: Web Mercator, counted from the north-west, as XYZ tiles are."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyproj
from numpy.typing import NDArray
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine, AffineTransformer, GCPTransformer, RPCTransformer

from spectralift.cubes.cube import Cube, CubeInfo, Raster
from spectralift.cubes.factored import Factored, opaque, unpack
from spectralift.errors import InvalidInput
from spectralift.geo.gdal import confined, parse_crs

SIDE = 256
_KNOTS = np.linspace(0, SIDE, 17)
"""Places are projected at these pixels of a tile, and interpolated between them."""
_BETWEEN = np.array([np.interp(np.arange(SIDE) + 0.5, _KNOTS, row) for row in np.eye(len(_KNOTS))]).T
_MOST_POINTS = 300
_LAST_LATITUDE = 85.0511


class Extent(NamedTuple):
    bounds: tuple[float, float, float, float]
    """West, south, east and north, in degrees."""
    zooms: tuple[int, int]
    """At which the cube fills about one tile, and at which a tile has its own pixels."""


class WebMap:
    """Between a cube's pixels and longitude and latitude, by its grid, its control points or its RPCs."""

    def __init__(self, info: CubeInfo) -> None:
        self._size, crs, self._height = info.shape[:2], info.crs, 0.0
        with confined():
            if info.transform and crs and not Affine(*info.transform).is_degenerate:
                self._pixels: Any = AffineTransformer(Affine(*info.transform))
            elif info.gcps and crs:
                points = info.gcps[:: len(info.gcps) // _MOST_POINTS + 1]
                self._pixels = GCPTransformer([GroundControlPoint(*point) for point in points], tps=True)
            elif info.rpcs:
                rpcs, crs = RPC.from_gdal(info.rpcs), "EPSG:4326"
                self._pixels, self._height = RPCTransformer(rpcs), rpcs.height_off
            else:
                raise InvalidInput("The cube has no place on a map, so it has no tiles.", "no_position")
            own = pyproj.CRS.from_wkt(parse_crs(crs).to_wkt())
        try:
            self._project: Callable[..., Any] = pyproj.Transformer.from_crs(
                4326, own, always_xy=True
            ).transform
        except pyproj.exceptions.ProjError:
            raise InvalidInput("The cube's CRS cannot be put on a map of the Earth.", "no_position") from None
        steps = np.linspace(0, 1, 9)
        rows, columns = (axis.ravel() for axis in np.meshgrid(*(steps * size for size in self._size)))
        x, y = self._pixels.xy(rows, columns, np.full(len(rows), self._height), offset="ul")
        self._places = np.array(self._project(x, y, direction="INVERSE"))
        self._places = self._places[:, np.isfinite(self._places).all(0)]
        if not self._places.size:
            raise InvalidInput("The cube's coordinates lie outside its CRS.", "no_position")
        # Longitudes are counted around the cube's middle, so one across the antimeridian stays whole.
        self._middle = self._places[0, self._places.shape[1] // 2]
        self._places[0] = self._around_middle(self._places[0])

    @property
    def extent(self) -> Extent:
        (west, south), (east, north) = self._places.min(1), self._places.max(1)
        south, north = np.clip([south, north], -_LAST_LATITUDE, _LAST_LATITUDE)
        heights = np.arcsinh(np.tan(np.radians([south, north]))) / (2 * np.pi)
        share = max((east - west) / 360, float(np.ptp(heights)), 1e-9)
        first, last = np.clip(np.log2(np.array([1, max(self._size) / SIDE]) / share), 0, 24)
        shift = 360 * round((west + east) / 720)
        west, east = (-180, 180) if max(shift - west, east - shift) > 180 else (west - shift, east - shift)
        return Extent(
            (float(west), float(south), float(east), float(north)),
            (int(min(first, last)), int(np.ceil(max(first, last)))),
        )

    def tile(self, cube: Cube, z: int, x: int, y: int) -> Cube:
        """The cube's nearest pixel for each of a tile's, with no-data outside it."""
        rows, columns = self._locate(z, x, y)
        inside = (rows >= 0) & (rows < self._size[0]) & (columns >= 0) & (columns < self._size[1])
        window, places = (slice(0, 1), slice(0, 1)), np.zeros(inside.shape, np.intp)
        if inside.any():
            wanted = [axis[inside].astype(np.intp) for axis in (rows, columns)]
            area = (np.ptp(wanted[0]) + 1) * (np.ptp(wanted[1]) + 1)
            step = max(1, int(np.sqrt(area / len(wanted[0]) / 1.5)))
            down, across = (axis // step for axis in wanted)
            window = tuple(slice(a.min() * step, a.max() * step + 1, step) for a in (down, across))  # type: ignore[assignment]
            places[inside] = (down - down.min()) * (np.ptp(across) + 1) + across - across.min()

        def gathered(raster: Raster) -> NDArray[Any]:
            read = raster[window]
            return read.view(opaque(read.dtype))[np.divmod(places, read.shape[1])].view(read.dtype)

        unplaced = dict.fromkeys(("crs", "transform", "gcps", "rpcs", "pixel_sizes"))
        info = cube.info.model_copy(update={"shape": (SIDE, SIDE, cube.shape[2])} | unplaced)
        if isinstance(data := cube.data, Factored):
            coefficients = unpack(gathered(data.coefficients))
            coefficients[~inside] = np.nan
            return Cube(replace(data, coefficients=coefficients), info)
        return Cube(gathered(data), info, inside if cube.mask is None else inside & gathered(cube.mask))

    def _around_middle(self, longitudes: NDArray[Any]) -> NDArray[Any]:
        return longitudes - 360 * np.round((longitudes - self._middle) / 360.001)

    def _locate(self, z: int, x: int, y: int) -> NDArray[np.float64]:
        """(2, SIDE, SIDE): the cube's row and column under each pixel of a tile."""
        # A tile that is far larger than the cube is too curved to interpolate over.
        coarse = z < 6
        steps = np.arange(SIDE) + 0.5 if coarse else _KNOTS
        longitudes = self._around_middle((x + steps / SIDE) / 2**z * 360 - 180)
        latitudes = np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * (y + steps / SIDE) / 2**z))))
        grid = np.array(np.meshgrid(longitudes, latitudes)).reshape(2, -1)
        least, most = self._places.min(1, keepdims=True), self._places.max(1, keepdims=True)
        # Far from the cube, a projection or a fit to control points may fold back onto it.
        slack = 0.1 * (most - least) + (0 if coarse else 720 / 2**z)
        near = ((grid >= least - slack) & (grid <= most + slack)).all(0)
        found = np.full(grid.shape, np.nan)
        places = np.array(self._project(*grid[:, near]))
        near[near] = finite = np.isfinite(places).all(0)
        if finite.any():
            heights = np.full(finite.sum(), self._height)
            found[:, near] = self._pixels.rowcol(*places[:, finite], heights, op=np.positive)
        knots = found.reshape(2, len(steps), len(steps))
        return knots if coarse else _BETWEEN @ knots @ _BETWEEN.T
