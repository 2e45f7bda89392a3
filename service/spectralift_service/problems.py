"""The one table from errors to statuses, and the RFC 9457 document that carries them."""

import logging
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, NamedTuple

from fastapi.exceptions import RequestValidationError
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from spectralift.errors import InvalidInput, SpectraliftError
from spectralift.models import Model
from spectralift.serving.logs import request_id
from spectralift.store.disk import FULL_DISK
from spectralift.store.errors import Conflict, NotFound, QueueFull, StorageFull, Unavailable

log = logging.getLogger(__name__)
MEDIA_TYPE = "application/problem+json"


class Unauthorised(SpectraliftError):
    code = "unauthorized"


class Forbidden(SpectraliftError):
    code = "forbidden"


class TooLarge(SpectraliftError):
    code = "too_large"


STATUSES: dict[type[SpectraliftError], tuple[int, str]] = {
    Unauthorised: (401, "The key is missing or wrong."),
    Forbidden: (403, "The Host or Origin is foreign."),
    NotFound: (404, "There is no such thing, or it is another owner's."),
    Conflict: (409, "The thing is in use or damaged, or the job has no result."),
    TooLarge: (413, "The body is past the size limit."),
    InvalidInput: (422, "A file or parameter is wrong, or past a limit."),
    QueueFull: (429, "The queue is full. See Retry-After."),
    Unavailable: (503, "The queue or the store does not answer. See Retry-After."),
    StorageFull: (507, "The disk has no room for this."),
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "2"}}


_EXAMPLE = {
    "type": "about:blank",
    "title": "Unprocessable Entity",
    "status": 422,
    "code": "invalid_parameter",
    "detail": "sparsity is 9, but with 8 input bands and 1024 atoms it can be at most 8.",
    "request_id": "50f88cb695030300",
}


class Problem(Model, json_schema_extra={"examples": [_EXAMPLE]}):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """The cause and the fix, for people."""
    field: str | None = None
    """The option or request field that would mend it, such as `variable` or `sensor.centres`."""
    choices: tuple[str, ...] = ()
    """The values that this field could take, where they are known."""
    request_id: str | None
    """Finds the request in the service's log."""


class Explanation(NamedTuple):
    status: int
    code: str
    detail: str
    field: str | None = None
    choices: tuple[str, ...] = ()


def explain(error: Exception) -> Explanation:
    """What to tell the user of an error. Nothing of an unexpected error reaches them."""
    if isinstance(error, SpectraliftError):
        statuses = (status for kind, (status, _) in STATUSES.items() if isinstance(error, kind))
        return Explanation(next(statuses, 500), error.code, error.detail, error.field, error.choices)
    if isinstance(error, RequestValidationError):
        faults = [(".".join(map(str, fault["loc"][1:]))[:80], fault["msg"]) for fault in error.errors()[:5]]
        detail = "; ".join(f"{field}: {message}".removeprefix(": ") for field, message in faults)
        return Explanation(422, "invalid_parameter", detail, faults[0][0] or None)
    return Explanation(*_explain_foreign(error))


def _explain_foreign(error: Exception) -> tuple[int, str, str]:
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        return status, status.name.lower(), f"{status.description}. The routes are listed at /docs."
    if isinstance(error, ClientDisconnect):
        return 400, "incomplete_body", "The body stopped arriving before its end. Send it again."
    if isinstance(error, RedisError):
        log.warning("the queue server failed: %s", error)
        return 503, "queue_unavailable", "The queue server does not answer. Try again shortly."
    if isinstance(error, OSError) and error.errno in FULL_DISK:
        return 507, StorageFull.code, "The service's disk is full. Delete cubes that you no longer need."
    log.error("unexpected error", exc_info=error)
    return 500, "internal_error", "Spectralift failed. Its log has the details under this request's id."


def error_for(
    status: int, code: str, detail: str, field: str | None, choices: Sequence[str]
) -> SpectraliftError:
    """The inverse of `explain`, for errors that arose in another process."""
    kinds = (kind for kind, (known, _) in STATUSES.items() if known == status)
    return next(kinds, SpectraliftError)(detail, code, field, choices)


def problem_response(error: Exception) -> Response:
    explained = explain(error)
    status = explained.status
    problem = Problem(title=HTTPStatus(status).phrase, request_id=request_id.get(), **explained._asdict())
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(status)
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def documented(*kinds: type[SpectraliftError]) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's description of these errors."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {STATUSES[kind][0]: {"description": STATUSES[kind][1], "content": content} for kind in kinds}
