"""Find the bands of a cube whose larger pixels were repeated over the grid."""

from collections.abc import Sequence

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.windows import Window
from spectralift.fusion.samples import spread_over

Lattice = tuple[int, int, int]
"""The side of a band's own pixels, and a row and a column at which one starts."""
FINE: Lattice = (1, 0, 0)
_SIDE, _TRIES, _WINDOWS = 64, 32, 4
_LARGEST = 20
_LEAST_ALIGNED = 0.9
"""The share of a band's changes that lie on its lattice. Others are strays, or were painted in."""
_LEAST_CHANGING = 0.5
"""The share of a band's pixels that differ from the next. Drawn shapes with edges on a lattice have fewer."""


def lattices(cube: Cube, bands: Sequence[int]) -> list[Lattice | None]:
    """Each band's lattice, as stated or else as its values show it. None where they show nothing."""
    if sizes := cube.info.pixel_sizes:
        row, column = cube.info.pixel_corner
        return [(sizes[band], row % sizes[band], column % sizes[band]) for band in bands]
    # For each axis, band and place along the axis: the neighbours that differ there, and those compared.
    changed, compared = (
        [np.zeros((extent, len(bands)), np.int32) for extent in cube.shape[:2]] for _ in "ab"
    )
    looked = 0
    for window in spread_over(Window.of(cube), _SIDE, _TRIES):
        values = cube.values(*window.slices(), bands)
        if _all_fine(values[:9, :9]):
            return [FINE] * len(bands)
        # The edge of fill does not follow any band's pixels.
        values = np.where((values != values[..., :1]).any(2, keepdims=True), values, np.nan)
        for axis, span in enumerate(window):
            with np.errstate(invalid="ignore", over="ignore"):
                steps = np.diff(values, axis=axis)
            known = np.isfinite(steps)
            changed[axis][span.start + 1 : span.stop] += (known & (steps != 0)).sum(1 - axis)
            compared[axis][span.start + 1 : span.stop] += known.sum(1 - axis)
        looked += bool((known & (steps != 0)).mean() > 0.1) if steps.size else 0
        if looked == _WINDOWS:
            break
    found: list[Lattice | None] = []
    for band in range(len(bands)):
        (tall, row), (wide, column) = (_period(changed[i][:, band], compared[i][:, band]) for i in (0, 1))
        found.append(FINE if 1 in (tall, wide) else (tall, row, column) if tall == wide > 1 else None)
    return found


def _all_fine(corner: np.ndarray) -> bool:
    """Whether every band changes twice in a row somewhere. That settles nearly every cube at a glance."""
    with np.errstate(invalid="ignore", over="ignore"):
        changes = np.abs(np.diff(corner, axis=1)) > 0
    varied = (corner != corner[..., :1]).any(2).all()
    return bool(varied and (changes[:, 1:] & changes[:, :-1]).any((0, 1)).all())


def _period(changed: np.ndarray, compared: np.ndarray) -> tuple[int, int]:
    """The step between the places at which a band changes, and the first of them. 0 if it is unclear."""
    places = np.flatnonzero(changed)
    counts, fine = changed[places], int((np.diff(places) == 1).any())
    for step in range(_LARGEST, 1, -1):
        on_lattice = np.bincount(places % step, counts, step)
        first = int(on_lattice.argmax())
        if on_lattice[first] >= _LEAST_ALIGNED * counts.sum() and np.count_nonzero(changed[first::step]) > 1:
            dense = on_lattice[first] >= _LEAST_CHANGING * compared[first::step].sum()
            return (step, first) if dense else (fine, 0)
    return fine, 0
