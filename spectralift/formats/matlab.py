"""MATLAB's MAT files. Version 7.3 is HDF5.

Version 5 is walked here, since `scipy.io.loadmat` loads a variable whole, takes whatever memory an element
declares, and can crash the process on a damaged file.
"""

import math
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import h5py
import numpy as np

from spectralift.cubes.cube import ALL, STRIP_BYTES, Cube
from spectralift.cubes.rasters import Array, reserve, scratch, stored_bytes
from spectralift.cubes.source import Source, damaged
from spectralift.errors import LimitExceeded
from spectralift.formats import hdf5
from spectralift.formats.notes import LARGEST_NOTE, Variable, notes_of
from spectralift.formats.variables import read_variables

LARGEST_V5 = (2 << 30) - 1024
"""MATLAB loads no larger variable from a version 5 file."""

# The numbers are those of MathWorks' "MAT-File Format", tables 1-1 and 1-3.
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_CLASSES = {"f8": 6, "f4": 7, "i1": 8, "u1": 9, "i2": 10, "u2": 11, "i4": 12, "u4": 13, "i8": 14, "u8": 15}
_MATRIX, _COMPRESSED, _UTF8, _UTF32 = 14, 15, 16, 18
_CELL, _STRUCT, _CHAR, _OPAQUE, _COMPLEX = 1, 2, 4, 17, 0x800
_HEAD_BYTES, _PIECE_BYTES, _MOST_VARIABLES, _DEEPEST = 1024, 1 << 20, 20_000, 4


def read(source: Source) -> Cube:
    content = np.asarray(np.memmap(source.path, np.uint8, "r"))
    order = {b"IM": "<", b"MI": ">"}[content[126:128].tobytes()]
    if struct.unpack_from(order + "H", content.data, 124) == (0x200,):
        return hdf5.read(source, matlab=True)
    found = list(islice(_Version5(order, source).variables(content[128:]), _MOST_VARIABLES + 1))
    if len(found) > _MOST_VARIABLES:
        raise LimitExceeded(
            f"The file has more than {_MOST_VARIABLES:,} variables. Save the cube on its own."
        )
    return read_variables({name: variable for name, variable in found if name}, source)


class _Version5:
    def __init__(self, order: str, source: Source) -> None:
        self.order, self.source, self.unpacked = order, source, 0

    def variables(self, content: Array) -> Iterator[tuple[str, Variable]]:
        for kind, size, body in self._elements(content):
            if len(body) != size or kind not in (_MATRIX, _COMPRESSED):
                raise damaged("MAT")
            yield from self._matrix(body) if kind == _MATRIX else self._compressed(body)

    def _elements(self, content: Array) -> Iterator[tuple[int, int, Array]]:
        """Each element's type, declared size and bytes, which are fewer if `content` ends early."""
        start = 0
        while start + 8 <= len(content):
            kind, size = struct.unpack_from(self.order + "II", content.data, start)
            if kind >> 16:
                yield kind & 0xFFFF, kind >> 16, content[start + 4 : start + 8][: kind >> 16]
                start += 8
            else:
                yield kind, size, content[start + 8 : start + 8 + size]
                start += 8 + size + (0 if kind == _COMPRESSED else -size % 8)

    def _compressed(self, body: Array) -> Iterator[tuple[str, Variable]]:
        head = zlib.decompressobj().decompress(body[: 64 * _HEAD_BYTES].data, _HEAD_BYTES)
        _, size, start = next(self._elements(np.frombuffer(head, np.uint8)))

        def inflate() -> Array:
            self.unpacked += size
            self.source.limits.check_unpacked(self.unpacked, 0)
            return _inflated(body, 8 + size)[8:]

        return self._matrix(start, inflate, size)

    def _matrix(
        self,
        head: Array,
        inflate: Callable[[], Array] | None = None,
        size: int = 0,
        path: tuple[str, ...] = (),
    ) -> Iterator[tuple[str, Variable]]:
        """The variable that starts with `head`, or the fields of a single struct, as `name.field`.

        Without `inflate`, `head` is all of it.
        """
        whole = inflate or (lambda: head)
        parts = list(islice(self._elements(head), 4))
        flags = int(parts[0][2].view(self.order + "u4")[0])
        kind = flags & 0xFF
        shape = () if kind == _OPAQUE else tuple(parts[1][2][:256].view(self.order + "i4").tolist())
        path = path or (parts[1 if kind == _OPAQUE else 2][2][:200].tobytes().decode("latin-1"),)
        name = ".".join(path)

        def values() -> Array:
            if size > _HEAD_BYTES + 8 * math.prod(shape):
                raise damaged("MAT")
            return list(islice(self._elements(whole()), 4))[3][2]

        if kind == _STRUCT and shape == (1, 1) and len(path) <= _DEEPEST:
            yield from self._fields(whole(), path)
        elif kind in _CLASSES.values() and not flags & _COMPLEX:
            # MATLAB stores whole-numbered doubles in the smallest type that holds them.
            dtype = np.dtype(self.order + _TYPES[parts[3][0]])
            yield name, Variable(shape, dtype, lambda: values().view(dtype).reshape(shape, order="F"))
        elif kind == _CHAR and len(shape) == 2 and 0 < math.prod(shape) <= LARGEST_NOTE // 4:
            yield (
                name,
                Variable(
                    shape[:1], np.dtype(f"U{shape[1]}"), lambda: self._text(parts[3][0], values(), shape)
                ),
            )
        elif kind == _CELL and len(path) <= _DEEPEST and re.search(r"(bands|names?)$", name, re.I):
            yield name, self._names(whole(), shape, path)
        else:
            yield name, Variable(shape, None, whole)

    def _names(self, content: Array, shape: tuple[int, ...], path: tuple[str, ...]) -> Variable:
        """A cell array of texts, which is how MATLAB keeps names of different lengths."""
        bodies = (body for _, _, body in islice(self._elements(content), 3, _MOST_VARIABLES) if len(body))
        cells = [cell for body in bodies for _, cell in self._matrix(body, path=(*path, ""))]
        if len(cells) != math.prod(shape) or not all(
            c.shape == (1,) and c.dtype and not c.real for c in cells
        ):
            return Variable(shape, None, lambda: content)
        names = np.array([cell.load()[0][:200] for cell in cells])
        return Variable(names.shape, names.dtype, lambda: names)

    def _fields(self, content: Array, path: tuple[str, ...]) -> Iterator[tuple[str, Variable]]:
        parts = islice(self._elements(content), 3, None)
        width, names = int(next(parts)[2].view(self.order + "i4")[0]), next(parts)[2]
        for start, (_, _, body) in zip(
            range(0, min(len(names), width * _MOST_VARIABLES), width), parts, strict=False
        ):
            field = names[start : start + min(width, 200)].tobytes().partition(b"\0")[0].decode("latin-1")
            if len(body):
                yield from self._matrix(body, path=(*path, field))

    def _text(self, kind: int, content: Array, shape: tuple[int, ...]) -> Array:
        if kind == _UTF8:
            codes = np.array(
                list(map(ord, content[: 4 * math.prod(shape)].tobytes().decode(errors="replace")))
            )
        else:
            codes = content.view(self.order + _TYPES.get(kind, "u4" if kind == _UTF32 else "u2"))
        return hdf5.matlab_text(codes.reshape(shape, order="F"))


