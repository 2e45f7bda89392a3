"""Stored cubes. Each is a record and strips of raw little-endian values, (rows, columns, bands).

From format 2 on, a result may be factored: its strips hold packed coefficients, beside one float32 basis.
A large one also has an overview, so that a preview need not touch all of its strips.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from spectralift.cubes.cube import ALL, Cube, CubeInfo, Floats, Raster
from spectralift.cubes.factored import Factored, opaque, pack, packed_type
from spectralift.cubes.rasters import stored_bytes
from spectralift.models import Model
from spectralift.rounding import ceil_div
from spectralift.store.catalog import Catalog
from spectralift.store.errors import Conflict
from spectralift.store.objects import Objects
from spectralift.store.records import CubeRecord, Origin

Layer = Literal["values", "mask"]
_OVERVIEW_SIDE = 1024
"""That of a preview, by default."""


class Factors(Model):
    count: PositiveInt
    """Coefficients a pixel."""
    nonnegative: bool
    root: bool = False
    overview_step: PositiveInt | None = None
    """The overview holds every so many rows and columns."""


class StoredCube(CubeRecord):
    tops: tuple[int, ...]
    """Each strip's first row."""
    factors: Factors | None = None

    @property
    def info(self) -> CubeInfo:
        return CubeInfo(**{name: getattr(self, name) for name in CubeInfo.model_fields})

    @property
    def size(self) -> int:
        """The bytes of its values, once they are expanded."""
        return stored_bytes(self)

    def strips(self, layer: Layer = "values") -> Iterator[tuple[str, int, int]]:
        """Each strip's key, first row and the row after its last."""
        for top, bottom in pairwise((*self.tops, self.shape[0])):
            yield _key(self.id, layer, top), top, bottom


def _key(id: str, layer: Layer, top: int) -> str:
    return f"data/{id}/{layer}-{top}.raw"


def _basis_key(id: str) -> str:
    return f"data/{id}/basis.raw"


def _overview_key(id: str) -> str:
    return f"data/{id}/overview.raw"


def _stored_type(name: str) -> np.dtype[Any]:
    return np.dtype(name).newbyteorder("<")


