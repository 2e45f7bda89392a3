"""One owner's share of the queue and the disk. Room is claimed before it is used.

Claims are kept in Redis, where every process sees them. One that its process no longer renews lapses.
"""

import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Self

from pydantic_core import from_json, to_json
from redis import Redis, RedisError

from spectralift.cubes.scratch import claiming
from spectralift.models import Model
from spectralift.settings import Settings
from spectralift.store import disk
from spectralift.store.catalog import Catalog
from spectralift.store.errors import StorageFull
from spectralift.store.jobs import Jobs, StoredJob
from spectralift.store.objects import Objects
from spectralift.store.queue import redis_key
from spectralift.store.records import Use

_CLAIMS = redis_key("claims")
_LIVE_CLAIMS = """
local live = {}
for _, key in ipairs(redis.call('smembers', KEYS[1])) do
    local held = redis.call('get', key)
    if not held then redis.call('srem', KEYS[1], key) elseif key ~= ARGV[1] then table.insert(live, held) end
end
return live
"""
_TRIFLE = 1e-3
"""A claim of less than this part of the room that is left is not written down, which spares two syncs."""


class Held(NamedTuple):
    owner: str
    scratch: bool
    """Whether the bytes are temporary files, and not bound for the store."""
    written: int = 0
    unwritten: int = 0


class Quotas:
    def __init__(
        self, settings: Settings, redis: Redis, jobs: Jobs, objects: Objects, catalogs: Sequence[Catalog[Any]]
    ) -> None:
        self.settings, self._jobs, self._objects, self._catalogs = settings, jobs, objects, catalogs
        self.redis: Any = redis
        self._counts: dict[str, tuple[int, float]] = {}

    def job_use(self, owner: str) -> Use:
        most = self.settings.max_queued_jobs
        return Use(used=self._jobs.load_of(owner).jobs, limit=min(most, self.settings.max_owner_jobs or most))

    def byte_use(self, owner: str) -> Use:
        """What an owner stores or has been promised. Their share of the disk moves with what others leave."""
        room = disk.room_in(folder) if (folder := self._objects.folder()) else None
        uses = self._uses(Held(owner, False), self._others(owner, "", True), room)
        limits = (use.limit for use in uses if use.limit is not None)
        return Use(used=uses[0].used, limit=min(limits, default=None))

    def claim(self, owner: str, scratch: bool = False) -> "Claim":
        return Claim(self, Held(owner, scratch))

    @contextmanager
    def guarding_scratch(self, owner: str) -> Iterator[None]:
        """Count the temporary files that the library makes in this process as the owner's."""
        with self.claim(owner, scratch=True) as claim, claiming(claim.resize):
            yield

    def admit(self, job: StoredJob, step: str, work: Model, webhook: str | None = None) -> StoredJob:
        """Submit a job if its result fits. From then on the job itself holds the room."""
        self._jobs.require_place(job.owner)
        with self.claim(job.owner) as claim:
            claim.resize(job.size)
            return self._jobs.submit(job, step, work, webhook)

    def promise(self, job: StoredJob, size: int) -> None:
        """Correct the room that a job holds, once its plan tells the size of its result."""
        if size > job.size:
            with self.claim(job.owner) as claim:
                claim.resize(size - job.size)
                self._jobs.resize(job.id, size)

    def require_room(self, wanted: Held, key: str = "", exact: bool = False) -> float:
        """Refuse bytes that do not fit beside all claims but `key`, and give the room that they leave."""
        settings, size = self.settings, wanted.unwritten
        limited = bool(settings.max_owner_bytes or settings.owner_disk_share)
        folder = settings.data_dir if wanted.scratch else self._objects.folder()
        room = disk.require_room(folder, size) + size if folder else None
        try:
            others = self._others(wanted.owner, key, exact if limited else None)
        except RedisError:
            if limited and not wanted.scratch:
                raise
            others = []
        left = float("inf")
        if folder:
            left = disk.require_room(folder, size + sum(h.unwritten for h in self._beside(wanted, others)))
        for use in self._uses(wanted, others, room) if limited else ():
            if use.limit is not None and (left := min(left, use.limit - use.used)) < 0:
                raise StorageFull(
                    f"This needs {size / 1e6:,.1f} MB, but your data, jobs and temporary files take "
                    f"{(use.used - size) / 1e6:,.1f} of the {use.limit / 1e6:,.1f} MB that one owner may "
                    "have. Delete cubes that you no longer need, or ask for a window or fewer bands.",
                    "owner_storage_full",
                )
        return left

    def _others(self, owner: str, key: str, exact: bool | None) -> list[Held]:
        """Claims, jobs and the owner's stored data. Bytes move in this order, so none is missed."""
        claims = [Held(*from_json(held)) for held in self.redis.eval(_LIVE_CLAIMS, 1, _CLAIMS, key)]
        _, written, promised, all_promised = self._jobs.load_of(owner)
        stored = written + (0 if exact is None else self._stored(owner, exact))
        return [*claims, Held(owner, False, stored, promised), Held("", False, 0, all_promised - promised)]

    def _beside(self, wanted: Held, others: list[Held]) -> list[Held]:
        """Those on the same disk."""
        store = self._objects.folder()
        one_disk = store and store.stat().st_dev == self.settings.data_dir.stat().st_dev
        return [held for held in others if one_disk or held.scratch == wanted.scratch]

    def _uses(self, wanted: Held, others: list[Held], room: int | None) -> list[Use]:
        """Against the fixed limit, which temporary files have to themselves, and the share of the disk."""
        beside = self._beside(wanted, others)
        own = [wanted, *(held for held in beside if held.owner == wanted.owner)]
        alike = sum(held.written + held.unwritten for held in own if held.scratch == wanted.scratch)
        uses = [Use(used=alike, limit=self.settings.max_owner_bytes)]
        if room is not None:
            free = max(0, room - sum(held.unwritten for held in beside if held.owner != wanted.owner))
            written = sum(held.written for held in own)
            share = int((written + free) * (self.settings.owner_disk_share or 1))
            uses.append(Use(used=written + sum(held.unwritten for held in own), limit=share))
        return uses

    def _stored(self, owner: str, exact: bool) -> int:
        """A count that need not be exact is kept for 20 times as long as it took, which bounds its cost."""
        started = time.monotonic()
        stored, good_until = self._counts.get(owner, (0, 0.0))
        if exact or started > good_until:
            stored = sum(catalog.stored_bytes(owner) for catalog in self._catalogs)
            self._counts[owner] = stored, started + min(5, 20 * (time.monotonic() - started))
        return stored


