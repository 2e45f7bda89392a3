"""Reading windows: an even sample of them, and any that leave the cube."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.validity import bands_and_pixels
from spectralift.cubes.windows import Window, parts

_GAP = 3


def part_of(values: Floats, held: Window, window: Window) -> Floats:
    """A copy of a window of an array that holds the window `held`, with NaN where it leaves that."""
    out = np.full((*window.shape, values.shape[2]), np.nan, np.float32)
    both = Window(
        *(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(window, held, strict=True))
    )
    if all(both):
        out[both.slices(window)] = values[both.slices(held)]
    return out


def read(cube: Cube, window: Window, bands: Sequence[int] | None = None) -> Floats:
    """A window that may leave the cube, with NaN out there."""
    held = window.clipped(cube.shape)
    values = cube.values(*held.slices(), bands)
    return values if held == window else part_of(values, held, window)


def spread_over(window: Window, side: int, most: int) -> Iterator[Window]:
    """Up to `most` of a window's tiles, from the middle one on. Any first few are spread evenly."""
    rows, columns = parts(window[0], side), parts(window[1], side)
    # Steps of the plastic number's powers fill a square as the golden ratio's fill a line.
    steps = (0.5 + np.arange(8 * min(most, len(rows) * len(columns)))[:, None] * [0.75487767, 0.56984029]) % 1
    places = dict.fromkeys(map(tuple, (steps * [len(rows), len(columns)]).astype(int).tolist()))
    return (Window(rows[row], columns[column]) for row, column in islice(places, most))


def side_by_side(images: Sequence[Floats]) -> Floats:
    """One image of several, with zeros between them, wide enough that no filter of cells reaches across."""
    lefts = np.cumsum([0, *(image.shape[1] + _GAP for image in images)])
    out = np.zeros((max(map(len, images)), lefts[-1] - _GAP, *images[0].shape[2:]), np.float32)
    for left, image in zip(lefts, images, strict=False):
        out[: len(image), left : left + image.shape[1]] = image
    return out


def fullest(windows: Iterable[tuple[Floats, Window]], enough: int) -> list[tuple[Floats, Window]]:
    """Windows with data, until they hold as much as `enough` full ones. The fullest come first."""
    found, total = [], 0.0
    for values, window in windows:
        sparse = values[::3, ::3]
        if share := float(bands_and_pixels(np.isfinite(sparse))[1][np.nan_to_num(sparse).any(2)].sum()):
            found.append((share / sparse[..., 0].size, values, window))
            total += found[-1][0]
        if total > enough - 0.5 or len(found) == 4 * enough:
            break
    return [(values, window) for _, values, window in sorted(found, key=lambda each: -round(each[0], 1))]
