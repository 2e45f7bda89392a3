"""Windows of a grid: those of a sample, and the tiles that the threads share."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise, product

import numpy as np

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.validity import bands_and_pixels
from spectralift.kernels.simd import LANES
from spectralift.kernels.threads import in_chunks
from spectralift.rounding import ceil_div

Window = tuple[range, range]
"""Rows and columns."""
_GAP = 3


def whole(shape: Sequence[int]) -> Window:
    return range(shape[0]), range(shape[1])


def widened(window: Window, margin: int) -> Window:
    rows, columns = (range(span.start - margin, span.stop + margin) for span in window)
    return rows, columns


def clipped(window: Window, shape: Sequence[int]) -> Window:
    """The part of a window that lies on an image, or else the image's nearest row or column."""
    rows, columns = (
        range(min(max(span.start, 0), extent - 1), max(min(span.stop, extent), 1))
        for span, extent in zip(window, shape, strict=False)
    )
    return rows, columns


def around(windows: Sequence[Window]) -> Window:
    rows, columns = (
        range(min(span.start for span in spans), max(span.stop for span in spans))
        for spans in zip(*windows, strict=True)
    )
    return rows, columns


def slices(window: Window, held: Window = (range(0), range(0))) -> tuple[slice, slice]:
    """Where a window lies in an array that holds the window `held`."""
    rows, columns = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(window, held, strict=True))
    return rows, columns


def part_of(values: Floats, held: Window, window: Window) -> Floats:
    """A copy of a window of an array that holds the window `held`, with NaN where it leaves that."""
    out = np.full((*map(len, window), values.shape[2]), np.nan, np.float32)
    rows, columns = (
        range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(window, held, strict=True)
    )
    if rows and columns:
        out[slices((rows, columns), window)] = values[slices((rows, columns), held)]
    return out


def read(cube: Cube, window: Window, bands: Sequence[int] | None = None) -> Floats:
    """A window that may leave the cube, with NaN out there."""
    held = clipped(window, cube.shape)
    values = cube.values(*slices(held), bands)
    return values if held == window else part_of(values, held, window)


def empty(*shape: int) -> Floats:
    """An array that starts on a cache line, as `simd.aligned` gives, but without the time to zero it."""
    spare = np.empty(math.prod(shape) + LANES, np.float32)
    skip = -spare.ctypes.data % (4 * LANES) // 4
    return spare[skip : skip + math.prod(shape)].reshape(shape)


def _parts(span: range, most: int) -> list[range]:
    count = ceil_div(len(span), most)
    return [span[a:b] for a, b in pairwise(len(span) * part // count for part in range(count + 1))]


def tiles(window: Window, height: int, width: int) -> list[Window]:
    """A window in equal parts of at most this size."""
    return list(product(_parts(window[0], height), _parts(window[1], width)))


def spread_over(window: Window, side: int, most: int) -> Iterator[Window]:
    """Up to `most` of a window's tiles, from the middle one on. Any first few are spread evenly."""
    rows, columns = _parts(window[0], side), _parts(window[1], side)
    # Steps of the plastic number's powers fill a square as the golden ratio's fill a line.
    steps = (0.5 + np.arange(8 * min(most, len(rows) * len(columns)))[:, None] * [0.75487767, 0.56984029]) % 1
    places = dict.fromkeys(map(tuple, (steps * [len(rows), len(columns)]).astype(int).tolist()))
    return ((rows[row], columns[column]) for row, column in islice(places, most))


def on_threads(task: Callable[[Window], None], windows: Sequence[Window]) -> None:
    in_chunks(lambda index, _: task(windows[index]), len(windows), 1)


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
