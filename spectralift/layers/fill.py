"""Fill that a georeferenced image does not declare: one marker in every band, outside a clip or a swath."""

import math
from dataclasses import replace
from weakref import WeakValueDictionary

import numpy as np

from spectralift.cubes.cube import ALL, Cube
from spectralift.cubes.rasters import Array, Lazy
from spectralift.cubes.views import all_of
from spectralift.layers.quality import noted
from spectralift.layers.stacking import Planes

_WHITES = (255, 32767, 65535)
_LOWEST, _HIGHEST = -999, 1e30
"""No measurement lies at or beyond these, where -9999 and NetCDF's 9.97e36 do."""
_MOST_MARKERS = 8
_PROBE_VALUES = 1 << 18


def probes(cube: Cube) -> list[tuple[slice, slice]]:
    """Windows that stand for a cube and are quick to read: its corners and centre, or all of a small one."""
    rows, columns, bands = cube.shape
    if rows * columns * bands <= 5 * _PROBE_VALUES:
        return [(ALL, ALL)]
    side = min(128, math.isqrt(_PROBE_VALUES // bands))
    starts = (
        (max(rows - side, 0) * down // 2, max(columns - side, 0) * across // 2)
        for down, across in ((2, 2), (2, 0), (1, 1), (0, 2), (0, 0))
    )
    return [(slice(top, top + side), slice(left, left + side)) for top, left in starts]


def without_fill(cube: Cube) -> Cube:
    """Mask the pixels whose bands all hold one marker, if `probes` find any. One band may well be 0."""
    info = cube.info
    if not (info.transform or info.gcps) or info.shape[2] < 3 or info.provenance:
        return cube
    # A roof may be white, and at 8 bits a shadow black. These count only from a corner of the image.
    found: set[float] = set()
    for window in probes(cube):
        if isinstance(cube.data, Planes) and not _may_be_fill(cube.data.first[window]).any():
            continue
        stored = cube.data[window]
        if not (flat := _flat(stored, _may_be_fill(stored[..., 0]))).any():
            continue
        flat &= True if cube.mask is None else cube.mask[window]
        levels = np.unique(stored[..., 0][flat]).tolist()
        found |= {v for v in levels if not _LOWEST < v < _HIGHEST or (v == 0 and info.dtype != "uint8")}
        down, across = (range(size)[part] for size, part in zip(cube.shape, window, strict=False))
        found |= {
            stored[row, column, 0].item()
            for row in (0, -1)
            for column in (0, -1)
            if flat[row, column]
            and down[row] == row % cube.shape[0]
            and across[column] == column % cube.shape[1]
        }
    if not (markers := tuple(sorted(found - {info.nodata}))[:_MOST_MARKERS]):
        return cube
    data = _Remembered(cube)

    def ground(rows: slice, columns: slice) -> Array:
        stored = data[rows, columns]
        return ~_flat(stored, np.isin(stored[..., 0], markers))

    return noted(
        replace(
            cube, data=data, mask=all_of([Lazy(cube.shape[:2], bool, ground), cube.mask], cube.shape[:2])
        ),
        f"Pixels that are {' or '.join(f'{each:g}' for each in markers)} in every band are taken for fill, "
        "and are no-data. Read it with nodata=nan to keep them.",
    )


def _may_be_fill(band: Array) -> Array:
    odd = (band <= 0) | (band >= np.float32(_HIGHEST)) | np.isin(band, _WHITES)
    return odd & np.isfinite(band)


def _flat(stored: Array, flat: Array) -> Array:
    """Narrow down the pixels that the first band marks as `flat` to those whose bands are all the same."""
    suspects = stored[flat]
    flat[flat] = (suspects == suspects[:, :1]).all(axis=1)
    return flat


class _Remembered:
    """Gives a window that is still in use again, so that its mask does not decode it a second time."""

    def __init__(self, cube: Cube) -> None:
        self._cube = cube
        self._in_use: WeakValueDictionary[tuple[range, ...], Array] = WeakValueDictionary()

    def __getitem__(self, window: tuple[slice, slice], /) -> Array:
        key = tuple(range(size)[part] for size, part in zip(self._cube.shape, window, strict=False))
        if (stored := self._in_use.get(key)) is None:
            stored = self._in_use[key] = self._cube.data[window]
        return stored
