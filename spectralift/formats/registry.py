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
ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


@dataclass(frozen=True)
class Format:
    title: str
    """The format's name in messages."""
    suffixes: tuple[str, ...]
    """What its files' names end with. A new file gets the first."""
    signatures: tuple[bytes | tuple[int, bytes] | re.Pattern[bytes], ...] = ()
    """What its files start with, as bytes or as a pattern, or an offset and what stands there."""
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
    sidecars: bool = False
    """Whether GIS programs keep its position in files beside it."""

    @property
    def suffix(self) -> str:
        return self.suffixes[0]

    def signs(self, head: bytes) -> bool:
        placed = (mark if isinstance(mark, tuple) else (0, mark) for mark in self.signatures)
        return any(head.startswith(m, at) if isinstance(m, bytes) else m.match(head) for at, m in placed)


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
_SPECTROMETER_TEXTS = (".sig", ".sed", ".ttt", ".trt", ".tat", ".tit")
TEXT = Format(
    "text table",
    (".csv", ".tsv", ".txt", *_SPECTROMETER_TEXTS, ".sp", ".ti3", ".cgats"),
    reader="tables.text:read",
    name="csv",
    writer="tables.text:write",
    media_type="text/csv",
    widened={},
    takes_mask=True,
)
"""Any text that no other format claims."""
ASD = Format("ASD", (".asd",), (re.compile(rb"ASD|as[d2-9]"),), "instruments.asd:read")
SPECTRA_SUFFIXES = (*TEXT.suffixes, *ASD.suffixes)
SPECTROMETER_SUFFIXES = (*_SPECTROMETER_TEXTS, *ASD.suffixes)
HDF5 = Format(
    "HDF5",
    (".h5", ".hdf5", ".he5"),
    # It may follow a block of the writer's own, as it does in MAT 7.3.
    tuple((offset, b"\x89HDF\r\n\x1a\n") for offset in (0, 512, 1024, 2048)),
    "products.marks:read_hdf5",
    name="h5",
    writer="formats.hdf5:write",
    media_type="application/x-hdf5",
    widened={},
)

TAR = Format("tar", (".tar", ".tgz", ".gz"), ((257, b"ustar"),), "files.archives:read", chooses_bands=True)
"""It starts with the name and content of any file, so it is told early. Its reader also takes folders."""

ZARR = Format(
    "Zarr",
    (".zarr.zip", ".zarr"),
    reader="formats.zarr_stores:read",
    name="zarr",
    writer="formats.zarr_stores:write",
    media_type="application/zip",
)
"""A folder, or a zip of one, which `ZARR_MARKS` tell."""

