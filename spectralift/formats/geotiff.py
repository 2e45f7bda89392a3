"""Writing tiled GeoTIFF. GDAL writes the tags of a file with no values, and the tiles are put behind it."""

import json
import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.io import MemoryFile
from rasterio.windows import Window

from spectralift.cubes.cube import ALL, Cube, CubeInfo
from spectralift.formats import own_tags
from spectralift.formats.blocks import Blocks
from spectralift.geo import gdal
from spectralift.rounding import round_up

_TILE_OFFSETS, _TILE_BYTE_COUNTS = 324, 325
_TYPES = {3: "<u2", 4: "<u4", 16: "<u8"}
_CLASSIC_BYTES = 3 << 30
"""Plain TIFF ends at 4 GiB. This leaves room for a mask."""


def write(cube: Cube, path: Path) -> None:
    tiles = Blocks.of_tiles(cube)
    tiles.save(path, header(tiles))


def header(tiles: Blocks) -> bytes:
    """All of the file that comes before its tiles: the tags and any mask."""
    cube, big = tiles.cube, tiles.size > _CLASSIC_BYTES
    info, (rows, columns, bands), dtype = cube.info, cube.shape, tiles.dtype
    profile = {
        "height": rows,
        "width": columns,
        "count": bands,
        "dtype": dtype.name,
        "nodata": math.nan if info.nodata is None and dtype.kind == "f" else info.nodata,
        "tiled": True,
        "sparse_ok": True,
        "endianness": "LITTLE",
        "bigtiff": "YES" if big else "NO",
        "blockysize": tiles.height,
        "blockxsize": tiles.width,
        # A viewer can then show three bands without reading the others.
        "interleave": "band",
        # Otherwise GDAL takes a fourth 8-bit band for alpha.
        "photometric": "RGB" if info.encoding == "srgb" and bands == 3 else "MINISBLACK",
    }
    with gdal.confined(), MemoryFile(ext=".tif") as memory:
        profile |= gdal.position_options(info)
        with gdal.open_dataset(memory.name, "w", driver="GTiff", **profile) as dataset:
            _describe(dataset, info)
            if cube.mask is not None:
                for top in range(0, rows, tiles.height):
                    valid = cube.mask[slice(top, top + tiles.height), ALL]
                    dataset.write_mask(valid, window=Window(0, top, columns, len(valid)))
        tags = bytearray(memory.read())
    # Whole pages are written faster.
    tags = tags.ljust(round_up(len(tags), 4096), b"\0")
    offsets, sizes = (_tag_values(tags, tag, big) for tag in (_TILE_OFFSETS, _TILE_BYTE_COUNTS))
    sizes[:] = size = tiles.height * tiles.width * dtype.itemsize
    # TIFF lists all tiles of one band, and then those of the next.
    offsets[:] = len(tags) + size * np.arange(len(offsets), dtype=np.uint64).reshape(-1, bands).T.ravel()
    return bytes(tags)


def _tag_values(tiff: bytearray, wanted: int, big: bool) -> np.ndarray:
    """A view of the numbers that a tag of the first image holds (TIFF 6.0, section 2, and BigTIFF)."""
    pointer, counter = ("Q", "Q") if big else ("I", "H")
    word, entry = struct.calcsize(pointer), struct.Struct(f"<HH2{pointer}")
    (directory,) = struct.unpack_from(f"<{pointer}", tiff, word)
    (entries,) = struct.unpack_from(f"<{counter}", tiff, directory)
    first = directory + struct.calcsize(counter)
    for at in range(first, first + entries * entry.size, entry.size):
        tag, kind, count, offset = entry.unpack_from(tiff, at)
        if tag == wanted:
            dtype = np.dtype(_TYPES[kind])
            inline = count * dtype.itemsize <= word
            return np.frombuffer(tiff, dtype, count, at + entry.size - word if inline else offset)
    raise LookupError(f"GDAL wrote no tag {wanted}")


def _describe(dataset: Any, info: CubeInfo) -> None:
    """Wavelengths go under both GDAL's standard keys and ENVI's, which QGIS plugins read."""
    bands = info.shape[2]
    if info.scale != 1 or info.offset != 0:
        dataset.scales, dataset.offsets = (
            np.broadcast_to(t, bands).tolist() for t in (info.scale, info.offset)
        )
    if info.encoding == "srgb" or info.known_linear:
        dataset.update_tags(encoding=info.encoding)
    dataset.update_tags(**own_tags.tags_of(info))
    if info.provenance:
        dataset.update_tags(TIFFTAG_IMAGEDESCRIPTION=own_tags.ESTIMATE)
    if info.table:
        dataset.update_tags(spectralift_samples=json.dumps(info.sample_names))
    for band in info.bad_bands:
        dataset.update_tags(band + 1, bbl=0)
    if names := info.band_names or [f"{centre:g} nm" for centre in info.wavelengths or ()]:
        dataset.descriptions = names
    for band, centre in enumerate(info.wavelengths or (), 1):
        dataset.update_tags(band, wavelength=centre, wavelength_units="Nanometers")
        dataset.update_tags(band, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=f"{centre / 1000:.10g}")
    for band, width in enumerate(info.fwhm or (), 1):
        dataset.update_tags(band, fwhm=width)
        dataset.update_tags(band, ns="IMAGERY", FWHM_UM=f"{width / 1000:.10g}")
