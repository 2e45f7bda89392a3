"""The table of file formats: how each is told, read and written.

Readers and writers are named as `module:function` of the library, so that a native library loads only when
its format is met.
"""

import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

HEAD_BYTES = 4096
"""How much of a file's start is enough to tell its format."""
ASD_TITLE = "Text conversion of header file"
ENVI_PLOT_TITLE = "ENVI ASCII Plot File"


@dataclass(frozen=True)
class Format:
    title: str
    """The format's name in messages."""
    suffixes: tuple[str, ...]
    """What its files' names end with. A new file gets the first."""
    signatures: tuple[bytes | tuple[int, bytes], ...] = ()
    """What its files start with, or an offset and what stands there."""
    reader: str | None = None
    """A function from a `Source` to a `Cube`."""
    chooses_bands: bool = False
    """Whether the reader applies the option `bands` itself, so as to unpack no others."""
    name: str | None = None
    """The value of `format` that asks for the writer."""
    writer: str | None = None
    """A function of a `Cube` and the path to write it to."""
    media_type: str = "application/octet-stream"
    widened: Mapping[str, str] = field(default_factory=lambda: {"float16": "float32"})
    """For each type of value that the format lacks, the type that is written in its place."""
    takes_mask: bool = False
    """Whether the writer takes whole numbers with a mask. Other writers get floats, with NaN where masked."""

    @property
    def suffix(self) -> str:
        return self.suffixes[0]

    def signs(self, head: bytes) -> bool:
        placed = (mark if isinstance(mark, tuple) else (0, mark) for mark in self.signatures)
        return any(head.startswith(mark, offset) for offset, mark in placed)


_ENVI_IMAGE_SUFFIXES = (".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".envi")
LIBRARY_SUFFIX = ".sli"
ENVI_DATA_SUFFIXES = (*_ENVI_IMAGE_SUFFIXES, LIBRARY_SUFFIX)
ENVI = Format(
    "ENVI",
    (".zip", *_ENVI_IMAGE_SUFFIXES, ".hdr"),
    reader="formats.envi:read",
    name="envi",
    writer="formats.envi:write",
    media_type="application/zip",
    widened={"float16": "float32", "int8": "int16"},
)
"""ENVI data has no signature: its header tells it."""
TEXT = Format(
    "text table",
    (".csv", ".tsv", ".txt"),
    reader="tables.text:read",
    name="csv",
    writer="tables.text:write",
    media_type="text/csv",
    widened={},
    takes_mask=True,
)
"""Any text that no other format claims."""
HDF5 = Format(
    "HDF5",
    (".h5", ".hdf5", ".he5"),
    # It may follow a block of the writer's own, as it does in MAT 7.3.
    tuple((offset, b"\x89HDF\r\n\x1a\n") for offset in (0, 512, 1024, 2048)),
    "formats.hdf5:read",
    name="h5",
    writer="formats.hdf5:write",
    media_type="application/x-hdf5",
    widened={},
)

TAR = Format("tar", (".tar", ".tgz", ".gz"), ((257, b"ustar"),), "files.archives:read", chooses_bands=True)
"""It starts with the name and content of any file, so it is told early. Its reader also takes folders."""

# fmt: off
ALL_FORMATS = (
    Format("npy", (".npy",), (b"\x93NUMPY",), "formats.npy:read",
           name="npy", writer="formats.npy:write", widened={}, takes_mask=True),
    TAR,
    Format("TIFF", (".tif", ".tiff"), (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "formats.images:read_tiff",
           name="tif", writer="formats.geotiff:write", media_type="image/tiff", takes_mask=True),
    ENVI,
    replace(ENVI, suffixes=(".zip", LIBRARY_SUFFIX), name="sli", writer="formats.envi:write_library"),
    TEXT,
    Format("PNG", (".png",), (b"\x89PNG\r\n\x1a\n",), "formats.photos:read_png"),
    Format("JPEG", (".jpg", ".jpeg"), (b"\xff\xd8\xff",), "formats.photos:read_jpeg"),
    Format("JPEG 2000", (".jp2",), (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"), "formats.images:read_jpeg2000"),
    Format("zip", (".zip", ".npz"), (b"PK\x03\x04", b"PK\x05\x06"), "files.archives:read",
           chooses_bands=True),
    Format("MAT", (".mat",), (b"MATLAB ", (124, b"\0\1IM"), (124, b"\1\0MI")), "formats.matlab:read",
           name="mat", writer="formats.matlab:write", media_type="application/x-matlab-data"),
    HDF5,
    # NetCDF-4 is read as the HDF5 that it is.
    Format("NetCDF", (".nc", ".nc4", ".cdf"), (b"CDF\1", b"CDF\2"), "formats.netcdf3:read",
           name="nc",
           writer="formats.netcdf:write", media_type="application/x-netcdf"),
    Format("COG", (".tif",),
           name="cog", writer="formats.cog:write", media_type="image/tiff", takes_mask=True),
    Format("MAT 7.3", (".mat",),
           name="mat73", writer="formats.matlab:write_v73", media_type="application/x-matlab-data"),
)
# fmt: on

FORMATS = {format.name: format for format in ALL_FORMATS if format.name}
"""The formats that can be written, by name."""

if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[tuple(FORMATS)]


def identify(head: bytes) -> Format | None:
    """The first format whose signature a file's first `HEAD_BYTES` hold."""
    with suppress(zlib.error):
        if TAR.signs(zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)):
            return TAR
    return next((format for format in ALL_FORMATS if format.signs(head)), None)


def is_text(head: bytes) -> bool:
    """ASD's ViewSpec leaves the zero bytes of an empty comment in the header of its exports."""
    return bool(head) and (ASD_TITLE.encode() in head[:64] or not re.search(rb"[\0-\x08\x0e-\x19]", head))


def load(function: str | None) -> Callable[..., Any]:
    """A format's reader or writer."""
    return resolve_name(f"spectralift.{function}")
