"""HTTP with retries. Every POST carries an idempotency key, so that trying it again repeats nothing."""

import time
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import httpx

from spectralift.errors import InvalidInput, SpectraliftError
from spectralift.settings import is_loopback

T = TypeVar("T")
_PASSING = (429, 502, 503, 504)
_LONGEST_PAUSE = 30.0


class ServiceError(SpectraliftError):
    """The service refused a call, did not answer, or ran a job that did not succeed."""

    def __init__(self, detail: str, code: str, status: int | None = None, **mend: Any) -> None:
        """`mend` is `field` and `choices`."""
        super().__init__(detail, code, **mend)
        self.status = status


class Transport:
    def __init__(self, url: str, key: str | None, retries: int) -> None:
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise InvalidInput("A service's address looks like http://127.0.0.1:8000.", "invalid_parameter")
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("A key has only printable ASCII characters.", "invalid_parameter")
        self.url, self.retries = str(base.copy_with(userinfo=b"")).rstrip("/"), retries
        self.http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            # The service converts a large upload, or writes a large export, before it answers.
            timeout=httpx.Timeout(1800, connect=10),
            # A proxy from the environment cannot reach this machine's loopback.
            trust_env=not is_loopback(base.host),
        )

    def json(self, method: str, path: str, **request: Any) -> Any:
        return self.call(method, path, self._parse, **request)

    def call(self, method: str, path: str, read: Callable[[httpx.Response], T], **request: Any) -> T:
        """Send a request and `read` its streamed answer. Its body must be one that can be sent again."""
        headers = request.pop("headers", {})
        if method == "POST":
            headers["Idempotency-Key"] = uuid.uuid4().hex
        for attempt in range(self.retries + 1):
            pause = 0.25 * 2**attempt
            try:
                with self.http.stream(method, path, headers=headers, **request) as response:
                    # A deletion whose answer was lost has left nothing for the next try to delete.
                    if response.is_success or (
                        attempt and method == "DELETE" and response.status_code == 404
                    ):
                        return read(response)
                    failure = self._problem(response)
            except httpx.TransportError as error:
                failure = ServiceError(
                    f"The service at {self.url} does not answer ({error}). Is `spectralift serve` running?",
                    "unreachable",
                )
            else:
                if response.status_code not in _PASSING:
                    break
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, int(asked))
            if attempt < self.retries:
                time.sleep(min(pause, _LONGEST_PAUSE))
        raise failure

    def _parse(self, response: httpx.Response) -> Any:
        response.read()
        try:
            return response.json()
        except ValueError:
            raise self._foreign(response) from None

    def _problem(self, response: httpx.Response) -> ServiceError:
        if not response.headers.get("Content-Type", "").startswith("application/problem+json"):
            return self._foreign(response)
        problem = self._parse(response)
        hint = " The client takes its key from SPECTRALIFT_API_KEY." * (response.status_code == 401)
        return ServiceError(
            problem.get("detail", "") + hint,
            problem.get("code", "error"),
            response.status_code,
            field=problem.get("field"),
            choices=problem.get("choices", ()),
        )

    def _foreign(self, response: httpx.Response) -> ServiceError:
        return ServiceError(
            f"{self.url} answered {response.status_code} {response.reason_phrase}, and not as Spectralift "
            "does. Check the address.",
            "unexpected_answer",
            response.status_code,
        )
