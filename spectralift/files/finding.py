"""The one way to find the data among the files of a folder or an archive.

A scene is what one cube is read from: a product's folder, a folder of one file a band, or one file.
"""

import os
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from spectralift.cubes.bands import listed
from spectralift.cubes.labels import band_key, common_name, designation, natural
from spectralift.errors import InvalidInput
from spectralift.formats.registry import (
    ALL_FORMATS,
    HEAD_BYTES,
    LIBRARY_SUFFIX,
    SPECTRA_SUFFIXES,
    ZARR_MARKS,
    advice,
)
from spectralift.layers.legends import named
from spectralift.layers.names import is_band, words
from spectralift.products import planet
from spectralift.products.band_files import are_bands
from spectralift.products.containers import Files
from spectralift.products.marks import is_marked
from spectralift.tables.samples import further_spectra, is_notes

_DEEPEST = 32
_ARCHIVE = re.compile(r"\.(zip|tar|tar\.gz|tgz|npz)$", re.I)
_ORDERED_PRODUCT = re.compile(r"(^|/)(ENMAP|DESIS|PRS_|S2[A-D]_|L[COTEM]0\d_)[^/]*$", re.I)
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp")
_DATA_SUFFIXES = (*(suffix for format in ALL_FORMATS for suffix in format.suffixes), *ZARR_MARKS)
_IMAGE_SUFFIXES = tuple(set(_DATA_SUFFIXES) - set(SPECTRA_SUFFIXES))
_PART_OF_SCENE = re.compile(r"R?[126]0m|IMG_DATA", re.I)
_NO_DATA_FOLDER = re.compile(r"(preview|thumbnail|quicklook|logo|tool|mask)s?|browse|qi|qi data|macosx")
_COMPANY = re.compile(
    r"\b(previews?|thumb(nail)?s?|quicklooks?|ql|browse|logos?|icon$|rgb(scene|viewfinder|background)"
    r"|(dark|white) ?(ref|reference|current))[0-9]*\b"
)
_SURFACE = {"reflectance", "refl", "rfl", "rf", "sr"}
_PLANET = {"analytic", "analyticms", "bgrn", "8b", "harmonized", "toar", "reproject", "file", "format"}
_VARIANTS = _SURFACE | _PLANET | {"raw", "radiance", "rad", "rdn", "rd", "visual", "clip", "stack", "bands"}
"""The words in which the names of one scene's files differ, as in Planet's `3B_AnalyticMS_SR_8b_clip`."""


class Scene(NamedTuple):
    name: str
    """The file or folder, from the top of the delivery."""
    kind: Literal["product", "bands", "zarr", "archive", "file", "text"]
    members: list[str]
    """The files that it may be read from, with its metadata and quality layers."""


def scenes(files: Files) -> list[Scene]:
    """The scenes by name. Previews, logos, references, masks and notes are none."""
    top = _Folder("")
    company = {name for name in files.members if _COMPANY.search(words(_stem(name)))}
    if not any(name.lower().endswith(_IMAGE_SUFFIXES) for name in files.members.keys() - company):
        company.clear()
    for name in files.members:
        top.add(name, name not in company)
    found = _scenes(top, files)
    others = [scene for scene in found if scene.kind != "text"]
    texts = {scene.name: scene for scene in found if scene.kind == "text"}
    measured = [texts.pop(name) for name in list(texts) if files.is_measurement(name)]
    # Field spectrometers take a photo of each target, and so do their users.
    if len(others) <= len(measured) and all(map(_is_picture, others)):
        others = []
    # Text beside cubes is notes, labels or wavelengths. Beside other spectra it may be spectra, or a log.
    if all(scene.name.lower().endswith(LIBRARY_SUFFIX) for scene in others):
        others += measured
        spectra = further_spectra([each.name for each in others], texts, files.open) if others else texts
        others += [texts[name] for name in spectra]
    # A lone scene's metadata and quality layers may lie anywhere.
    if len(others) == 1:
        rasters = set(files.rasters if others[0].kind == "bands" else ()) - set(others[0].members)
        return [others[0]._replace(members=[n for n in files.members if n not in rasters or named(_stem(n))])]
    return sorted(others, key=lambda scene: natural(scene.name))


