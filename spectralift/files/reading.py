"""Telling a file's format from its content, and applying the user's options to what it holds."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift import rehearsal
from spectralift.cubes.bands import in_nanometres, name_fields, nanometres_per_unit
from spectralift.cubes.cube import Cube
from spectralift.cubes.options import DEFAULT_LIMITS, Limits, ReadOptions
from spectralift.cubes.source import Source, damaged, parsing
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.formats import envi
from spectralift.formats.registry import (
    ALL_FORMATS,
    ENVI,
    ENVI_PLOT_TITLE,
    HDF5,
    HEAD_BYTES,
    TAR,
    TEXT,
    identify,
    is_text,
    load,
)
from spectralift.layers.stacking import in_pixels
from spectralift.products import is_metadata
from spectralift.products.clouds import with_mask, without_named_clouds
from spectralift.tables.samples import as_table

PathLike = str | os.PathLike[str]

_ADVICE = {
    b"CDF\5": "The file is NetCDF's CDF-5. Convert it to NetCDF-4, as `nccopy -k nc4` does.",
    b"\x0e\x03\x13\x01": "The file is HDF4. Convert it to HDF5 or GeoTIFF.",
    b"\x1f\x8b": "The file is compressed with gzip. Unpack it or, if it is ENVI data, give its `header`.",
    b"ENVI": "This is an ENVI header alone. Give the data file, with this one as its `header`, or zip both.",
    **dict.fromkeys((b"\xff\xfe", b"\xfe\xff"), "The file is text in UTF-16. Save it as CSV in UTF-8."),
}


def read(
    path: PathLike,
    *,
    header: PathLike | None = None,
    mask: PathLike | ArrayLike | None = None,
    filename: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **options: Any,
) -> Cube:
    """Open a file, or a product's folder, as a cube, whose values are read when they are asked for.

    `header` is an ENVI header. `mask`, a file or a (rows, columns) array, is not zero where pixels are to be
    left out, or is a product's QA_PIXEL or SCL. `options` are the fields of `ReadOptions`. `filename` marks
    `path` as the copy of an upload: an ENVI header or data file is then not looked for beside it.

    Damage further into a file raises `InvalidInput` when that part is read.
    """
    chosen = ReadOptions.parse(options)
    cube = _with_options(_named(_source(path, header, filename, chosen, limits)), chosen)
    if isinstance(mask, str | os.PathLike):
        cube = with_mask(cube, read_layer(mask, filename, limits), Path(mask).name)
    elif mask is not None:
        # A labelled array with a place on the map brings its own axes.
        flags: Any = mask if len(getattr(mask, "coords", ())) else np.atleast_3d(np.asarray(mask))
        cube = with_mask(cube, Cube.from_array(flags.astype(np.uint8) if flags.dtype == bool else flags))
    return replace(cube, filename=filename or Path(path).name)


def read_layer(path: PathLike, filename: str | None = None, limits: Limits = DEFAULT_LIMITS) -> Cube:
    """Open a mask or a label image, for which an array of two axes will do."""
    return open_source(replace(_source(path, None, filename, ReadOptions(), limits), flat=True))


def _source(
    path: PathLike, header: PathLike | None, filename: str | None, options: ReadOptions, limits: Limits
) -> Source:
    data, text = Path(path).absolute(), None if header is None else Path(header)
    if text is None and filename is None:
        data, text = envi_files(data)
    return Source(data, options, limits, text)


def _named(source: Source) -> Cube:
    """The user's names are those of the file's bands, unless they are as many as the bands kept by others."""
    options = source.options
    if not (names := options.band_names):
        return open_source(source)
    kept = options.bands or ()
    first = len(kept) != len(names) or not set(names).isdisjoint(kept)
    cube = open_source(replace(source, options=options.replace(bands=None)) if first else source)
    _check_count("band_names", names, cube)
    cube = replace(cube, info=cube.info.replace(**name_fields(names) | {"band_names": names}))
    return cut(_without_own_clouds(cube, source), bands=options.bands if first else None)


def kind_of(head: bytes) -> str | None:
    """The title of the format whose signature a file starts with."""
    return known.title if (known := identify(head)) else None


def open_source(source: Source) -> Cube:
    """The cube as the file describes it, cut to the chosen bands."""
    if source.path.is_dir():
        with parsing("folder's"):
            return load(TAR.reader)(source)
    head = _head(source.path)
    format = identify(head)
    # Bare values may start like any format, so a header that fits them decides.
    if source.header and (format is None or envi.describes_bytes(source)):
        format = ENVI
    # A plot that ENVI saved as text starts with the same word as a header.
    advised = head.startswith(tuple(_ADVICE)) and not head.startswith(ENVI_PLOT_TITLE.encode())
    if format is None and is_text(head) and not advised:
        format = TEXT
    if format is None:
        raise InvalidInput(_why_unknown(head), "unknown_format", field="header" if head else None)
    reader = load(format.reader)
    may_hang = format is not ENVI and HDF5.signs(head)
    if may_hang and not rehearsal.survives(lambda: reader(source), source.path.stat().st_size):
        raise damaged(format.title)
    with parsing(format.title):
        cube = reader(source)
        if source.header and format is not ENVI:
            cube = envi.annotated(cube, source)
    if source.options.layout == "table":
        cube = as_table(cube)
        source.limits.check_shape(cube.shape)
    return (
        cube if format.chooses_bands else cut(_without_own_clouds(cube, source), bands=source.options.bands)
    )


def _without_own_clouds(cube: Cube, source: Source) -> Cube:
    """A stack that was exported from a product may have the product's cloud layer among its bands."""
    if cube.shape[2] == 1 or cube.info.table or cube.info.cloud_share is not None:
        return cube
    names = cube.info.band_names or ()
    return without_named_clouds(cube, names, lambda name: cut(cube, bands=[name]), source.options)


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        raise InvalidInput(f"There is no file {path.name!r} in that folder.", "no_file") from None
    except IsADirectoryError:
        raise InvalidInput(f"{path.name!r} is a folder. Name a file.", "no_file") from None


def _why_unknown(head: bytes) -> str:
    if not head:
        return "The file is empty."
    titles = dict.fromkeys(format.title for format in ALL_FORMATS if format.signatures)
    return next((advice for start, advice in _ADVICE.items() if head.startswith(start)), None) or (
        f"The file is not {', '.join(titles)} or a {TEXT.title}. "
        "If it is ENVI data, give its .hdr file as `header`, or zip the two."
    )


def envi_files(path: Path) -> tuple[Path, Path | None]:
    """A local data file and its ENVI header, from either. A file that has none gives (path, None).

    A product's metadata file likewise stands for its folder.
    """
    if path.is_dir():
        return path, None
    head = _head(path)
    if is_metadata(path):
        return path.parent, None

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
