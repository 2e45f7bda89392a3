"""What routes share, as FastAPI dependencies."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.security import HTTPBearer

from spectralift.settings import Settings
from spectralift.store.stores import Stores
from spectralift_service.pool import ParserPool
from spectralift_service.watcher import Watcher

# The guard checks the key. This only tells OpenAPI about it.
BEARER = Depends(HTTPBearer(auto_error=False, description="Not needed on loopback when no key is set."))


@dataclass(frozen=True)
class Parts:
    settings: Settings
    stores: Stores
    pool: ParserPool
    watcher: Watcher

    @property
    def ballast(self) -> Path:
        return self.settings.data_dir / "reserve"

    @property
    def scratch(self) -> Path:
        return self.settings.data_dir / "scratch"

    @property
    def exports(self) -> Path:
        return self.stores.exports


async def _parts(request: Request) -> Parts:
    return request.state.parts


async def _owner(request: Request) -> str:
    return request.state.owner


Context = Annotated[Parts, Depends(_parts)]
Owner = Annotated[str, Depends(_owner)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        max_length=255, description="Sending a request again with the same key creates nothing new, for 24 h."
    ),
]
