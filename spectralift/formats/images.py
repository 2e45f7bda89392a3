"""Reading rasters through GDAL: TIFF and JPEG 2000, and the pixels of PNG and JPEG."""

import json
import math
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.windows import Window

from spectralift.cubes.bands import name_fields, spectral_fields
from spectralift.cubes.cube import Cube, Quantity, Raster
from spectralift.cubes.rasters import Allocate, Array, Lazy, in_blocks
from spectralift.cubes.source import Source, bad_bands, describe, parsing
from spectralift.formats import tiff_pages, xmp
from spectralift.geo import gdal
from spectralift.kernels.threads import thread_count

_THREADED_PIXELS = 128 * 128
_SAMPLES = "spectralift_samples"


def read_tiff(source: Source) -> Cube:
    tiff_pages.check_chain(source)
    with gdal.confined():
        dataset = gdal.open_dataset(source.path, driver="GTiff")
        if stack := tiff_pages.read_hyperstack(dataset, source):
            return stack
        if len(pages := tiff_pages.names(dataset, source)) > 1:
            return tiff_pages.read(dataset, pages, source)
        # Handing a small block to a thread costs more than decoding it.
        if math.prod(dataset.block_shapes[0]) >= _THREADED_PIXELS:
            # Uncompressed tiles are read faster past the cache. There, strips cut short give no error.
            with gdal.confined(GTIFF_DIRECT_IO=dataset.block_shapes[0][1] != dataset.width):
                dataset = gdal.open_dataset(source.path, driver="GTiff", NUM_THREADS=thread_count())
        cube, tags = read(dataset, source, "TIFF"), dataset.tags()
        if tags.keys() & {"BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE"}:
            from spectralift.products import sentinel2_tags

            return sentinel2_tags.applied(cube, dataset, source)
        if _SAMPLES in tags and cube.shape[1] == 1:
            names = json.loads(tags[_SAMPLES])
            return replace(cube, info=cube.info.replace(table=True, sample_names=names))
        from spectralift.formats.photos import finish_tiff

        return finish_tiff(cube, dataset, source)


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
    fields = _band_fields(dataset, bands) | gdal.position(dataset)
    return Cube(data, describe(data.shape, dtype, **fields), mask)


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


def _band_fields(dataset: Any, bands: list[int]) -> dict[str, Any]:
    shared = {key.lower(): value for key, value in dataset.tags().items()}
    tags = [
        {key.lower(): value for key, value in (dataset.tags(band, ns="IMAGERY") | dataset.tags(band)).items()}
        for band in bands
    ]

    def numbers(key: str) -> list[float] | None:
        texts = [band.get(key, "") for band in tags]
        texts = texts if all(texts) else shared.get(key, "").strip("{}[] ").split(",")
        try:
            return [float(text) for text in texts] if len(texts) == len(bands) else None
        except ValueError:
            return None

    def of_bands(values: tuple[Any, ...]) -> list[Any]:
        return [values[band - 1] for band in bands]

    units = (shared | tags[0]).get("wavelength_units", "")
    flags = numbers("bbl") or [float(band.get("bbl") != "0") for band in tags]
    quantity = shared.get("spectralift_quantity")
    spectral = spectral_fields(numbers("wavelength") or numbers("wavelengths"), numbers("fwhm"), units)
    return {
        **xmp.band_fields(dataset, len(bands)),
        **name_fields(of_bands(dataset.descriptions)),
        **(spectral or spectral_fields(numbers("central_wavelength_um"), numbers("fwhm_um"))),
        "nodata": None if "nodata_values" in shared else dataset.nodata,
        "scale": of_bands(dataset.scales),
        "offset": of_bands(dataset.offsets),
        "bad_bands": bad_bands(flags),
        "sensor": shared.get("spectralift_sensor"),
        "quantity": quantity if quantity in get_args(Quantity) else None,
        "encoding": "srgb" if shared.get("encoding") == "srgb" else None,
        "known_linear": shared.get("encoding") == "linear",
    }
