"""One image a band, as CAVE and many cameras and archives ship them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import PurePosixPath

import numpy as np

from spectralift.cubes.bands import band_indices, listed, name_fields
from spectralift.cubes.cube import Cube
from spectralift.cubes.labels import COMMON_BANDS, common_name, designation, natural
from spectralift.cubes.rasters import Lazy
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.layers.fill import probes
from spectralift.layers.names import is_band, words
from spectralift.layers.quality import Openers, noted, set_aside, with_quality
from spectralift.layers.stacking import stacked
from spectralift.products.containers import Files

Layers = dict[str, list[str]]
"""The files under each name. There are several where a band comes at more than one resolution."""

_BAND_NUMBER = re.compile(r"B[0-9]{1,3}A?", re.I)
_RESOLUTION = re.compile(r"[_-][0-9]{1,3}m$", re.I)
_PANCHROMATIC = re.compile(r"\bpan(chro(matic)?)?\b")
_LEVEL_1C = re.compile(r"Sentinel-2_L1C_", re.I)
"""How the Copernicus Browser names its downloads."""


def read(files: Files) -> Cube:
    """Stack the files that are bands on the finest grid among them: as chosen, or by number or wavelength."""
    layers, extras = _layers(files.rasters)
    if files.source.options.bands:
        cube = stack(files, layers, extras)
    else:
        cube = _all_bands(files, layers)
        cube = noted(cube, *_left_out(cube.info.band_names or (), [*layers, *extras]))
    if all(map(_LEVEL_1C.search, files.rasters)):
        cube = replace(cube, info=cube.info.replace(quantity="top-of-atmosphere reflectance"))
    return with_quality(cube, openers(files, extras), files.source.options)


def _left_out(names: Sequence[str], layers: Sequence[str]) -> Iterator[str]:
    """Sentences on the files that are no bands, and on gaps among numbered bands."""
    if set(names) <= set(layers) and (others := [name for name in layers if name not in names]):
        yield set_aside(others)
    numbers = [int(end[0]) for name in names if (end := re.search(r"[0-9]{1,4}$", name))]
    if len(numbers) == len(names) > 2 and not any(map(designation, names)):
        gaps = sorted(set(range(min(numbers), max(numbers))) - set(numbers))
        if 0 < len(gaps) < len(numbers) / 2:
            yield f"The bands are numbered, and there is no file for {listed(map(str, gaps))}."


def _all_bands(files: Files, layers: Layers) -> Cube:
    for header in sorted(set(files.members) - set(files.headers.values())):
        if header.lower().endswith(".hdr") and files.headers and is_band(PurePosixPath(header).stem):
            raise InvalidInput(f"The data file of {header[-120:]} is missing.", "damaged_file")
    opened = _opened(files, layers, list(layers))
    names = _without_other_images(opened)
    if not names and len(opened) == 1:
        return next(iter(opened.values()))
    if not names:
        raise _not_bands(files)
    names = _in_order(names, opened, files, layers)
    return stacked(names, [opened[name] for name in names], files.source)


def stack(files: Files, bands: Layers, extras: Layers, wavelengths: Sequence[float] | None = None) -> Cube:
    """All of `bands` in their order, or those among them and `extras` that the user chose."""
    names, layers = list(bands), bands | {name: group for name, group in extras.items() if name not in bands}
    if chosen := files.source.options.bands:
        known = list(layers)
        stems = {PurePosixPath(file).stem: name for name, group in layers.items() for file in group}
        places = band_indices([stems.get(str(band), band) for band in chosen], len(known), known, wavelengths)
        names = [known[place] for place in places]
    opened = _opened(files, layers, names)
    if any(cube.shape[2] > 1 for cube in opened.values()):
        raise _not_bands(files)
    return stacked(names, [opened[name] for name in names], files.source)


def are_bands(files: Files, names: list[str]) -> bool:
    """Whether some of the files are one cube's bands and not whole cubes, as judged by three of them."""
    layers = list(_layers(names)[0].values()) if len(names) > 1 else []
    votes, faults = [], []
    for group in layers[:: max(1, len(layers) // 3)][:3] if len(layers) > 1 else ():
        try:
            cube = _as_grey(_without_data_mask(files.open(group[0])))
            votes.append(cube.shape[2] == 1 and not cube.info.table)
        except InvalidInput as fault:
            faults.append(fault)
    # In a folder, which may be a batch, each file gets its own message.
    if faults and not votes and files.kind != "folder":
        raise faults[0]
    return sum(votes) > len(votes) / 2


def _opened(files: Files, layers: Layers, names: Sequence[str]) -> dict[str, Cube]:
    files.source.limits.check_shape((1, 1, len(names)))
    opened = {name: _without_data_mask(_finest(files, layers[name])) for name in dict.fromkeys(names)}
    if len(opened) > 1 and all(cube.shape[2] > 1 for cube in opened.values()):
        return {name: _as_grey(cube) for name, cube in opened.items()}
    return opened


def _not_bands(files: Files) -> InvalidInput:
    return InvalidInput(
        f"The {files.kind} holds several files that are not one band each. "
        f"Choose one with `variable`: {listed(files.rasters)}.",
        "choose_variable",
        field="variable",
        choices=files.rasters[:100],
    )


def _in_order(names: list[str], opened: dict[str, Cube], files: Files, layers: Layers) -> list[str]:
    """The alphabet says nothing about bands, so names without numbers go by wavelength or stay as given."""
    centres = {name: _centre(name, opened[name]) for name in names}
    numbered = all(re.search("[0-9]", name) for name in names)
    places = {file: place for place, file in enumerate(files.rasters)}
    given = names if numbered else sorted(names, key=lambda name: places[layers[name][0]])
    if not all(centres.values()) or all(map(designation, names)):
        return given
    # A camera may have two red bands. A second of every band belongs to another scene.
    uses = Counter(centres.values()).values()
    stated = all(opened[name].info.wavelengths for name in names)
    if (stated and max(uses) > 1) or (len(uses) > 1 and min(uses) > 1):
        raise _twice(files, [layers[name][0] for name in names])
    rising = sorted(names, key=centres.__getitem__)
    as_in_photos = [common_name(name) for name in given[:3]] == ["r", "g", "b"]
    return given if not numbered and (as_in_photos or given == rising[::-1]) else rising


def _centre(name: str, band: Cube) -> float:
    """In nm, or 0 if nothing tells."""
    stated = band.info.wavelengths or name_fields([name]).get("wavelengths")
    key = common_name(name) or common_name(" ".join(band.info.band_names or ()))
    return stated[0] if stated else COMMON_BANDS[key].usual if key else 0


def _layers(files: list[str]) -> tuple[Layers, Layers]:
    """The files under each band's name in natural order, and those under other layers' names.

    A name is what sets a file apart from the others: `B8A` in `T33UUU_20220724T101559_B8A_20m.jp2`.
    """
    parts = {
        file: re.split(r"[_\s]+|\.(?![0-9])", _RESOLUTION.sub("", PurePosixPath(file).stem)) for file in files
    }
    uses = Counter(word for file in files for word in set(parts[file]))
    # The scene's own name may hold a word such as `mask`: it is in every file, or at least in most.
    for most in (len(files), len(files) // 2 + 1):
        wanted = {file for file in files if _is_band([w for w in parts[file] if uses[w] < most])}
        if wanted:
            break
    shared, start = (_shared_words([parts[file] for file in group]) for group in (files, wanted))
    bands: Layers = {}
    extras: Layers = {}
    for file in files:
        if file in wanted:
            bands.setdefault(_band_name(parts[file], start), []).append(file)
        else:
            extras.setdefault("_".join(parts[file][shared:] or parts[file][-1:]), []).append(file)
    # In `green-valley-blue`, only what follows the shared part says which band it is.
    lead = _shared_words([name.split("-")[:-1] for name in bands])
    short = {name.split("-", lead)[-1]: group for name, group in bands.items()}
    bands = short if len(set(map(common_name, short))) > len(set(map(common_name, bands))) else bands
    return dict(sorted(bands.items(), key=lambda item: natural(item[0]))), extras


def _is_band(own_words: list[str]) -> bool:
    return is_band(name := words(" ".join(own_words))) and not _PANCHROMATIC.search(name)


def _shared_words(names: list[list[str]]) -> int:
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def _band_name(words: list[str], shared: int) -> str:
    own = words[min(shared, len(words) - 1) :]
    if len(numbers := list(filter(_BAND_NUMBER.fullmatch, own))) == 1 and "VCID" not in own:
        return numbers[0]
    # A bare number would be taken for an index, so it keeps the word before it.
    return "_".join(words[-2:] if len(own) == 1 and own[0].isdigit() else own)


def openers(files: Files, layers: Layers) -> Openers:
    return {name: partial(_finest, files, group) for name, group in layers.items()}


def _finest(files: Files, group: list[str]) -> Cube:
    """Sentinel-2 ships a band at up to three resolutions, and names the file or its folder by them."""
    metres = {file: int([0, *re.findall(r"(?:^|[_R/-])([0-9]{1,3})m[./]", file, re.I)][-1]) for file in group}
    if len(set(metres.values())) < len(group):
        raise _twice(files, group)
    return files.open(min(group, key=metres.__getitem__))


def _twice(files: Files, group: list[str]) -> InvalidInput:
    return InvalidInput(
        f"The {files.kind} holds one band more than once: {listed(group)}. "
        "Put each scene in a folder of its own, or choose a file with `variable`.",
        "choose_variable",
    )


def _without_data_mask(cube: Cube) -> Cube:
    """A band's file may have a second layer that is 0 outside the data and at one level within."""
    if cube.shape[2] != 2:
        return cube
    levels = set(
        np.unique(np.concatenate([cube.data[each][..., 1].ravel() for each in probes(cube)])).tolist()
    )
    if len(levels - {0}) > 1 or not levels <= {0, 1, 255, 65535}:
        return cube
    valid = Lazy(cube.shape[:2], bool, lambda *window: cube.data[window][..., 1] != 0)
    return replace(cut(cube, bands=[0]), mask=valid)


def _as_grey(cube: Cube) -> Cube:
    """Image editors save a grey band as three equal colours."""
    if cube.info.encoding != "srgb" or any(
        np.ptp(cube.data[rows, :], axis=2).any() for rows in cube.strips()
    ):
        return cube
    grey = cut(cube, bands=[0])
    return replace(grey, info=grey.info.replace(encoding="linear", scale=1.0))


def _without_other_images(opened: dict[str, Cube]) -> list[str]:
    """Leave out colour pictures among bands, and a B8 finer than all others: Landsat's panchromatic."""
    widths = {name: cube.shape[1] for name, cube in opened.items() if cube.shape[2] == 1}
    others = [width for name, width in widths.items() if name != "B8"]
    if len(others) >= 3 and len(set(others)) == 1 and "B8A" not in widths and widths.get("B8", 0) > others[0]:
        del widths["B8"]
    return list(widths) if len(widths) > 1 or len(opened) == 1 else []
