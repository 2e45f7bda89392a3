"""Work through a window, tile by tile on the thread pool."""

import threading
from collections.abc import Callable

import numpy as np

from spectralift.coders.auto.context import Frame, Tile, Workspace
from spectralift.cubes.cube import Floats
from spectralift.cubes.windows import Window
from spectralift.kernels.network import RUN
from spectralift.kernels.threads import in_chunks, thread_count
from spectralift.rounding import ceil_div

_LONGEST = 1024
"""Of a narrow tile's sides. Its rim and its padding would overflow the cache."""


class _Thread(threading.local):
    def __init__(self) -> None:
        self.workspace = Workspace()


_thread = _Thread()


def over_tiles(
    frame: Frame,
    finish: Callable[[Tile, slice, slice], None],
    values: Floats,
    held: Window,
    wanted: Window,
    out: Floats,
    errors: Floats | None,
) -> None:
    """Filter each tile of `wanted`, and let `finish` fill its rows and columns of `out` and `errors`.

    `values` holds the image's window `held`. Its no-data becomes NaN in both.
    """
    windows = _tiles(wanted, max(RUN * RUN, frame.tile_values // values.shape[2]))

    def run(number: int, _: int) -> None:
        window = windows[number]
        place, tile = window.slices(wanted), _thread.workspace.build(values, frame, held, window)
        finish(tile, *place)
        if tile.has_gaps:
            masked = tile.valid[tile.inner] == 0
            masked[masked] = values[window.slices(held)][masked].any(1)
            for result in (out,) if errors is None else (out, errors):
                result[place][masked] = np.nan

    in_chunks(run, len(windows), 1)


def _tiles(window: Window, pixels: int) -> list[Window]:
    """Tiles of about equal size, in a number that the threads share evenly. Results do not depend on them."""
    rows, columns = window.shape
    widest = max(int(pixels**0.5), min(pixels // rows, _LONGEST))
    width = ceil_div(columns, ceil_div(columns, widest) * RUN) * RUN
    across = ceil_div(columns, width)
    down = max(ceil_div(rows * min(width, columns), pixels), ceil_div(rows, _LONGEST))
    threads = thread_count()
    while down * across % threads and down * across < 4 * threads and rows >= 32 * (down + 1):
        down += 1
    height = ceil_div(rows, down)
    return [
        Window(window.rows[top : top + height], window.columns[left : left + width])
        for top in range(0, rows, height)
        for left in range(0, columns, width)
    ]
