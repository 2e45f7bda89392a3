"""From noisy input to clean input: DCT denoising, and then ever wider means that stop at edges."""

from functools import cached_property

import numpy as np

from spectralift.coders.auto.context import Frame, Tile, floats
from spectralift.coders.auto.tiles import over_tiles
from spectralift.cubes.cube import Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.kernels.dct_denoising import REACH, STRIDE, denoise_blocks
from spectralift.kernels.dense import padded
from spectralift.kernels.planes import (
    FILL_REACH,
    fill_masked,
    join_bands,
    mix_bands,
    restore_brightness,
    smooth,
)
from spectralift.pairs.pair import Pair
from spectralift.survey.noise import Statistics

# `python -m benchmarks.ablation` validates these.
_MEANS = ((3, 1.5), (7, 0.75), (16, 0.4))
"""The step in pixels, and the squared distance at which the mean stops: in units of the noise's variance,
times the square root of the planes."""
_DARK = 25.0
"""Below this squared length, in the same units, a mean knows a pixel's brightness better than the pixel."""
_LEFT = 2.4
"""The squared error that denoising leaves, over the noise in the coefficients that it keeps."""


class DenoiserFrame(Frame):
    """The planes are the cube's principal components, at unit noise."""

    views, rim = 3, REACH
    margin = FILL_REACH + 2 * REACH + sum(step for step, _ in _MEANS)
    tile_values = 1 << 21  # more than fits the cache, since the margin is wide

    @cached_property
    def _components(self) -> tuple[Doubles, Doubles]:
        deviation = np.sqrt(np.maximum(self.statistics.variance, self.statistics.least_variance))
        energies, axes = np.linalg.eigh(self.statistics.detail / np.outer(deviation, deviation))
        return energies[::-1], axes[:, ::-1] / deviation[:, None]

    @property
    def forward(self) -> Doubles:
        return self._components[1]

    @cached_property
    def noise(self) -> Floats:
        """(1 + planes, planes): their noise variance is the first row plus the planes times the others."""
        statistics = self.statistics
        floor = np.maximum(statistics.floor, statistics.least_variance)
        by_band = np.vstack([floor, self.backward / statistics.scale * statistics.slope])
        return floats(by_band @ self.forward**2)

    def filter(self, stack: Floats, valid: Floats, corner: tuple[int, int], width: int) -> None:
        """The estimate is view 0. The first plane of view 2 is the share of coefficients that were kept."""
        (seen, spare, pilot), between = stack, (corner[0] + STRIDE // 2, corner[1] + 1)
        fill_masked(seen, valid, width)
        mix_bands(seen, floats(self.forward))
        denoise_blocks(seen, seen, True, self.noise, corner, width, pilot)
        pilot[0] = denoise_blocks(seen, pilot, False, self.noise, between, width, spare)
        limit, source, target = self.noise.sum(1) / np.float32(np.sqrt(len(seen))), spare, seen
        for step, edge in _MEANS:
            smooth(source, valid, step, limit * np.float32(edge), 0.0, target)
            restore_brightness(source, target, _DARK)
            source, target = target, source

    def error(self, tile: Tile, linear: Floats) -> Floats:
        """The root mean square error that noise leaves in the estimate times `linear`, (rows, columns)."""
        # The planes share the coefficients that were kept as they share the detail above the noise.
        shares = np.log(np.maximum(self._components[0], 1)) + 1e-3
        gains = np.square(self.backward @ linear).mean(1) * shares / shares.sum()
        weights = floats(self.noise @ gains / (gains.sum() or 1))
        level = np.tensordot(weights[1:], tile.stack[0, :, *tile.inner], 1).clip(0) + weights[0]
        return np.sqrt(level * tile.stack[2, 0, *tile.inner]) * np.float32(np.sqrt(_LEFT * gains.sum()))


class PictureDenoiser:
    def __init__(self, pair: Pair, statistics: Statistics) -> None:
        self._frame, self._linear = DenoiserFrame(statistics), pair.linear.matrix

    def fill(self, values: Floats, held: Window, wanted: Window, out: Floats, errors: Floats | None) -> None:
        """Fill `out` and `errors` for the image's window `wanted`. `values` holds its window `held`."""
        frame, backward = self._frame, padded(self._frame.backward)

        def finish(tile: Tile, down: slice, across: slice) -> None:
            columns = across.stop - across.start
            join_bands(tile.stack[0], tile.corner, backward, out[down], across.start, columns)
            if errors is not None:
                errors[down, across] = frame.error(tile, self._linear) * tile.valid[tile.inner]

        over_tiles(frame, finish, values, held, wanted, out, errors)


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


def denoiser(pair: Pair, statistics: Statistics) -> PictureDenoiser | RowDenoiser:
    return (RowDenoiser if statistics.table else PictureDenoiser)(pair, statistics)
