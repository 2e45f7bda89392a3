"""One image a band, as CAVE, Landsat and Sentinel-2 ship them."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from spectralift.cubes.bands import band_indices, listed, name_fields
from spectralift.cubes.cube import ALL, Cube
from spectralift.cubes.formats.source import Source, describe
from spectralift.cubes.labels import band_key
from spectralift.cubes.rasters import Array, Lazy, as_range, resampled
from spectralift.cubes.views import all_of, check_same_ground, cut
from spectralift.errors import InvalidInput

METADATA = re.compile(r"(MTD_MSIL(1C|2A)\.xml|_MTL\.txt)$")
_LANDSAT = re.compile(r"L[COTE]0?[4-9][_0-9]")
_SENTINEL = re.compile(r"T[0-9]{2}[A-Z]{3}_[0-9]{8}T[0-9]{6}_")
_SENTINEL_BANDS = ("b1", "b2", "b3", "b4", "b5", "b6", "b7", "b8", "b8a", "b9", "b10", "b11", "b12")
_BAND_NUMBER = re.compile(r"B[0-9]{1,3}A?", re.I)
_RESOLUTION = re.compile(r"[_-][0-9]{1,3}m$")
_NOT_A_BAND = re.compile(
    r"b?qa[0-9]*|qc|quality|[a-z]*masks?|msk|clouds?|cld|scl|aot|wvp|tci|pvi|snw|udm2?|[sv][az]a|st|pan|panchromatic"
    r"|rgb|thumb|thumbnail|preview|browse|quicklook|ql|ovr",
    re.I,
)


def read(files: list[str], open_file: Callable[[str], Cube], metadata: str, source: Source) -> Cube:
    """Stack the files that are bands, in natural order or as chosen, on the finest grid among them."""
    layers, extras = _layers(files)
    if chosen := source.options.bands:
        known = [*layers, *(name for name in extras if name not in layers)]
        stems = {
            PurePosixPath(file).stem: name for name, group in (extras | layers).items() for file in group
        }
        names = [
            known[i] for i in band_indices([stems.get(str(band), band) for band in chosen], len(known), known)
        ]
    else:
        names = list(layers)
    source.limits.check_shape((1, 1, len(names)))
    opened = {name: _finest((extras | layers)[name], open_file) for name in dict.fromkeys(names)}
    if len(opened) > 1 and all(cube.shape[2] > 1 for _, cube in opened.values()):
        opened = {name: (file, _as_grey(cube)) for name, (file, cube) in opened.items()}
    if not chosen:
        names = _without_other_images(names, opened)
    if not names or any(opened[name][1].shape[2] > 1 for name in names):
        whole = [cube for _, cube in opened.values()]
        if len(whole) == 1 and not chosen:
            return whole[0]
        raise InvalidInput(
            f"The zip holds several files that are not one band each. "
            f"Choose one with `variable`: {listed(files)}.",
            "choose_variable",
        )
    paths, bands = zip(*(opened[name] for name in names), strict=True)
    return _stacked(names, list(bands), _product_fields(names, paths[0], metadata), source)


def _layers(files: list[str]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The files under each band's name in natural order, and those under other layers' names.

    A name is what sets a file apart from the others: `B8A` in `T33UUU_20220724T101559_B8A_20m.jp2`.
    """
    words = {
        file: re.split(r"[_\s]+|\.(?![0-9])", _RESOLUTION.sub("", PurePosixPath(file).stem)) for file in files
    }
    uses = Counter(word for file in files for word in set(words[file]))
    # The scene's own name may hold a word such as `mask`: it is in every file, or at least in most.
    for most in (len(files), len(files) // 2 + 1):
        wanted = {file for file in files if _is_band([w for w in words[file] if uses[w] < most], file)}
        if wanted:
            break
    shared, start = (_shared_words([words[file] for file in group]) for group in (files, wanted))
    bands: dict[str, list[str]] = {}
    extras: dict[str, list[str]] = {}
    for file in files:
        if file in wanted:
            bands.setdefault(_band_name(words[file], start), []).append(file)
        else:
            extras.setdefault("_".join(words[file][shared:] or words[file][-1:]), []).append(file)
    return dict(sorted(bands.items(), key=lambda item: _natural(item[0]))), extras


def _is_band(own_words: list[str], file: str) -> bool:
    # Elsewhere B8 is no panchromatic band, and `aerosol` no quality layer.
    of_landsat = _LANDSAT.match(PurePosixPath(file).name) and own_words[-1:] in (["B8"], ["aerosol"])
    parts = re.split(r"[-._]", "_".join(own_words))
    return not of_landsat and not any(map(_NOT_A_BAND.fullmatch, parts))


def _shared_words(names: list[list[str]]) -> int:
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def _band_name(words: list[str], shared: int) -> str:
    own = words[min(shared, len(words) - 1) :]
    if len(numbers := list(filter(_BAND_NUMBER.fullmatch, own))) == 1 and "VCID" not in own:
        return numbers[0]
    # A bare number would be taken for an index, so it keeps the word before it.
    return "_".join(words[-2:] if len(own) == 1 and own[0].isdigit() else own)


def _natural(name: str) -> list[Any]:
    """B2 before B8 before B8A before B10, and 450.5 before 1000."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", name.casefold())
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def _finest(files: list[str], open_file: Callable[[str], Cube]) -> tuple[str, Cube]:
    """Sentinel-2 ships a band at up to three resolutions, and names them."""
    metres = {
        file: int(m[0][1:-1]) if (m := _RESOLUTION.search(PurePosixPath(file).stem)) else 0 for file in files
    }
    if len(set(metres.values())) < len(files):
        raise InvalidInput(
            f"The zip holds one band more than once: {listed(files)}. "
            "Zip one scene, or choose a file with `variable`.",
            "choose_variable",
        )
    file = min(files, key=metres.__getitem__)
    return file, open_file(file)


def _as_grey(cube: Cube) -> Cube:
    """Image editors save a grey band as three equal colours."""
    if cube.info.encoding != "srgb" or any(
        np.ptp(cube.data[rows, ALL], axis=2).any() for rows in cube.strips()
    ):
        return cube
    grey = cut(cube, bands=[0])
    return replace(grey, info=grey.info.replace(encoding="linear", scale=1.0))


def _without_other_images(names: list[str], opened: dict[str, tuple[str, Cube]]) -> list[str]:
    """Leave out colour pictures among bands, and a B8 finer than all others: Landsat's panchromatic."""
    widths = {name: opened[name][1].shape[1] for name in names if opened[name][1].shape[2] == 1}
    others = [width for name, width in widths.items() if name != "B8"]
    if len(others) >= 3 and len(set(others)) == 1 and "B8A" not in widths and widths.get("B8", 0) > others[0]:
        del widths["B8"]
    return list(widths) if len(widths) > 1 or len(names) == 1 else []


def _product_fields(names: list[str], file: str, metadata: str) -> dict[str, Any]:
    """No-data, scale and offset, which Sentinel-2 and Landsat do not keep in their images."""

    def stated(pattern: str, default: float) -> float:
        match = re.search(pattern + r"\s*([-+]?[0-9][0-9.]*(?:E[-+]?[0-9]+)?)", metadata, re.I)
        return float(match[1]) if match else default

    keys, stem = list(map(band_key, names)), PurePosixPath(file).name
    if _SENTINEL.match(stem) and set(keys) <= set(_SENTINEL_BANDS):
        unit = stated(r"<(?:BOA_)?QUANTIFICATION_VALUE[^<>]{0,80}>", 0)
        if not unit:
            return {"nodata": 0}
        shifts = [stated(rf'_ADD_OFFSET band_id="{_SENTINEL_BANDS.index(key)}">', 0) for key in keys]
        return {"nodata": 0, "scale": 1 / unit, "offset": [shift / unit for shift in shifts]}
    if _LANDSAT.match(stem) and all(map(_BAND_NUMBER.fullmatch, keys)):
        if not metadata:
            return {"nodata": 0}
        # A Level-2 file gives its own factors first, and Level-1's after them.
        return {
            "nodata": 0,
            "scale": [stated(rf"REFLECTANCE_MULT_BAND_{key[1:]} =", 1) for key in keys],
            "offset": [stated(rf"REFLECTANCE_ADD_BAND_{key[1:]} =", 0) for key in keys],
        }
    return {}


def _stacked(names: list[str], bands: list[Cube], product: dict[str, Any], source: Source) -> Cube:
    infos = [band.info for band in bands]
    grid = max(infos, key=lambda info: info.shape[0] * info.shape[1])
    for name, info in zip(names, infos, strict=True):
        check_same_ground(grid, info, f"The band {name[:120]}", "grid_mismatch")
    size, shape = grid.shape[:2], (*grid.shape[:2], len(bands))
    dtype = np.result_type(*(info.dtype for info in infos))
    source.check(shape, dtype)
    rasters = [resampled(band.data, band.shape, (*size, 1), band.info.dtype) for band in bands]

    def fetch(rows: slice, columns: slice) -> Array:
        planes = np.empty((len(bands), len(as_range(rows)), len(as_range(columns))), dtype)
        for plane, raster in zip(planes, rasters, strict=True):
            plane[:] = raster[rows, columns][..., 0]
        return planes.transpose(1, 2, 0)

    def valid(band: Cube) -> Lazy:
        return Lazy(
            band.shape[:2], bool, lambda rows, columns: np.isfinite(band.values(rows, columns)[..., 0])
        )

    # A cube has one no-data value, so bands that disagree on it become a mask.
    agreed = len({info.nodata for info in infos}) == 1
    masks = [resampled(valid(b), b.shape, size, bool) for b in bands if b.mask is not None or not agreed]
    fields = name_fields(names) | {"band_names": names, "crs": grid.crs, "transform": grid.transform}
    for key in ("wavelengths", "fwhm"):
        if all(getattr(info, key) for info in infos):
            fields[key] = [getattr(info, key)[0] for info in infos]
    own = {"scale": [info.scale for info in infos], "offset": [info.offset for info in infos]}
    fields |= product | (own if any((info.scale, info.offset) != (1, 0) for info in infos) else {})
    if agreed and grid.nodata is not None:
        fields["nodata"] = grid.nodata
    return Cube(Lazy(shape, dtype, fetch), describe(shape, dtype, **fields), all_of(masks, size))
