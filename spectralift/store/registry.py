"""The registry of dictionary pairs. A stored pair never changes, and `name@version` never moves."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from io import BytesIO

from spectralift.pairs.pair import Pair, PairRecord
from spectralift.store.catalog import Catalog
from spectralift.store.errors import NotFound
from spectralift.store.records import FORMAT_VERSION, DictionaryRecord, Origin


class Registry(Catalog[DictionaryRecord]):
    kind = "dictionary"
    model = DictionaryRecord

    def resolve(self, owner: str, reference: str) -> DictionaryRecord:
        """The pair with an id, the newest with a name, or `name@version`."""
        if record := self.find(owner, reference):
            return record
        name, pinned, version = reference.partition("@")
        numbered = re.fullmatch("[0-9]{1,9}", version)
        versions = ([int(version)] if numbered else []) if pinned else self._versions(owner, name)
        if record := next(self._existing(owner, name, versions), None):
            return record
        raise NotFound(
            "There is no such dictionary. Give an id, a name or name@version from GET /v1/dictionaries.",
            "dictionary_not_found",
        )

    def named(self, owner: str, name: str) -> Iterator[DictionaryRecord]:
        """The versions of a name that still exist, newest first."""
        return self._existing(owner, name, self._versions(owner, name))

    def _existing(self, owner: str, name: str, versions: Sequence[int]) -> Iterator[DictionaryRecord]:
        for version in versions:
            with suppress(NotFound):
                # A pair that was deleted and imported again has its old id, and may have a later version.
                if (record := self.get(owner, self._holder(owner, name, version))).version == version:
                    yield record

    def file(self, id: str) -> bytes:
        """The `.npz` of a pair whose record the caller has got."""
        return self.objects.get(f"data/{id}/pair.npz")

    def load(self, id: str) -> Pair:
        return Pair.load(BytesIO(self.file(id)))

    def add(
        self,
        owner: str,
        id: str,
        pair: Pair,
        name: str | None = None,
        job: str | None = None,
        cubes: Sequence[str] = (),
        names: Mapping[str, str] | None = None,
        origin: Origin = "uploaded",
    ) -> DictionaryRecord:
        """Store a pair. Calling again with the same id, as a retry does, makes no second version."""
        if earlier := self.find(owner, id):
            return earlier
        name, packed = name or _describe(pair.record), BytesIO()
        pair.save(packed)
        # A training has held its room since it was submitted.
        with self.writing(owner, id, job, size=0 if job else packed.tell()):
            self.objects.create(f"data/{id}/pair.npz", packed.getvalue())
            version = self._claim(owner, name, id)
            return self.publish(
                DictionaryRecord(
                    **dict(pair.record) | {"format_version": FORMAT_VERSION},
                    id=id,
                    owner=owner,
                    job=job,
                    origin="made" if job else origin,
                    name=name,
                    version=version,
                    cubes=tuple(cubes),
                    names={cube: names[cube] for cube in cubes if cube in names} if names else {},
                )
            )

    def _claim(self, owner: str, name: str, id: str) -> int:
        """Take a name's next version. The claim outlives the pair, so that its number is not used again."""
        number = max(self._versions(owner, name), default=1)
        while not self.objects.create(f"{_claims(owner, name)}/{number}", id.encode()):
            if self._holder(owner, name, number) == id:
                break
            number += 1
        return number

    def _versions(self, owner: str, name: str) -> list[int]:
        return sorted(map(int, filter(str.isdigit, self.objects.names(_claims(owner, name)))), reverse=True)

    def _holder(self, owner: str, name: str, version: int) -> str:
        return self.objects.get(f"{_claims(owner, name)}/{version}").decode(errors="replace")


def _describe(pair: PairRecord) -> str:
    """A name for a pair that was given none, such as `sentinel-2a-to-173-bands` or `8-to-31-bands`."""
    built_in = re.fullmatch(r"[a-z0-9-]{1,40}", pair.sensor or "")
    return f"{pair.sensor if built_in else pair.low.bands}-to-{pair.high.bands}-bands"


def _claims(owner: str, name: str) -> str:
    # The hash keeps a user's text out of paths.
    return f"names/{owner}/{sha256(name.encode()).hexdigest()}"
