"""The object store: S3 or a folder. An object appears whole or not at all, and never changes.

A process that has used obstore must not fork: the child's first call hangs.
"""

import logging
import mmap
import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
import obstore
from numpy.typing import NDArray
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, S3Store

from spectralift.errors import InvalidInput
from spectralift.settings import Settings
from spectralift.staging import staged
from spectralift.store.disk import FULL_DISK, clear_abandoned, require_room, scratch_folder
from spectralift.store.errors import NotFound, StorageFull, Unavailable

log = logging.getLogger(__name__)
Shape = tuple[int, int, int]
Names = list[str]
Texts = list[bytes | None]
_PARALLEL_READS = 16


# obstore keeps S3's own code only in its message.
_S3_REFUSALS = {
    "NoSuchBucket": (
        "bucket_missing",
        "The store's bucket does not exist. Create it, or correct SPECTRALIFT_STORAGE_URL.",
    ),
    "403 Forbidden": (
        "storage_forbidden",
        "The store refuses the service's credentials (403). "
        "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and the bucket's policy.",
    ),
}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        refusal = next((told for sign, told in _S3_REFUSALS.items() if sign in str(error)), None)
        if isinstance(error, FileNotFoundError) and not refusal:
            raise NotFound("The data is no longer in the store.") from error
        if isinstance(error, OSError) and error.errno in FULL_DISK:
            raise StorageFull("The store's disk is full. Delete cubes that you no longer need.") from error
        log.warning("the store failed: %s", error)
        if refusal:
            raise Unavailable(refusal[1], refusal[0]) from error
        cause = (
            f"cannot be used: {error.strerror}"
            if isinstance(error, OSError) and error.strerror
            else "does not answer"
        )
        raise Unavailable(f"The store {cause}. Try again shortly.", "storage_unavailable") from error


class Objects:
    remote = True

    def __init__(self, store: S3Store | LocalStore, patient: S3Store | LocalStore) -> None:
        """`patient` is the same store, with time for the upload of a large object."""
        self._store, self._patient = store, patient

    def get(self, key: str) -> bytes:
        with _translated():
            return bytes(self._store.get(key).bytes())

    def get_many(self, keys: Sequence[str]) -> Texts:
        """None for an object that is not there."""
        if len(keys) < 2 or not self.remote:
            return [self._find(key) for key in keys]
        with ThreadPoolExecutor(_PARALLEL_READS) as threads:
            return [*threads.map(self._find, keys)]

    def _find(self, key: str) -> bytes | None:
        try:
            return self.get(key)
        except NotFound:
            return None

    def create(self, key: str, data: bytes) -> bool:
        """Write an object unless the key is taken, and tell whether it was written."""
        with _translated():
            try:
                (self._patient if len(data) > 1 << 20 else self._store).put(key, data, mode="create")
            except AlreadyExistsError:
                return False
        return True

    def list(self, prefix: str) -> dict[str, float]:
        """The names under a prefix, each with the Unix time of its writing."""
        with _translated():
            found = self._store.list(prefix).collect()
        return {entry["path"][len(prefix) + 1 :]: entry["last_modified"].timestamp() for entry in found}

    def names(self, prefix: str, after: str = "", before: str | None = None) -> Names:
        """The names under a prefix that sort between two others, in any order."""
        with _translated():
            pages = self._store.list(prefix, offset=f"{prefix}/{after}" if after else None, chunk_size=1000)
            names = (entry["path"][len(prefix) + 1 :] for entry in chain.from_iterable(pages))
            return [name for name in names if before is None or name < before]

    def folders(self, prefix: str) -> Names:
        with _translated():
            found = self._store.list_with_delimiter(prefix)["common_prefixes"]
        return [path.rstrip("/").rpartition("/")[2] for path in found]

    def size(self, prefix: str) -> int:
        """The bytes of all objects under a prefix."""
        with _translated():
            return sum(entry["size"] for entry in self._store.list(prefix).collect())

    def delete(self, key: str) -> None:
        with suppress(NotFound), _translated():
            self._store.delete(key)

    def delete_under(self, prefix: str) -> None:
        for name in self.list(prefix):
            self.delete(f"{prefix}/{name}")

    def put_array(self, key: str, array: NDArray[Any]) -> None:
        """Store a contiguous array's bytes. A retry may store the same bytes again."""
        with _translated():
            # An interrupted multipart upload would leave parts that no listing shows.
            self._patient.put(key, array.reshape(-1).view(np.uint8).data, use_multipart=False)

    def view(self, key: str, start: int, stop: int) -> memoryview:
        with _translated():
            return memoryview(self._store.get_range(key, start=start, end=stop))

    def window(
        self, key: str, shape: Shape, dtype: np.dtype[Any], rows: range, columns: range
    ) -> NDArray[Any]:
        """Part of a stored array. Both ranges rise and are not empty."""
        pixel = shape[2] * dtype.itemsize
        line = shape[1] * pixel
        if rows.step == 1 and 2 * (columns.stop - columns.start) > shape[1]:
            lines = np.frombuffer(self.view(key, rows.start * line, rows.stop * line), dtype)
            return lines.reshape(len(rows), *shape[1:])[:, columns.start : columns.stop : columns.step]
        starts = [row * line + columns.start * pixel for row in rows]
        lengths = [(columns[-1] + 1 - columns.start) * pixel] * len(rows)
        with _translated():
            parts: Any = self._store.get_ranges(key, starts=starts, lengths=lengths)
        return np.stack([np.frombuffer(part, dtype).reshape(-1, shape[2])[:: columns.step] for part in parts])

    def folder(self) -> Path | None:
        """Where the store lies, if on a disk whose room is known."""
        return None

    def require_room(self, size: int) -> None:
        """Raise `StorageFull` if the store is known to lack room for this many bytes."""

    def clear_abandoned(self) -> None:
        """Remove the half-written objects of dead processes."""

    def check(self) -> None:
        """Raise unless the store takes a write."""
        self.require_room(1)
        self.create("probe", b"probe")
        self.delete("probe")


