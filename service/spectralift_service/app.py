"""Put the API together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from spectralift.errors import InvalidInput
from spectralift.settings import Settings
from spectralift.store.errors import NotFound, Unavailable
from spectralift.store.stores import Stores
from spectralift_service.context import BEARER, Parts
from spectralift_service.guard import Guard
from spectralift_service.housekeeping import keep_house
from spectralift_service.openapi import add_schemas
from spectralift_service.pool import ParserPool
from spectralift_service.problems import Forbidden, Unauthorised, documented, problem_response
from spectralift_service.queries import refuse_unknown_parameters
from spectralift_service.routes import (
    cubes,
    dictionaries,
    examples,
    jobs,
    operations,
    page,
    previews,
    reference,
    statistics,
    submissions,
    suggestions,
    tiles,
)
from spectralift_service.watcher import Watcher
from spectralift_service.webhooks import call_webhooks

_DESCRIPTION = """Train a dictionary pair once, then turn few-band cubes into many-band cubes.

1. Upload hyperspectral examples to `POST /v1/cubes`.
2. Train a pair for your sensor with `POST /v1/trainings`.
3. Send a few-band file to `POST /v1/reconstructions?wait=60&result=tif`. If the job outlasts the wait,
   follow it on `GET /v1/jobs/{id}?wait=60`, and download `GET /v1/jobs/{id}/result`.

Errors are RFC 9457 problem documents with a stable `code`."""
_EXPOSED = (
    "Accept-Ranges",
    "Content-Disposition",
    "Content-Range",
    "ETag",
    "Location",
    "Retry-After",
    "WWW-Authenticate",
    "X-Request-ID",
)
"""The headers that a page on another origin may read."""


def create_app(settings: Settings) -> FastAPI:
    stores, metrics = Stores(settings), CollectorRegistry()
    metrics.register(operations.JobCollector(stores.jobs))
    ProcessCollector(registry=metrics)
    timer = Histogram("spectralift_request_seconds", "Time to answer.", ["route", "status"], registry=metrics)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        parts = Parts(settings, stores, ParserPool(settings), Watcher(stores))
        chores = [
            *map(asyncio.create_task, (parts.watcher.listen(), keep_house(parts), call_webhooks(stores)))
        ]
        yield {"parts": parts, "metrics": metrics}
        for chore in chores:
            chore.cancel()
        await asyncio.gather(parts.pool.close(), *chores, return_exceptions=True)

    async def answer(request: Request, error: Exception) -> Response:
        return problem_response(error)

    app = FastAPIOffline(
        title="Spectralift",
        version=version("spectralift"),
        description=_DESCRIPTION,
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers={HTTPException: answer, RequestValidationError: answer},
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_middleware(Guard, settings=settings, timer=timer)
    if settings.origins:  # outside the guard, so that a page can read the guard's refusals too
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=("GET", "POST", "DELETE"),
            allow_headers=("*",),
            expose_headers=_EXPOSED,
            allow_private_network=True,
        )
    errors = documented(Unauthorised, Forbidden, NotFound, InvalidInput, Unavailable)
    checks = [BEARER, Depends(refuse_unknown_parameters)]
    of_cubes = (cubes, previews, statistics, suggestions, tiles)
    for resource in (*of_cubes, submissions, jobs, dictionaries, reference, examples):
        app.include_router(resource.router, prefix="/v1", dependencies=checks, responses=errors)
    for links in (cubes.links, tiles.links):
        app.include_router(links, responses=documented(Forbidden, NotFound, InvalidInput, Unavailable))
    app.include_router(operations.router)
    page.mount(app)
    add_schemas(app)
    return app
