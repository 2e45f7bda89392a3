"""Reading a file at an address, whole or by ranges. Each request and each redirect is checked first."""

import io
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import httpx

from spectralift.cubes.scratch import Claim
from spectralift.errors import InvalidInput, SpectraliftError
from spectralift.settings import Settings
from spectralift.store.objects import signed_url
from spectralift_service.addresses import Address, allowed, client_options
from spectralift_service.problems import TooLarge

_REDIRECTS = 5
_SILENCE_SECONDS = 30
_LEAST_RANGE = 32 << 10
_CLAIM_BYTES = 4 << 20


def connection() -> httpx.Client:
    # What is decoded on arrival could be far larger than what was announced.
    return httpx.Client(headers={"accept-encoding": "identity"}, **client_options(_SILENCE_SECONDS))


class RemoteFile(io.RawIOBase):
    def __init__(self, http: httpx.Client, settings: Settings, url: str) -> None:
        self._http, self._settings, self._url, self._origin = (
            http,
            settings,
            url,
            allowed(settings, url).origin,
        )
        self._position = self._size = self._fetched = self._start = 0
        self._bytes, self._etag = b"", None
        self.failure: SpectraliftError | None = None
        """What went wrong in a read. GDAL would not pass it on."""

    def save(self, path: Path) -> list[Claim]:
        """Fetch the whole file. Its room is held for as long as the claims are."""
        with self._get() as response, path.open("wb") as file:
            self._check_size(claimed := int(response.headers.get("content-length", 0)))
            claims = [Claim(claimed)]
            for chunk in self._chunks(response):
                if file.tell() + len(chunk) > claimed:
                    claims.append(Claim(more := max(len(chunk), _CLAIM_BYTES)))
                    claimed += more
                file.write(chunk)
        return claims

    def head(self) -> bytes | None:
        """The file's first bytes, if its server sends ranges. Call it before any read."""
        return self._bytes if self._fetch(0, _LEAST_RANGE) else None

    def readinto(self, buffer: Any) -> int:
        start, stop = self._position, min(self._position + len(buffer), self._size)
        if stop <= start or self.failure:
            return 0
        try:
            at_hand = self._start <= start and stop <= self._start + len(self._bytes)
            if not (at_hand or self._fetch(start, max(stop, start + _LEAST_RANGE))):
                raise self._refusal("changed the file while it was read, or stopped sending ranges")
        except SpectraliftError as error:
            self.failure = error
            return 0
        buffer[: stop - start] = self._bytes[start - self._start : stop - self._start]
        self._position = stop
        return stop - start

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def _fetch(self, start: int, stop: int) -> bool:
        with self._get(range=f"bytes={start}-{stop - 1}") as response:
            told = re.fullmatch(rf"bytes {start}-\d+/(\d{{1,18}})", response.headers.get("content-range", ""))
            etag = response.headers.get("etag")
            if not told or (self._size and (etag, int(told[1])) != (self._etag, self._size)):
                return False
            self._etag, self._size, received = etag, int(told[1]), bytearray()
            for chunk in self._chunks(response):
                received += chunk
                if len(received) > stop - start:
                    return False
        self._start, self._bytes = start, bytes(received)
        return len(received) == min(stop, self._size) - start

    def _chunks(self, response: httpx.Response) -> Iterator[bytes]:
        for chunk in response.iter_raw():
            self._fetched += len(chunk)
            self._check_size(self._fetched)
            yield chunk

    def _check_size(self, size: int) -> None:
        if size > (most := self._settings.max_upload_bytes):
            raise TooLarge(f"The file is past the limit of {most:,} bytes. Cut the cube into parts.")

    @contextmanager
    def _get(self, **headers: str) -> Iterator[httpx.Response]:
        url = self._url
        if url.startswith("s3://"):
            key = "/".join(Address.parse(url).segments)
            url = signed_url(self._origin, key, self._settings.s3_instance_role)
        try:
            request = self._http.build_request("GET", url, headers=headers)
            for _ in range(_REDIRECTS + 1):
                with closing(self._http.send(request, stream=True)) as response:
                    if response.next_request is None:
                        if not response.is_success:
                            raise self._refusal(f"answered with the status {response.status_code}")
                        yield response
                        return
                allowed(self._settings, (request := response.next_request).url)
            raise self._refusal(f"redirected more than {_REDIRECTS} times")
        except (httpx.HTTPError, httpx.InvalidURL) as error:  # whose words may hold the address
            raise self._refusal(f"did not send the file ({type(error).__name__})") from None

    def _refusal(self, what: str) -> InvalidInput:
        return InvalidInput(f"The server of {self._origin} {what}.", "address_failed", "url")