class Folder(Objects):
    """A local store that maps arrays into memory, so that kernels and sockets read them without a copy.

    It does without obstore, which does not sync files, and hides those that a crash leaves unfinished.
    Writing through a map would save a copy, but its page faults cost more.
    """

    remote = False

    def __init__(self, root: Path, create: bool = True) -> None:
        self._root, self._staging = root, root / "staging"
        if create:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            (root / "records").mkdir(exist_ok=True)

    def require_folder(self) -> None:
        """A mount that drops leaves an empty folder, or none. That must not pass for an empty store."""
        if not (self._root / "records").is_dir():
            raise Unavailable(
                "The store's folder is missing or empty. Its disk may not be mounted.", "storage_unavailable"
            )

    @contextmanager
    def _checked(self) -> Iterator[None]:
        """A file counts as absent only while the folder is there."""
        try:
            with _translated():
                yield
        except NotFound:
            self.require_folder()
            raise

    def _entries(self, prefix: str) -> Iterator[tuple[str, os.stat_result]]:
        for name in self.names(prefix):
            with suppress(NotFound), self._checked():
                yield name, (self._root / prefix / name).stat()

    def get(self, key: str) -> bytes:
        with self._checked(), open(f"{self._root}/{key}", "rb", buffering=0) as file:  # noqa: PTH123  (3× quicker)
            return file.read()

    def names(self, prefix: str, after: str = "", before: str | None = None) -> Names:
        with suppress(NotFound), self._checked():
            found = os.listdir(f"{self._root}/{prefix}")  # noqa: PTH208
            return [name for name in found if after < name and (before is None or name < before)]
        return []

    def folders(self, prefix: str) -> Names:
        return self.names(prefix)

    def list(self, prefix: str) -> dict[str, float]:
        return {name: status.st_mtime for name, status in self._entries(prefix)}

    def size(self, prefix: str) -> int:
        return sum(status.st_size for _, status in self._entries(prefix))

    def create(self, key: str, data: bytes | memoryview) -> bool:
        self.require_folder()
        try:
            with _translated():
                for parent in reversed(Path(key).parents[:-1]):  # never the root itself
                    (self._root / parent).mkdir(exist_ok=True)
                try:
                    with staged(self._root / key, once=True, drafts=scratch_folder(self._staging)) as draft:
                        draft.write_bytes(data)
                except FileExistsError:
                    (self._root / key).stat()  # or else something other than the object was in the way
                    return False
        except NotFound:  # the store went away, or a sweep took the folder, in the middle of the write
            raise Unavailable(
                "The store's folder changed during a write. Try again.", "storage_unavailable"
            ) from None
        return True

    def delete(self, key: str) -> None:
        with suppress(NotFound), self._checked():
            (self._root / key).unlink()

    def delete_under(self, prefix: str) -> None:
        shutil.rmtree(self._root / prefix, ignore_errors=True)

    def put_array(self, key: str, array: NDArray[Any]) -> None:
        self.require_room(array.nbytes)
        self.create(key, array.reshape(-1).view(np.uint8).data)

    def _mapped(self, key: str, start: int = 0, size: int = 0, flags: int = 0) -> mmap.mmap:
        with self._checked(), (self._root / key).open("rb") as file:
            return mmap.mmap(file.fileno(), size, mmap.MAP_SHARED | flags, mmap.PROT_READ, offset=start)

    def view(self, key: str, start: int, stop: int) -> memoryview:
        skip = start % mmap.ALLOCATIONGRANULARITY
        # Reading the pages now spares the event loop that sends them a wait for the disk.
        pages = self._mapped(key, start - skip, stop - start + skip, getattr(mmap, "MAP_POPULATE", 0))
        return memoryview(pages)[skip:]

    def window(
        self, key: str, shape: Shape, dtype: np.dtype[Any], rows: range, columns: range
    ) -> NDArray[Any]:
        array = np.frombuffer(pages := self._mapped(key), dtype).reshape(shape)
        line, pixel = array.strides[:2]
        width = (columns[-1] + 1 - columns.start) * pixel
        if line > max(2 * width, 16 * mmap.PAGESIZE):
            # The system would otherwise read ahead through the rest of each row.
            for start in (row * line + columns.start * pixel for row in rows):
                pages.madvise(
                    mmap.MADV_WILLNEED, start - start % mmap.PAGESIZE, width + start % mmap.PAGESIZE
                )
        return array[rows.start : rows.stop : rows.step, columns.start : columns.stop : columns.step]

    def folder(self) -> Path:
        self.require_folder()
        return self._root

    def require_room(self, size: int) -> None:
        self.require_folder()
        with self._checked():
            require_room(self._root, size)

    def clear_abandoned(self) -> None:
        clear_abandoned(self._staging)


