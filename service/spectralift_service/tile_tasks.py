"""What the parser pool does for map tiles. A process keeps what the tiles of one layer share."""

from base64 import b64encode
from functools import lru_cache
from typing import Any

from spectralift.cubes.cube import Cube
from spectralift.cubes.options import Bands, Numbers
from spectralift.cubes.views import chosen_bands
from spectralift.derived.request import Derive
from spectralift.models import Model
from spectralift.store.cubes import StoredCube
from spectralift.store.stores import Stores
from spectralift_service.tasks import Task


class Layer(Model):
    """What a map shows of a cube."""

    record: StoredCube
    band: Bands | None = None
    derive: Derive | None = None
    limits: Numbers | None = None

    def __hash__(self) -> int:
        return hash(self.record.id)

    def shown(self, cube: Cube) -> tuple[Cube, list[int] | None]:
        """The values to draw, and which of their bands."""
        from spectralift.derived.cubes import derive

        cube = derive(cube, **dict(self.derive)) if self.derive else cube
        return cube, chosen_bands(cube.info, self.band) if self.band else None


@lru_cache(16)
def _opened(stores: Stores, layer: Layer) -> tuple[Cube, Any, tuple[float, ...]]:
    """The cube, its place on the map, and limits that all its tiles share, so that no seam shows."""
    from spectralift.analysis.previews import preview_limits
    from spectralift.geo.web_tiles import WebMap

    place, cube = WebMap(layer.record), stores.cubes.open(layer.record, for_display=True)
    return cube, place, layer.limits or tuple(preview_limits(*layer.shown(cube)))


class DescribeLayer(Task[tuple[tuple[float, ...], tuple[int, ...], tuple[float, ...]]]):
    """Gives the bounds, the least and the greatest zoom, and the limits."""

    layer: Layer

    def run(self, stores: Stores) -> tuple[tuple[float, ...], tuple[int, ...], tuple[float, ...]]:
        _, place, limits = _opened(stores, self.layer)
        return place.extent.bounds, place.extent.zooms, limits


class DrawTile(Task[str]):
    """Gives a PNG in Base64."""

    layer: Layer
    tile: tuple[int, int, int]

    def run(self, stores: Stores) -> str:
        from spectralift.analysis.previews import preview_png

        cube, place, limits = _opened(stores, self.layer)
        shown = self.layer.shown(place.tile(cube, *self.tile))
        return b64encode(preview_png(*shown, limits=limits)).decode()
