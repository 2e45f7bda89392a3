"""TIFF files of several pages, as ImageJ and tifffile write stacks."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.formats import gdal
from spectralift.cubes.formats.source import Source, damaged, describe
from spectralift.cubes.formats.notes import Variable
from spectralift.cubes.formats.variables import read_variables
from spectralift.cubes.rasters import Array, scratch
from spectralift.errors import InvalidInput, LimitExceeded

_MOST_PAGES = 8192
_FEW_BANDS = 40
"""A first axis shorter than this is more likely bands than rows."""


def check_chain(source: Source) -> None:
    """Refuse a file that ends before its last page. GDAL would give what pages are left, with no error."""
    with source.path.open("rb") as file:
        head = file.read(4)

        def number(size: int) -> int:
            if len(content := file.read(size)) < size:
                raise damaged("TIFF")
            return int.from_bytes(content, "little" if head.startswith(b"II") else "big")

        # BigTIFF has wider offsets, entry counts and entries.
        offset, count, entry = (8, 8, 20) if b"+" in head else (4, 2, 12)
        file.seek(offset)
        for _ in range(_MOST_PAGES + 1):
            if not (page := number(offset)):
                return
            file.seek(page)
            file.seek(page + count + number(count) * entry)
    raise LimitExceeded(
        f"The TIFF file has more than {_MOST_PAGES} pages. Save it as one page of many bands."
    )


def names(dataset: Any, source: Source) -> list[str]:
    """GDAL's names for the pages that have the first one's size. Others are thumbnails."""
    listing = dataset.tags(ns="SUBDATASETS")
    size = f"({dataset.width}P x {dataset.height}L x {dataset.count}B)"
    numbers = [
        key.split("_")[1] for key, text in listing.items() if key.endswith("_DESC") and text.endswith(size)
    ]
    return [f"GTIFF_DIR:{number}:{source.path}" for number in sorted(map(int, numbers))]


def read(first: Any, pages: list[str], source: Source) -> Cube:
    """A stack with a page a band, or an array that tifffile wrote with a page for each row."""
    if first.count > 1:
        raise InvalidInput(
            f"The TIFF file has {len(pages)} pages of {first.count} bands each. Save one cube a file.",
            "no_cube",
        )
    shape, dtype = (len(pages), *first.shape), np.dtype(first.dtypes[0])

    def load() -> Array:
        stack = scratch(shape, dtype)
        for name, plane in zip(pages, stack, strict=True):
            with gdal.open_dataset(name, driver="GTiff") as page:
                if (page.shape, page.dtypes) != (first.shape, first.dtypes):
                    raise InvalidInput("The TIFF file's pages differ in type. Save them alike.", "no_cube")
                source.limits.check_block(math.prod(page.block_shapes[0]) * dtype.itemsize, "block")
                page.read(1, out=plane)
        return stack

    layout = source.options.layout or _layout(first.tags().get("TIFFTAG_IMAGEDESCRIPTION", ""), shape, source)
    options = source.options.replace(layout=layout)
    cube = read_variables({"": Variable(shape, dtype, load)}, replace(source, options=options))
    return replace(cube, info=describe(cube.shape, dtype, nodata=first.nodata, **gdal.position(first)))


def _layout(description: str, shape: tuple[int, ...], source: Source) -> str:
    """Pages are bands, unless tifffile wrote an array: its last two axes make a page, whatever they are."""
    if not description.startswith('{"shape"'):
        return "chw"
    if axes := json.loads(description).get("axes"):
        return {"YX": "hwc", "YC": "hcw", "YE": "hcw"}.get(axes[-3:-1], "chw")
    first, middle, last = shape
    known = len(source.options.wavelengths or ()) if not source.options.bands else 0
    for bands_first, bands_last in (
        (first == known, last == known),
        (middle == last, first == middle),
        (first < min(middle, last, _FEW_BANDS), last < min(first, middle)),
    ):
        if bands_first != bands_last:
            return "chw" if bands_first else "hwc"
    raise InvalidInput(
        f"The TIFF file holds an array of shape {shape} and does not say which axis is the bands. "
        "Give layout=hwc if they come last, or layout=chw if they come first.",
        "choose_layout",
    )