def open_objects(settings: Settings, create: bool = False) -> Objects:
    """The store that the settings name. Nothing is sent to it yet. Only start-up may `create` it."""
    url = settings.storage_url or str(settings.data_dir / "store")
    if url.startswith("s3://"):
        return Objects(*(_bucket(url, settings.s3_instance_role, silence) for silence in ("8s", "300s")))
    if url.startswith("file://"):
        url = unquote(urlsplit(url).path)
    elif "://" in url:
        raise InvalidInput("SPECTRALIFT_STORAGE_URL is s3://bucket/prefix, file:///folder or a path.")
    root = Path(url).expanduser().resolve()
    if create:
        _create_once(root, settings.data_dir / "store-path")
    return Folder(root, create=False)


def _create_once(root: Path, memory: Path) -> None:
    """Make a store, unless the data folder remembers one there, whose disk may not be mounted yet."""
    with _translated():
        if not (memory.exists() and memory.read_bytes() == bytes(root)):
            Folder(root)
            memory.write_bytes(bytes(root))
        elif not (root / "records").is_dir():
            log.warning(
                "the store %s is missing: mount it, or delete %s and restart to begin a new one", root, memory
            )


def signed_url(bucket: str, key: str, instance_role: bool) -> str:
    """An HTTP address of an object in `s3://bucket`. With no credentials, that of a public object."""
    # obstore would ask the instance's metadata for credentials that it is not given.
    public = not (os.environ.get("AWS_ACCESS_KEY_ID") or instance_role)
    stand_ins: dict[str, Any] = {"access_key_id": "none", "secret_access_key": "none"} if public else {}
    try:
        store = S3Store.from_url(bucket, client_options={"allow_http": True}, **stand_ins)
        url = obstore.sign(store, "GET", key, timedelta(minutes=10))
    except (BaseError, ValueError):
        raise InvalidInput(
            "The service cannot sign this S3 address. Its key or the service's credentials are wrong.",
            "invalid_address",
            "url",
        ) from None
    return url.partition("?")[0] if public else url


def _bucket(url: str, instance_role: bool, silence: str) -> S3Store:
    if not (os.environ.get("AWS_ACCESS_KEY_ID") or instance_role):
        raise InvalidInput(
            "An s3:// store needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "or SPECTRALIFT_S3_INSTANCE_ROLE=true to use the machine's role."
        )
    return S3Store.from_url(
        url,
        # Plain HTTP is used only if the operator's endpoint says so. The timeout covers a whole strip.
        client_options={
            "allow_http": True,
            "connect_timeout": "2s",
            "read_timeout": silence,
            "timeout": "300s",
        },
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
    )
