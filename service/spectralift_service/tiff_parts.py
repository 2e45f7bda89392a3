"""Copying from a remote TIFF only the tiles or strips that an area touches. The copy is then read."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import Interleaving, MaskFlags
from rasterio.windows import Window

from spectralift.cubes.cube import Cube
from spectralift.cubes.options import Area, Limits
from spectralift.cubes.scratch import Claim
from spectralift.cubes.source import describe, parsing
from spectralift.cubes.views import cut
from spectralift.geo import gdal
from spectralift.geo.areas import window_of
from spectralift.rounding import round_up
from spectralift_service.fetching import RemoteFile

_NAME = "remote.tif"
_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_LAYOUT_DOMAINS = ("IMAGE_STRUCTURE", "DERIVED_SUBDATASETS", "RPC")


class Part:
    """`corner` is where the copy begins in the remote file, and `window` is the area within the copy."""

    def __init__(self, remote: Any, path: Path, area: Area, limits: Limits) -> None:
        dtype, (tall, wide) = np.dtype(remote.dtypes[0]), remote.block_shapes[0]
        info = describe((*remote.shape, remote.count), dtype, **gdal.position(remote))
        whole = Cube(np.broadcast_to(dtype.type(), info.shape), info)
        top, left, height, width = window = window_of(info, area) or ()
        limits.check_shape(cut(whole, window).shape, dtype.itemsize)
        by_band = remote.interleaving == Interleaving.band
        limits.check_block(tall * wide * (1 if by_band else remote.count) * dtype.itemsize, "block")
        rows = range(top - top % tall, min(remote.height, round_up(top + height, tall)), tall)
        columns = range(left - left % wide, min(remote.width, round_up(left + width, wide)), wide)
        self.corner, self.window = (rows.start, columns.start), (top % tall, left % wide, height, width)
        part = cut(whole, (*self.corner, rows.stop - rows.start, columns.stop - columns.start)).info
        size = len(rows) * tall * len(columns) * wide * remote.count * dtype.itemsize
        limits.check_unpacked(size, 0)
        self._claim = Claim(size)

        profile = {key: value for key, value in remote.profile.items() if key not in ("compress", "driver")}
        profile |= {"height": part.shape[0], "width": part.shape[1], "photometric": "MINISBLACK"}
        profile |= gdal.position_options(part)
        with gdal.open_dataset(path, "w", driver="GTiff", **profile) as copy:
            _describe(copy, remote)
            bands = [[band] for band in remote.indexes] if by_band else [remote.indexes]
            blocks = [
                (Window(column, row, *shape), Window(column - columns[0], row - rows[0], *shape))
                for row, column in product(rows, columns)
                for shape in [(min(wide, columns.stop - column), min(tall, rows.stop - row))]
            ]
            for (there, here), some in product(blocks, bands):
                copy.write(remote.read(some, window=there), some, window=here)
            for there, here in blocks if remote.mask_flag_enums[0] == [MaskFlags.per_dataset] else ():
                copy.write_mask(remote.read_masks(1, window=there), window=here)


def copy_part(file: RemoteFile, path: Path, area: Area, limits: Limits) -> Part | None:
    """None unless the file is a TIFF of one page, on a server that sends ranges."""
    if not (file.head() or b"").startswith(_SIGNATURES):
        return None

    def opener(name: str, mode: str = "rb") -> RemoteFile:
        if name != _NAME:
            raise FileNotFoundError(name)
        file.seek(0)
        return file

    try:
        with (
            parsing("TIFF"),
            gdal.confined(),
            gdal.open_dataset(_NAME, driver="GTiff", opener=opener) as tiff,
        ):
            return None if tiff.subdatasets else Part(tiff, path, area, limits)
    finally:
        if file.failure:
            raise file.failure


def _describe(copy: Any, remote: Any) -> None:
    for name in ("colorinterp", "descriptions", "scales", "offsets", "units"):
        setattr(copy, name, getattr(remote, name))
    for band in (0, *remote.indexes):
        for domain in {None, *remote.tag_namespaces(band)}.difference(_LAYOUT_DOMAINS):
            copy.update_tags(band, domain, **remote.tags(band, domain))
