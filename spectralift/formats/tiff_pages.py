"""TIFF files of several pages: plain stacks, tifffile's arrays, and ImageJ's and OME's hyperstacks."""

import json
import math
import re
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from spectralift.cubes.bands import listed, name_fields, spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.cubes.rasters import Array, scratch
from spectralift.cubes.source import Source, damaged, describe
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.formats import markup
from spectralift.formats.notes import Variable, arranged
from spectralift.formats.variables import read_variables
from spectralift.geo import gdal

_MOST_PAGES = 8192
_FEW_BANDS = 40
"""A first axis shorter than this is more likely bands than rows."""
_AXIS_TITLES = {"T": "times", "Z": "slices", "C": "channels", "S": "colours", "E": "wavelengths"}


def first_tags(source: Source) -> set[int]:
    """The first page's tags. A file that ends before its last page is refused: GDAL would give no error."""
    tags: set[int] = set()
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
                return tags
            file.seek(page)
            entries = number(count)
            for place in range(0 if tags else min(entries, 200)):
                file.seek(page + count + place * entry)
                tags.add(number(2))
            file.seek(page + count + entries * entry)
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


def read_hyperstack(first: Any, source: Source) -> Cube | None:
    """An ImageJ or OME file of several planes, which names its axes. One of them may be bands."""
    text = first.tags().get("TIFFTAG_IMAGEDESCRIPTION", "")
    if not (text.startswith("ImageJ=") or text.rstrip().endswith("OME>")):
        return None
    from tifffile import TiffFile

    ome = None if text.startswith("ImageJ=") else markup.parse(text.encode(), "The OME description")
    _check_planes(text, ome)
    # An OME description may name other files, which are never read.
    with TiffFile(source.path, _multifile=False) as file:
        series = _only_series(file.series, source)
        sizes = {axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YX"}
        if set(sizes) <= {"S"} and len(file.series) == 1:
            return None
        _check_axes(sizes, ome is not None, source)
        if series.dataoffset is None and any(page is None for page in series.pages):
            raise InvalidInput(
                "Some of the stack's planes are missing or in other files, which are never read. "
                "Save it as one file.",
                "external_reference",
            )
        shape = (series.keyframe.imagelength, series.keyframe.imagewidth, math.prod(sizes.values()))
        source.check(shape, series.dtype)
        source.limits.check_block(math.prod(series.keyframe.chunks) * series.dtype.itemsize, "block")
        stack = series.asarray(out=scratch(series.shape, series.dtype), maxworkers=1)
        labels = (file.imagej_metadata or {}).get("Labels")
        images = [] if ome is None else list(ome.iter("Image"))[file.series.index(series) :][:1]
    channels = [channel for image in images for channel in image.iter("Channel")]
    names = labels if isinstance(labels, list) else [channel.get("Name") for channel in channels]
    fields = name_fields(names if len(names) == shape[2] else []) | gdal.position(first)
    centres = [channel.get("EmissionWavelength") for channel in channels]
    if len(centres) == shape[2] and all(centres):
        fields |= spectral_fields(np.array(centres, float))
    data = arranged(stack, tuple(series.axes.index(axis) for axis in ("Y", "X", *sizes)))
    return Cube(data, describe(shape, data.dtype, nodata=first.nodata, **fields))


def _check_planes(text: str, ome: Element | None) -> None:
    """tifffile makes a list of as many planes as the description declares."""
    if ome is None:
        counts = [math.prod(map(int, re.findall(r"^(?:channels|slices|frames)=([0-9]+)", text, re.M)))]
    else:
        counts = [math.prod(int(each.get(f"Size{axis}", 1)) for axis in "CZT") for each in ome.iter("Pixels")]
    if sum(counts) > _MOST_PAGES:
        raise LimitExceeded(f"The stack has more than {_MOST_PAGES} planes. Save one cube a file.")


def _only_series(series: list[Any], source: Source) -> Any:
    titles = [each.name or f"image {place}" for place, each in enumerate(series)]
    if len(series) == 1 or source.options.variable in titles:
        return series[titles.index(source.options.variable or "") if len(series) > 1 else 0]
    raise InvalidInput(
        f"The TIFF file holds {len(series)} images. Choose one with `variable`: {listed(titles)}.",
        "choose_variable",
        "variable",
        titles[:100],
    )


def _check_axes(sizes: dict[str, int], ome: bool, source: Source) -> None:
    axes = " × ".join(f"{size} {_AXIS_TITLES.get(axis, 'planes')} ({axis})" for axis, size in sizes.items())
    if len(sizes) > 1:
        raise InvalidInput(
            f"The stack has {axes}, but a cube has one axis beside its rows and columns. "
            "Save one cube a file.",
            "no_cube",
        )
    # ImageJ calls the planes of any plain stack slices.
    if ("T" in sizes or ("Z" in sizes and ome)) and source.options.layout != "chw":
        raise InvalidInput(
            f"The stack's planes are {axes}. If they are bands, set `layout` to `chw`.",
            "choose_layout",
            "layout",
            ["chw"],
        )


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
    stated = json.loads(description)
    axes = stated.get("axes", "")
    sides = [
        (axis, size) for axis, size in zip(axes or "QRUVW", stated["shape"][:-2], strict=False) if size > 1
    ]
    _check_axes(dict(sides), False, source)
    if axes:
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
        "layout",
        ["hwc", "chw"],
    )