def _inflated(body: Array, size: int) -> Array:
    out, done, stream = scratch((size,), np.uint8), 0, zlib.decompressobj()
    for start in range(0, len(body), _PIECE_BYTES):
        pending = body[start : start + _PIECE_BYTES].tobytes()
        while piece := stream.decompress(pending, 8 * _PIECE_BYTES):
            if done + len(piece) > size:
                raise damaged("MAT")
            out[done : done + len(piece)] = np.frombuffer(piece, np.uint8)
            done, pending = done + len(piece), stream.unconsumed_tail
    if done < size or not stream.eof:
        raise damaged("MAT")
    return out


def write(cube: Cube, path: Path) -> None:
    """Version 5, which every reader opens, if the cube fits in it, and otherwise 7.3."""
    size = stored_bytes(cube.info)
    (_write_v5 if size <= LARGEST_V5 else write_v73)(cube, path)


def _write_v5(cube: Cube, path: Path) -> None:
    from scipy.io import savemat

    def element(kind: int, content: bytes) -> bytes:
        return struct.pack("=II", kind, len(content)) + content + bytes(-len(content) % 8)

    dtype = np.dtype(cube.info.dtype)
    code, size = dtype.str[1:], stored_bytes(cube.info)
    head = element(6, struct.pack("=II", _CLASSES[code], 0)) + element(
        5, np.array(cube.info.array_shape, np.int32).tobytes()
    )
    head += element(1, b"cube") + struct.pack(
        "=II", next(k for k, name in _TYPES.items() if name == code), size
    )
    with path.open("w+b") as file:
        savemat(file, notes_of(cube.info))
        # The cube is appended by hand, since `savemat` would need all of it in memory, twice.
        file.write(struct.pack("=II", _MATRIX, len(head) + size + -size % 8) + head)
        start = file.tell()
        reserve(file, start + size + -size % 8)
        out = np.asarray(np.memmap(file, dtype, "r+", start, cube.shape, order="F"))
        for rows in cube.strips():
            out[rows] = cube.data[rows, ALL]


def write_v73(cube: Cube, path: Path) -> None:
    """The wavelengths are also called `bands`, which is where NTIRE's loader looks for them."""
    notes, table = notes_of(cube.info), cube.info.table
    notes["bands"] = notes.get("wavelengths", np.arange(1.0, cube.shape[2] + 1))

    def mark(dataset: h5py.Dataset, kind: str) -> None:
        dataset.attrs["MATLAB_class"] = np.bytes_({"float32": "single", "float64": "double"}.get(kind, kind))

    (_, columns, bands), height = cube.shape, next(cube.strips(STRIP_BYTES)).stop
    with h5py.File(path, "w", userblock_size=512, locking=False) as file:
        for name, value in notes.items():
            if value.dtype.kind == "U":
                codes = np.atleast_1d(value).view(np.uint32).reshape(value.size, -1)
                file[name] = np.where(codes, codes, ord(" ")).astype(np.uint16).T
                file[name].attrs["MATLAB_int_decode"] = np.int32(2)
            else:
                file[name] = np.atleast_2d(value).T
            mark(file[name], "char" if value.dtype.kind == "U" else "double")
        # A strip is whole chunks, so nothing is written twice.
        chunks = (bands, height) if table else (bands, min(columns, 256), height)
        shape = cube.info.array_shape[::-1]
        dataset = file.create_dataset("cube", shape, cube.info.dtype, chunks=chunks, fill_time="never")
        mark(dataset, cube.info.dtype)
        for rows in cube.strips(STRIP_BYTES):
            dataset[..., rows] = np.ascontiguousarray(cube.data[rows, ALL].T).reshape(*shape[:-1], -1)
    with path.open("r+b") as raw:
        raw.write(
            b"MATLAB 7.3 MAT-file, Created by: Spectralift, HDF5 schema 1.00 .".ljust(116)
            + bytes(8)
            + b"\0\2IM"
        )
