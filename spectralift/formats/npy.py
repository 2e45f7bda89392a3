"""NumPy's npy files, which are mapped and not loaded. Nothing is unpickled."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from spectralift.cubes.cube import ALL, Cube
from spectralift.cubes.rasters import Array, npy_header
from spectralift.cubes.source import Source
from spectralift.errors import InvalidInput
from spectralift.formats.blocks import Blocks
from spectralift.formats.notes import Variable
from spectralift.formats.variables import read_variables

WRITE_BYTES = 16 << 20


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

    def load() -> Array:
        if size != (expected := start + math.prod(shape) * dtype.itemsize):
            raise InvalidInput(
                f"The npy file is damaged or cut short: "
                f"its header calls for {expected} bytes, but it has {size}.",
                "damaged_file",
            )
        return np.asarray(content())[start:].view(dtype).reshape(shape, order="F" if fortran else "C")

    return Variable(shape, None if dtype.hasobject else dtype, load)


def write(cube: Cube, path: Path) -> None:
    blocks = Blocks.of_pixels(cube)
    blocks.save(path, npy_header(cube.info.array_shape, blocks.dtype))


def write_values(cube: Cube, file: IO[bytes], axes: tuple[int, int, int] = (0, 1, 2)) -> None:
    """Append the bare values, little-endian, with rows as the first of `axes`."""
    dtype = np.dtype(cube.info.dtype).newbyteorder("<")
    for rows in cube.strips(WRITE_BYTES):
        file.write(
            np.ascontiguousarray(cube.data[rows, ALL].transpose(axes), dtype).reshape(-1).view(np.uint8).data
        )
