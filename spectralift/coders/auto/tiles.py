"""Apply networks to a window, tile by tile on the thread pool."""

import threading

import numpy as np

from spectralift.coders.auto.context import Frame, Window, Workspace
from spectralift.cubes.cube import Floats
from spectralift.kernels.dense import padded
from spectralift.kernels.network import RUN, predict_tile
from spectralift.kernels.simd import aligned
from spectralift.kernels.sizes import COMPONENTS, DEPTH, WIDTH, weight_rows
from spectralift.kernels.threads import in_chunks, thread_count
from spectralift.pairs.familiarity import Familiarity, directions
from spectralift.pairs.pair import Choice
from spectralift.rounding import ceil_div

_NARROW = 32
_NO_ERRORS = np.empty((0, 0), np.float32)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.workspace = Workspace()


_thread = _Thread()


class Predictor:
    """Gives a pixel's best estimate times `linear`, plus the networks' mean output times `basis`.

    With `familiarity`, the networks' part fades on pixels that are unlike the training spectra.
    """

    def __init__(
        self,
        frame: Frame,
        networks: Floats | None,
        choice: Choice,
        basis: Floats,
        linear: Floats,
        error_weights: Floats,
        familiarity: Familiarity | None = None,
    ) -> None:
        bands = len(linear)
        self._frame, self._disagreement_penalty = frame, choice.doubt
        self._networks = np.empty((0, weight_rows(bands, frame.views), WIDTH), np.float32)
        if networks is not None:
            # The inputs that a frame of one view lacks are zero, and lie before the last three.
            self._networks, last = aligned(len(networks), *self._networks.shape[1:]), 3 + DEPTH * WIDTH
            self._networks[:, :-last] = networks[:, : self._networks.shape[1] - last]
            self._networks[:, -last:] = networks[:, -last:]
        correction = np.zeros((WIDTH, linear.shape[1]))
        correction[: len(basis)] = basis
        self._mapping = padded(np.vstack([correction * choice.share * frame.unit, frame.backward @ linear]))
        self._error_weights = error_weights.astype(np.float64) * frame.unit
        prototypes = familiarity.prototypes if familiarity else np.empty((0, bands), np.float32)
        self._prototypes = directions(prototypes, np.eye(bands, dtype=np.float32)[:, :COMPONENTS])
        self._reach = max(float(familiarity.reach[0]), 1e-6) if familiarity else 1.0

    def fill(self, values: Floats, held: Window, wanted: Window, out: Floats, errors: Floats | None) -> None:
        """Fill `out` and `errors` for the image's window `wanted`. `values` holds its window `held`."""
        rows, columns = wanted.shape
        if not (self._frame.symmetric and columns < _NARROW < rows):
            return self._fill(self._networks, values, held, wanted, out, errors)
        # Vector lanes run along the rows, so a narrow window is turned on its side. The gradients swap.
        networks, components = aligned(*self._networks.shape), self._frame.whitening.shape[1]
        networks[:] = self._networks
        if self._frame.views > 1:
            gradients = networks[:, self._frame.views * components :][:, : 2 * components]
            gradients[:] = np.roll(gradients, components, 1)
        turned = (
            np.empty((columns, rows, out.shape[2]), np.float32) if columns > 1 else out.reshape(1, rows, -1)
        )
        turned_errors = None if errors is None else np.empty((columns, rows), np.float32)
        values = np.ascontiguousarray(values.swapaxes(0, 1))
        self._fill(networks, values, Window(*held[::-1]), Window(*wanted[::-1]), turned, turned_errors)
        if columns > 1:
            out[:] = turned.swapaxes(0, 1)
        if errors is not None and turned_errors is not None:
            errors[:] = turned_errors.T

    def _fill(
        self,
        networks: Floats,
        values: Floats,
        held: Window,
        wanted: Window,
        out: Floats,
        errors: Floats | None,
    ) -> None:
        frame = self._frame
        windows = _tiles(wanted, max(RUN * RUN, frame.tile_values // values.shape[2]))

        def run(number: int, _: int) -> None:
            window = windows[number]
            down, across = window.slices(wanted)
            tile = _thread.workspace.build(values, frame, held, window)
            predict_tile(
                tile.stack,
                tile.valid,
                tile.corner,
                frame.whitening,
                frame.whitened_noise,
                networks,
                self._mapping,
                self._disagreement_penalty,
                self._error_weights,
                self._prototypes,
                self._reach,
                out[down],
                _NO_ERRORS if errors is None else errors[down],
                across.start,
                len(window.columns),
            )
            if tile.has_gaps:
                masked = tile.valid[tile.inner] == 0
                masked[masked] = values[window.slices(held)][masked].any(1)
                for result in (out,) if errors is None else (out, errors):
                    result[down, across][masked] = np.nan

        in_chunks(run, len(windows), 1)


def _tiles(window: Window, pixels: int) -> list[Window]:
    """Tiles of about equal size, in a number that the threads share evenly. Results do not depend on them."""
    rows, columns = window.shape
    widest = max(int(pixels**0.5), pixels // rows)
    width = ceil_div(columns, ceil_div(columns, widest) * RUN) * RUN
    across = ceil_div(columns, width)
    down = ceil_div(rows * max(min(width, columns), RUN // 2), pixels)
    threads = thread_count()
    while down * across % threads and down * across < 4 * threads and rows >= 32 * (down + 1):
        down += 1
    height = ceil_div(rows, down)
    return [
        Window(window.rows[top : top + height], window.columns[left : left + width])
        for top in range(0, rows, height)
        for left in range(0, columns, width)
    ]