class Claim:
    """Room that is held for an owner until the `with` block ends."""

    def __init__(self, quotas: Quotas, held: Held) -> None:
        self._quotas, self._held, self._key = quotas, held, redis_key("claim", secrets.token_hex(8))
        self._size, self._checked_up_to = 0, -1.0
        self._lapse_ms = int(1000 * quotas.settings.leftover_seconds)
        self._ended, self._renewal = threading.Event(), threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        if self._renewal.ident:
            with suppress(RedisError):
                self._quotas.redis.delete(self._key)

    def resize(self, size: int) -> None:
        """Hold `size` bytes in all, or raise `StorageFull`. What was held before counts as written."""
        before = min(size, self._size)
        if size > self._checked_up_to:
            wanted = self._held._replace(written=before, unwritten=size - before)
            left = 0.0
            with suppress(StorageFull):  # the count of stored bytes may be out of date
                left = self._quotas.require_room(wanted, self._key)
            if size >= _TRIFLE * left:
                left = self._write_down(wanted)
            self._checked_up_to = size + _TRIFLE * left
        self._size = size

    def written(self, size: int) -> None:
        """Note that `size` bytes are on the disk, and that no more are to come."""
        self._size = size
        if self._renewal.ident or size > max(self._checked_up_to, 1 << 20):
            with suppress(RedisError), self._quotas.redis.pipeline() as pipe:
                self._put(pipe, self._held._replace(written=size)).execute()

    def _write_down(self, wanted: Held) -> float:
        """Of an owner's simultaneous claims one gets through, and the others are checked again."""
        turn = redis_key("claimed", wanted.owner)

        def attempt(pipe: Any) -> float:
            left = self._quotas.require_room(wanted, self._key, exact=True)
            pipe.multi()
            self._put(pipe.set(turn, self._key, ex=3600), wanted)
            return left

        try:
            return self._quotas.redis.transaction(attempt, turn, value_from_callable=True)
        except RedisError:  # what no quota forbids goes on while the queue server is down
            return self._quotas.require_room(wanted, self._key, exact=True)

    def _put(self, pipe: Any, held: Held) -> Any:
        if not self._renewal.ident:
            self._renewal.start()
        return pipe.set(self._key, to_json(held), px=self._lapse_ms).sadd(_CLAIMS, self._key)

    def _renew(self) -> None:
        while not self._ended.wait(self._lapse_ms / 4000):
            with suppress(RedisError):
                self._quotas.redis.pexpire(self._key, self._lapse_ms)
