"""What every request passes before its body is read: its id, Host and Origin, key, and size limit."""

import asyncio
import logging
import re
import secrets
import time

from prometheus_client import Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spectralift.serving import logs
from spectralift.serving.keys import Keyring
from spectralift.settings import Settings, is_loopback, listed
from spectralift_service.problems import Forbidden, TooLarge, Unauthorised, problem_response

log = logging.getLogger(__name__)
_NEEDS_KEY = ("/v1", "/metrics")
_DROPPED = 499
"""What the log gives as the status of a request whose client left first, as nginx does."""
_PROBES = ("/healthz", "/readyz")


class Guard:
    """Also turns every error into a problem document, and logs and times each request."""

    def __init__(self, app: ASGIApp, settings: Settings, timer: Histogram) -> None:
        self._app, self._timer, self._keys = app, timer, Keyring(settings)
        self._limit = settings.max_upload_bytes
        self._allowed = {_host_name(name) for name in listed(settings.allowed_hosts)}
        self._origins = set(settings.origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, started, status = Headers(scope=scope), time.perf_counter(), 0
        given = headers.get("x-request-id", "")
        id = given if re.fullmatch(r"[\w.-]{1,64}", given, re.ASCII) else secrets.token_hex(8)
        logs.request_id.set(id)
        logs.owner.set(None)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(
                    {"x-request-id": id, "x-content-type-options": "nosniff"}
                )
            await send(message)

        try:
            self._check_site(headers)
            if scope["path"].startswith(_NEEDS_KEY):
                scope["state"]["owner"] = owner = self._owner(headers)
                logs.owner.set(owner)
            self._check_size(int(headers.get("content-length", 0)))
            if scope["method"] == "GET":
                await self._until_dropped(scope, self._limited(receive), send_marked)
            else:
                await self._app(scope, self._limited(receive), send_marked)
        except Exception as error:
            if status:
                raise
            await problem_response(error)(scope, receive, send_marked)
        finally:
            self._record(scope, int(status) or _DROPPED, time.perf_counter() - started)

    async def _until_dropped(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Cancel a request that changes nothing when its client leaves, since nobody needs its answer."""
        answered = False

        async def departure() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            # The server also reports a departure once the answer is complete.
            if not answered:
                answering.cancel()

        async def silence() -> Message:
            return await asyncio.Future()

        async def send_noted(message: Message) -> None:
            nonlocal answered
            answered = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        answering = asyncio.ensure_future(self._app(scope, silence, send_noted))
        leaving = asyncio.create_task(departure())
        try:
            await answering
        except asyncio.CancelledError:
            if not leaving.done():
                raise
        finally:
            leaving.cancel()

    def _check_site(self, headers: Headers) -> None:
        """Keep other sites' pages out: DNS rebinding shows in Host, and a cross-site request in Origin."""
        host, origin = headers.get("host", ""), headers.get("origin")
        name = _host_name(host)
        # Clients that hold a key may know the service by any name, unless the operator lists the names.
        if (self._keys.keyless or self._allowed) and not (is_loopback(name) or name in self._allowed):
            raise Forbidden(
                "This Host is not the service's. Use localhost, or list it in SPECTRALIFT_ALLOWED_HOSTS.",
                "foreign_host",
            )
        if origin is not None and not self._origins & {origin, "*"}:
            site = origin.partition("://")[2]
            if site.lower() != host.lower() and _host_name(site) not in self._allowed:
                raise Forbidden(
                    "Pages from this origin may not call. List it in SPECTRALIFT_ALLOWED_ORIGINS.",
                    "foreign_origin",
                )

    def _owner(self, headers: Headers) -> str:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if owner := self._keys.owner(key.strip() if scheme.lower() == "bearer" else ""):
            return owner
        raise Unauthorised("The key is missing or wrong. Send it as `Authorization: Bearer KEY`.")

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise TooLarge(f"The body is past the limit of {self._limit:,} bytes. Cut the cube into parts.")

    def _limited(self, receive: Receive) -> Receive:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return counted

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # Only a route's name makes a label: paths and methods are the client's to invent.
        self._timer.labels(getattr(scope.get("route"), "name", "none"), status).observe(seconds)
        fields = {
            "method": scope["method"],
            "path": scope["path"],
            "status": status,
            "seconds": round(seconds, 4),
        }
        level = logging.DEBUG if scope["path"] in _PROBES else logging.INFO
        log.log(level, "request", extra={"fields": fields})


def _host_name(authority: str) -> str:
    return re.sub(r":[0-9]*$", "", authority).strip("[]").lower()
