"""Find the shift and the blur between fine pixels and the cells of another measurement of the same ground.

The two have different bands, so their details are compared through a linear map. A cross-correlation finds
the whole cells. Lucas and Kanade's iteration, which fits the map, the shift and the blur together, finds the
rest. Training aligns its real pairs in the same way, with cells of one pixel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectralift.cubes.cube import Cube, Doubles, Floats
from spectralift.cubes.validity import bands_and_pixels
from spectralift.cubes.windows import Window
from spectralift.fusion.components import bounded, principal_axes
from spectralift.fusion.geometry import Footprints, Geometry, gaussian, smoothed
from spectralift.fusion.guides import Guides
from spectralift.fusion.patches import Patch, cells_of, local_mean
from spectralift.fusion.samples import fullest, read, spread_over
from spectralift.kernels.sharpening import FIRST, GUIDES
from spectralift.rounding import round_up

FARTHEST = 1 / 4
"""The largest shift that is looked for, as a share of a patch's side."""
ALIKE = 0.75
"""Where the two sides' details correlate this well, they show the same."""
_COMPONENTS, _FEWEST_CELLS, _STEPS, _MOST_ROWS = 8, 25, 12, 2500
_AROUND = gaussian(1.6, 3)
_SIGNIFICANT = 40
"""The χ² below which a shift or a blur counts as chance. It is high, as neighbouring cells err alike."""
_CHANCE_SHARE, _CHANCE_CELLS = 0.015, 50
"""In images of different ground, up to this share of the cells, and so many more, are alike."""
_SIDE, _WINDOWS, _WINDOW_VALUES, _LEAST_SHIFT = 128, 3, 4 << 20, 0.05


class Found(NamedTuple):
    shift: tuple[float, float]
    blur: float
    same_ground: bool | None
    """None if there is too little to tell."""


def find_geometry(
    guides: Guides, patches: Sequence[Patch], expected: tuple[float, float] = (0, 0), settled: float = 0.002
) -> Found:
    """The shift and the blur of the patches' cells, in fine pixels. Without evidence, `expected` and none.

    The search ends with a step of less than `settled`, in cells.
    """
    weights = np.eye(guides.count)[:, [*range(GUIDES), -1, *guides.derivatives]]

    def details(estimate: Doubles) -> tuple[Floats, Floats, Floats]:
        moved = [patch.moved(estimate[:2].tolist(), float(np.sqrt(estimate[2]))) for patch in patches]
        both, trust = cells_of(guides, moved, weights, 0.1)
        # A cell that leaves the image is only guessed at.
        trust *= trust > 0.9
        both -= local_mean(both, trust)
        return both[..., : weights.shape[1]], both[..., weights.shape[1] :], trust

    prior = np.array([*expected, 0.0])
    seen, measured, trust = details(prior)
    if trust.sum() < _FEWEST_CELLS or not (measured[trust > 0].any() and seen[trust > 0, :GUIDES].any()):
        return Found(expected, 0, None)
    axes = principal_axes(bounded(measured[trust > 0]), _COMPONENTS).astype(np.float32)
    to_pixels, side = patches[0].footprints.steps, patches[0].footprints.side
    reach = (np.array(patches[0].measured.shape[:2]) * FARTHEST).astype(int)
    cells = _whole_shift(seen[..., :GUIDES], measured @ axes[:, :4], trust, reach)
    estimate = prior + np.r_[to_pixels @ cells, 0]
    for number in range(_STEPS):
        if number or cells.any():
            seen, measured, trust = details(estimate)
        if trust.sum() < _FEWEST_CELLS:
            return Found(expected, 0, None)
        measured = measured @ axes
        alike = likeness(seen[..., :GUIDES], measured, trust)
        precision, pull = _normal_equations(seen, measured, trust * (np.square(alike.clip(0)) + 1e-3))
        step = np.linalg.lstsq(precision, pull, rcond=1e-9)[0]
        if estimate[2] + step[2] < 0:
            step[2] = -estimate[2]
            step[:2] = np.linalg.lstsq(precision[:2, :2], pull[:2] - precision[:2, 2] * step[2])[0]
        step = step.clip(*np.outer([-1, 1], [side / 2, side / 2, side**2 / 4]))
        estimate = np.minimum(estimate + step, [np.inf, np.inf, (2 * side) ** 2])
        if np.abs(step / [side, side, side**2]).max() < settled:
            break
    if np.average(alike > ALIKE, weights=trust) < min(_CHANCE_SHARE + _CHANCE_CELLS / trust.sum(), 0.85):
        return Found(expected, 0, False)
    for part in (slice(2), slice(2, 3)):
        change = (estimate - prior)[part]
        if change @ precision[part, part] @ change < _SIGNIFICANT:
            estimate[part] = prior[part]
    down, across, blur = (np.r_[estimate[:2], np.sqrt(estimate[2])].round(2) + 0.0).tolist()
    return Found((down, across), blur, True)


