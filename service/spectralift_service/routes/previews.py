"""Pictures of stored cubes."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from spectralift.cubes.options import Bands, Numbers, Window
from spectralift.cubes.views import chosen_bands
from spectralift.models import Model
from spectralift.store.records import CubeRecord
from spectralift_service.context import Context, Owner
from spectralift_service.downloads import MadeFile
from spectralift_service.tasks import FindPreviewLimits, Preview

router = APIRouter(prefix="/cubes", tags=["cubes"])
_CACHED = {"cache-control": "private, max-age=3600", "vary": "Authorization"}


class ChannelsQuery(Model):
    band: Bands | None = None
    """One band for grey, or three for red, green and blue. By default true colour, if wavelengths allow."""
    bands: Bands | None = None
    """The same as `band`."""

    def indices(self, record: CubeRecord) -> tuple[int, ...] | None:
        chosen = self.band or self.bands
        return tuple(chosen_bands(record, chosen)) if chosen else None


class PictureQuery(ChannelsQuery):
    size: int = Field(1024, ge=1, le=4096)
    """The most pixels on the longer side."""
    window: Window | None = None
    """The part to show, in pixels: top, left, height, width."""
    limits: Numbers | None = None
    """The values drawn darkest and brightest: two, or two for each channel. By default they suit the part."""


class PreviewLimits(Model):
    limits: list[float]
    """The values to draw darkest and brightest, for each channel in turn."""


@router.get("/{id}/preview.png", response_class=Response, responses={200: {"content": {"image/png": {}}}})
def preview_cube(
    context: Context, owner: Owner, id: str, query: Annotated[PictureQuery, Query()]
) -> Response:
    record = context.stores.cubes.get(owner, id)
    task = Preview(
        record=record, bands=query.indices(record), size=query.size, window=query.window, limits=query.limits
    )
    return MadeFile(context, task, "image/png", _CACHED)


@router.get("/{id}/preview-limits")
async def get_preview_limits(
    response: Response, context: Context, owner: Owner, id: str, query: Annotated[ChannelsQuery, Query()]
) -> PreviewLimits:
    """The `limits` that suit the whole cube. With them, previews of different windows agree."""
    record = await run_in_threadpool(context.stores.cubes.get, owner, id)
    limits = await context.pool.call(FindPreviewLimits(record=record, bands=query.indices(record)))
    response.headers.update(_CACHED)
    return PreviewLimits(limits=limits)
