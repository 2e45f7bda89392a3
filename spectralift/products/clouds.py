"""Cloud layers: what their values mean, and the mask and the share that follow.

Cloud, cirrus and cloud shadow are masked. Snow and water are not.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from spectralift.cubes.cube import ALL, Cube
from spectralift.cubes.options import ReadOptions
from spectralift.cubes.rasters import Array, Lazy, resampled, scratch
from spectralift.cubes.views import masked

_EDGE_SHARE = 0.1
_SAMPLES_A_SIDE = 1000
_KEEP = "Read it with clouds=keep to keep them."
_LAYER_NAME = re.compile(r"(?<![a-z])(scl|qa_pixel)(?![a-z])", re.I)


class Legend(NamedTuple):
    """How to read a layer's values: each function turns (rows, columns, bands) into a flag a pixel."""

    title: str
    cloudy: Callable[[Array], Any]
    fill: Callable[[Array], Any] | None = None
    """Where the layer says that there is no sound measurement at all."""
    fill_value: int = 0


QA_PIXEL = Legend(
    "QA_PIXEL",
    # Bits 1 to 4 are dilated cloud, cirrus, cloud and cloud shadow. Bit 0 is fill.
    lambda values: values[..., 0].astype(np.uint16) & 0b11110 != 0,
    lambda values: values[..., 0].astype(np.uint16) & 1 != 0,
    fill_value=1,
)
SCL = Legend(
    "SCL",
    # Class 3 is cloud shadow, 8 and 9 are cloud and 10 is cirrus. 0 is no data, and 1 is defective.
    lambda values: np.isin(values[..., 0], (3, 8, 9, 10)),
    lambda values: ~(values[..., 0] > 1),
)


def without_clouds(
    cube: Cube, layer: Callable[[], Cube | None], legend: Legend, options: ReadOptions
) -> Cube:
    """Mask what a product's own layer flags, unless the user keeps clouds. The layer is opened only then."""
    if options.clouds == "keep":
        return cube
    if (opened := layer()) is None:
        decision = f"No clouds were masked, since the product has no {legend.title} layer."
        return replace(cube, info=cube.info.replace(decisions=(*cube.info.decisions, decision)))
    return _decoded(cube, opened, legend, _KEEP)


def without_named_clouds(
    cube: Cube, names: Iterable[str], layer: Callable[[str], Cube], options: ReadOptions
) -> Cube:
    """The same for bands that were taken out of a product, if `names` show that SCL or QA_PIXEL came too."""
    for name in filter(_LAYER_NAME.search, names if options.clouds != "keep" else ()):
        if (opened := layer(name)).shape[2] == 1 and (legend := _legend_of(opened, cube, name)):
            return _decoded(cube, _filled(opened, legend), legend, _KEEP)
    return cube


def with_mask(cube: Cube, layer: Cube, name: str = "") -> Cube:
    """Apply a user's mask. Landsat's QA_PIXEL and Sentinel-2's SCL are decoded; in others, 0 is clear."""
    plain, legend = masked(cube, layer), _legend_of(layer, cube, name)
    return _decoded(cube, _filled(layer, legend), legend) if legend else plain


def _legend_of(layer: Cube, cube: Cube, name: str) -> Legend | None:
    """QA_PIXEL or SCL, if the layer's values are theirs."""
    step = 1 + max(layer.shape) // _SAMPLES_A_SIDE
    seen = [np.unique(layer.data[rows, ALL][::step, ::step]) for rows in layer.strips()]
    values = np.unique(np.concatenate(seen))
    values = values[np.isfinite(values) & ~layer.info.marks_nodata(values)]
    if _is_qa_pixel(values):
        return QA_PIXEL
    if np.isin(values, range(12)).all() and values.max(initial=0) > 1:
        labels = " ".join([name, *(layer.info.band_names or ())])
        if "scl" in _LAYER_NAME.findall(labels.lower()) or _is_zero_only_at_fill(cube, layer, values):
            return SCL
    return None


def _filled(layer: Cube, legend: Legend) -> Cube:
    """A layer that was clipped or reprojected has a no-data value of its own, which stands for fill."""

    def fetch(rows: slice, columns: slice) -> Array:
        stored = layer.data[rows, columns]
        return np.where(np.isfinite(stored) & ~layer.info.marks_nodata(stored), stored, legend.fill_value)

    return replace(layer, data=Lazy(layer.shape, layer.info.dtype, fetch))


def _is_qa_pixel(values: Array) -> bool:
    """Every pixel but fill has a confidence for cloud and for shadow, and some are clear or cloudy."""
    words = values[values > 1]
    if not words.size or words.max() > 0xFFFF or (words % 2).any():
        return False
    bits = words.astype(np.uint16)
    rated = (bits >> 8 & 3 != 0) & (bits >> 10 & 3 != 0)
    return bool(rated.all() and (bits & 0b1011110 != 0).any())


def _is_zero_only_at_fill(cube: Cube, layer: Cube, classes: Array) -> bool:
    """SCL is 0 where the cube has no data, and along a swath's edge. A plain mask is 0 where it is clear."""
    flags = resampled(layer.data, layer.shape, (*cube.shape[:2], 1), layer.info.dtype)
    # Cloud masks such as Fmask count up to 4, and may well have few clear pixels.
    share = _EDGE_SHARE if classes.max() > 4 else 0
    allowed = share * sum(int(np.count_nonzero(flags[rows, ALL])) for rows in cube.strips())
    for rows in cube.strips():
        if (zero := flags[rows, ALL][..., 0] == 0).any():
            stored = cube.data[rows, ALL][zero]
            measured = np.isfinite(stored) & (stored != 0) & ~cube.info.marks_nodata(stored)
            if (allowed := allowed - int(np.count_nonzero(measured.all(axis=1)))) < 0:
                return False
    return True


def _decoded(cube: Cube, layer: Cube, legend: Legend, advice: str = "") -> Cube:
    left_out = scratch((*layer.shape[:2], 1), np.uint8)
    clouds = scene = 0
    for rows in layer.strips():
        values = layer.data[rows, ALL]
        with np.errstate(invalid="ignore"):
            cloudy = legend.cloudy(values)
            fill = legend.fill(values) if legend.fill else np.zeros_like(cloudy)
        left_out[rows, :, 0] = cloudy | fill
        clouds += int(np.count_nonzero(cloudy & ~fill))
        scene += int(np.count_nonzero(~fill))
    share = clouds / max(scene, 1)
    decision = (
        f"{share:.1%} of the scene is masked as cloud, cirrus or cloud shadow, by its {legend.title} layer. "
        + advice * bool(clouds)
    )
    clear = masked(cube, Cube(left_out, layer.info.with_bands(1, "uint8")))
    info = cube.info.replace(cloud_share=share, decisions=(*cube.info.decisions, decision.strip()))
    return replace(clear, info=info)
