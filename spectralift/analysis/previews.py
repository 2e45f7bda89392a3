"""Pictures of a cube, made from a sample of its pixels so that size does not matter."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from spectralift.analysis import SRGB_NAMES
from spectralift.cubes.bands import band_indices
from spectralift.cubes.cube import Cube, CubeInfo, Floats
from spectralift.cubes.factored import Factored
from spectralift.cubes.labels import band_key
from spectralift.cubes.srgb import srgb_codes
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.kernels.threads import in_chunks, one_blas_thread
from spectralift.sensors.true_colour import rgb_weights

LARGEST = 4096
_PRIMARIES_NM = np.array([640.0, 550.0, 460.0])
_NEAR_NM = 60
_LIMITS_SIZE = 256
_SAMPLE_BYTES = 8 << 20


class _View(NamedTuple):
    bands: list[int]
    """Those that are read."""
    weights: Floats | None
    """Their weights in red, green and blue, if they are mixed."""
    natural: bool
    """Whether the picture is true colour."""


def preview_png(
    cube: Cube,
    bands: Sequence[int | str] | None = None,
    size: int = 1024,
    window: Sequence[int] | None = None,
    limits: Sequence[float] | None = None,
) -> bytes:
    """A PNG of a cube or of its `window`, whose longer side is at most `size`, transparent at no-data.

    One band gives grey, and three give red, green and blue. With none, it is true colour where the
    wavelengths or names allow. It shows every nth row and column, for n = ⌈longer side / size⌉.
    `limits` are as `preview_limits` gives them. By default they suit the pixels that are shown.
    """
    if not 1 <= size <= LARGEST:
        raise InvalidInput(f"A preview's size is from 1 to {LARGEST}.", "invalid_parameter")
    view = _view(cube, bands)
    picture, valid = _picture(cut(cube, window), view, size)
    if limits is None:
        limits = _limits(picture, valid, view, cube.info)
    if len(limits) not in (2, 2 * picture.shape[2]):
        raise InvalidInput("Give a low and a high limit, once or for each channel.", "invalid_parameter")
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = np.array(limits, np.float32).reshape(-1, 2).T
        # A row at a time, since NumPy is slow along an axis of three.
        levels = picture.reshape(len(picture), -1)
        low, high = (np.resize(limit, levels.shape[1]) for limit in (low, high))
        levels -= low
        levels /= np.where(high > low, high - low, 1)
        np.fmin(np.fmax(levels, np.zeros_like(low), out=levels), np.ones_like(low), out=levels)
    encode = view.natural and cube.info.band_names != SRGB_NAMES
    shades = np.linspace(0, 1, 1 << 16, dtype=np.float32)
    codes = (255 * (srgb_codes(shades) if encode else shades) + 0.5).astype(np.uint8)
    levels *= len(shades) - 1
    return _png(codes[np.rint(picture, out=picture).astype(np.uint16)], valid)


def preview_limits(cube: Cube, bands: Sequence[int | str] | None = None) -> list[float]:
    """The values to draw darkest and brightest, for each channel in turn, from a sample of the whole cube."""
    view = _view(cube, bands)
    return _limits(*_picture(cube, view, _LIMITS_SIZE), view, cube.info)


def _view(cube: Cube, bands: Sequence[int | str] | None) -> _View:
    if not bands:
        return _View(*_default_view(cube))
    if len(bands) not in (1, 3):
        raise InvalidInput("A preview takes one band or three.", "invalid_parameter")
    return _View(band_indices(bands, cube.shape[2], cube.info.band_names), None, False)


def _picture(cube: Cube, view: _View, size: int) -> tuple[Floats, NDArray[np.bool_]]:
    """The channels' values, with zero at no-data, and where they are valid."""
    picture = _sample(cube, math.ceil(max(cube.shape[:2]) / size), view.bands, view.weights)
    valid = np.logical_and.reduce([np.isfinite(channel) for channel in picture.transpose(2, 0, 1)])
    picture[~valid] = 0
    return picture, valid


