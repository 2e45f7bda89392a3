"""Reading TIFF, which may be a map, a photo, a stack of pages or a camera's raw file."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from spectralift.cubes.cube import Cube
from spectralift.cubes.source import Source
from spectralift.formats import images, photos, tiff_pages
from spectralift.geo import gdal
from spectralift.kernels.threads import thread_count

_THREADED_PIXELS = 128 * 128
_SAMPLES = "spectralift_samples"
_MAKE, _SUB_IFDS, _DNG_VERSION, _CFA_PATTERN = 271, 330, 50706, 33422
_RAW_PHOTOMETRICS = (32803, 34892)
"""A colour filter array, and DNG's linear raw."""


def read(source: Source, product: Callable[[Cube, Any, Source], Cube | None] | None = None) -> Cube:
    """`product` is shown the cube and GDAL's dataset. It gives the cube that a product's tags make of it."""
    if tiff_pages.first_tags(source) & {_MAKE, _SUB_IFDS, _DNG_VERSION} and _is_raw(source):
        from spectralift.formats import raw

        return raw.read(source)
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
        cube, tags = images.read(dataset, source, "TIFF"), dataset.tags()
        if product and (known := product(cube, dataset, source)):
            return known
        if _SAMPLES in tags and cube.shape[1] == 1:
            names = json.loads(tags[_SAMPLES])
            return replace(cube, info=cube.info.replace(table=True, sample_names=names))
        return photos.finish_tiff(cube, dataset, source)


def _is_raw(source: Source) -> bool:
    """Most raw files are TIFFs that start with a thumbnail. LibRaw would take plain grey ones for raw too."""
    from tifffile import TiffFile

    with TiffFile(source.path) as file:
        first = file.pages.first
        pages: list[Any] = [first, *(first.pages or ())[:8]]
        return any(page.photometric in _RAW_PHOTOMETRICS or _CFA_PATTERN in page.tags for page in pages)
