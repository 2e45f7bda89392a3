"""Opening a file or a folder as a cube, and applying the user's options to what it holds."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.bands import in_nanometres, name_fields, nanometres_per_unit
from spectralift.cubes.cube import Cube
from spectralift.cubes.options import DEFAULT_LIMITS, Limits, ReadOptions
from spectralift.cubes.source import Source
from spectralift.errors import InvalidInput
from spectralift.files.archives import with_companions
from spectralift.files.finding import beside
from spectralift.files.opening import envi_files, open_source
from spectralift.formats import sidecars
from spectralift.layers.fill import without_fill
from spectralift.layers.quality import with_mask, with_own_layers
from spectralift.layers.stacking import in_pixels
from spectralift.products.containers import Files, on_disk

PathLike = str | os.PathLike[str]


def read(
    path: Any,
    *,
    header: PathLike | None = None,
    mask: PathLike | ArrayLike | None = None,
    mask_name: str | None = None,
    filename: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **options: Any,
) -> Cube:
    """Open a file, a folder or an xarray object as a cube, whose values are read when they are asked for.

    `header` is an ENVI header. `mask`, a file or a (rows, columns) array, is a quality layer such as SCL, or
    else is not zero where pixels are to be left out. `options` are the fields of `ReadOptions`. `filename`
    marks `path` as the copy of an upload, beside which nothing is looked for. `mask_name` is such a mask's.

    Damage further into a file raises `InvalidInput` when that part is read.
    """
    chosen = ReadOptions.parse(options)
    if labelled := type(path).__module__.startswith("xarray."):
        cube = _named(partial(_from_xarray, path), chosen)
    else:
        cube = _named(partial(_from_file, _source(path, header, filename, limits), filename), chosen)
    cube = _with_options(cube, chosen)
    if isinstance(mask, str | os.PathLike):
        cube = with_mask(cube, read_layer(mask, filename, limits), Path(mask_name or mask).stem)
    elif mask is not None:
        # A labelled array with a place on the map brings its own axes.
        flags: Any = mask if len(getattr(mask, "coords", ())) else np.atleast_3d(np.asarray(mask))
        layer = Cube.from_array(flags.astype(np.uint8) if flags.dtype == bool else flags)
        cube = with_mask(cube, layer, mask_name or str(getattr(mask, "name", "")))
    if cube.info.nodata is None and chosen.nodata is None:
        cube = without_fill(cube)
    return replace(cube, filename=filename or (None if labelled else Path(path).name))


def read_layer(path: PathLike, filename: str | None = None, limits: Limits = DEFAULT_LIMITS) -> Cube:
    """Open a mask or a label image, for which an array of two axes will do."""
    return open_source(replace(_source(path, None, filename, limits), flat=True))


def _source(path: PathLike, header: PathLike | None, filename: str | None, limits: Limits) -> Source:
    data, text = Path(path).absolute(), None if header is None else Path(header)
    if text is None and filename is None:
        data, text = envi_files(data)
    return Source(data, ReadOptions(), limits, text, sidecars=sidecars_of(data) if filename is None else {})


def sidecars_of(path: Path) -> dict[str, Path]:
    near = (path.parent / name for name in sidecars.names(path.name))
    return {other.name: other for other in near if os.path.isfile(other)}  # noqa: PTH113, which takes any name


def _from_file(source: Source, filename: str | None, options: ReadOptions) -> Cube:
    source, path = replace(source, options=options), source.path
    cube = open_source(source)
    if not cube.info.transform or path.is_dir():
        return cube
    near = beside(path) if filename is None and cube.shape[2] > 1 else []
    members = {filename or path.name: path} | {other.name: other for other in near}
    files = Files("folder", ((name, on_disk(file)) for name, file in members.items()), source, open_source)
    return with_companions(cube, filename or path.name, files)


def _from_xarray(labelled: Any, options: ReadOptions) -> Cube:
    from spectralift.formats.xarrays import from_xarray

    return with_own_layers(from_xarray(labelled, options=options), options)


def _named(opened: Callable[[ReadOptions], Cube], options: ReadOptions) -> Cube:
    """The user's names are those of the file's bands, unless they are as many as the bands kept by others."""
    if not (names := options.band_names):
        return opened(options)
    kept = options.bands or ()
    of_file = len(kept) != len(names) or not set(names).isdisjoint(kept)
    cube = opened(options.replace(bands=None) if of_file else options)
    _check_count("band_names", names, cube)
    cube = replace(cube, info=cube.info.replace(**name_fields(names) | {"band_names": names}))
    return with_own_layers(cube, options.replace(band_names=None, bands=options.bands if of_file else None))


def _with_options(cube: Cube, options: ReadOptions) -> Cube:
    changes = options.model_dump(include={"nodata", "scale", "offset", "encoding"}, exclude_none=True)
    if options.nodata == "nan":
        changes["nodata"] = None
    calibrated = options.scale is not None or options.offset is not None
    if cube.info.encoding == "srgb" and (
        options.encoding == "linear" or (calibrated and not options.encoding)
    ):
        # The user's own scale or offset says that the values are measurements, and not a photo's codes.
        changes = {"encoding": "linear", "scale": 1.0} | changes
    elif options.encoding == "srgb" and cube.info.scale == 1 and cube.info.dtype in ("uint8", "uint16"):
        changes = {"scale": 1 / np.iinfo(cube.info.dtype).max} | changes
    if options.encoding or calibrated:
        changes["known_linear"] = options.encoding != "srgb"
    if options.wavelengths:
        changes["wavelengths"] = in_nanometres(options.wavelengths, nanometres_per_unit(options.wavelengths))
    if options.pixel_sizes:
        changes["pixel_sizes"] = in_pixels(options.pixel_sizes, cube.info)
    for name, values in changes.items():
        _check_count(name, values, cube)
    given = {name for name in ("scale", "offset") if getattr(options, name) is not None}
    stated = sorted(given.union(cube.info.stated), reverse=True)
    return replace(cube, info=cube.info.replace(**changes, stated=stated))


def _check_count(name: str, values: Any, cube: Cube) -> None:
    if isinstance(values, tuple) and len(values) != cube.shape[2]:
        advice = " If its bands come first, give layout=chw." if len(values) == cube.shape[0] else ""
        raise InvalidInput(
            f"`{name}` has {len(values)} values, but the cube has {cube.shape[2]} bands.{advice}",
            "invalid_parameter",
            *(("layout", ["chw"]) if advice else (name, [])),
        )
