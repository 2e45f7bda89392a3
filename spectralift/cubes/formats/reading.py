"""Telling a file's format from its content, and applying the user's options to what it holds."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.bands import in_nanometres, nanometres_per_unit
from spectralift.cubes.cube import Cube
from spectralift.cubes.formats import envi
from spectralift.cubes.formats.source import Source, parsing
from spectralift.cubes.options import DEFAULT_LIMITS, Limits, ReadOptions
from spectralift.cubes.views import cut, masked
from spectralift.errors import InvalidInput

PathLike = str | os.PathLike[str]

_HDF5 = b"\x89HDF\r\n\x1a\n"
_READERS = {
    # Name, then its first bytes, and the module and function that read it.
    "npy": ((b"\x93NUMPY",), "npy", "read"),
    "TIFF": ((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "images", "read_tiff"),
    "PNG": ((b"\x89PNG\r\n\x1a\n",), "images", "read_png"),
    "JPEG": ((b"\xff\xd8\xff",), "images", "read_jpeg"),
    "JPEG 2000": ((b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"), "images", "read_jpeg2000"),
    "HDF5": ((_HDF5,), "hdf5", "read"),
    "MAT": ((b"MATLAB ",), "matlab", "read"),
    "zip": ((b"PK\x03\x04", b"PK\x05\x06"), "archives", "read"),
}
_ADVICE = {
    b"CDF": "The file is NetCDF-3. Convert it to NetCDF-4, as `nccopy -k nc4` does.",
    b"\x0e\x03\x13\x01": "The file is HDF4. Convert it to HDF5 or GeoTIFF.",
    b"\x1f\x8b": "The file is compressed with gzip. Unpack it, or use a zip.",
    b"ENVI": "This is an ENVI header alone. Send the data as `file` and this as `header`, or zip both.",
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
    """Open a file as a cube, whose values are read when they are asked for.

    `header` is an ENVI header. `mask`, a file or a (rows, columns) array, is not zero where pixels are to be
    left out. `options` are the fields of `ReadOptions`. `filename` marks `path` as the copy of an upload: an
    ENVI header or data file is then not looked for beside it.

    Damage further into a file raises `InvalidInput` when that part is read.
    """
    chosen = ReadOptions.parse(options)

    def opened(path: PathLike, header: PathLike | None, options: ReadOptions, flat: bool) -> Cube:
        data, text = Path(path).absolute(), None if header is None else Path(header)
        if text is None and filename is None:
            data, text = envi_files(data)
        return open_source(Source(data, options, limits, text, flat))

    cube = _with_options(opened(path, header, chosen, flat=False), chosen)
    if mask is None:
        return cube
    if isinstance(mask, str | os.PathLike):
        return masked(cube, opened(mask, None, ReadOptions(), flat=True))
    return masked(cube, Cube.from_array(np.atleast_3d(np.asarray(mask) != 0).view(np.uint8)))


def kind_of(head: bytes) -> str | None:
    """The format whose signature a file starts with."""
    kind = next((kind for kind, (signatures, *_) in _READERS.items() if head.startswith(signatures)), None)
    if kind is None and head[124:128] in (b"\0\1IM", b"\1\0MI"):
        return "MAT"
    # HDF5 may follow a block of the writer's own.
    return kind or ("HDF5" if any(head.startswith(_HDF5, start) for start in (512, 1024, 2048)) else None)


def open_source(source: Source) -> Cube:
    """The cube as the file describes it, cut to the chosen bands."""
    head = _head(source.path)
    kind = kind_of(head)
    # ENVI also keeps headers beside TIFF files, which describe themselves.
    if source.header and kind != "TIFF":
        with parsing("ENVI"):
            return cut(envi.read(source, source.header), bands=source.options.bands)
    if kind is None:
        raise InvalidInput(_why_unknown(head), "unknown_format")
    _, module, function = _READERS[kind]
    reader = getattr(import_module(f"{__package__}.{module}"), function)
    with parsing(kind):
        cube = reader(source)
    # A zip chooses bands itself, so as to unpack no others.
    return cube if kind == "zip" else cut(cube, bands=source.options.bands)


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(4096)
    except (FileNotFoundError, NotADirectoryError):
        raise InvalidInput(f"There is no file {path.name!r} in that folder.", "no_file") from None
    except IsADirectoryError:
        raise InvalidInput(
            f"{path.name!r} is a folder. Name a file, or zip a folder of bands.", "no_file"
        ) from None


def _why_unknown(head: bytes) -> str:
    if not head:
        return "The file is empty."
    return next((advice for start, advice in _ADVICE.items() if head.startswith(start)), None) or (
        "The file is not npy, npz, TIFF, MAT, HDF5, NetCDF-4, PNG, JPEG, JPEG 2000 or zip. "
        "If it is ENVI data, give its .hdr file as `header`, or zip the two."
    )


def envi_files(path: Path) -> tuple[Path, Path | None]:
    """The data file and header of a local ENVI cube, from either. Any other file gives (path, None)."""
    if kind_of(_head(path)):
        return path, None
    near = {other.name.lower(): other.name for other in path.parent.iterdir()}
    if path.suffix.lower() == ".hdr":
        data = envi.data_name(path.name, near)
        return (path.with_name(data), path) if data else (path, None)
    header = envi.header_name(path.name, near)
    return path, path.with_name(header) if header else None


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
    if options.wavelengths:
        changes["wavelengths"] = in_nanometres(options.wavelengths, nanometres_per_unit(options.wavelengths))
    for name, values in changes.items():
        if isinstance(values, tuple) and len(values) != cube.shape[2]:
            advice = " If its bands come first, give layout=chw." if len(values) == cube.shape[0] else ""
            raise InvalidInput(
                f"`{name}` has {len(values)} values, but the cube has {cube.shape[2]} bands.{advice}",
                "invalid_parameter",
            )
    return replace(cube, info=cube.info.replace(**changes))