def nothing_found(files: Files) -> str:
    """What a delivery without a scene holds, and what to do with its first file in a format that is known."""
    known = ((name, advice(files.start(name, HEAD_BYTES))) for name in islice(files.members, 100))
    return f"{listed(files.members) or 'it is empty'}." + next(
        (f" {name[-120:]}: {text}" for name, text in known if text), ""
    )


class _Folder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.own: list[str] = []
        self.all: list[str] = []
        self.inner: dict[str, _Folder] = {}

    def add(self, name: str, may_be_data: bool) -> None:
        """A folder for one pixel size, such as Sentinel-2's R20m, is part of the one around it."""
        folder = self
        for part in name.split("/")[:-1][:_DEEPEST]:
            if not _PART_OF_SCENE.fullmatch(part):
                folder.all.append(name)
                path = name[: name.index(f"{part}/", len(folder.name)) + len(part)]
                folder = folder.inner.setdefault(part, _Folder(path))
        folder.all.append(name)
        folder.own += [name] * may_be_data


def _scenes(folder: _Folder, files: Files) -> list[Scene]:
    if any(PurePosixPath(name).name in ZARR_MARKS for name in folder.own):
        return [Scene(folder.name, "zarr", folder.own)]
    if is_marked(folder.own) and files.within(folder.all).rasters:
        return [Scene(folder.name, "product", folder.all)]
    here = files.within(folder.own)
    tables = {n for n in folder.own if n.lower().endswith(SPECTRA_SUFFIXES) or files.is_measurement(n)}
    rasters = [name for name in here.rasters if name not in tables]
    if are_bands(here, rasters):
        return [Scene(folder.name, "bands", folder.own)]
    inner = [
        scene
        for part, each in folder.inner.items()
        if not (_NO_DATA_FOLDER.fullmatch(words(part)) and (len(folder.inner) > 1 or rasters))
        for scene in _scenes(each, files)
    ]
    own = [Scene(name, "file", folder.own) for name in rasters]
    own += [Scene(name, "archive", []) for name in _archives(here, [*rasters, *folder.inner])]
    kept = _without_company([*own, *(scene for scene in inner if scene.kind != "text")], files)
    if own := [scene for scene in kept if scene.name in here.members]:
        kept = _with_subfolders(own, [scene for scene in kept if scene.name not in here.members], files)
    elif members := _bands_in_folders(kept, files):
        return [Scene(folder.name, "bands", members)]
    texts = [name for name in folder.own if name in tables and not is_notes(name)]
    return (
        kept + [Scene(name, "text", []) for name in texts] + [each for each in inner if each.kind == "text"]
    )


def _with_subfolders(own: list[Scene], inner: list[Scene], files: Files) -> list[Scene]:
    """Beside a batch of cubes, folders hold their masks, references or results, or deliveries."""

    def is_delivery(scene: Scene) -> bool:
        if scene.kind == "file":
            return planet.is_named(scene.name)
        return scene.kind in ("product", "zarr") or any(map(_names_a_band, map(_stem, scene.members)))

    def is_input(scene: Scene) -> bool:
        with suppress(InvalidInput):
            return scene.kind != "file" or not files.open(scene.name).info.provenance
        return True

    # A lone file at the top may be no more than an overview of what lies below it.
    if len(own) == 1 and (below := [scene for scene in inner if not _is_picture(scene)]):
        if _is_picture(own[0]):
            return below if is_input(below[0]) else own
        return own + [scene for scene in below if _stem(scene.name) != _stem(own[0].name)]
    return own + [scene for scene in inner if is_delivery(scene)]


def _is_picture(scene: Scene) -> bool:
    return scene.name.lower().endswith(_PICTURES)


def _names_a_band(name: str) -> bool:
    return bool(designation(name) or common_name(name))


def _bands_in_folders(found: list[Scene], files: Files) -> list[str]:
    """The files of several folders, if each band that their names give is in one of them only."""
    if len(found) < 2 or any(scene.kind not in ("file", "bands") for scene in found):
        return []
    part = files.within(name for scene in found for name in scene.members)
    names = [stem for stem in map(_stem, part.rasters) if is_band(stem)]
    distinct = len({band_key(name) for name in filter(_names_a_band, names)}) == len(names)
    return list(part.members) if distinct and are_bands(part, part.rasters) else []


