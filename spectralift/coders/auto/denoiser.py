"""From noisy input to clean input: DCT denoising, edge-stopping means, and a network that combines them."""

from functools import cached_property

import numpy as np

from spectralift.coders.auto.context import Frame, Window, floats
from spectralift.coders.auto.tiles import Predictor
from spectralift.cubes.cube import Floats
from spectralift.kernels.dct_denoising import REACH, denoise_blocks
from spectralift.kernels.planes import FILL_REACH, fill_masked, mix_bands, smooth
from spectralift.kernels.sizes import DENOISER_VIEWS
from spectralift.pairs.pair import Pair
from spectralift.pairs.part import Doubles
from spectralift.survey.noise import Statistics

_MEANS = ((1, 2, 2, 0.3), (2, 0, 4, 0.15), (0, 3, 8, 0.1), (3, 4, 16, 0.06))
"""From view, to view, the step in pixels, and the squared distance, relative to the noise's energy, at which
the mean stops. View 1 is the result of DCT denoising. Stored networks depend on these."""


class DenoiserFrame(Frame):
    """The planes are the cube's principal components, at unit noise."""

    views, source, rim = DENOISER_VIEWS, DENOISER_VIEWS - 1, _MEANS[-1][2]
    margin = FILL_REACH + 2 * REACH + sum(step for _, _, step, _ in _MEANS)
    tile_values = 1 << 21  # more than fits the cache, since the margin is wide

    @cached_property
    def forward(self) -> Doubles:
        deviation = np.sqrt(np.maximum(self.statistics.variance, self.statistics.least_variance))
        axes = np.linalg.eigh(self.statistics.detail / np.outer(deviation, deviation))[1][:, ::-1]
        return axes / deviation[:, None]

    @cached_property
    def band_noise(self) -> Doubles:
        statistics = self.statistics
        floor = np.maximum(statistics.floor, statistics.least_variance)
        return np.vstack([floor, self.backward / statistics.scale * statistics.slope])

    def filter(self, stack: Floats, valid: Floats, top: int, width: int) -> None:
        seen, noise = stack[self.source], floats(self.band_noise @ self.forward**2)
        fill_masked(seen, valid, width)
        mix_bands(seen, floats(self.forward))
        denoise_blocks(seen, seen, True, noise, top, width, stack[2])
        denoise_blocks(seen, stack[2], False, noise, top + 1, width, stack[1])
        for source, target, step, edge in _MEANS:
            smooth(stack[source], valid, step, noise.sum(1) * np.float32(edge), 0.0, width, stack[target])


class RowDenoiser:
    """For a table, whose rows have no surroundings: Wiener's filter across the bands."""

    def __init__(self, pair: Pair, statistics: Statistics) -> None:
        self._filter = floats(statistics.wiener_filter)
        passed = statistics.noise[:, None] * self._filter @ pair.linear.matrix
        self._error = np.sqrt(np.square(passed).sum(0).mean())

    def fill(self, values: Floats, held: Window, wanted: Window, out: Floats, errors: Floats | None) -> None:
        with np.errstate(invalid="ignore"):
            np.matmul(values[wanted.slices(held)], self._filter, out=out)
        if errors is not None:
            errors[:] = self._error


def denoiser(pair: Pair, statistics: Statistics) -> Predictor | RowDenoiser:
    if statistics.table:
        return RowDenoiser(pair, statistics)
    identity = np.eye(pair.record.low.bands, dtype=np.float32)
    return Predictor(
        DenoiserFrame(statistics, pair.familiarity.whitening),
        pair.denoiser.networks if pair.denoiser else None,
        pair.record.noisy,
        pair.denoiser.basis if pair.denoiser else identity[:0],
        identity,
        pair.calibration.denoiser,
    )
