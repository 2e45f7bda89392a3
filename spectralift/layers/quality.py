"""Masking a cube by its quality layers, whether they are files, bands, variables or a user's mask."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from spectralift.cubes.bands import listed
from spectralift.cubes.cube import ALL, Cube
from spectralift.cubes.labels import common_name, designation
from spectralift.cubes.options import ReadOptions
from spectralift.cubes.rasters import Array, Lazy, resampled, scratch
from spectralift.cubes.views import all_of, check_same_ground, cut, masked
from spectralift.layers.legends import (
    CLOUD_MASK,
    FMASK,
    LEGENDS,
    QA60,
    SCL,
    UDM,
    UDM2,
    Legend,
    for_bands,
    named,
)
from spectralift.layers.names import is_band, words
from spectralift.layers.stacking import on_grid

Openers = Mapping[str, Callable[[], Cube]]
"""Layers by name, which are opened only if they are needed."""

_EDGE_SHARE = 0.1
_SAMPLES_A_SIDE = 1000
_CLOUDY, _UNSOUND = np.uint8(1), np.uint8(2)


def noted(cube: Cube, *decisions: str) -> Cube:
    """The cube with further sentences for the report."""
    known = tuple(dict.fromkeys((*cube.info.decisions, *decisions)))
    return replace(cube, info=cube.info.replace(decisions=known)) if decisions else cube


def with_quality(cube: Cube, layers: Openers, options: ReadOptions, expected: Legend | None = None) -> Cube:
    """Mask what the quality layers among `layers` flag. Their names tell them.

    A product gives the legend that it is `expected` to come with. Its layers' values are then believed.
    """
    legends = {name: found[0] for name in layers if (found := named(name))}
    if not expected:
        cube = _as_its_product(cube, legends.values())
    if options.clouds == "keep":
        legends = {name: legend for name, legend in legends.items() if not legend.cloudy}
    elif expected and expected not in legends.values():
        cube = noted(cube, f"No clouds were masked, since the product has no {expected.title} layer.")
    decodable = []
    for name, legend in legends.items():
        # The older mask takes snow for cloud.
        if legend is UDM and UDM2 in legends.values():
            continue
        layer = layers[name]()
        if layer.shape[2] in legend.bands and (expected or legend.holds(_distinct(layer))):
            decodable.append((legend, layer))
        else:
            cube = noted(
                cube, f"The layer {name[-120:]} masks nothing, since it holds no {legend.title} flags."
            )
    return _decoded(cube, decodable, " Read it with clouds=keep to keep them.")


def _as_its_product(cube: Cube, legends: Collection[Legend]) -> Cube:
    """A quality layer tells which product bands were exported from, and so which are top-of-atmosphere."""
    info, numbers = cube.info, [designation(name) for name in cube.info.band_names or ()]
    # Sentinel-2's Level 2A has no B10.
    if QA60 in legends and "b10" in numbers and not info.quantity:
        return replace(cube, info=info.replace(quantity="top-of-atmosphere reflectance"))
    return without_uncorrected(cube) if FMASK in legends else cube


def without_uncorrected(cube: Cube) -> Cube:
    """HLS leaves its bands 9 and 10 as they are at the top of the atmosphere."""
    names = cube.info.band_names or ()
    bands = [band for band, name in enumerate(names) if designation(name) in ("b9", "b10")]
    if len(bands) in (0, len(names)):
        return cube
    cube = replace(cube, info=cube.info.replace(bad_bands=sorted({*cube.info.bad_bands, *bands})))
    return noted(cube, f"Set aside as top-of-atmosphere values: {listed(names[band] for band in bands)}.")


def with_own_layers(cube: Cube, options: ReadOptions) -> Cube:
    """The chosen bands of a stack, or all that are bands, masked by the quality layers among the others."""
    info, names = cube.info, cube.info.band_names or ()
    # A word that every name has is the scene's.
    parts = [] if info.table or info.provenance else [words(name).split() for name in names]
    shared = set(parts[0]).intersection(*parts) if parts else set()
    own = [" ".join(word for word in each if word not in shared) for each in parts]
    bands = [place for place, name in enumerate(own) if is_band(name)]
    others = {names[place]: place for place in sorted(set(range(len(own))) - set(bands))}
    legends = {name: found[0] for name in others if (found := named(name))}
    # In a map of materials, `shadow` and `snow` are what it holds.
    known = sum(bool(designation(names[b]) or common_name(names[b])) for b in bands) if others else 0
    if not bands or (known < 2 and set(legends.values()) <= {CLOUD_MASK}):
        return cut(cube, bands=options.bands)
    listings = (options.band_names, options.wavelengths, options.scale, options.offset, options.pixel_sizes)
    if options.bands or any(isinstance(each, tuple) and len(each) == len(names) for each in listings):
        kept = cut(cube, bands=options.bands)
    else:
        kept = noted(cut(cube, bands=bands), set_aside(others))
    flags = [name for name, legend in legends.items() if not (options.clouds == "keep" and legend.cloudy)]
    layers = _copied(cut(cube, bands=[others[name] for name in flags])) if flags else cube
    return with_quality(kept, {name: partial(_layer, layers, name) for name in legends}, options)


def _layer(layers: Cube, name: str) -> Cube:
    return cut(layers, bands=[(layers.info.band_names or ()).index(name)])


def set_aside(names: Iterable[str]) -> str:
    return f"These layers are no bands, and were set aside: {listed(names)}."


def _copied(layers: Cube) -> Cube:
    """A stack's bands are decoded together, so its quality layers are taken out of it in one pass."""
    values = scratch(layers.shape, layers.info.dtype)
    step = max(1, (1 << 20) // layers.shape[1])
    for top in range(0, layers.shape[0], step):
        values[top : top + step] = layers.data[top : top + step, ALL]
    return Cube(values, layers.info)


def with_mask(cube: Cube, layer: Cube, name: str = "") -> Cube:
    """Apply a user's mask. A quality layer is told by its name or its values; in others, 0 is clear."""
    values = _distinct(layer)
    fitting = [legend for legend in LEGENDS if layer.shape[2] in legend.bands and legend.holds(values)]
    labels = [name, *(layer.info.band_names or ())]
    # A mask of two values that is named after the layer that it was made from is a plain one.
    plain = layer.shape[2] == 1 and np.isin(values, (0, 1, 255)).all()
    told = [found[0] for found in map(named, labels) if found and not (plain and found[0].cloudy)]
    told += [legend for legend in fitting if legend.unmistakable and legend.unmistakable(values)]
    legend = next((legend for legend in told if legend in fitting), None)
    if legend is None:
        clear = masked(cube, layer)
        if SCL not in fitting or not _is_zero_only_at_fill(cube, layer, values):
            return clear
    return _decoded(cube, [(legend or SCL, layer)])


def _distinct(layer: Cube) -> Array:
    step = 1 + max(layer.shape) // _SAMPLES_A_SIDE
    seen = [np.unique(layer.data[rows, ALL][::step, ::step]) for rows in layer.strips()]
    values = np.unique(np.concatenate(seen))
    return values[np.isfinite(values) & ~(layer.info.marks_nodata(values) & (values != 0))]


def _is_zero_only_at_fill(cube: Cube, layer: Cube, classes: Array) -> bool:
    """SCL is 0 where the cube has no data, and along a swath's edge. A plain mask is 0 where it is clear."""
    flags = resampled(layer.data, layer.shape, (*cube.shape[:2], 1), layer.info.dtype)
    # Cloud masks such as the first Fmask count up to 4, and may well have few clear pixels.
    share = _EDGE_SHARE if classes.max() > 4 else 0
    allowed = share * sum(int(np.count_nonzero(flags[rows, ALL])) for rows in cube.strips())
    for rows in cube.strips():
        if (zero := flags[rows, ALL][..., 0] == 0).any():
            stored = cube.data[rows, ALL][zero]
            measured = np.isfinite(stored) & (stored != 0) & ~cube.info.marks_nodata(stored)
            if (allowed := allowed - int(np.count_nonzero(measured.all(axis=1)))) < 0:
                return False
    return True


def _decoded(cube: Cube, layers: Sequence[tuple[Legend, Cube]], advice: str = "") -> Cube:
    """Each layer is decoded once, into a byte a pixel that the layers of one size share."""
    states: dict[tuple[int, int], tuple[Array, Cube]] = {}
    decisions, share = [], None
    for legend, layer in layers:
        check_same_ground(cube.info, layer.info, f"The {legend.title} layer", "invalid_mask")
        if (size := layer.shape[:2]) not in states:
            states[size] = scratch((*size, 1), np.uint8), layer
            states[size][0][:] = 0
        unsound = _mark(states[size][0][..., 0], layer, for_bands(legend, cube.info))
        if unsound and not legend.cloudy:
            decisions.append(f"{unsound:,} pixels are no-data, by the {legend.title} layer.")
    if titles := list(dict.fromkeys(legend.title for legend, _ in layers if legend.cloudy)):
        share = max(_cloud_share(state, layer) for state, layer in states.values())
        by = " and ".join(titles) + (" layers" if titles[1:] else " layer")
        sentence = f"{share:.1%} of the scene is masked as cloud, cirrus or cloud shadow, by its {by}."
        decisions.insert(0, sentence + advice * bool(share))
        cube = replace(cube, info=cube.info.replace(cloud_share=share))
    masks = [_clear(state, layer, cube) for state, layer in states.values() if titles or state.any()]
    return (
        noted(replace(cube, mask=all_of([*masks, cube.mask], cube.shape[:2])), *decisions) if masks else cube
    )


@np.errstate(invalid="ignore")
def _mark(state: Array, layer: Cube, legend: Legend) -> int:
    """Add a layer's flags to `state`, and count its unsound pixels."""
    info, count = layer.info, 0
    for rows in layer.strips():
        values = layer.data[rows, ALL]
        # A layer that was clipped or reprojected has a no-data value of its own.
        if info.nodata or values.dtype.kind == "f":
            outside = ~np.isfinite(values) | (info.marks_nodata(values) if info.nodata else False)
            values = np.where(outside, np.uint8(legend.blank), values)
        if legend.cloudy:
            state[rows] |= legend.cloudy(values) * _CLOUDY
        if legend.unsound:
            state[rows] |= (unsound := legend.unsound(values)) * _UNSOUND
            count += int(np.count_nonzero(unsound))
    return count


def _cloud_share(state: Array, layer: Cube) -> float:
    cloudy = sum(np.count_nonzero(state[rows] == _CLOUDY) for rows in layer.strips())
    return int(cloudy) / max(1, sum(int(np.count_nonzero(state[rows] < _UNSOUND)) for rows in layer.strips()))


def _clear(state: Array, layer: Cube, cube: Cube) -> Lazy:
    flags = on_grid(state, layer.info, cube.info, (*cube.shape[:2], 1), "uint8")
    return Lazy(cube.shape[:2], bool, lambda rows, columns: flags[rows, columns][..., 0] == 0)
