"""One owner's share of the queue and the store."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from spectralift.models import Model
from spectralift.settings import Settings
from spectralift.store.catalog import Catalog
from spectralift.store.errors import StorageFull
from spectralift.store.jobs import Jobs, StoredJob
from spectralift.store.objects import Objects
from spectralift.store.records import Use


class Quotas:
    def __init__(
        self, settings: Settings, jobs: Jobs, objects: Objects, catalogs: Sequence[Catalog[Any]]
    ) -> None:
        self._settings, self._jobs, self._objects, self._catalogs = settings, jobs, objects, catalogs
        self._counts: dict[str, tuple[int, float]] = {}
        self._admission: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def job_use(self, owner: str) -> Use:
        most = self._settings.max_queued_jobs
        return Use(
            used=self._jobs.load_of(owner).jobs, limit=min(most, self._settings.max_owner_jobs or most)
        )

    def byte_use(self, owner: str, exact: bool = True) -> Use:
        """What an owner stores or has been promised. Their share of the disk moves with what others leave."""
        stored, (_, promised, all_promised) = self._stored(owner, exact), self._jobs.load_of(owner)
        limits, room = [self._settings.max_owner_bytes], self._objects.room()
        if room is not None:
            left = stored + max(0, room + promised - all_promised)
            limits.append(int(left * (self._settings.owner_disk_share or 1)))
        return Use(used=stored + promised, limit=min((n for n in limits if n is not None), default=None))

    def require_room(self, owner: str, size: int) -> None:
        """Refuse bytes that would take an owner past their limit."""
        if not (
            self._settings.max_owner_bytes or (self._settings.owner_disk_share and not self._objects.remote)
        ):
            return
        use = self.byte_use(owner, exact=False)
        if use.limit is not None and use.used + size > use.limit / 2:
            use = self.byte_use(owner)
        if use.limit is not None and use.used + size > use.limit:
            raise StorageFull(
                f"This needs {size / 1e6:,.1f} MB, but your cubes, pairs and unfinished jobs take "
                f"{use.used / 1e6:,.1f} of the {use.limit / 1e6:,.1f} MB that one owner may have. "
                "Delete cubes that you no longer need, or ask for a window or fewer bands.",
                "owner_storage_full",
            )

    def admit(self, job: StoredJob, step: str, work: Model) -> StoredJob:
        """Submit a job if its result fits beside those that are already promised."""
        with self._admission[job.owner]:
            self._jobs.require_place(job.owner)
            self._objects.require_room(job.size + self._jobs.load_of(job.owner).all_bytes)
            self.require_room(job.owner, job.size)
            return self._jobs.submit(job, step, work)

    def _stored(self, owner: str, exact: bool) -> int:
        """A count that need not be exact is kept for 20 times as long as it took, which bounds its cost."""
        started = time.monotonic()
        stored, good_until = self._counts.get(owner, (0, 0.0))
        if exact or started > good_until:
            stored = sum(catalog.stored_bytes(owner) for catalog in self._catalogs)
            self._counts[owner] = stored, started + min(5, 20 * (time.monotonic() - started))
        return stored
