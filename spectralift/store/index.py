"""Lists of an owner's records, with search and filters.

A search would have to read every record. So a process remembers a short label for each record that can no
longer change, and reads only those that match. Labels never decide what exists: the ids come from the store.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar
from unicodedata import normalize

from pydantic import BeforeValidator, Field
from pydantic_core import from_json

from spectralift.models import Model
from spectralift.store.errors import Unreadable
from spectralift.store.records import Kind, Origin, Page, Record, State

R = TypeVar("R", bound=Record)
_SHORTEST_ID_SEARCH = 8
_LARGEST_BATCH = 1000


class Label(NamedTuple):
    """What a query can ask about a record."""

    name: str
    """As `searchable` gives it."""
    kind: str | None = None
    origin: str | None = None
    state: str | None = None
    size: int | None = None


def searchable(text: str) -> str:
    """Without case, and with one spelling of accents: macOS sends file names with theirs decomposed."""
    return normalize("NFKC", text).casefold()


class Query(Model):
    search: str = Field("", max_length=255)
    """Words that must all occur in the name, in any case; or the first eight or more digits of an id."""
    limit: int = Field(100, ge=1, le=1000)
    """The most items on a page."""
    cursor: str | None = Field(None, pattern="^[0-9a-f]{32}$")
    """The `next` of the page before."""

    @cached_property
    def _words(self) -> list[str]:
        return searchable(self.search).split()

    def accepts(self, id: str, label: Label) -> bool:
        for word in self._words:
            if word not in label.name and not (len(word) >= _SHORTEST_ID_SEARCH and id.startswith(word)):
                return False
        return True


class AssetQuery(Query):
    origin: Origin | None = None
    """`uploaded` by a client, or `made` by the service."""

    def accepts(self, id: str, label: Label) -> bool:
        return self.origin in (None, label.origin) and super().accepts(id, label)


class CubeQuery(AssetQuery):
    kind: Literal["image", "table"] | None = None

    def accepts(self, id: str, label: Label) -> bool:
        return self.kind in (None, label.kind) and super().accepts(id, label)


def _split(given: Any) -> Any:
    parts = [given] if isinstance(given, str) else given
    return [word.strip() for part in parts for word in part.split(",")]


class JobQuery(Query):
    kind: Kind | None = None
    state: Annotated[tuple[State, ...], BeforeValidator(_split)] = ()
    """One state, or several with commas between them."""

    def accepts(self, id: str, label: Label) -> bool:
        wanted = self.kind in (None, label.kind) and (not self.state or label.state in self.state)
        return wanted and super().accepts(id, label)


class Index(ABC, Generic[R]):
    def __init__(self) -> None:
        self._labels: defaultdict[str, dict[str, Label]] = defaultdict(dict)

    @abstractmethod
    def _ids(self, owner: str, before: str | None = None) -> Iterator[str]:
        """Newest first."""

    @abstractmethod
    def _read(self, owner: str, ids: Sequence[str]) -> Sequence[bytes | None]:
        """The records' JSON, with None for one that has been deleted meanwhile."""

    @abstractmethod
    def _parse(self, text: bytes) -> R | Unreadable: ...

    @abstractmethod
    def _label(self, fields: dict[str, Any]) -> Label:
        """From a record's JSON as it is, since validation would take most of a first search's time."""

    def page(self, owner: str, query: Query) -> Page[R]:
        known, items, damaged = self._labels[owner], list[R](), list[str]()
        ids = (id for id in self._ids(owner, query.cursor) if id not in known or query.accepts(id, known[id]))
        for id, text, label in self._records(owner, ids, query.limit + 1):
            if label and not query.accepts(id, label):
                continue
            if isinstance(record := self._parse(text), Unreadable):
                damaged.append(id)
            elif len(items) < query.limit:
                items.append(record)
            else:
                last = items[-1].id
                return Page(items=items, next=last, damaged=[id for id in damaged if id > last])
        return Page(items=items, damaged=damaged)

    def labels(self, owner: str) -> dict[str, Label]:
        """Learn the labels of new records, forget those of deleted ones, and give them all."""
        known, ids = self._labels[owner], set(self._ids(owner))
        for id in set(known) - ids:
            known.pop(id, None)
        for _ in self._records(owner, iter(ids.difference(known)), _LARGEST_BATCH):
            pass
        return dict(known)

    def _records(
        self, owner: str, ids: Iterator[str], count: int
    ) -> Iterator[tuple[str, bytes, Label | None]]:
        """Read `count` records at first, and more at a time if those were not enough."""
        while batch := list(islice(ids, count)):
            for id, text in zip(batch, self._read(owner, batch), strict=True):
                if text is not None:
                    yield id, text, self._remember(owner, id, text)
            count = min(2 * count, _LARGEST_BATCH)

    def _remember(self, owner: str, id: str, text: bytes) -> Label | None:
        try:
            label = self._label(from_json(text))
        except (ValueError, KeyError, TypeError, AttributeError):  # the record is damaged
            return None
        if label.state not in ("queued", "running"):
            self._labels[owner][id] = label
        return label
