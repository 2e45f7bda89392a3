"""Cubes as layers of a web map: TileJSON, and XYZ tiles."""

from base64 import b64decode
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from spectralift.cubes.options import Bands, Numbers
from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift_service.context import Context, Owner, Parts
from spectralift_service.tile_tasks import DescribeLayer, DrawTile, Layer

router = APIRouter(prefix="/cubes", tags=["maps"])
links = APIRouter(tags=["maps"])
_PNG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/png": {}}}}}
_CACHED = {"cache-control": "private, max-age=3600", "vary": "Authorization"}
Zoom = Annotated[int, Path(ge=0, le=30)]
Place = Annotated[int, Path(ge=0)]


class LayerQuery(Model):
    band: Bands | None = None
    """One band for grey, or three for red, green and blue. By default true colour, if wavelengths allow."""
    derive: str | None = Field(None, max_length=20_000)
    """Show a derived value, given as JSON such as {"indices": ["NDWI"]}."""
    limits: Numbers | None = None
    """The values drawn darkest and brightest: two, or two for each channel. By default they suit the cube."""


class LinkedLayerQuery(LayerQuery):
    token: str = Field(max_length=100)
    """From the cube's TileJSON."""


class TileJson(Model):
    tilejson: str = "3.0.0"
    name: str
    tiles: list[str]
    scheme: str = "xyz"
    bounds: tuple[float, ...]
    center: tuple[float, float, int]
    minzoom: int
    maxzoom: int


async def _layer(context: Parts, owner: str, id: str, query: LayerQuery) -> Layer:
    record = await run_in_threadpool(context.stores.cubes.get, owner, id)
    return Layer.parse({"record": record} | {name: getattr(query, name) for name in LayerQuery.model_fields})


@router.get("/{id}/tilejson.json")
async def get_tilejson(
    request: Request, context: Context, owner: Owner, id: str, query: Annotated[LayerQuery, Query()]
) -> TileJson:
    """A layer for QGIS or MapLibre. If this call has a key, the tiles' address has a token in its place."""
    layer = await _layer(context, owner, id, query)
    bounds, (first, last), limits = await context.pool.call(DescribeLayer(layer=layer))
    asked = [
        *request.query_params.multi_items(),
        *[("limits", ",".join(map(repr, limits)))] * (not query.limits),
    ]
    path = f"v1/cubes/{layer.record.id}/tiles"
    if "authorization" in request.headers:
        token = await run_in_threadpool(context.stores.tickets.link, owner, layer.record.id, "map")
        path, asked = "tiles", [*asked, ("token", token)]
    return TileJson(
        name=layer.record.title or layer.record.id,
        tiles=[f"{request.base_url}{path}/{{z}}/{{x}}/{{y}}.png?{urlencode(asked)}"],
        bounds=bounds,
        center=((bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2, first),
        minzoom=0,
        maxzoom=last,
    )


@router.get("/{id}/tiles/{z}/{x}/{y}.png", **_PNG)
async def get_tile(
    context: Context,
    owner: Owner,
    id: str,
    z: Zoom,
    x: Place,
    y: Place,
    query: Annotated[LayerQuery, Query()],
) -> Response:
    """256×256 pixels in Web Mercator, transparent at no-data and outside the cube."""
    if max(x, y) >= 2**z:
        raise InvalidInput(f"At zoom {z}, x and y run from 0 to {2**z - 1}.", "invalid_parameter")
    task = DrawTile(layer=await _layer(context, owner, id, query), tile=(z, x, y))
    return Response(b64decode(await context.pool.call(task, owner)), headers=_CACHED, media_type="image/png")


@links.get("/tiles/{z}/{x}/{y}.png", **_PNG)
async def get_tile_by_link(
    context: Context, z: Zoom, x: Place, y: Place, query: Annotated[LinkedLayerQuery, Query()]
) -> Response:
    owner, id = await run_in_threadpool(context.stores.tickets.follow, query.token, "map")
    return await get_tile(context, owner, id, z, x, y, query)
