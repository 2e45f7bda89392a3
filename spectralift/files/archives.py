"""Reading the one scene that a folder, zip or tar holds, or an npz's arrays."""

from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from spectralift.cubes.bands import listed
from spectralift.cubes.cube import Cube
from spectralift.cubes.rasters import Array, scratch
from spectralift.cubes.scratch import PIECE_BYTES
from spectralift.cubes.source import Source, damaged
from spectralift.errors import InvalidInput
from spectralift.files.finding import Scene, nothing_found, quality_layers, scenes
from spectralift.files.opening import open_source
from spectralift.formats import npy
from spectralift.formats.registry import LIBRARY_SUFFIX, ZARR, load
from spectralift.formats.variables import read_variables
from spectralift.layers.quality import noted, with_own_layers, with_quality
from spectralift.products import band_files, planet
from spectralift.products.containers import Files, Member, files_of
from spectralift.products.marks import from_files
from spectralift.products.raw_capture import refuse_raw_capture
from spectralift.tables import samples as tables


def read(source: Source, nested: bool = False) -> Cube:
    """An order or a download may be an archive around the product's own, which is then opened too."""
    with files_of(source, open_source) as files:
        if files.kind == "zip" and files.members and all(name.endswith(".npy") for name in files.members):
            return with_own_layers(_read_npz(files), source.options)
        found = [scene for scene in scenes(files) if not (nested and scene.kind == "archive")]
        alone = len(found) == 1
        if chosen := _chosen(found, files):
            found, files.source = [chosen], replace(source, options=source.options.replace(variable=None))
        elif (
            source.options.variable and alone and found[0].kind in ("product", "bands") and files.rasters[1:]
        ):
            raise _unknown(files.rasters, files)
        if len(found) == 1:
            return _read_scene(found[0], files, alone)
        return _one_table(found, files)


def _chosen(found: list[Scene], files: Files) -> Scene | None:
    """The scene that `variable` names, or else any one file, which is then read as it stands."""
    wanted = files.source.options.variable

    def is_wanted(name: str) -> bool:
        return wanted in (name, PurePosixPath(name).name, PurePosixPath(name).stem)

    if not wanted:
        return None
    matches = [scene for scene in found if is_wanted(scene.name)]
    matches = matches or [Scene(name, "file", []) for name in files.rasters if is_wanted(name)]
    return matches[0] if len(matches) == 1 else None


def _read_scene(scene: Scene, files: Files, alone: bool) -> Cube:
    source = files.source
    if scene.kind == "archive":
        return read(replace(source, path=files.path(scene.name)), nested=files.kind != "folder")
    if scene.kind == "zarr":
        path = source.path / scene.name if files.kind == "folder" else source.path
        return with_own_layers(load(ZARR.reader)(replace(source, path=path)), source.options)
    if scene.kind in ("file", "text"):
        cube = files.open(scene.name, source.options)
        return with_companions(cube, scene.name, files.within(scene.members), alone)
    files = files.within(scene.members)
    if product := from_files(files):
        return product
    if len(files.rasters) == 1:
        return files.open(files.rasters[0], source.options)
    refuse_raw_capture(files)
    return band_files.read(files)


def with_companions(cube: Cube, name: str, files: Files, alone: bool = False) -> Cube:
    """A file's cube with what its name and the quality layers beside it say."""
    if cube.info.table or cube.info.provenance or name not in files.members:
        return cube
    options, layers = files.source.options, files.layers(quality_layers(name, files, alone))
    cube = planet.applied(cube, name, files)
    try:
        return with_quality(cube, layers, options)
    except InvalidInput as error:
        if error.code != "invalid_mask":
            raise
        return noted(cube, f"Nothing was masked by {listed(layers)}. {error.detail}")


def _one_table(found: list[Scene], files: Files) -> Cube:
    """Several scenes are one cube only if each is a table of spectra."""
    names, options = [scene.name for scene in found], files.source.options
    if not found:
        detail = (
            f"The {files.kind} holds no image, cube, or ENVI data with its header: {nothing_found(files)}"
        )
        raise InvalidInput(detail, "no_cube")
    if options.variable:
        raise _unknown(names, files)
    if all(scene.kind == "text" or scene.name.lower().endswith(LIBRARY_SUFFIX) for scene in found):
        return tables.stacked({name: files.open(name, options) for name in names})
    raise InvalidInput(
        f"The {files.kind} holds {len(names)} scenes. Give one at a time, or choose one with `variable`: "
        f"{listed(names)}.",
        "several_scenes" if any(scene.kind == "product" for scene in found) else "choose_variable",
        "variable",
        names[:100],
    )


def _unknown(names: list[str], files: Files) -> InvalidInput:
    wanted = files.source.options.variable or ""
    detail = f"`variable={wanted[:120]}` names no one file. The {files.kind} holds: {listed(names)}."
    return InvalidInput(detail, "unknown_variable", "variable", names[:100])


def _read_npz(files: Files) -> Cube:
    variables = {}
    for name, member in files.members.items():
        with member.open() as file:
            variables[name.removesuffix(".npy")] = npy.variable(file, member.size, partial(_bytes, member))
    return read_variables(variables, files.source)


def _bytes(member: Member) -> Array:
    out = scratch((member.size,), np.uint8)
    with member.open() as file:
        for start in range(0, len(out), PIECE_BYTES):
            piece = out[start : start + PIECE_BYTES]
            if file.readinto(piece.data) != len(piece):  # type: ignore[attr-defined]
                raise damaged("zip")
    return out
