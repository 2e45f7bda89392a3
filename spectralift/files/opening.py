"""Telling a file's format from its content, and opening it with that format's reader."""

from pathlib import Path

from spectralift import rehearsal
from spectralift.cubes.cube import Cube
from spectralift.cubes.source import Source, damaged, parsing
from spectralift.errors import InvalidInput
from spectralift.formats import envi, sidecars
from spectralift.formats.registry import (
    ENVI,
    ENVI_PLOT_TITLE,
    HDF5,
    HEAD_BYTES,
    TAR,
    TEXT,
    Format,
    advice,
    identify,
    is_text,
    load,
)
from spectralift.layers.quality import with_own_layers
from spectralift.products.marks import is_metadata
from spectralift.tables.samples import as_table

_WITH_HEADER = "keep its .hdr header beside it under the same name, or zip the two."
_ADVICE = {
    b"\x1f\x8b": f"The file is compressed with gzip. Unpack it or, if it is ENVI data, {_WITH_HEADER}",
    b"ENVI": f"This is an ENVI header alone. Give the data file, and {_WITH_HEADER}",
}


def open_source(source: Source) -> Cube:
    """The cube as the file describes it, cut to the chosen bands."""
    if source.path.is_dir():
        with parsing("folder's"):
            return load(TAR.reader)(source)
    head = _head(source.path)
    format = _format(head, source)
    reader = load(format.reader)
    may_hang = format is not ENVI and HDF5.signs(head)
    if may_hang and not rehearsal.survives(lambda: reader(source), source.path.stat().st_size):
        raise damaged(format.title)
    with parsing(format.title):
        cube = reader(source)
        if source.header and format is not ENVI:
            cube = envi.annotated(cube, source)
    if format.sidecars and source.sidecars:
        cube = sidecars.placed(cube, source.sidecars)
    if source.options.layout == "table":
        cube = as_table(cube)
        source.limits.check_shape(cube.shape)
    return cube if format.chooses_bands or source.flat else with_own_layers(cube, source.options)


def _format(head: bytes, source: Source) -> Format:
    format, refusal = identify(head), advice(head)
    # Bare values may start like any format, so a header that fits them decides.
    if source.header and (not (format or refusal) or envi.describes_bytes(source)):
        return ENVI
    if refusal:
        raise InvalidInput(refusal, "unknown_format")
    if format:
        return format
    if not head:
        raise InvalidInput("The file is empty.", "unknown_format")
    # A plot that ENVI saved as text starts with the same word as a header.
    refusal = next((text for start, text in _ADVICE.items() if head.startswith(start)), None)
    if is_text(head) and (not refusal or head.startswith(ENVI_PLOT_TITLE.encode())):
        return TEXT
    unknown = (
        "The file is in no format that Spectralift reads: save it as GeoTIFF, HDF5, npy, PNG or CSV. "
        f"If it is ENVI data, {_WITH_HEADER}"
    )
    raise InvalidInput(refusal or unknown, "unknown_format", field="header")


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        raise InvalidInput(f"There is no file {path.name!r} in that folder.", "no_file") from None
    except IsADirectoryError:
        raise InvalidInput(f"{path.name!r} is a folder. Name a file.", "no_file") from None


def envi_files(path: Path) -> tuple[Path, Path | None]:
    """A local data file and its ENVI header, from either. A file that has none gives (path, None).

    A product's metadata file likewise stands for its folder, as SNAP's `.dim` does.
    """
    if path.is_dir():
        return path, None
    head = _head(path)
    if is_metadata(path):
        return path.parent, None
    if path.suffix == ".dim" and path.with_suffix(".data").is_dir():
        return path.with_suffix(".data"), None

    def near() -> dict[str, str]:
        return {other.name.lower(): other.name for other in path.parent.iterdir()}

    if path.suffix.lower() == ".hdr":
        data = None if identify(head) else envi.data_name(path.name, near())
        return (path.with_name(data), path) if data else (path, None)
    if not (identify(head) or is_text(head)):
        header = envi.header_name(path.name, near())
        return path, path.with_name(header) if header else None
    # What has a format of its own may be a quicklook or notes, beside the header of another file.
    for guess in (path.with_name(stem + end) for stem in (path.name, path.stem) for end in (".hdr", ".HDR")):
        if guess.is_file() and b"ENVI" in _head(guess)[:64].upper():
            return path, guess if envi.data_name(guess.name, near()) == path.name else None
    return path, None
