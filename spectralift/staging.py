"""Writing a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path of the target's name in a hidden folder beside it.

    If the block ends well, all that it wrote into that folder is moved beside the target.
    """
    with TemporaryDirectory(prefix=".spectralift-", dir=target.parent) as folder:
        yield Path(folder, target.name)
        # An ENVI header goes last, since it is what makes its data a cube.
        for file in sorted(Path(folder).iterdir(), key=lambda file: file.suffix.lower() == ".hdr"):
            file.replace(target.with_name(file.name))
