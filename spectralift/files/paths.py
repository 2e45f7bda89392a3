"""Finding the cubes in a folder, and checking where one may be written."""

import zipfile
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from spectralift import products
from spectralift.cubes.options import DEFAULT_LIMITS, ReadOptions
from spectralift.cubes.source import Source
from spectralift.errors import InvalidInput
from spectralift.files import envi_files, read
from spectralift.formats.registry import ALL_FORMATS, ENVI_DATA_SUFFIXES, LIBRARY_SUFFIX, TEXT
from spectralift.tables.samples import further_spectra, is_notes

_SUFFIXES = {suffix for format in ALL_FORMATS for suffix in format.suffixes} - {*ENVI_DATA_SUFFIXES}
"""ENVI data is found through its header."""
_FILES_TO_JUDGE_BY = 200


def cube_files(path: Path) -> list[Path]:
    """The cube itself, or a batch's cubes by name. An ENVI header and its data count once."""
    if not path.exists():
        raise InvalidInput(f"There is no file or folder {path}.", "no_file")
    if not is_batch(path):
        return [path if path.stem.strip(".") else path.resolve()]
    cubes, folders = _files_in(path), _folders_in(path)
    rasters = [file for file in cubes if file.suffix.lower() not in TEXT.suffixes]
    # Beside whole cubes, a folder of one-band images is more likely their masks or error maps than a cube.
    found = rasters + [each for each in folders if (_is_product(each) if rasters else not is_batch(each))]
    # Text beside other cubes is notes, labels or wavelengths. Beside spectral libraries it may be spectra.
    if found and all(file.suffix.lower() == LIBRARY_SUFFIX for file in found):
        found += further_spectra(found, cubes, read)
    if found := found or [file for file in cubes if not is_notes(file.name)]:
        return sorted(found)
    raise InvalidInput(f"The folder {path} holds no cube files.", "no_file")


def is_batch(path: Path) -> bool:
    """Whether this is a folder of cubes, and not a file, a product or a folder of one file a band."""
    if not path.is_dir() or _is_product(path):
        return False
    from spectralift.products.band_files import are_bands
    from spectralift.products.containers import Files, folder_members

    some = islice(folder_members(path, deep=False), _FILES_TO_JUDGE_BY)
    if are_bands(Files("folder", some, Source(path, ReadOptions(), DEFAULT_LIMITS))):
        return False
    # Unpacking an archive often leaves its folder inside another.
    folders = _folders_in(path)
    return len(folders) != 1 or folders[0].is_symlink() or bool(_files_in(path)) or is_batch(folders[0])


def _is_product(folder: Path) -> bool:
    return products.is_marked([file.name for file in folder.iterdir()])


def _folders_in(folder: Path) -> list[Path]:
    return [
        each for each in folder.iterdir() if each.is_dir() and not each.name.startswith((".", "__MACOSX"))
    ]


def _files_in(folder: Path) -> list[Path]:
    files = [file for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")]
    found = {envi_files(file)[0] for file in files if file.suffix.lower() in _SUFFIXES}
    # A header with no data of its own, as ENVI keeps beside a TIFF, is no cube.
    return [file for file in found if file.suffix.lower() != ".hdr" and not holds_pair(file)]


def holds_pair(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "low_atoms.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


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
    protected = {file.resolve() for path in inputs if path.is_file() for file in envi_files(path) if file}
    taken: set[Path] = set()
    for target in targets:
        other = target.with_suffix(".img" if target.suffix.lower() == ".hdr" else ".hdr")
        for file in (target, other) if is_envi_pair(target) else (target,):
            if file.resolve() in protected:
                raise InvalidInput(f"{file} is an input. Write the output somewhere else.", "exists")
            if file.resolve() in taken:
                raise InvalidInput(f"Two outputs would be named {file}. Give them different names.", "exists")
            if file.is_dir():
                raise InvalidInput(f"{file} is a folder. Name a file in it.", "exists")
            if file.exists() and not overwrite:
                raise InvalidInput(f"{file} exists. Choose another name, or ask to overwrite it.", "exists")
            taken.add(file.resolve())
    for target in targets:
        target.parent.mkdir(parents=True, exist_ok=True)