# fmt: off
_RAW = Format(
    "camera raw",
    (".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".raf", ".orf", ".rw2", ".rwl", ".pef",
     ".srw", ".3fr", ".iiq", ".mrw", ".x3f", ".erf", ".kdc", ".dcr", ".mef", ".mos"),
    ((8, b"CR\2\0"), (4, b"ftypcrx "), (6, b"HEAPCCDR"), b"FUJIFILMCCD-RAW", b"IIRO\x08\0", b"IIRS\x08\0",
     b"MMOR\0", b"IIU\0", b"\0MRM", re.compile(rb"FOVb.\0", re.S), re.compile(rb"II\*\0.{4}IIII.waR", re.S)),
    "formats.raw:read",
)
"""The other makers' raw files are TIFFs, which that reader tells and hands on."""
ALL_FORMATS = (
    Format("npy", (".npy",), (b"\x93NUMPY",), "formats.npy:read",
           name="npy", writer="formats.npy:write", widened={}, takes_mask=True),
    TAR,
    _RAW,
    Format("TIFF", (".tif", ".tiff"), (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "products.marks:read_tiff",
           name="tif", writer="formats.geotiff:write", media_type="image/tiff", takes_mask=True,
           sidecars=True),
    ENVI,
    replace(ENVI, suffixes=(".zip", LIBRARY_SUFFIX), name="sli", writer="formats.envi:write_library"),
    TEXT,
    ASD,
    Format("PNG", (".png",), (b"\x89PNG\r\n\x1a\n",), "formats.photos:read_png", sidecars=True),
    Format("JPEG", (".jpg", ".jpeg"), (b"\xff\xd8\xff",), "formats.photos:read_jpeg", sidecars=True),
    Format("JPEG 2000", (".jp2",), (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"), "formats.images:read_jpeg2000",
           sidecars=True),
    *(Format(title, (f".{title.lower()}",), (re.compile(start, re.S),), "formats.photos:read_with_pillow",
             sidecars=True)
      for title, start in (("WebP", rb"RIFF.{4}WEBP"), ("AVIF", rb"\0\0\0.ftyp(.{4}){0,6}avi[fs]"),
                           ("BMP", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0"), ("GIF", rb"GIF8[79]a"))),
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
    ZARR,
)
# fmt: on

_AS_CSV, _AS_PHOTO = "Save the sheet as CSV.", "Save it as PNG or JPEG."
_AS_GEOTIFF = "Save it as GeoTIFF, as `gdal_translate` does."
_UNPACK = "Unpack it, or pack it as zip or tar.gz."
REFUSED = {
    rb"\0\0\0.ftyp(?!(.{4}){0,6}avi[fs])(hei[cxms]|hev[cx]|m[is]f1)": f"a HEIC photo. {_AS_PHOTO}",
    rb"\xff\x0a|\0\0\0\x0cJXL ": f"a JPEG XL photo. {_AS_PHOTO}",
    rb"8BPS\0": "a Photoshop document. Save it as TIFF or PNG.",
    rb"v/1\x01": "an OpenEXR picture. Save it as a TIFF of floats.",
    rb"\0\0\0.ftyp(isom|mp4|qt  )|RIFF.{4}AVI ": "a video. Save its frames as PNG.",
    rb"PK\x03\x04.{26}(\[Content_Types]\.xml|_rels/|docProps/|xl/)": f"an Excel or Office file. {_AS_CSV}",
    rb"\xd0\xcf\x11\xe0": f"an old Excel or Office file. {_AS_CSV}",
    rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis": f"an OpenDocument file. {_AS_CSV}",
    rb"\s*(\[\s*)?\{\s*\"[ -~]{1,80}\"\s*:": "JSON. Save its table as CSV.",
    rb"CLASS: .*\nFile created for ARTMO": "ARTMO's notes on a table. Give the file without `_meta`.",
    rb"PAR1[\0-\x1f]": "a Parquet table. Save it as CSV.",
    rb"%PDF-": "a PDF document. Save its table as CSV, or its picture as PNG.",
    rb"[^<]{0,9}(<\?xml[^>]*>\s*)?<VRTDataset": f"a VRT, whose other files are never read. {_AS_GEOTIFF}",
    rb"EHFA_HEADER_TAG": f"an ERDAS IMAGINE image. {_AS_GEOTIFF}",
    rb"NITF0|NSIF0": f"a NITF image. {_AS_GEOTIFF}",
    rb"SQLite format 3\0": f"a GeoPackage or another SQLite database. {_AS_GEOTIFF}",
    rb"CDF\x05": "NetCDF's CDF-5. Convert it to NetCDF-4, as `nccopy -k nc4` does.",
    rb"\x0e\x03\x13\x01": "HDF4. Convert it to HDF5 or GeoTIFF.",
    rb"7z\xbc\xaf": f"a 7z archive. {_UNPACK}",
    rb"Rar!\x1a": f"a RAR archive. {_UNPACK}",
    rb"BZh[1-9]1AY&|\xfd7zXZ|\x28\xb5\x2f\xfd": f"compressed with bzip2, xz or Zstandard. {_UNPACK}",
}
"""Files that are not read: how each starts, what it is, and what to save it as."""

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
    found = next((format for format in ALL_FORMATS if format.signs(head)), None)
    # A table may start with the same three letters.
    return None if found is ASD and is_text(head) else found


def advice(head: bytes) -> str | None:
    """What to do with a file that is known and not read. Ask this first: some are zips, and some text."""
    return next(
        (f"The file is {text}" for start, text in REFUSED.items() if re.match(start, head, re.S)), None
    )


def is_text(head: bytes) -> bool:
    """UTF-16 is full of zero bytes. ASD's ViewSpec and Avantes leave some in their exports' headers."""
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or ASD_TITLE.encode() in head[:64]:
        return True
    return bool(head) and not re.search(rb"[\0-\x08\x0e-\x19]", re.sub(rb"\0{1,255}(?=\r?\n)", b"", head))


def load(function: str | None) -> Callable[..., Any]:
    """A format's reader or writer."""
    return resolve_name(f"spectralift.{function}")
