"""From clean input to the result: the linear map, and the ensemble's mean correction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectralift.coders.auto.context import Frame, Tile, floats
from spectralift.coders.auto.tiles import over_tiles
from spectralift.coders.basis import Rows
from spectralift.cubes.cube import Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.kernels.dense import padded
from spectralift.kernels.network import predict_tile
from spectralift.kernels.planes import mix_bands, smooth
from spectralift.kernels.simd import aligned
from spectralift.kernels.sizes import COMPONENTS, CORRECTOR_VIEWS, DEPTH, WIDTH, weight_rows
from spectralift.pairs.familiarity import directions
from spectralift.pairs.pair import Pair
from spectralift.survey.noise import Statistics

_STEPS = (1, 3, 9)
"""Each view is a mean of the one before, over pixels this far apart. Stored networks depend on these."""
_EDGE = 0.3
"""The squared distance, relative to a pixel's energy, from which a neighbour has no part in its mean."""
_NARROW = 32
_NO_ERRORS = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class CorrectorFrame(Frame):
    """The planes are the pair's whitened components."""

    pair_whitening: Floats

    views, margin, rim = CORRECTOR_VIEWS, sum(_STEPS), 1
    tile_values = 1 << 17  # to fit the cache

    @property
    def forward(self) -> Doubles:
        return self.pair_whitening.astype(np.float64)

    @property
    def unit(self) -> float:
        """A length in the input's units that a network sees as 1: a third of a bright pixel."""
        return self.statistics.scale * self.statistics.bright / 3

    @cached_property
    def whitening(self) -> Floats:
        """Takes the planes to the components that a network sees."""
        return floats(self.backward @ self.pair_whitening[:, :COMPONENTS] / self.unit)

    def filter(self, stack: Floats, valid: Floats, corner: tuple[int, int], width: int) -> None:
        mix_bands(stack[0], self.pair_whitening)
        no_noise = np.zeros(1 + stack.shape[1], np.float32)
        for view, step in enumerate(_STEPS[: self.views - 1]):
            smooth(stack[view], valid, step, no_noise, _EDGE, stack[view + 1])


class RowFrame(CorrectorFrame):
    """For a table. A row is seen as a pixel of a flat field is: all its views are one, with no gradients."""

    views, margin, rim = 1, 0, 0


class Predictor:
    """Gives a pixel times the linear map, plus the networks' mean output times their basis."""

    def __init__(self, pair: Pair, statistics: Statistics, outputs: Rows) -> None:
        kind = CorrectorFrame if pair.corrector and not statistics.table else RowFrame
        self._frame = frame = kind(statistics, floats(pair.familiarity.whitening))
        bands, choice = len(outputs.linear), pair.record.clean
        self._disagreement_penalty = choice.doubt
        self._networks = np.empty((0, weight_rows(bands, frame.views), WIDTH), np.float32)
        if pair.corrector:
            # The inputs that a frame of one view lacks are zero, and lie before the last three.
            networks, last = pair.corrector.networks, 3 + DEPTH * WIDTH
            self._networks = aligned(len(networks), *self._networks.shape[1:])
            self._networks[:, :-last] = networks[:, : self._networks.shape[1] - last]
            self._networks[:, -last:] = networks[:, -last:]
        correction = np.zeros((WIDTH, outputs.linear.shape[1]))
        correction[: len(outputs.correction)] = outputs.correction * choice.share * frame.unit
        self._mapping = padded(np.vstack([correction, frame.backward @ outputs.linear]))
        self._error_weights = pair.calibration.corrector.astype(np.float64) * frame.unit
        # Networks that learned from regions of one scene agree even where they are wrong together, so their
        # part fades on pixels that are unlike the training spectra.
        cautious = pair.corrector and pair.record.held_out == "regions"
        prototypes = pair.familiarity.prototypes[: None if cautious else 0]
        self._prototypes = directions(prototypes, np.eye(bands, dtype=np.float32)[:, :COMPONENTS])
        self._reach = max(float(pair.familiarity.reach[0]), 1e-6)

    def fill(self, values: Floats, held: Window, wanted: Window, out: Floats, errors: Floats | None) -> None:
        """Fill `out` and `errors` for the image's window `wanted`. `values` holds its window `held`."""
        rows, columns = wanted.shape
        if not columns < _NARROW < rows:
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
        def finish(tile: Tile, down: slice, across: slice) -> None:
            predict_tile(
                tile.stack,
                tile.valid,
                tile.corner,
                self._frame.whitening,
                networks,
                self._mapping,
                self._disagreement_penalty,
                self._error_weights,
                self._prototypes,
                self._reach,
                out[down],
                _NO_ERRORS if errors is None else errors[down],
                across.start,
                across.stop - across.start,
            )

        over_tiles(self._frame, finish, values, held, wanted, out, errors)
