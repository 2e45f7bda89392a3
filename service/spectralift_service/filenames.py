"""The names that downloads and made cubes get."""

import re
from pathlib import PurePosixPath
from urllib.parse import quote


def without_suffix(filename: str) -> str:
    """Dots inside a name, as in `scene.v2-result`, do not start a suffix."""
    return re.sub(r"\.[A-Za-z0-9]{1,5}$", "", PurePosixPath(filename).name)


def harmless(name: str | None, fallback: str) -> str:
    """A user's name with only those characters that are safe in a header and in a path."""
    return re.sub(r"[^\w.@+-]+", "_", name or "").strip("._")[:100] or fallback


def attachment(name: str | None, fallback: str, suffix: str) -> dict[str, str]:
    """A header that offers a file name."""
    stem = harmless(name, fallback)
    plain, full = (stem if stem.isascii() else fallback) + suffix, quote(stem + suffix)
    return {"content-disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{full}"}