def _archives(files: Files, others: Collection[str]) -> list[str]:
    """Those that may hold cubes, and that do not lie beside what was unpacked from them."""
    stems = {_stem(name) for name in others}
    names = [name for name in filter(_ARCHIVE.search, files.members) if _stem(name) not in stems]
    if files.kind == "folder":
        return [name for name in names if _holds_data(files.path(name))]
    # Looking into an archive inside another would unpack it, so there its name decides.
    return list(filter(_ORDERED_PRODUCT.search, names)) or ([] if files.rasters else names)


def _listing(path: Path) -> list[str] | None:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.namelist()
    return None


def holds_pair(path: Path) -> bool:
    return "low_atoms.npy" in (_listing(path) or ())


def _holds_data(path: Path) -> bool:
    """Not a dictionary pair or a zip of shapefiles. A damaged archive counts, so that it gets its message."""
    names = _listing(path)
    return names is None or (
        "low_atoms.npy" not in names and any(name.lower().endswith(_DATA_SUFFIXES) for name in names)
    )


def _stem(name: str) -> str:
    return re.sub(r"(\.SAFE)?(\.tar)?(\.[A-Za-z]\w{0,4})?$", "", name.rpartition("/")[2], count=1)


def _without_company(found: list[Scene], files: Files) -> list[Scene]:
    """Leave out the files that only go with others. A word that every name has tells nothing."""
    if len(found) < 2:
        return found
    names = {scene.name: words(_stem(scene.name)).split() for scene in found}
    uses = Counter(word for name in names.values() for word in set(name))
    own = {name: " ".join(w for w in each if uses[w] < len(names)) for name, each in names.items()}
    pictures = {scene.name for scene in found if _is_picture(scene)}
    cubes = {(PurePosixPath(name).parent, _subject(names[name])) for name in names if name not in pictures}
    finished = {_subject(each): name for name, each in names.items() if _SURFACE.intersection(each)}

    def is_company(name: str) -> bool:
        folder, subject = PurePosixPath(name).parent, _subject(names[name])
        if name in pictures and cubes and ((folder, subject) in cubes or not is_band(own[name])):
            return True
        # Counts or radiance beside the same scene's reflectance, or in a camera's folder for them.
        if subject in finished and not _SURFACE.intersection(names[name]):
            return PurePosixPath(finished[subject]).parent == folder or folder.name in ("capture", "raw")
        if not (layer := named(own[name])) and is_band(own[name]):
            return False
        # A whole cube may be called `clouds` or `stack_with_SCL`, so its bands decide.
        with suppress(InvalidInput):
            return files.open(name, flat=True).shape[2] in (layer[0].bands if layer else (1,))
        return bool(layer)

    return [scene for scene in found if scene.kind != "file" or not is_company(scene.name)] or found


def _subject(name: Iterable[str]) -> tuple[str, ...]:
    return tuple(word for word in name if word not in _VARIANTS)


def quality_layers(name: str, files: Files, alone: bool = False) -> list[str]:
    """The quality layers of a file: those that are named after it, or else all if it is `alone`."""
    whose = {other: found[1] for other in files.rasters if other != name and (found := named(_stem(other)))}
    subject = _subject(words(_stem(name)).split())
    own = [other for other, start in whose.items() if subject and _subject(start.split()) == subject]
    return own if own or not alone else list(whose)


def beside(path: Path) -> list[Path]:
    """The files in a file's folder that are named after it, as quality layers or as its metadata."""
    ends = (
        word.start() for word in re.finditer(r"[\W_][^\W_]+", path.stem) if word[0][1:].lower() in _VARIANTS
    )
    start = path.stem[: next(ends, None)].lower()
    with suppress(PermissionError):
        names = [e.name for e in os.scandir(path.parent) if e.name.lower().startswith(start)]
        layers = [name for name in names if not name[len(start) :][:1].isalnum() and named(_stem(name))]
        layers += [name for name in names if name.lower() == f"{path.stem}_metadata.xml".lower()]
        return [other for other in map(path.with_name, sorted(layers)) if other != path and other.is_file()]
    return []
