import json
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from spectralift.cubes.options import Area
from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift.store.errors import Conflict, NotFound, QueueFull, StorageFull
from spectralift.store.jobs import StoredJob
from spectralift.store.records import JobRecord
from spectralift_service import housekeeping
from spectralift_service.bodies import is_multipart, parse_json, read_json, receive, scratch
from spectralift_service.built_in import provide_pair, stored_pair
from spectralift_service.context import Context, IdempotencyKey, Owner, Parts
from spectralift_service.openapi import form_body, json_body, takes
from spectralift_service.problems import TooLarge, documented
from spectralift_service.routes.cubes import PARTS, store_upload
from spectralift_service.schemas import (
    ReconstructionOptions,
    ReconstructionRequest,
    TrainingRequest,
    UploadQuery,
)
from spectralift_service.submissions import submit_reconstruction, submit_training
from spectralift_service.tasks import FindWindow

router = APIRouter(tags=["jobs"], responses=documented(TooLarge, QueueFull, StorageFull))


async def _once(
    context: Parts, owner: str, key: str | None, submit: Callable[..., StoredJob], body: Model
) -> StoredJob:
    """Submit, or give the job that this idempotency key has made already."""

    def run() -> StoredJob:
        stores = context.stores
        id = stores.tickets.id_for(owner, "job", key, json.dumps(body.model_dump(), sort_keys=True))
        return (stores.jobs.find(id) if key else None) or submit(stores, owner, id, body)

    return await run_in_threadpool(run)


async def _reconstruct(context: Parts, owner: str, key: str | None, body: ReconstructionRequest) -> StoredJob:
    if body.bounds and body.crs:
        record = await run_in_threadpool(context.stores.cubes.get, owner, body.cube)
        window = await context.pool.call(
            FindWindow(record=record, area=Area(bounds=body.bounds, crs=body.crs))
        )
        body = body.replace(window=window, bounds=None, crs=None)
    return await _once(context, owner, key, submit_reconstruction, body)


def _accepted(response: Response, job: StoredJob) -> StoredJob:
    response.headers["location"] = f"/v1/jobs/{job.id}"
    return job


@router.post("/trainings", status_code=202, openapi_extra=takes(json_body(TrainingRequest)))
async def start_training(
    request: Request,
    response: Response,
    context: Context,
    owner: Owner,
    idempotency_key: IdempotencyKey = None,
) -> JobRecord:
    """Learn a dictionary pair from uploaded cubes, or for a sensor alone."""
    body = TrainingRequest.parse(await read_json(request))
    return _accepted(response, await _once(context, owner, idempotency_key, submit_training, body))


@router.post(
    "/reconstructions",
    status_code=202,
    openapi_extra=takes(json_body(ReconstructionRequest) | form_body(PARTS, ReconstructionOptions)),
)
async def start_reconstruction(
    request: Request,
    response: Response,
    context: Context,
    owner: Owner,
    query: Annotated[UploadQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> JobRecord:
    """Turn a few-band cube into a many-band one: a stored cube as JSON, or a new file as a form.

    The query's options say how to read the form's file: `curl -F file=@scene.tif -F dictionary=NAME URL`.
    """
    if is_multipart(request):
        return _accepted(response, await _from_form(request, context, owner, query, idempotency_key))
    if request.query_params:
        raise InvalidInput("With a JSON body, every option goes in the body.", "invalid_parameter")
    body = ReconstructionRequest.parse(await read_json(request))
    await provide_pair(context, owner, body.dictionary)
    return _accepted(response, await _reconstruct(context, owner, idempotency_key, body))


async def _from_form(
    request: Request, context: Parts, owner: str, query: UploadQuery, key: str | None
) -> StoredJob:
    stores = context.stores
    if not key:
        await run_in_threadpool(stores.jobs.require_place, owner)
    async with scratch(context) as folder:
        upload = await receive(request, folder, PARTS)
        fields: dict[str, Any] = {
            name: upload.fields.pop(name)
            for name in list(upload.fields)
            if name not in UploadQuery.model_fields
        }
        if "bands" in upload.fields:
            fields["bands"] = upload.fields.pop("bands")
        if "params" in fields:
            fields["params"] = parse_json(fields["params"], "params")
        options = ReconstructionOptions.parse(fields)
        await provide_pair(context, owner, options.dictionary)
        if not key:
            await run_in_threadpool(stored_pair, stores, owner, options.dictionary)
        cube = await store_upload(context, owner, key and f"form {key}", upload, query)
    try:
        return await _reconstruct(context, owner, key, ReconstructionRequest(cube=cube.id, **dict(options)))
    except (InvalidInput, NotFound, QueueFull, StorageFull) as error:
        # A refused request leaves nothing behind. After a conflict, the cube is the first request's.
        if error.code != "idempotency_conflict":
            with suppress(Conflict):
                await run_in_threadpool(housekeeping.delete, context, stores.cubes, owner, cube.id)
        raise
