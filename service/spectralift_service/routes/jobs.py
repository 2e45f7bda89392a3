from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.sse import EventSourceResponse
from redis import RedisError
from starlette.concurrency import run_in_threadpool

from spectralift.errors import InvalidInput
from spectralift.reconstruction.outputs import BY_OPTION
from spectralift.store.errors import Conflict, NotFound, StorageFull
from spectralift.store.index import JobQuery
from spectralift.store.records import JobRecord, Page, ReconstructionResult, TrainingResult
from spectralift_service.context import Context, Owner, Parts
from spectralift_service.downloads import BINARY, MadeFile, cube_response
from spectralift_service.filenames import attachment
from spectralift_service.problems import documented
from spectralift_service.routes.dictionaries import download_dictionary
from spectralift_service.schemas import LONGEST_WAIT, DownloadQuery, ResultQuery
from spectralift_service.tasks import PackTogether

router = APIRouter(prefix="/jobs", tags=["jobs"])
Wait = Annotated[
    float,
    Query(
        ge=0,
        allow_inf_nan=False,
        description=f"Seconds to hold the call until the job ends, up to {LONGEST_WAIT}.",
    ),
]
_FILE = BINARY | documented(Conflict, StorageFull)


@router.get("", response_model=Page[JobRecord])
def list_jobs(context: Context, owner: Owner, query: Annotated[JobQuery, Query()]) -> object:
    return dict(context.stores.jobs.page(owner, query))


@router.get("/{id}")
async def get_job(context: Context, owner: Owner, id: str, wait: Wait = 0) -> JobRecord:
    return await context.watcher.wait(owner, id, min(wait, LONGEST_WAIT))


@router.delete("/{id}", status_code=204, responses=documented(Conflict))
def delete_job(context: Context, owner: Owner, id: str) -> None:
    """Forget a job that has ended. What it made stays."""
    context.stores.jobs.delete(owner, id)


@router.post("/{id}/cancel")
def cancel_job(context: Context, owner: Owner, id: str) -> JobRecord:
    """Stop a job. One that has ended, or is publishing its result, stays as it is."""
    jobs = context.stores.jobs
    jobs.cancel(jobs.get(owner, id).id)
    return jobs.get(owner, id)


@router.get("/{id}/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
async def follow_job(context: Context, owner: Owner, id: str) -> Response:
    """Server-sent events. Each holds the whole job as JSON, and the stream ends when the job does."""
    await run_in_threadpool(context.stores.jobs.get, owner, id)
    headers = {"cache-control": "no-cache", "x-accel-buffering": "no"}
    return EventSourceResponse(_events(context, owner, id), headers=headers)


async def _events(context: Parts, owner: str, id: str) -> AsyncIterator[str]:
    last = None
    with suppress(NotFound, RedisError):
        async with aclosing(context.watcher.follow(owner, id)) as changes:
            async for job in changes:
                # A comment keeps an idle connection open through proxies.
                yield (
                    ":\n\n"
                    if job == last
                    else f"data: {job.model_dump_json(include=set(JobRecord.model_fields))}\n\n"
                )
                last = job


@router.get("/{id}/result", response_class=Response, responses=_FILE)
def download_result(
    context: Context, owner: Owner, id: str, query: Annotated[ResultQuery, Query()]
) -> Response:
    """A reconstruction's cube, or a training's `.npz`."""
    result = _result(context, owner, id)
    if isinstance(result, TrainingResult):
        return download_dictionary(context, owner, result.dictionary)
    return cube_response(
        context, context.stores.cubes.get(owner, result.cube), DownloadQuery.parse(dict(query))
    )


def _add_download(option: str, names: list[str]) -> None:
    """The route for an option's several outputs, as one file."""

    def download(context: Context, owner: Owner, id: str) -> Response:
        ids = dict(_result(context, owner, id))
        if not all(map(ids.get, names)):
            raise InvalidInput(
                f'This job kept no {option}. Submit a reconstruction with "{option}": true.', f"no_{option}"
            )
        records = {name: context.stores.cubes.get(owner, ids[name]) for name in names}
        task = PackTogether(record=records[names[0]], records=records)
        return MadeFile(context, task, "application/octet-stream", attachment(None, f"{id}-{option}", ".npz"))

    told = f"An `.npz` of the cubes {' and '.join(names)}."
    router.get(
        f"/{{id}}/{option}",
        name=f"download_{option}",
        description=told,
        response_class=Response,
        responses=_FILE,
    )(download)


for _option, _names in BY_OPTION.items():
    if len(_names) > 1:
        _add_download(_option, _names)


def _result(context: Parts, owner: str, id: str) -> TrainingResult | ReconstructionResult:
    job = context.stores.jobs.get(owner, id)
    if job.result:
        return job.result
    if job.ended:
        reason = job.error.detail if job.error else "It was cancelled."
        raise Conflict(f"The job has no result. {reason}", f"job_{job.state}")
    raise Conflict(f"The job is {job.state}. Wait for it with GET /v1/jobs/{id}?wait=60.", "not_ready")
