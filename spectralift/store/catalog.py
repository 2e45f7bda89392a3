"""Records in the object store, and the order of writes that makes them safe against a crash.

pending/<kind>.<owner>.<id>.<job>    written first and removed last: it leads a sweep to leftovers
data/<id>/…                          the contents
records/<kind>/<owner>/<id>.json     written once the contents are whole: the thing now exists
index/<kind>/<owner>/…               the labels of many records, so that a new process need not read them all
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, ClassVar, TypeVar

from pydantic_core import from_json, to_json

from spectralift.errors import SpectraliftError
from spectralift.store.errors import NotFound, StorageFull, Unreadable
from spectralift.store.index import Index, Label, searchable
from spectralift.store.objects import Objects
from spectralift.store.records import FORMAT_VERSION, Asset, id_prefix, is_id, new_id, origin_of

A = TypeVar("A", bound=Asset)
_LABELS_WORTH_SAVING = 500
_RECENT_SECONDS = (600, 86400)


class Catalog(Index[A]):
    kind: ClassVar[str]
    model: type[A]

    def __init__(self, objects: Objects, claim: Callable[[str], Any] | None = None) -> None:
        """`claim` holds room for an owner."""
        super().__init__()
        self.objects, self._claim_for = objects, claim
        self._saved: dict[str, set[str]] = {}

    def find(self, owner: str, id: str) -> A | None:
        text = self._read(owner, [id])[0] if is_id(id) else None
        found = None if text is None else self._parse(text)
        if isinstance(found, Unreadable):
            raise found
        return found

    def get(self, owner: str, id: str) -> A:
        if record := self.find(owner, id):
            return record
        raise self.missing()

    def missing(self) -> NotFound:
        return NotFound(f"There is no such {self.kind}. It may have been deleted.", f"{self.kind}_not_found")

    def exists(self, owner: str, id: str) -> bool:
        """Whether there is a record, even one that cannot be read."""
        return is_id(id) and self._read(owner, [id])[0] is not None

    def everything(self) -> list[tuple[str, str]]:
        """Each record's owner and id."""
        return [(owner, id) for owner in self.owners() for id in self._ids(owner)]

    def owners(self) -> list[str]:
        return self.objects.folders(f"records/{self.kind}")

    def stored_bytes(self, owner: str) -> int:
        if owner not in self._saved:
            self.refresh(owner)
        return sum(label.size or 0 for label in self._measured(owner).values())

    def refresh(self, owner: str) -> None:
        """Update the labels, starting from those saved in the store, and save them if many changed."""
        folder = f"index/{self.kind}/{owner}"
        older = self.objects.names(folder)
        if owner not in self._saved:
            saved = {}
            with suppress(NotFound, ValueError, TypeError):  # they are learned again from the records
                rows = from_json(self.objects.get(f"{folder}/{max(older)}"))
                saved = {id: Label(*label) for id, *label in rows}
            self._labels[owner].update(saved)
            self._saved[owner] = set(saved)
        labels = self._measured(owner)
        if len(self._saved[owner].symmetric_difference(labels)) >= _LABELS_WORTH_SAVING:
            self.objects.create(f"{folder}/{new_id()}", to_json([(id, *row) for id, row in labels.items()]))
            self._saved[owner] = set(labels)
            for name in older:
                self.objects.delete(f"{folder}/{name}")

    def begin(self, owner: str, id: str, job: str | None = None) -> None:
        """Announce that contents will be written."""
        self.objects.create(self._marker(owner, id, job), b"")

    @contextmanager
    def writing(self, owner: str, id: str, job: str | None = None, size: int = 0) -> Iterator[None]:
        """Claim `size` bytes and `begin`. The contents are cleared at once if the block fails."""
        with ExitStack() as stack:
            if size and self._claim_for:
                stack.enter_context(self._claim_for(owner)).resize(size)
            self.begin(owner, id, job)
            try:
                yield
            except Exception:
                with suppress(SpectraliftError):
                    self.settle(owner, id, job)
                raise

    def publish(self, record: A) -> A:
        """Make a thing visible, once: a second call gives the first one's record."""
        record = record.model_copy(update={"stored_bytes": self.objects.size(f"data/{record.id}")})
        written = self.objects.create(self._key(record.owner, record.id), record.model_dump_json().encode())
        self.objects.delete(self._marker(record.owner, record.id, record.job))
        return record if written else self.get(record.owner, record.id)

    def delete(self, owner: str, id: str) -> None:
        with suppress(StorageFull):  # deleting is what makes room
            self.begin(owner, id)
        self.objects.delete(self._key(owner, id))
        self.settle(owner, id)

    def settle(self, owner: str, id: str, job: str | None = None) -> None:
        """End a write or a deletion: contents stay only if they have a record."""
        if not self.exists(owner, id):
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

    def _measured(self, owner: str) -> dict[str, Label]:
        """All labels, with the sizes that release 0.1 did not record."""
        labels = self.labels(owner)
        for id in [id for id, label in labels.items() if label.size is None]:
            labels[id] = self._labels[owner][id] = labels[id]._replace(size=self.objects.size(f"data/{id}"))
        return labels

    def _ids(self, owner: str, before: str | None = None) -> Iterator[str]:
        """S3 lists slowly, from any id to the last. So it is asked for recent ids before older ones."""
        end = time.time() if before is None else int(before[:14], 16) / 1e6
        spans = _RECENT_SECONDS if self.objects.remote else ()
        for after in (*(id_prefix(end - span) for span in spans), ""):
            names = self.objects.names(f"records/{self.kind}/{owner}", after, before)
            yield from (name[:-5] for name in sorted(names, reverse=True) if name[32:] == ".json")
            before = after

    def _read(self, owner: str, ids: Sequence[str]) -> list[bytes | None]:
        return self.objects.get_many([self._key(owner, id) for id in ids])

    def _parse(self, text: bytes) -> A | Unreadable:
        try:
            fields = from_json(text)
            if fields["format_version"] <= FORMAT_VERSION:
                return self.model.model_validate(fields)
        except (ValueError, KeyError, TypeError):
            return Unreadable(
                f"This {self.kind}'s record is damaged. Restore it from a backup, or delete it."
            )
        return Unreadable(f"A later release of Spectralift stored this {self.kind}. Upgrade.", "newer_format")

    def _label(self, fields: dict[str, Any]) -> Label:
        name = f"{fields['name']}@{fields['version']}" if fields.get("name") else fields.get("filename") or ""
        origin = fields.get("origin") or origin_of(fields)
        kind = "table" if fields.get("table") else "image"
        return Label(searchable(name), kind, origin, size=fields.get("stored_bytes"))

    def _key(self, owner: str, id: str) -> str:
        return f"records/{self.kind}/{owner}/{id}.json"

    def _marker(self, owner: str, id: str, job: str | None) -> str:
        return f"pending/{self.kind}.{owner}.{id}.{job or 'none'}"