@dataclass(frozen=True)
class _Raster:
    objects: Objects
    record: StoredCube
    layer: Layer

    def __getitem__(self, window: tuple[slice, slice]) -> NDArray[Any]:
        height, width, bands = self.record.shape
        values = self.layer == "values"
        bands, dtype = (bands, _stored_type(self.record.dtype)) if values else (1, np.dtype(bool))
        if values and self.record.factors:
            bands, dtype = 1, packed_type(self.record.factors.count)
        rows, columns = range(height)[window[0]], range(width)[window[1]]
        parts, plain = [], opaque(dtype)
        for key, top, bottom in self.record.strips(self.layer):
            first = rows.start + max(0, -((rows.start - top) // rows.step)) * rows.step
            inside = range(first - top, min(rows.stop, bottom) - top, rows.step)
            if inside and columns:
                parts.append(self.objects.window(key, (bottom - top, width, bands), plain, inside, columns))
        parts = parts or [np.empty((len(rows), len(columns), bands), plain)]
        array = (parts[0] if len(parts) == 1 else np.concatenate(parts)).view(dtype)
        return array if values else array[..., 0]


@dataclass(frozen=True)
class _Sketch:
    """Packed pixels for display. A sparse window gets the overview's nearest pixels in place of its own."""

    whole: _Raster
    step: int
    dtype: np.dtype[Any]

    def __getitem__(self, window: tuple[slice, slice]) -> NDArray[Any]:
        record, step = self.whole.record, self.step
        spans = [range(size)[part] for size, part in zip(record.shape, window, strict=False)]
        if not all(span and span.step >= step for span in spans):
            return self.whole[window]
        down, across = (np.arange(span.start, span.stop, span.step) // step for span in spans)
        shape = (ceil_div(record.shape[0], step), ceil_div(record.shape[1], step), 1)
        rows = range(down[0], down[-1] + 1)
        pixels = self.whole.objects.window(_overview_key(record.id), shape, self.dtype, rows, range(shape[1]))
        return pixels.take(down - down[0], 0).take(across, 1)


class Cubes(Catalog[StoredCube]):
    kind = "cube"
    model = StoredCube

    def open(self, record: StoredCube, for_display: bool = False) -> Cube:
        """A cube that reads only the windows that are asked of it, and `for_display` may use its overview."""
        mask = _Raster(self.objects, record, "mask") if record.masked else None
        data: Raster = _Raster(self.objects, record, "values")
        if factors := record.factors:
            basis = np.frombuffer(self.objects.get(_basis_key(record.id)), "<f4").reshape(factors.count, -1)
            if for_display and factors.overview_step:
                whole = _Raster(self.objects, record, "values")
                data = _Sketch(whole, factors.overview_step, packed_type(factors.count))
            data = Factored(data, basis, factors.nonnegative, root=factors.root)
        return Cube(data, record.info, mask, record.filename)

    def add(
        self, owner: str, id: str, cube: Cube, filename: str | None = None, origin: Origin = "uploaded"
    ) -> StoredCube:
        """Copy a cube into the store, strip by strip."""
        dtype, strips = _stored_type(cube.info.dtype), list(cube.strips())
        with self.writing(owner, id, size=stored_bytes(cube.info)):
            for rows in strips:
                self.put_strip(id, rows.start, cube.data[rows, ALL].astype(dtype, copy=False))
                if cube.mask is not None:
                    self.put_strip(id, rows.start, cube.mask[rows, ALL].astype(bool, copy=False), "mask")
            tops = tuple(rows.start for rows in strips)
            masked = cube.mask is not None
            return self.commit(
                StoredCube(
                    **dict(cube.info),
                    id=id,
                    owner=owner,
                    filename=filename,
                    origin=origin,
                    masked=masked,
                    tops=tops,
                )
            )

    def put_strip(self, id: str, top: int, values: NDArray[Any], layer: Layer = "values") -> None:
        """Store one strip of a cube that has been begun."""
        stored = np.ascontiguousarray(values, _stored_type(values.dtype.name))
        self.objects.put_array(_key(id, layer, top), stored)

    def put_coefficients(self, id: str, top: int, coefficients: Floats) -> None:
        """Store one strip of a factored cube."""
        self.objects.put_array(_key(id, "values", top), pack(coefficients))

    def put_factors(
        self, record: StoredCube, basis: Floats, nonnegative: bool, root: bool = False
    ) -> StoredCube:
        """Complete a cube whose strips of coefficients are stored, and give the record to commit."""
        step = ceil_div(max(record.shape[:2]), _OVERVIEW_SIDE)
        factors = Factors(
            count=len(basis), nonnegative=nonnegative, root=root, overview_step=step if step > 3 else None
        )
        record = record.replace(factors=factors)
        self.objects.put_array(_basis_key(record.id), np.ascontiguousarray(basis, "<f4"))
        if factors.overview_step:
            whole, (rows, columns, _) = _Raster(self.objects, record, "values"), record.shape
            overview = np.empty((ceil_div(rows, step), ceil_div(columns, step), 1), packed_type(len(basis)))
            for _, top, bottom in record.strips():
                first = ceil_div(top, step)
                overview[first : ceil_div(bottom, step)] = whole[first * step : bottom : step, ::step]
            self.objects.put_array(_overview_key(record.id), overview)
        return record

    def commit(self, record: StoredCube) -> StoredCube:
        """Publish a cube if all its strips are there. A writer that stalled may have lost some to a sweep."""
        prefix = f"data/{record.id}"
        stored = {f"{prefix}/{name}" for name in self.objects.list(prefix)}
        needed = [key for key, _, _ in record.strips()] + [_basis_key(record.id)] * bool(record.factors)
        if record.factors and record.factors.overview_step:
            needed.append(_overview_key(record.id))
        if not stored.issuperset(needed):
            raise Conflict("Part of the cube was lost while it was stored. Send it again.", "incomplete")
        return self.publish(record)
