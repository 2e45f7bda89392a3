"""Which of a folder's results an earlier run of the same command made, so that the next run can go on."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from pydantic_core import to_json

from spectralift.files import envi_files
from spectralift.files.finding import beside
from spectralift.files.reading import sidecars_of


def stamp(path: Path, moving: bool = False) -> str:
    """What changes when a folder, or a file or what is read with it, is changed, replaced or renamed.

    A rename leaves a file's size and time of writing, but not its `ctime`. That is left out for a file which
    is `moving`, so that it is known again in another folder.
    """
    parts = [part for part in envi_files(path) if part]
    if path.is_file() and not moving:
        parts += [*sidecars_of(path).values(), *beside(path)]
    files = sorted(file for part in parts for file in (part.rglob("*") if part.is_dir() else [part]))
    found = [(file.name, file.stat()) for file in files if file.is_file()]
    return digest(
        [(name, each.st_size, each.st_mtime_ns, moving or each.st_ctime_ns) for name, each in found]
    )


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


class Journal:
    """A line for each piece of work, under a digest of all that its files depend on.

    The line is written before the files are moved into place, so a kill at any moment leaves none that is
    unknown. The journal is in the cache folder, and results lie alone in theirs.
    """

    def __init__(self, folder: Path) -> None:
        self._path = user_cache_path("spectralift") / "folders" / f"{digest(folder.resolve())}.jsonl"
        self._entries: dict[str, dict[str, Any]] = {}
        with suppress(OSError), self._path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # A power cut can leave half a line.
                    entry = json.loads(line)
                    self._entries[entry["work"]] = entry

    def made(self, work: str, files: Sequence[Path]) -> list[Path]:
        """Those of the files that this work wrote, and that have not changed since."""
        stamps = zip(files, self._entries.get(work, {}).get("stamps", ()), strict=False)
        return [file for file, then in stamps if file.exists() and stamp(file, moving=True) == then]

    def outcome(self, work: str) -> dict[str, Any]:
        return self._entries.get(work, {}).get("outcome", {})

    def add(self, work: str, files: Sequence[Path], outcome: dict[str, Any]) -> None:
        entry = {"work": work, "stamps": [stamp(file, moving=True) for file in files], "outcome": outcome}
        # Without a journal the work is still done. It can then be resumed only on request.
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as lines:
                lines.write(b"\n" + to_json(entry))
