"""`auto`: denoise if need be, apply the linear map, and add the networks' mean correction."""

import threading

import numpy as np

from spectralift.coding.context import Frame, Workspace
from spectralift.coding.noise import Statistics
from spectralift.cubes.cube import Floats
from spectralift.kernels.dense import padded
from spectralift.kernels.network import RUN, predict_tile
from spectralift.kernels.simd import aligned
from spectralift.kernels.sizes import WIDTH, network_shape
from spectralift.kernels.threads import in_chunks, thread_count
from spectralift.pair import Pair

_TILE_VALUES = {False: 1 << 17, True: 1 << 20}
"""By noise. A clean tile fits the cache; a noisy one is larger, since its margin is wide."""
_NO_ERRORS = np.empty((0, 0), np.float32)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.workspace = Workspace()


_thread = _Thread()


class Predictor:
    """A pair's networks and maps, brought into one cube's units."""

    def __init__(self, pair: Pair, statistics: Statistics, noisy: bool) -> None:
        self._frame = frame = Frame(statistics, noisy, pair.arrays["whitening"])
        choice, name, bands = (
            pair.record.noisy if noisy else pair.record.clean,
            frame.condition,
            len(frame.forward),
        )
        self._networks = aligned(choice.networks, *network_shape(bands, name))
        mapping = np.zeros((WIDTH + bands, pair.record.high.bands))
        mapping[WIDTH:] = frame.backward @ pair.arrays["linear"]
        if choice.networks:
            self._networks[:] = pair.arrays[f"{name}_networks"]
            mapping[: WIDTH - 1] = pair.arrays[f"{name}_basis"].astype(np.float64) * choice.share * frame.unit
        self._mapping = padded(mapping)
        self._trust = pair.arrays[f"{name}_trust"].astype(np.float64) * frame.unit

    def fill(self, values: Floats, first_row: int, rows: range, out: Floats, errors: Floats | None) -> None:
        """Fill `out` and `errors` for the image's `rows`. `values` starts at `first_row`, and has their margin."""
        frame, windows = self._frame, _windows(len(rows), *values.shape[1:], self._frame.noisy)

        def run(number: int, _: int) -> None:
            down, across = windows[number]
            here, columns = rows[down], range(values.shape[1])[across]
            tile = _thread.workspace.build(values, frame, here, columns, first_row)
            predict_tile(
                tile.stack,
                tile.valid,
                tile.corner,
                frame.whitening,
                frame.whitened_noise,
                self._networks,
                self._mapping,
                self._trust,
                out[down],
                _NO_ERRORS if errors is None else errors[down],
                columns.start,
                len(columns),
            )
            if tile.has_gaps:
                masked = (
                    tile.valid[tile.top : tile.top + len(here), tile.left : tile.left + len(columns)] == 0
                )
                masked[masked] = values[here.start - first_row : here.stop - first_row, across][masked].any(1)
                for result in (out,) if errors is None else (out, errors):
                    result[down, across][masked] = np.nan

        in_chunks(run, len(windows), 1)


def _windows(rows: int, columns: int, bands: int, noisy: bool) -> list[tuple[slice, slice]]:
    """Tiles of about equal size, in a number that the threads share evenly. Results do not depend on them."""
    pixels = max(RUN * RUN, _TILE_VALUES[noisy] // bands)
    widest = max(int(pixels**0.5), pixels // rows)
    width = -(-columns // (-(-columns // widest) * RUN)) * RUN
    across = -(-columns // width)
    down = -(-rows * min(width, columns) // pixels)
    threads = thread_count()
    while down * across % threads and down * across < 4 * threads and rows >= 32 * (down + 1):
        down += 1
    height = -(-rows // down)
    return [
        (slice(top, top + height), slice(left, left + width))
        for top in range(0, rows, height)
        for left in range(0, columns, width)
    ]
