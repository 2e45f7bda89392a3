"""Find by how many pixels, to a fraction of one, the two sides of a pair are shifted against each other.

The sides have different bands, so they are compared through a linear map from the many to the few. A
cross-correlation finds the whole pixels. Lucas and Kanade's iteration, which fits the map and the shift
together, finds the rest.
"""

from itertools import islice, product

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.validity import bands_and_pixels
from spectralift.fusion.components import principal_axes

_SIDE, _WINDOWS, _WINDOW_VALUES = 128, 3, 4 << 20
_SMALLEST_SIDE = 12
_LEAST_SHIFT = 0.05
"""In pixels. Interpolation would blur more than a smaller shift does."""
_LEAST_GAIN = 0.05
"""A shift must lower the residual by this share."""

Planes = NDArray[np.float64]
"""(windows, rows, columns, components), NaN at no-data."""


def find_shift(high: Cube, low: Cube) -> tuple[float, float]:
    """How many rows and columns further on `low` shows what `high` does. Both are on one grid."""
    windows = _sample(high, low) if min(high.shape[:2]) >= _SMALLEST_SIDE else None
    if windows is None:
        return 0.0, 0.0
    many, few = map(_detail, windows)
    shift = _whole_shift(many, few)
    for _ in range(12):
        step, residual = _refinement(many, _moved(few, shift))
        shift += step.clip(-1, 1)
        if np.abs(step).max() < 0.003:
            break
    if np.abs(shift).max() < _LEAST_SHIFT or not residual < (1 - _LEAST_GAIN) * _refinement(many, few)[1]:
        return 0.0, 0.0
    down, across = np.where(np.abs(shift - shift.round()) < _LEAST_SHIFT, shift.round(), shift).round(2)
    return float(down) + 0.0, float(across) + 0.0


def _sample(high: Cube, low: Cube) -> tuple[Planes, Planes] | None:
    """Both sides' principal components in a few windows that have data, from the middle outwards."""
    side = int(np.clip(np.sqrt(_WINDOW_VALUES / high.shape[2]), 32, _SIDE))
    windows = (
        [_with_gaps_settled(cube.values(rows, columns)) for cube in (high, low)]
        for rows, columns in product(_spans(high.shape[0], side), _spans(high.shape[1], side))
    )
    filled = (sides for sides in windows if np.isfinite(sides[0][..., 0] + sides[1][..., 0]).mean() > 0.25)
    found = [np.stack(side) for side in zip(*islice(filled, _WINDOWS), strict=True)]
    if not found or not all(np.nan_to_num(values).any() for values in found):
        return None
    many, few = map(_without_strays, found)
    many_axes = principal_axes(many[np.isfinite(many[..., 0])], 12)
    few_axes = principal_axes(few[np.isfinite(few[..., 0])], 3)
    # The few-band side keeps its components' sizes, since its weakest may be all noise.
    return many @ many_axes, few @ (few_axes / np.linalg.norm(few_axes, axis=0))


def _spans(extent: int, side: int) -> list[slice]:
    size = min(side, extent)
    starts = np.linspace(0, extent - size, min(5, round(extent / size))).astype(int)
    return [
        slice(start, start + size) for start in sorted(starts, key=lambda at: abs(2 * at + size - extent))
    ]


def _with_gaps_settled(values: Floats) -> Floats:
    """Zero in the bands that are wholly no-data, and NaN in every band of a pixel with any other gap."""
    present, valid = bands_and_pixels(np.isfinite(values))
    return np.where(valid[..., None], np.where(present, values, 0), np.nan)


def _without_strays(values: Floats) -> Floats:
    """From −1 to 1, so that a few huge values do not choose the components."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return (values / (2 * np.quantile(sizes[:: len(sizes) // 30_000 + 1], 0.99))).clip(-1, 1)


def _detail(planes: Planes) -> Planes:
    """A band-pass filter. It takes out haze and clouds, and the noise that would pull a shift to a half."""
    fine = ndimage.gaussian_filter(planes, 0.7, radius=1, axes=(1, 2))
    return fine - ndimage.gaussian_filter(planes, 2, radius=3, axes=(1, 2))


def _whole_shift(many: Planes, few: Planes) -> NDArray[np.float64]:
    """The peak of the cross-correlation of both sides' edges, within a quarter of a window."""
    reach = np.array(many.shape[1:3]) // 4
    size = [fft.next_fast_len(extent, real=True) for extent in many.shape[1:3] + reach]
    spectra = []
    for planes in (many[..., :4], few):
        edges = np.nan_to_num(planes)
        # Limiting the edges keeps a cloud's outline from outweighing the ground.
        edges = np.tanh(edges / (3 * np.abs(edges).mean((0, 1, 2)) + 1e-30))
        spectra.append(fft.rfft2(edges.astype(np.float32), size, axes=(1, 2)))
    products = np.einsum("wrck,wrcm->rckm", spectra[0].conj(), spectra[1])
    scores = np.square(fft.irfft2(products, size, axes=(0, 1))).sum((2, 3))
    down, across = (np.r_[: most + 1, -most:0] for most in reach)
    row, column = np.unravel_index(scores[np.ix_(down, across)].argmax(), 2 * reach + 1)
    return np.array([down[row], across[column]], np.float64)


def _moved(planes: Planes, shift: NDArray[np.float64]) -> Planes:
    """The planes sampled `shift` further on, by cubic convolution, with NaN where that leaves them."""
    for axis, distance in enumerate(shift, 1):
        whole, t = int(np.floor(distance)), distance % 1
        taps = np.array([[0, -1, 2, -1], [2, 0, -5, 3], [0, 1, 4, -3], [0, 0, -1, 1]]) @ t ** np.arange(4) / 2
        places = np.arange(planes.shape[axis]) + whole
        planes = ndimage.correlate1d(planes, taps, axis, mode="constant", cval=np.nan, origin=-1)
        planes = planes.take(places, axis, mode="clip")
    return planes


def _refinement(many: Planes, few: Planes) -> tuple[NDArray[np.float64], float]:
    """One Gauss–Newton step of the shift, and the typical residual before it."""
    slopes = np.stack([np.gradient(few, axis=axis) for axis in (1, 2)], -1)
    valid = np.isfinite(many[..., 0] + slopes.sum((3, 4)) + few[..., 0])
    if valid.sum() < 4 * many.shape[3]:
        return np.zeros(2), np.inf
    every = slice(None, None, valid.sum() // 12_000 + 1)
    inputs = np.pad(many[valid][every], ((0, 0), (0, 1)), constant_values=1)
    # Each component with its two slopes. What the map explains is taken out of all three alike.
    targets = np.concatenate([few[valid][every][..., None], slopes[valid][every]], 2)
    strength = np.square(targets).sum((1, 2))
    weights = 1 / (1 + strength / (10 * np.median(strength) + 1e-30))
    for _ in range(3):
        weighted = inputs.T * weights
        fitted = np.linalg.lstsq(weighted @ inputs, weighted @ targets.reshape(len(inputs), -1), rcond=1e-9)[
            0
        ]
        left = targets - (inputs @ fitted).reshape(targets.shape)
        squares = np.square(left[..., 0]).sum(1)
        # Cauchy's weights, so that what shows on one side only has little say.
        weights = 1 / (1 + squares / (10 * np.quantile(squares, 0.75) + 1e-30))
    moments = np.einsum("p,pmi,pmj->ij", weights, left, left, optimize=True)
    step = -np.linalg.lstsq(moments[1:, 1:], moments[1:, 0], rcond=1e-6)[0]
    return step, float(np.minimum(squares, np.quantile(squares, 0.7)).mean())
