"""Short-lived entries in Redis: idempotency keys and download links."""

import secrets
from hashlib import sha256
from typing import Any, Literal

from redis import Redis

from spectralift.errors import InvalidInput
from spectralift.store.errors import NotFound
from spectralift.store.queue import redis_key
from spectralift.store.records import new_id

KEY_SECONDS = 24 * 3600
LINK_SECONDS = 600
LinkKind = Literal["link", "map"]
_LIVES = {"link": LINK_SECONDS, "map": 7 * KEY_SECONDS}


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()


class Tickets:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    def id_for(self, owner: str, kind: str, key: str | None, *request: object) -> str:
        """The id for what a request creates: the same again for the same request and idempotency key."""
        if key is None:
            return new_id()
        name, fingerprint = redis_key("idempotency", _digest(owner, kind, key)), _digest(*request)
        pipe = (
            self._redis.pipeline().set(name, f"{new_id()} {fingerprint}", nx=True, ex=KEY_SECONDS).get(name)
        )
        id, first = pipe.execute()[1].decode().split()
        if first != fingerprint:
            raise InvalidInput(
                "This Idempotency-Key was used for another request. Give each request its own.",
                "idempotency_conflict",
            )
        # What was made under this id may have been deleted since, and is now made again.
        self._redis.delete(redis_key("deleted", id))
        return id

    def link(self, owner: str, cube: str, kind: LinkKind = "link") -> str:
        """A token that stands in for the owner's key in downloads of one cube, or in its map tiles."""
        token = secrets.token_urlsafe(32)
        self._redis.set(redis_key(kind, _digest(token)), f"{owner} {cube}", ex=_LIVES[kind])
        return token

    def follow(self, token: str, kind: LinkKind = "link") -> tuple[str, str]:
        """A token's owner and cube."""
        if found := self._redis.get(redis_key(kind, _digest(token))):
            owner, cube = found.decode().split()
            return owner, cube
        raise NotFound("This link has expired. Ask for a new one.", "link_expired")