def likeness(seen: Floats, measured: Floats, trust: Floats) -> Floats:
    """How well two images' details correlate around each cell, along their first canonical directions."""
    every = slice(None, None, int((trust > 0).sum()) // _MOST_ROWS + 1)
    sides = [bounded(side[trust > 0][every].astype(np.float64), 1) for side in (seen, measured)]
    first, second = (_whitening(side.T @ side) for side in sides)
    left, _, right = np.linalg.svd(first.T @ sides[0].T @ sides[1] @ second)
    u, v = seen @ (first @ left[:, 0]).astype(np.float32), measured @ (second @ right[0]).astype(np.float32)
    sums = smoothed(np.stack([u * v, u * u, v * v], 2) * trust[..., None], _AROUND).astype(np.float64)
    alike = sums[..., 0] / (np.sqrt(sums[..., 1] * sums[..., 2]) + 1e-300)
    return alike.astype(np.float32)


def _whitening(gram: Doubles) -> Doubles:
    sizes, axes = np.linalg.eigh(gram)
    return axes / np.sqrt(sizes.clip(0) + 1e-6 * sizes[-1] + 1e-300)


def _whole_shift(seen: Floats, measured: Floats, trust: Floats, reach: np.ndarray) -> Doubles:
    """The peak of the cross-correlation of both sides' details, in cells, if it stands out over no shift."""
    size = [round_up(extent, 16) for extent in trust.shape + reach]
    spectra = []
    for planes in (seen[..., :2], measured):
        edges = planes * trust[..., None]
        # Limiting the edges keeps a cloud's outline from outweighing the ground.
        edges = np.tanh(edges / (3 * np.abs(edges).sum((0, 1)) / trust.sum() + np.float32(1e-30)))
        spectra.append(np.fft.rfft2(edges.transpose(2, 0, 1), size))
    down, across = (np.r_[: most + 1, -most:0] for most in reach)
    products = np.fft.ifft(spectra[0].conj()[:, None] * spectra[1], axis=2)[:, :, down]
    scores = np.square(np.fft.irfft(products, size[1])[..., across]).sum((0, 1))
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    return np.array([down[row], across[column]], np.float64) * (scores.max() > 1.5 * scores[0, 0])


def _normal_equations(seen: np.ndarray, measured: np.ndarray, weights: Floats) -> tuple[Doubles, Doubles]:
    """Of one Gauss–Newton step in the shift and the blur's variance.

    The misfit is the determinant of the residual's covariance, so whatever the two sides share exactly counts
    most, and what only one of them shows counts little.
    """
    kept = np.flatnonzero(weights)
    kept = kept[:: len(kept) // _MOST_ROWS + 1]
    given = weights.ravel()[kept].astype(np.float64)
    seen, measured = (side.reshape(weights.size, -1)[kept].astype(np.float64) for side in (seen, measured))
    guides, strength = seen[:, :GUIDES], np.square(measured).sum(1)
    weight = given / (1 + strength / (10 * np.quantile(strength, 0.75) + 1e-300))
    for _ in range(3):
        projection = np.linalg.pinv((guides.T * weight) @ guides, 1e-9, hermitian=True) @ (guides.T * weight)
        slopes = projection @ measured
        left = measured - guides @ slopes
        whitening = _whitening((left.T * weight) @ left / weight.sum())
        left = left @ whitening
        # Cauchy's weights, so that what shows on one side only has little say.
        weight, used = given / (1 + np.square(left).mean(1) / 3), weight
    changes = seen[:, FIRST:] - guides @ (projection @ seen[:, FIRST:])
    # Cells that show the ground further on see the guides further back. A blur adds half the Laplacian.
    changes = changes.reshape(-1, 3, GUIDES).transpose(1, 0, 2) * np.array([-1, -1, 0.5])[:, None, None]
    root = np.sqrt(used)[:, None]
    jacobian = (changes @ (slopes @ whitening) * root).reshape(3, -1)
    return jacobian @ jacobian.T, jacobian @ (left * root).ravel()


def find_shift(high: Cube, low: Cube) -> tuple[float, float]:
    """How many rows and columns further on `low` shows what `high` does. Both are on one grid."""
    side, count = int(np.clip(np.sqrt(_WINDOW_VALUES / high.shape[2]), 32, _SIDE)), low.shape[2]
    windows = spread_over(Window.of(high), side, 25)
    both = (
        (_softened(np.concatenate([read(low, window), read(high, window)], 2)), window) for window in windows
    )
    sample = [values for values, _ in fullest(both, _WINDOWS)[:_WINDOWS]]
    few = [np.ascontiguousarray(values[..., :count]) for values in sample]
    guides = Guides.fit(few, range(count)) if sample else None
    if guides is None:
        return 0.0, 0.0
    many = np.concatenate([values[np.isfinite(values[..., 0]), count:] for values in sample])
    if not many.any():
        return 0.0, 0.0
    axes, same = principal_axes(bounded(many), 12).astype(np.float32), Geometry(size=(1, 1), corner=(0, 0))
    patches = []
    for fine, values in zip(few, sample, strict=True):
        held = Window.of(fine)
        patches.append(Patch(fine, held, Footprints(same, fine.shape[:2], held), values[..., count:] @ axes))
    shift = -np.array(find_geometry(guides, patches).shift)
    # Interpolation would blur more than so small a shift does.
    down, across = np.where(np.abs(shift - shift.round()) < _LEAST_SHIFT, shift.round(), shift) + 0.0
    return float(down), float(across)


def _softened(values: Floats) -> Floats:
    """Without the noise that would pull a shift to a half. Bands that are wholly no-data become zero."""
    present, valid = bands_and_pixels(np.isfinite(values))
    return smoothed(np.where(valid[..., None], np.where(present, values, 0), np.nan), gaussian(0.7, 1))
