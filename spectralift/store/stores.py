"""Everything that the service keeps, opened from its settings."""

import os
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

from redis import Redis

from spectralift.errors import InvalidInput
from spectralift.settings import Settings
from spectralift.store import disk
from spectralift.store.cubes import Cubes
from spectralift.store.errors import Unavailable
from spectralift.store.jobs import Jobs
from spectralift.store.objects import Objects, open_objects
from spectralift.store.quotas import Quotas
from spectralift.store.registry import Registry
from spectralift.store.tickets import Tickets

OLDEST_REDIS = (6, 2)
"""What RQ needs. Valkey began at 7.2."""
_LONGEST_SOCKET_PATH = 100


def queue_socket(data_dir: Path) -> Path:
    """Where the private queue server listens. The system limits a socket's path to about 100 bytes."""
    socket = data_dir / "queue" / "valkey.sock"
    if len(bytes(socket)) <= _LONGEST_SOCKET_PATH:
        return socket
    name = f"spectralift-{os.getuid()}-{sha256(bytes(data_dir)).hexdigest()[:16]}"
    # TMPDIR may be deep too, and may differ between the processes that have to meet here.
    folder = Path("/tmp", name)
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise InvalidInput(f"{folder} belongs to another user. Choose a data folder with a shorter path.")
    return folder / "valkey.sock"


def is_too_old(version: str, least: tuple[int, int] = OLDEST_REDIS) -> bool:
    return tuple(int(part) for part in version.split(".")[:2]) < least


def redis_url(settings: Settings) -> str:
    if settings.redis_url:
        return settings.redis_url.get_secret_value()
    return f"unix://{quote(str(queue_socket(settings.data_dir)))}"


class Stores:
    """Each part opens on first use, so that a worker's parent can fork before it touches the object store."""

    def __init__(self, settings: Settings, **redis_options: Any) -> None:
        self.settings = settings
        self.exports = settings.data_dir / "exports"
        disk.caches.add(self.exports)
        try:
            self.redis = Redis.from_url(
                redis_url(settings), protocol=2, socket_timeout=5, socket_connect_timeout=2, **redis_options
            )
        except ValueError:
            raise InvalidInput("SPECTRALIFT_REDIS_URL is a redis://, rediss:// or unix:// address.") from None
        self.jobs = Jobs(self.redis, settings)
        self.tickets = Tickets(self.redis)

    @cached_property
    def objects(self) -> Objects:
        return open_objects(self.settings)

    @cached_property
    def cubes(self) -> Cubes:
        return Cubes(self.objects, lambda owner: self.quotas.claim(owner))

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.objects, lambda owner: self.quotas.claim(owner))

    @cached_property
    def quotas(self) -> Quotas:
        return Quotas(self.settings, self.redis, self.jobs, self.objects, (self.cubes, self.registry))

    def check_queue_server(self) -> None:
        version = str(self.redis.info("server")["redis_version"])
        if is_too_old(version):
            raise Unavailable(
                f"The queue server is Redis {version}, and Spectralift needs Redis 6.2 or later, or Valkey. "
                "Upgrade it, or unset SPECTRALIFT_REDIS_URL so that `spectralift serve` runs its own.",
                "queue_too_old",
            )
