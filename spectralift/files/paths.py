"""Finding the cubes in a folder, and checking where one may be written."""

import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from spectralift.cubes.options import DEFAULT_LIMITS, ReadOptions
from spectralift.cubes.source import Source
from spectralift.errors import InvalidInput
from spectralift.files.finding import Scene, beside, holds_pair, nothing_found, scenes
from spectralift.files.opening import envi_files, open_source
from spectralift.files.reading import sidecars_of
from spectralift.formats.registry import ENVI_DATA_SUFFIXES, ZARR_MARKS
from spectralift.instruments.usgs import is_wavelengths
from spectralift.products.containers import Files, at_most, folder_members

__all__ = ["cube_files", "holds_pair", "is_batch", "is_envi_pair", "packed", "partners", "prepare_targets"]


def cube_files(path: Path) -> list[Path]:
    """The cube itself, or a batch's cubes by name. An ENVI header and its data count once."""
    if not path.exists():
        raise InvalidInput(f"There is no file or folder {path}.", "no_file")
    if (batch := _batch(path)) is None:
        return [path if path.stem.strip(".") else path.resolve()]
    if not batch:
        raise InvalidInput(f"The folder {path} holds no cube files: {nothing_found(_files(path))}", "no_file")
    return sorted(path / scene.name for scene in batch if not is_wavelengths(scene.name))


def is_batch(path: Path) -> bool:
    """Whether this is a folder of cubes, and not a file or the delivery of one scene."""
    return _batch(path) is not None


def _batch(path: Path) -> list[Scene] | None:
    if not path.is_dir():
        return None
    if len(found := scenes(files := _files(path))) != 1:
        return found
    # A plain folder is a batch even while it holds one cube.
    name, kind, _ = found[0]
    plain = kind in ("file", "archive", "text") and "/" not in name
    return found if plain and {other for other in files.rasters if "/" not in other} <= {name} else None


def _files(folder: Path) -> Files:
    """A batch may hold any number of files."""
    return Files("folder", folder_members(folder), Source(folder, ReadOptions(), DEFAULT_LIMITS), open_source)


def packed(path: Path, folder: Path) -> tuple[Path, Path | None]:
    """What to upload for a file or a folder, and its ENVI header. Files that belong together are zipped."""
    data, header = envi_files(path)
    if data.is_dir():
        files = [data / name for name, _ in at_most(folder_members(data), "folder")]
        # That listing leaves out a Zarr store's chunks, without which its arrays would read as zeros.
        stores = {file.parent for file in files if file.name in ZARR_MARKS}
        files += [file for store in stores for file in store.rglob("*") if file.is_file()]
        top = "" if data in stores else f"{data.resolve().name}/"
        members = {top + file.relative_to(data).as_posix(): file for file in files}
    elif others := [*beside(data), *(() if header else sidecars_of(data).values())]:
        members = {file.name: file for file in (data, header, *others) if file}
    else:
        return data, header
    with zipfile.ZipFile(folder / "cube.zip", "w", strict_timestamps=False) as archive:
        for name, file in members.items():
            archive.write(file, name)
    return folder / "cube.zip", None


def _is_zarr(path: Path) -> bool:
    return any((path / mark).is_file() for mark in ZARR_MARKS)


def partners(files: Sequence[Path], other: Path) -> list[Path]:
    """For each file, the cube in the folder `other` whose name is the same but for its suffix.

    For a single file, `other` may be the partner itself.
    """
    candidates = cube_files(other)
    if not is_batch(other):
        if len(files) > 1:
            raise InvalidInput(f"{other} is one file, but {len(files)} cubes each need one. Give a folder.")
        return candidates
    found = []
    for file in files:
        namesakes = [path for path in candidates if path.stem == file.stem]
        if len(namesakes) != 1:
            raise InvalidInput(
                f"{other} needs one cube named {file.stem} to go with {file}, but has {len(namesakes)}.",
                "no_file",
            )
        found += namesakes
    return found


def is_envi_pair(path: Path) -> bool:
    """Whether writing to this name makes a data file and a header, and not a zip of the two."""
    return path.suffix.lower() in (*ENVI_DATA_SUFFIXES, ".hdr")


def prepare_targets(targets: Sequence[Path], overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Make the targets' folders. Refuse a file named twice, an input and, unless asked, one that exists."""
    protected = {file.resolve() for path in inputs if path.exists() for file in envi_files(path) if file}
    taken: set[Path] = set()
    for target in targets:
        other = target.with_suffix(".img" if target.suffix.lower() == ".hdr" else ".hdr")
        for file in (target, other) if is_envi_pair(target) else (target,):
            if file.resolve() in protected:
                raise InvalidInput(f"{file} is an input. Write the output somewhere else.", "exists")
            if file.resolve() in taken:
                raise InvalidInput(f"Two outputs would be named {file}. Give them different names.", "exists")
            if file.is_dir() and not _is_zarr(file):
                raise InvalidInput(f"{file} is a folder. Name a file in it.", "exists")
            if file.exists() and not overwrite:
                raise InvalidInput(f"{file} exists. Choose another name, or ask to overwrite it.", "exists")
            taken.add(file.resolve())
    for target in targets:
        target.parent.mkdir(parents=True, exist_ok=True)
