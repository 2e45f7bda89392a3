"""The addresses that the operator lets the service reach. A message names at most an address's host."""

import re
from functools import cache
from ssl import SSLContext
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from spectralift.errors import InvalidInput
from spectralift.settings import Settings, listed

if TYPE_CHECKING:
    import httpx


class Address(NamedTuple):
    origin: str
    """The scheme, host and port."""
    segments: tuple[str, ...]

    @classmethod
    def parse(cls, url: "str | httpx.URL", field: str = "url") -> "Address":
        """With the parser that also sends the request, so that the two cannot read it differently."""
        import httpx  # which takes 0.1 s of the API's start

        try:
            if bucket := re.fullmatch(r"s3://([\w.-]+)(/.*)?", str(url)):
                # A key is taken as it stands: `%` and `?` mean nothing in it.
                origin, segments = f"s3://{bucket[1]}", (bucket[2] or "").split("/")
            else:
                parsed = httpx.URL(url)
                if parsed.scheme not in ("http", "https") or not parsed.host:
                    raise ValueError
                origin = f"{parsed.scheme}://{parsed.netloc.decode()}"
                segments = [*map(unquote, parsed.raw_path.decode().partition("?")[0].split("/"))]
        except (httpx.InvalidURL, ValueError):
            raise InvalidInput(
                "An address starts with https://, http:// or s3://, and a host.", "invalid_address", field
            ) from None
        # Servers differ in how often they decode a path, and in what they take for a separator.
        if any(part.strip() == ".." for each in segments for part in re.split(r"[/\\;]", unquote(each))):
            raise InvalidInput("An address cannot have `..` in its path.", "invalid_address", field)
        return cls(origin, tuple(segments[1 : -1 if segments[-1] == "" else None]))

    @property
    def name(self) -> str:
        return self.segments[-1][-255:] if self.segments else ""

    def lies_under(self, prefix: "Address") -> bool:
        return self.origin == prefix.origin and self.segments[: len(prefix.segments)] == prefix.segments


def allowed(settings: Settings, url: "str | httpx.URL", field: str = "url") -> Address:
    """Refuse an address under none of the operator's prefixes, or in the store, which holds others' data."""
    address, store = Address.parse(url, field), settings.storage_url or ""
    if not any(address.lies_under(Address.parse(prefix)) for prefix in listed(settings.allowed_urls)) or (
        store.startswith("s3://") and address.lies_under(Address.parse(store))
    ):
        raise InvalidInput(
            f"The service may not reach this address on {address.origin[:300]}. Its operator lists the "
            "prefixes that it may reach in SPECTRALIFT_ALLOWED_URLS.",
            "address_not_allowed",
            field,
        )
    return address


def client_options(seconds: float) -> dict[str, Any]:
    """For an httpx client. A proxy from the environment cannot reach this machine's loopback."""
    direct = dict.fromkeys(("all://127.0.0.1", "all://localhost", "all://[::1]"))
    return {"verify": _certificates(), "timeout": seconds, "mounts": direct, "follow_redirects": False}


@cache
def _certificates() -> SSLContext:
    import httpx

    return httpx.create_ssl_context()
