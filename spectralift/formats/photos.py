"""Photos, and what makes a TIFF one too: a colour profile, and a tag that says which way is up."""

import base64
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from spectralift.cubes.cube import ALL, Cube, Raster
from spectralift.cubes.rasters import Array, scratch
from spectralift.cubes.source import Source, describe
from spectralift.errors import InvalidInput
from spectralift.formats import colour_profiles, images
from spectralift.formats.registry import HEAD_BYTES
from spectralift.geo import gdal

_ORIENTATION = 274
_LARGEST_EXIF = 1 << 20
_HARMLESS = re.compile(
    r"Invalid SOS parameters|unknown JFIF revision|Unknown Adobe color"
    r"| [0-9]{1,2} extraneous bytes before marker 0x(?!d[0-7])"
)
"""libjpeg's warnings about slips in a header, which some cameras make in every file."""
_OTHER_COLOURS = re.compile(rb"colrnclx(?!\0[\x01\x02]\0[\x01\x02\x06\x0d])")
"""AVIF's primaries and transfer curve, by the numbers of ITU-T H.273, if they are not sRGB's or video's."""


def read_png(source: Source) -> Cube:
    with gdal.confined(), gdal.open_dataset(source.path, driver="PNG") as dataset:
        cube = _in_memory(images.read(dataset, source, "PNG"))
        tags = dataset.tags(ns="COLOR_PROFILE")
    cube = upright(cube, _png_orientation(source.path))
    return colour_profiles.decoded(cube, tags, source, srgb_by_default=cube.info.dtype == "uint8")


def read_jpeg(source: Source) -> Cube:
    with gdal.confined(), gdal.open_dataset(source.path, driver="JPEG") as dataset:
        cube = images.read(dataset, source, "JPEG")
        tags = dataset.tags() | dataset.tags(ns="COLOR_PROFILE")
        try:
            cube = _in_memory(cube)
        except InvalidInput as error:
            if not _HARMLESS.search(_causes(error)):
                raise
            cube = _despite_warning(source.path, cube)
    orientation = tags.get("EXIF_Orientation", "")
    cube = upright(cube, int(orientation) if orientation.isdigit() else 1)
    return colour_profiles.decoded(cube, tags, source, srgb_by_default=True)


def read_with_pillow(source: Source) -> Cube:
    """WebP, AVIF, BMP or GIF, at 8 bits. Of an animation, the first frame."""
    from PIL import AvifImagePlugin, BmpImagePlugin, GifImagePlugin, WebPImagePlugin

    with source.path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if _OTHER_COLOURS.search(head) and b"colrprof" not in head:
        raise InvalidInput(
            "The AVIF photo is in HDR or other colours than sRGB, with no profile. Save it as PNG or JPEG.",
            "unknown_format",
        )
    # `Image.open` would try every format, and has a limit of its own.
    kinds: dict[bytes, Any] = {
        b"RI": WebPImagePlugin.WebPImageFile,
        b"BM": BmpImagePlugin.BmpImageFile,
        b"GI": GifImagePlugin.GifImageFile,
    }
    with kinds.get(head[:2], AvifImagePlugin.AvifImageFile)(source.path) as image:
        source.check((image.height, image.width, 4), np.uint8)
        # A palette on a mask colours classes, whose numbers are the values.
        bands = 1 if image.mode in ("1", "L") or (image.mode == "P" and source.flat) else 3
        mode = "RGB" + "A" * image.has_transparency_data if bands == 3 else image.mode.replace("1", "L")
        pixels = np.atleast_3d(np.asarray(image.convert(mode)))
        tags = {"SOURCE_ICC_PROFILE": base64.b64encode(image.info.get("icc_profile") or b"").decode()}
        orientation = int(image.getexif().get(_ORIENTATION, 1))
    data, mask = pixels[..., :bands], None if pixels[..., bands:].all() else pixels[..., bands] != 0
    cube = upright(Cube(data, describe(data.shape, data.dtype), mask), orientation)
    return colour_profiles.decoded(cube, tags, source, srgb_by_default=True)


def finish_tiff(cube: Cube, dataset: Any, source: Source) -> Cube:
    """A colour TIFF is a photo if it has a profile. One that is not on a map is turned upright."""
    if not cube.info.could_be_codes:
        return cube
    if not (cube.info.transform or cube.info.gcps or cube.info.rpcs):
        from tifffile import TiffFile

        with TiffFile(source.path) as file:
            cube = upright(cube, int(file.pages.first.tags.valueof(_ORIENTATION, 1)))
    return colour_profiles.decoded(cube, dataset.tags(ns="COLOR_PROFILE"), source, srgb_by_default=False)


def upright(cube: Cube, orientation: int) -> Cube:
    """Cameras store the sensor's rows, and one of EXIF's eight orientations."""
    if not 2 <= orientation <= 8:
        return cube

    def turned(raster: Raster) -> Array:
        array = raster[ALL, ALL].swapaxes(0, 1) if orientation >= 5 else raster[ALL, ALL]
        return array[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]

    cube = cube if isinstance(cube.data, np.ndarray) else _in_memory(cube)
    data = turned(cube.data)
    return Cube(data, cube.info.replace(shape=data.shape), None if cube.mask is None else turned(cube.mask))


def _in_memory(cube: Cube) -> Cube:
    """PNG and JPEG decode only from the top, so they are decoded once."""
    data = scratch(cube.shape, cube.info.dtype)
    mask = None if cube.mask is None else scratch(cube.shape[:2], bool)
    for rows in cube.strips():
        data[rows] = cube.data[rows, ALL]
    if mask is not None and cube.mask is not None:
        for rows in cube.strips():
            mask[rows] = cube.mask[rows, ALL]
    return Cube(data, cube.info, None if mask is None or mask.all() else mask)


def _causes(error: BaseException | None) -> str:
    return f"{error} {_causes(error.__cause__)}" if error else ""


def _despite_warning(path: Path, cube: Cube) -> Cube:
    """GDAL hears only a file's first warning, and would then miss that it is cut short. Pillow does not."""
    from PIL.JpegImagePlugin import JpegImageFile

    with JpegImageFile(path) as image:
        data = np.atleast_3d(np.asarray(image.convert("RGB") if image.mode == "CMYK" else image))
    return Cube(data, describe(data.shape, data.dtype))


def _png_orientation(path: Path) -> int:
    """From the eXIf chunk, which GDAL does not read. It may stand before or after the pixels."""
    with path.open("rb") as file:
        file.seek(8)
        while len(head := file.read(8)) == 8:
            size, kind = struct.unpack(">I4s", head)
            if kind == b"eXIf" and size <= _LARGEST_EXIF:
                from PIL.Image import Exif

                (exif := Exif()).load(file.read(size))
                return int(exif.get(_ORIENTATION, 1))
            file.seek(size + 4, 1)
    return 1
