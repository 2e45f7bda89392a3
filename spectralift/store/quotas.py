"""One owner's share of the queue and the store."""

import threading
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
        self._admission: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def job_use(self, owner: str) -> Use:
        most = self._settings.max_queued_jobs
        return Use(
            used=len(self._jobs.active_of(owner)), limit=min(most, self._settings.max_owner_jobs or most)
        )

    def byte_use(self, owner: str) -> Use:
        """What an owner stores or has been promised. Their share of the disk moves with what others leave."""
        stored = sum(catalog.stored_bytes(owner) for catalog in self._catalogs)
        promised = sum(self._jobs.active_of(owner).values())
        limits, room = [self._settings.max_owner_bytes], self._objects.room()
        if room is not None:
            left = stored + max(0, room + promised - sum(self._jobs.active().values()))
            limits.append(int(left * (self._settings.owner_disk_share or 1)))
        return Use(used=stored + promised, limit=min((n for n in limits if n is not None), default=None))

    def require_room(self, owner: str, size: int) -> None:
        """Refuse bytes that would take an owner past their limit."""
        if not (
            self._settings.max_owner_bytes or (self._settings.owner_disk_share and not self._objects.remote)
        ):
            return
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
            self._objects.require_room(job.size + sum(self._jobs.active().values()))
            self.require_room(job.owner, job.size)
            return self._jobs.submit(job, step, work)
