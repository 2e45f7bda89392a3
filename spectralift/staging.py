"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def staged(
    target: Path, *, once: bool = False, drafts: AbstractContextManager[Path] | None = None
) -> Iterator[Path]:
    """A path of the target's name in a hidden folder beside it, or in the temporary folder `drafts`.

    If the block ends well, all that it wrote into that folder is moved beside the target. What is written
    `once` is also synced to the disk, and raises `FileExistsError` instead of replacing a file.
    """
    with drafts or TemporaryDirectory(prefix=".spectralift-", dir=target.parent) as folder:
        yield Path(folder, target.name)
        # An ENVI header goes last, since it is what makes its data a cube.
        for file in sorted(Path(folder).iterdir(), key=lambda file: file.suffix.lower() == ".hdr"):
            if once:
                _sync(file)
                os.link(file, target.with_name(file.name))
                _sync(target.parent)
            else:
                file.replace(target.with_name(file.name))


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
