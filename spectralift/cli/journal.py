"""Which of a folder's results an earlier run of the same command made, so that the next run can go on."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from pydantic_core import to_json

from spectralift.files import envi_files


def stamp(path: Path | None) -> list[int] | None:
    """What changes when a file, an ENVI pair or a product's folder does; None if there is none."""
    if not (path and path.exists()):
        return None
    files = path.rglob("*") if path.is_dir() else envi_files(path)
    found = [file.stat() for file in files if file and file.is_file()]
    return [sum(each.st_size for each in found), sum(each.st_mtime_ns for each in found)]


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


class Journal:
    """A line before and after each piece of work. It is in the cache folder, so results lie alone in theirs.

    A piece of work is named by a digest of all that its files depend on.
    """

    def __init__(self, folder: Path) -> None:
        self._path = user_cache_path("spectralift") / "folders" / f"{digest(folder.resolve())}.jsonl"
        self._entries: dict[str, dict[str, Any]] = {}
        with suppress(OSError), self._path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # A power cut can leave half a line.
                    entry = json.loads(line)
                    self._entries[entry["work"]] = entry

    def made(self, work: str, files: list[Path]) -> list[Path]:
        """Those of the files that this work wrote, and that have not changed since."""
        entry = self._entries.get(work)
        if not entry:
            return []
        now = [*map(stamp, files)]
        # If the process was killed outright, whatever is new counts: a file appears whole or not at all.
        stamps = zip(files, now, entry["before"], entry["after"] or now, strict=True)
        return [file for file, present, before, after in stamps if present and before != present == after]

    @contextmanager
    def working(self, work: str, files: list[Path]) -> Iterator[dict[str, Any]]:
        """Record what the block writes, and the outcome that it fills in."""
        ours = self.made(work, files)
        entry = {"work": work, "before": [None if file in ours else stamp(file) for file in files]}
        outcome: dict[str, Any] = {}
        self._write(entry | {"after": None})
        try:
            yield outcome
        finally:
            self._write(entry | {"after": [*map(stamp, files)], "outcome": outcome})

    def _write(self, entry: object) -> None:
        # Without a journal the work is still done. It can then be resumed only on request.
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as lines:
                lines.write(b"\n" + to_json(entry))

    def outcome(self, work: str) -> dict[str, Any]:
        return self._entries.get(work, {}).get("outcome") or {}
