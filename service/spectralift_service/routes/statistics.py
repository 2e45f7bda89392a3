"""The mean and spread of the spectra in regions of a stored cube."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from spectralift.analysis.regions import Statistics, StatisticsOptions
from spectralift_service.bodies import read_json
from spectralift_service.context import Context, Owner, Parts
from spectralift_service.filenames import attachment, without_suffix
from spectralift_service.openapi import json_body, takes
from spectralift_service.schemas import Reference
from spectralift_service.tasks import DescribeRegions

router = APIRouter(prefix="/cubes", tags=["cubes"])
_ANSWERS: dict[int | str, dict[str, Any]] = {200: {"model": Statistics, "content": {"text/csv": {}}}}


class StatisticsRequest(StatisticsOptions):
    labels: Reference | None = None
    """The id of a cube with one band of whole numbers. Each value but 0 is a region."""
    format: Literal["json", "csv"] = "json"


@router.get("/{id}/statistics", response_class=Response, responses=_ANSWERS)
async def get_statistics(
    context: Context, owner: Owner, id: str, query: Annotated[StatisticsRequest, Query()]
) -> Response:
    """Each band's mean, standard deviation and range in a window, in polygons, or under each label."""
    return await _answer(context, owner, id, query)


@router.post(
    "/{id}/statistics",
    response_class=Response,
    responses=_ANSWERS,
    openapi_extra=takes(json_body(StatisticsRequest)),
)
async def post_statistics(request: Request, context: Context, owner: Owner, id: str) -> Response:
    """The same, for polygons that are too long for a query."""
    return await _answer(context, owner, id, StatisticsRequest.parse(await read_json(request)))


async def _answer(context: Parts, owner: str, id: str, asked: StatisticsRequest) -> Response:
    record = await run_in_threadpool(context.stores.cubes.get, owner, id)
    labels = await run_in_threadpool(context.stores.cubes.get, owner, asked.labels) if asked.labels else None
    options = StatisticsOptions(**{name: getattr(asked, name) for name in StatisticsOptions.model_fields})
    task = DescribeRegions(record=record, labels=labels, options=options, as_csv=asked.format == "csv")
    text = await context.pool.call(task)
    if asked.format == "json":
        return Response(text, media_type="application/json")
    headers = attachment(without_suffix(record.filename or ""), record.id, "-statistics.csv")
    return Response(text, media_type="text/csv", headers=headers)
