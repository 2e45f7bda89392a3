"""Reading the pixels and tags of TIFF, JPEG 2000, PNG and JPEG through GDAL."""

import math
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.windows import Window

from spectralift.cubes.bands import name_fields
from spectralift.cubes.cube import Cube, Raster
from spectralift.cubes.rasters import Allocate, Array, Lazy, in_blocks
from spectralift.cubes.source import Source, describe, parsing
from spectralift.formats import band_tags, own_tags, units, xmp
from spectralift.geo import gdal
from spectralift.kernels.threads import thread_count


def read_jpeg2000(source: Source) -> Cube:
    with gdal.confined():
        return read(gdal.open_dataset(source.path, driver="JP2OpenJPEG"), source, "JPEG 2000")


def read(dataset: Any, source: Source, kind: str) -> Cube:
    dtype = dataset.dtypes[0].replace("complex_int16", "complex64")
    source.check((*dataset.shape, dataset.count), dtype)
    # Asking a damaged JPEG 2000 file for its interleaving can send GDAL into an endless loop.
    together = 1 if kind == "TIFF" and dataset.interleaving == Interleaving.band else dataset.count
    source.limits.check_block(
        math.prod(dataset.block_shapes[0]) * together * np.dtype(dtype).itemsize, "block"
    )
    alpha = _alpha_band(dataset, source, kind)
    bands = [band for band in dataset.indexes if band != alpha]
    data, mask = _raster(dataset, bands, kind), None
    if alpha or dataset.mask_flag_enums[0] == [MaskFlags.per_dataset] or "NODATA_VALUES" in dataset.tags():
        opacity = _raster(dataset, [alpha or 1], kind, masks=not alpha)
        mask = Lazy(dataset.shape, bool, lambda rows, columns: opacity[rows, columns][..., 0] != 0)
    # A palette on a map or a mask colours classes, whose numbers are the values.
    if dataset.colorinterp[0] == ColorInterp.palette and kind == "PNG" and not source.flat:
        return _through_palette(data, dataset.colormap(1))
    shared, *tags = (
        band_tags.merged(dataset.tags(band, ns=domain) for domain in band_tags.DOMAINS)
        for band in (0, *bands)
    )
    names, scales, offsets, unit_names = (
        [values[band - 1] for band in bands]
        for values in (dataset.descriptions, dataset.scales, dataset.offsets, dataset.units)
    )
    fields = {
        **xmp.band_fields(dataset, len(bands)),
        **name_fields(names),
        **band_tags.band_fields(shared, tags),
        "scale": scales,
        "offset": offsets,
        **gdal.position(dataset),
        "nodata": None if "nodata_values" in shared else dataset.nodata,
        "encoding": "srgb" if shared.get("encoding") == "srgb" else None,
        "known_linear": shared.get("encoding") == "linear",
    }
    cube = own_tags.restored(Cube(data, describe(data.shape, dtype, **fields), mask), shared.get)
    return units.with_units(cube, unit_names[0] or (shared | tags[0]).get("units", ""))


def _raster(dataset: Any, bands: list[int], kind: str, masks: bool = False) -> Lazy:
    dtype = "uint8" if masks else dataset.dtypes[0]

    def decode(rows: slice, columns: slice, allocate: Allocate) -> Array:
        out = allocate((rows.stop - rows.start, columns.stop - columns.start, len(bands)), dtype)
        window = Window(columns.start, rows.start, out.shape[1], out.shape[0])
        with parsing(kind), gdal.confined(GDAL_NUM_THREADS=thread_count()):
            (dataset.read_masks if masks else dataset.read)(bands, out=out.transpose(2, 0, 1), window=window)
        return out

    return in_blocks((*dataset.shape, len(bands)), dtype, dataset.block_shapes[0], decode)


def _alpha_band(dataset: Any, source: Source, kind: str) -> int | None:
    """The band that is a mask.

    GDAL and tifffile tag the fourth of four bands as alpha unless told not to, so near infrared often
    carries that tag. Real alpha is at one level nearly wherever it is not zero.
    """
    tagged = [band for band in dataset.indexes[1:] if dataset.colorinterp[band - 1] == ColorInterp.alpha]
    if not tagged or source.options.alpha is False:
        return None
    if source.options.alpha or kind == "PNG":
        return tagged[-1]
    rows = {dataset.height * eighth // 8 for eighth in range(8)}
    sample = np.stack(
        [dataset.read(tagged[-1], window=Window(0, row, dataset.width, 1)) for row in sorted(rows)]
    )
    visible = sample[sample != 0]
    return tagged[-1] if 2 * np.count_nonzero(visible == sample.max()) >= visible.size else None


def _through_palette(indices: Lazy, colours: dict[int, tuple[int, ...]]) -> Cube:
    table = np.array([colours.get(index, (0, 0, 0, 255)) for index in range(256)], np.uint8)
    shades = table[:, :1] if (table[:, :3] == table[:, :1]).all() else table[:, :3]
    shape = (*indices.shape[:2], shades.shape[1])
    data = Lazy(shape, np.uint8, lambda *window: shades[indices[window][..., 0]])
    mask: Raster = Lazy(shape[:2], bool, lambda *window: table[indices[window][..., 0], 3] != 0)
    return Cube(data, describe(shape, np.uint8), None if table[:, 3].all() else mask)