def _limits(picture: Floats, valid: NDArray[np.bool_], view: _View, info: CubeInfo) -> list[float]:
    places = np.flatnonzero(valid)
    shown = (
        picture.reshape(-1, picture.shape[2])[places[:: 1 + len(places) // 50_000]]
        if len(places)
        else picture[0]
    )
    if view.natural:
        return [0.0, float(_white(shown, info))] * 3
    low, high = np.percentile(shown, [1, 99], axis=0).astype(np.float32)
    return np.column_stack([low, np.where(high > low, high, shown.max(axis=0))]).ravel().tolist()


def _white(shown: Floats, info: CubeInfo) -> np.float32:
    """One exposure for all three channels, which keeps the hues.

    Photos and well-lit reflectance keep their own, so that a photo and its result look alike.
    """
    bright = np.percentile(shown.max(axis=1), 99) or shown.max()
    return np.float32(1 if _is_photo(info) or bright <= 0 or 0.4 <= bright <= 1 else bright)


def _is_photo(info: CubeInfo) -> bool:
    return info.encoding == "srgb" or info.band_names == SRGB_NAMES


def _default_view(cube: Cube) -> tuple[list[int], Floats | None, bool]:
    """The bands to read, their weights in red, green and blue if mixed, and whether that is true colour."""
    info = cube.info
    usable = np.asarray(
        np.isfinite(_sample(cube, math.ceil(max(info.shape[:2]) / 32), None, None)).any(axis=(0, 1))
    )
    usable |= not usable.any()
    if _is_photo(info) and info.shape[2] == 3:
        return [0, 1, 2], None, True
    if info.wavelengths:
        centres = np.where(usable, info.wavelengths, np.inf)
        if np.count_nonzero((centres >= 400) & (centres <= 700)) >= 6 and (
            mixed := _srgb_weights(info, usable)
        ):
            return *mixed, True
        distances = np.abs(centres[:, None] - _PRIMARIES_NM)
        if (
            distances.min(axis=0).max() <= _NEAR_NM
            and len(set(nearest := distances.argmin(axis=0).tolist())) == 3
        ):
            return nearest, None, True
    keys = [band_key(name) for name in info.band_names or ()]
    for names in (("r", "g", "b"), ("b4", "b3", "b2")):
        if set(names) <= set(keys):
            return [keys.index(name) for name in names], None, True
    present = np.flatnonzero(usable).tolist()
    if info.shape[2] == 3 and len(present) == 3 and not info.wavelengths:
        # Eight-bit values are ready for display as a rule, and need no gamma.
        return present, None, info.dtype != "uint8"
    if len(present) < 3:
        return present[:1], None, False
    return [present[len(present) * sixth // 6] for sixth in (5, 3, 1)], None, False


def _srgb_weights(info: CubeInfo, usable: NDArray[np.bool_]) -> tuple[list[int], Floats] | None:
    weights = rgb_weights(info.wavelengths or (), usable)
    if weights is None:
        return None
    used = np.flatnonzero(np.abs(weights).max(axis=1) > 1e-4)
    return used.tolist(), weights[used]


def _sample(cube: Cube, step: int, bands: list[int] | None, weights: Floats | None) -> Floats:
    rows, columns, count = cube.shape
    count = max(count, len(cube.data.basis)) if isinstance(cube.data, Factored) else count
    height = step * max(1, _SAMPLE_BYTES // (4 * count * math.ceil(columns / step)))
    if isinstance(data := cube.data, Factored) and not data.root and bands and weights is not None:
        # The basis is mixed once, in place of every pixel's spectrum.
        mixed = replace(data, basis=data.basis[:, bands] @ weights)
        return _sample(Cube(mixed, cube.info.with_bands(weights.shape[1])), step, None, None)

    def read(top: int, bottom: int) -> Floats:
        strip = cube.values(slice(top, bottom, step), slice(0, columns, step), bands)
        with np.errstate(invalid="ignore", over="ignore"):
            return strip if weights is None else strip @ weights

    with one_blas_thread():
        return np.concatenate(in_chunks(read, rows, height))


def _png(levels: NDArray[np.uint8], valid: NDArray[np.bool_]) -> bytes:
    pixels = levels if valid.all() else np.dstack([levels, valid * np.uint8(255)])
    # Choosing a filter for each row would take most of the time.
    return bytes(imagecodecs.png_encode(pixels, level=1, filter=imagecodecs.PNG.FILTER.SUB))
