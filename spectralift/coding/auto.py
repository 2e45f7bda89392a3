"""`auto`: denoise if need be, then apply the linear map and add the networks' mean correction."""

import threading

import numpy as np

from spectralift.basics import directions
from spectralift.coding.context import Frame, Workspace, margin
from spectralift.coding.dark import add_dark, without_dark
from spectralift.coding.noise import Statistics
from spectralift.coding.plan import Plan
from spectralift.cubes.cube import Cube, Floats
from spectralift.kernels.dense import padded
from spectralift.kernels.network import RUN, predict_tile
from spectralift.kernels.simd import aligned
from spectralift.kernels.sizes import COMPONENTS, WIDTH, network_shape
from spectralift.kernels.threads import in_chunks, thread_count
from spectralift.pair import Pair

_TILE_VALUES = {False: 1 << 17, True: 1 << 20}
"""By noise. A clean tile fits the cache; a noisy one is larger, since its margin is wide."""
_NO_ERRORS = np.empty((0, 0), np.float32)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.workspace = Workspace()


_thread = _Thread()


def run_auto(cube: Cube, pair: Pair, plan: Plan, rows: range, out: Floats, errors: Floats | None) -> None:
    """Fill `out`, (rows, columns, many bands), and `errors` if given, for some rows of a cube."""

    def widened(inner: range, noisy: bool) -> range:
        return range(max(0, inner.start - margin(noisy)), min(inner.stop + margin(noisy), cube.shape[0]))

    statistics, noisy = plan.statistics, plan.noisy
    context = widened(rows, noisy=False)
    read = widened(context, noisy=True) if noisy else context
    given = cube.values(slice(read.start, read.stop), bands=plan.request.bands)
    values, remaining = without_dark(given, pair, plan.dark), None
    if noisy:
        denoised = np.empty((len(context), *values.shape[1:]), np.float32)
        remaining = None if errors is None else np.empty(denoised.shape[:2], np.float32)
        _Stage(pair, statistics, noisy=True).fill(values, read.start, context, denoised, remaining)
        values = denoised
    _Stage(pair, statistics, noisy=False).fill(values, context.start, rows, out, errors)
    add_dark(out, given[rows.start - read.start : rows.stop - read.start], pair, plan.dark)
    if errors is not None and remaining is not None:
        np.hypot(errors, remaining[rows.start - context.start : rows.stop - context.start], out=errors)


class _Stage:
    """One of the two stages, in a cube's units: noisy input to clean input, or clean input to the result."""

    def __init__(self, pair: Pair, statistics: Statistics, noisy: bool) -> None:
        self._frame = frame = Frame(statistics, noisy, pair.arrays["whitening"])
        choice, name, bands = (
            pair.record.choice(noisy),
            frame.condition,
            len(frame.forward),
        )
        linear = np.eye(bands) if noisy else pair.arrays["linear"]
        basis = np.zeros((WIDTH, linear.shape[1]))
        self._networks = aligned(choice.networks, *network_shape(bands, name))
        if choice.networks:
            self._networks[:], basis[:-1] = pair.arrays[f"{name}_networks"], pair.arrays[f"{name}_basis"]
        self._mapping = padded(np.vstack([basis * choice.share * frame.unit, frame.backward @ linear]))
        self._trust = pair.arrays[f"{name}_trust"].astype(np.float64) * frame.unit
        # Networks that learned from regions of one scene agree even where they are wrong together.
        cautious = choice.networks and not noisy and pair.record.held_out == "regions"
        prototypes = pair.arrays["prototypes"][: None if cautious else 0]
        self._prototypes = directions(prototypes, np.eye(bands, dtype=np.float32)[:, :COMPONENTS])
        self._doubt = choice.doubt
        self._reach = max(float(pair.arrays["reach"][0]), 1e-6)

    def fill(self, values: Floats, first_row: int, rows: range, out: Floats, errors: Floats | None) -> None:
        """Fill `out` and `errors` for the image's `rows`. `values` starts at its row `first_row`."""
        frame, windows = self._frame, _windows(len(rows), values.shape[1], values.shape[2], self._frame.noisy)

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
                self._doubt,
                self._trust,
                self._prototypes,
                self._reach,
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
    down = -(-rows * max(min(width, columns), RUN // 2) // pixels)
    threads = thread_count()
    while down * across % threads and down * across < 4 * threads and rows >= 32 * (down + 1):
        down += 1
    height = -(-rows // down)
    return [
        (slice(top, top + height), slice(left, left + width))
        for top in range(0, rows, height)
        for left in range(0, columns, width)
    ]
