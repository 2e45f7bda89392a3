"""Records in the object store, and the order of writes that makes them safe against a crash.

pending/<kind>.<owner>.<id>.<job>    written first and removed last: it leads a sweep to leftovers
data/<id>/…                          the contents
records/<kind>/<owner>/<id>.json     written once the contents are whole: the thing now exists
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import ClassVar, Generic, TypeVar

from pydantic_core import from_json

from spectralift.errors import SpectraliftError
from spectralift.store.errors import Conflict, NotFound
from spectralift.store.objects import Objects
from spectralift.store.records import FORMAT_VERSION, Asset, Page, is_id

A = TypeVar("A", bound=Asset)


class Catalog(Generic[A]):
    kind: ClassVar[str]
    model: type[A]

    def __init__(self, objects: Objects) -> None:
        self.objects = objects

    def find(self, owner: str, id: str) -> A | None:
        if not is_id(id):
            return None
        try:
            fields = from_json(self.objects.get(self._key(owner, id)))
        except NotFound:
            return None
        if fields["format_version"] > FORMAT_VERSION:
            raise Conflict(
                f"A later release of Spectralift stored this {self.kind}. Upgrade.", "newer_format"
            )
        return self.model.model_validate(fields)

    def get(self, owner: str, id: str) -> A:
        if record := self.find(owner, id):
            return record
        raise NotFound(f"There is no such {self.kind}. It may have been deleted.", f"{self.kind}_not_found")

    def page(self, owner: str, limit: int, cursor: str | None) -> Page[A]:
        names = self.objects.list(f"records/{self.kind}/{owner}")
        ids = sorted((name.removesuffix(".json") for name in names), reverse=True)
        ids = [id for id in ids if is_id(id) and (not cursor or id < cursor)]
        records = [record for id in ids[:limit] if (record := self.find(owner, id))]
        return Page(items=records, next=ids[limit - 1] if len(ids) > limit else None)

    def everything(self) -> list[tuple[str, str]]:
        """Each record's owner and id."""
        names = self.objects.list(f"records/{self.kind}")
        return [(owner, id) for owner, _, id in (name.removesuffix(".json").partition("/") for name in names)]

    def begin(self, owner: str, id: str, job: str | None = None) -> None:
        """Announce that contents will be written."""
        self.objects.create(self._marker(owner, id, job), b"")

    @contextmanager
    def writing(self, owner: str, id: str, job: str | None = None) -> Iterator[None]:
        """`begin`, and clear the contents at once if the block fails."""
        self.begin(owner, id, job)
        try:
            yield
        except Exception:
            with suppress(SpectraliftError):
                self.settle(owner, id, job)
            raise

    def publish(self, record: A) -> A:
        """Make a thing visible, once: a second call gives the first one's record."""
        written = self.objects.create(self._key(record.owner, record.id), record.model_dump_json().encode())
        self.objects.delete(self._marker(record.owner, record.id, record.job))
        return record if written else self.get(record.owner, record.id)

    def delete(self, owner: str, id: str) -> None:
        self.begin(owner, id)
        self.objects.delete(self._key(owner, id))
        self.settle(owner, id)

    def settle(self, owner: str, id: str, job: str | None = None) -> None:
        """End a write or a deletion: contents stay only if they have a record."""
        if not self.find(owner, id):
            self.objects.delete_under(f"data/{id}")
        self.objects.delete(self._marker(owner, id, job))

    def sweep(self, idle_seconds: float, is_active: Callable[[str], bool]) -> None:
        """Settle the writes that no job is working on and that have lain untouched."""
        before = time.time() - idle_seconds
        for marker, begun in self.objects.list("pending").items():
            if not marker.startswith(f"{self.kind}.") or begun > before:
                continue
            _, owner, id, job = marker.split(".")
            if job != "none" and is_active(job):
                continue
            if max(self.objects.list(f"data/{id}").values(), default=begun) <= before:
                self.settle(owner, id, job)

    def _key(self, owner: str, id: str) -> str:
        return f"records/{self.kind}/{owner}/{id}.json"

    def _marker(self, owner: str, id: str, job: str | None) -> str:
        return f"pending/{self.kind}.{owner}.{id}.{job or 'none'}"
