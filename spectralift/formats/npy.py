"""NumPy's npy files, which are mapped and not loaded. Nothing is unpickled.

The format has no tags. Its header is a Python expression, so provenance follows that as a comment.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from spectralift.cubes.cube import ALL, Cube, CubeInfo
from spectralift.cubes.rasters import Array, npy_header
from spectralift.cubes.source import Source
from spectralift.errors import InvalidInput
from spectralift.formats import own_tags
from spectralift.formats.blocks import Blocks
from spectralift.formats.notes import Variable
from spectralift.formats.variables import read_variables
from spectralift.rounding import round_up

WRITE_BYTES = 16 << 20
_COMMENT = b"} # "


def read(source: Source) -> Cube:
    with source.path.open("rb") as file:
        only = variable(file, source.path.stat().st_size, lambda: np.memmap(source.path, np.uint8, "r"))
    return read_variables({"": only}, source)


def variable(file: IO[bytes], size: int, content: Callable[[], Array]) -> Variable:
    """The array that an open npy file of `size` bytes declares. `content` gives the file's bytes."""
    first_version = npy_format.read_magic(file) == (1, 0)
    read_header = npy_format.read_array_header_1_0 if first_version else npy_format.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    dtype = np.dtype(np.uint8) if dtype.kind == "b" else dtype
    start = file.tell()
    file.seek(0)
    attributes: dict[str, Any] = {own_tags.PROVENANCE: file.read(start).partition(_COMMENT)[2]}

    def load() -> Array:
        if size != (expected := start + math.prod(shape) * dtype.itemsize):
            raise InvalidInput(
                f"The npy file is damaged or cut short: "
                f"its header calls for {expected} bytes, but it has {size}.",
                "damaged_file",
            )
        return np.asarray(content())[start:].view(dtype).reshape(shape, order="F" if fortran else "C")

    names = dtype.names or ()
    if not (names and len(shape) in (1, 2) and all(dtype[name].kind in "biuf" for name in names)):
        return Variable(shape, None if dtype.hasobject else dtype, load, attributes)
    # Earth Engine gives a picture as records, with a field for each band.
    from numpy.lib.recfunctions import structured_to_unstructured

    common = np.result_type(np.uint8, *(dtype[name] for name in names))
    axes = ["row", "column", "band"] if len(shape) == 2 else ["sample", "band"]
    return Variable(
        (*shape, len(names)),
        common,
        lambda: structured_to_unstructured(load(), common),
        {"band_names": names},
        lambda: axes,
    )


def header(info: CubeInfo) -> bytes:
    """All of the file that comes before its little-endian values."""
    plain = npy_header(info.array_shape, np.dtype(info.dtype).newbyteorder("<"))
    if not (provenance := own_tags.tags_of(info).get(own_tags.PROVENANCE)):
        return plain
    text = plain[10:].rstrip().removesuffix(b"}") + _COMMENT + provenance.encode()
    size = round_up(len(text) + 11, 64) - 10
    return plain[:8] + size.to_bytes(2, "little") + text.ljust(size - 1) + b"\n"


def write(cube: Cube, path: Path) -> None:
    Blocks.of_pixels(cube).save(path, header(cube.info))


def write_values(cube: Cube, file: IO[bytes], axes: tuple[int, int, int] = (0, 1, 2)) -> None:
    """Append the bare values, little-endian, with rows as the first of `axes`."""
    dtype = np.dtype(cube.info.dtype).newbyteorder("<")
    for rows in cube.strips(WRITE_BYTES):
        file.write(
            np.ascontiguousarray(cube.data[rows, ALL].transpose(axes), dtype).reshape(-1).view(np.uint8).data
        )
