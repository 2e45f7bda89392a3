"""PNG and JPEG, and what makes a TIFF a photo too: a colour profile, and a tag that says which way is up."""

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
from spectralift.geo import gdal

_ORIENTATION = 274
_LARGEST_EXIF = 1 << 20
_HARMLESS = re.compile(
    r"Invalid SOS parameters|unknown JFIF revision|Unknown Adobe color"
    r"| [0-9]{1,2} extraneous bytes before marker 0x(?!d[0-7])"
)
"""libjpeg's warnings about slips in a header, which some cameras make in every file."""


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
