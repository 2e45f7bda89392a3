import json
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from redis import RedisError
from starlette.concurrency import run_in_threadpool

from spectralift.errors import InvalidInput, SpectraliftError
from spectralift.reconstruction.options import OTHER_CUBES
from spectralift.store.errors import Conflict, NotFound, QueueFull, StorageFull
from spectralift.store.jobs import StoredJob
from spectralift.store.records import JobRecord
from spectralift_service import housekeeping
from spectralift_service.bodies import Upload, is_multipart, parse_json, read_json, receive, scratch
from spectralift_service.built_in import provide_pair, stored_pair
from spectralift_service.context import Context, IdempotencyKey, Owner, Parts
from spectralift_service.downloads import BINARY
from spectralift_service.openapi import form_body, json_body, takes
from spectralift_service.problems import TooLarge, documented, problem_response
from spectralift_service.routes.cubes import PARTS, store_upload
from spectralift_service.routes.jobs import download_result
from spectralift_service.schemas import (
    LONGEST_WAIT,
    CubeUploadQuery,
    ReconstructionOptions,
    ReconstructionQuery,
    ReconstructionRequest,
    ResultQuery,
    TrainingQuery,
    TrainingRequest,
    UploadQuery,
)
from spectralift_service.submissions import Submit

_RESULT = BINARY[200] | {"description": "The file that `result` asked for."}
router = APIRouter(
    tags=["jobs"], responses={200: _RESULT} | documented(Conflict, TooLarge, QueueFull, StorageFull)
)
_RESULT_WAIT = 60
_FORM_FILES = (*PARTS, *OTHER_CUBES)


async def _once(
    context: Parts, owner: str, key: str | None, body: TrainingRequest | ReconstructionRequest
) -> StoredJob:
    """Submit, or give the job that this idempotency key has made already."""
    stores, task = context.stores, Submit(owner=owner, id="", request=body)

    def run() -> tuple[str, StoredJob | None]:
        id = stores.tickets.id_for(owner, "job", key, json.dumps(body.model_dump(), sort_keys=True))
        job = stores.jobs.find(id) if key else None
        return id, job or (task.replace(id=id).run(stores) if task.is_light else None)

    id, job = await run_in_threadpool(run)
    return job or await context.pool.call(task.replace(id=id))


async def _answer(context: Parts, job: StoredJob, query: TrainingQuery | ReconstructionQuery) -> Response:
    """The job, or its result if that was asked for and it ends within the wait."""
    if wait := _RESULT_WAIT if query.result and query.wait is None else query.wait:
        with suppress(RedisError):  # the job has been accepted, and the client must learn of it
            job = await context.watcher.wait(job.owner, job.id, min(wait, LONGEST_WAIT))
    headers = {"location": f"/v1/jobs/{job.id}"}
    if not (query.result and job.ended):
        record = job.model_dump_json(include=set(JobRecord.model_fields))
        return Response(record, 202, headers, "application/json")
    asked = ResultQuery(format=query.result)
    try:
        response = await run_in_threadpool(download_result, context, job.owner, job.id, asked)
    except SpectraliftError as error:
        response = problem_response(error)
    response.headers.update(headers)
    return response


@router.post(
    "/trainings", status_code=202, response_model=JobRecord, openapi_extra=takes(json_body(TrainingRequest))
)
async def start_training(
    request: Request,
    context: Context,
    owner: Owner,
    query: Annotated[TrainingQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Learn a dictionary pair from uploaded cubes, or for a sensor alone."""
    body = TrainingRequest.parse(await read_json(request))
    return await _answer(context, await _once(context, owner, idempotency_key, body), query)


@router.post(
    "/reconstructions",
    status_code=202,
    response_model=JobRecord,
    openapi_extra=takes(json_body(ReconstructionRequest) | form_body(PARTS, ReconstructionOptions)),
)
async def start_reconstruction(
    request: Request,
    context: Context,
    owner: Owner,
    query: Annotated[ReconstructionQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Turn a few-band cube into a many-band one: a stored cube as JSON, or a new file as a form.

    The query's read options are for the form's file: `curl -F file=@scene.tif -F dictionary=NAME URL`.
    """
    reading = CubeUploadQuery(**{name: getattr(query, name) for name in UploadQuery.model_fields})
    if is_multipart(request):
        return await _answer(
            context, await _from_form(request, context, owner, reading, idempotency_key), query
        )
    if reading != CubeUploadQuery():
        raise InvalidInput(
            "With a JSON body, every option but `wait` and `result` goes in the body.", "invalid_parameter"
        )
    body = ReconstructionRequest.parse(await read_json(request))
    await provide_pair(context, owner, body.dictionary)
    return await _answer(context, await _once(context, owner, idempotency_key, body), query)


async def _from_form(
    request: Request, context: Parts, owner: str, query: CubeUploadQuery, key: str | None
) -> StoredJob:
    stores = context.stores
    if not key:
        await run_in_threadpool(stores.jobs.require_place, owner)
    async with scratch(context, owner) as room:
        upload = await receive(request, room, _FORM_FILES)
        # `bands` is both a read option and a cut of the result. In the form it is the second.
        names = [name for name in upload.fields if name not in UploadQuery.model_fields or name == "bands"]
        fields: dict[str, Any] = {name: upload.fields.pop(name) for name in names}
        if "params" in fields:
            fields["params"] = parse_json(fields["params"], "params")
        options = ReconstructionOptions.parse(fields)
        await provide_pair(context, owner, options.dictionary)
        if options.dictionary and not key:
            await run_in_threadpool(stored_pair, stores, owner, options.dictionary)
        files = {
            name: (
                Upload({"file": upload.files.pop(name)}, {"file": upload.filenames[name]}),
                CubeUploadQuery(),
            )
            for name in OTHER_CUBES
            if name in upload.files
        } | {"cube": (upload, query)}
        ids: dict[str, str] = {}
        try:
            for name, file in files.items():
                ids[name] = (await store_upload(context, owner, key and f"form {name} {key}", *file)).id
            return await _once(context, owner, key, ReconstructionRequest.parse(dict(options) | ids))
        except (InvalidInput, NotFound, QueueFull, StorageFull) as error:
            # A refused request leaves nothing behind. After a conflict, the cubes are the first request's.
            for id in ids.values() if error.code != "idempotency_conflict" else ():
                with suppress(Conflict):
                    await run_in_threadpool(housekeeping.delete, context, stores.cubes, owner, id)
            raise
