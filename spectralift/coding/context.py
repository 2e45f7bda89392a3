"""What `auto` knows about each pixel of a tile: its denoised value and its surroundings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectralift.coding.noise import Doubles, Statistics
from spectralift.cubes.cube import Floats
from spectralift.kernels.network import RUN
from spectralift.kernels.planes import FILL_REACH, fill_masked, mix_bands, smooth, split_bands
from spectralift.kernels.shrinkage import REACH, shrink_blocks
from spectralift.kernels.simd import LANES, aligned, read_only
from spectralift.kernels.sizes import COMPONENTS, LAYERS

# Smoothing passes: (from layer, to layer, step in pixels, the squared distance at which the pass stops).
_PASSES = {
    # Distances are relative to the pixel's energy.
    False: ((0, 1, 1, 0.3), (1, 2, 3, 0.3), (2, 3, 9, 0.3)),
    # Distances are relative to the noise's energy. Layer 5 is the input, and layer 1 its shrunk blocks.
    True: ((1, 2, 2, 0.3), (2, 0, 4, 0.15), (0, 3, 8, 0.1), (3, 4, 16, 0.06)),
}


def margin(noisy: bool) -> int:
    """How far a pixel's context reaches."""
    return noisy * (FILL_REACH + 2 * REACH) + sum(step for _, _, step, _ in _PASSES[noisy])


@dataclass(frozen=True)
class Frame:
    """The components in which a cube is filtered, and the units in which the networks see it.

    The planes are the pair's whitened components or, under noise, the cube's principal ones at unit noise.
    """

    statistics: Statistics
    noisy: bool
    pair_whitening: Floats

    @property
    def condition(self) -> str:
        return "noisy" if self.noisy else "clean"

    @cached_property
    def forward(self) -> Doubles:
        """Takes the input, divided by its scale, to the planes."""
        if not self.noisy:
            return self.pair_whitening.astype(np.float64)
        deviation = np.sqrt(np.maximum(self.statistics.variance, self.statistics.least_variance))
        axes = np.linalg.eigh(self.statistics.detail / np.outer(deviation, deviation))[1][:, ::-1]
        return axes / deviation[:, None]

    @cached_property
    def backward(self) -> Doubles:
        """Takes the planes to the input's units."""
        return np.linalg.inv(self.forward) * self.statistics.scale

    @property
    def unit(self) -> float:
        """A length in the input's units that a network sees as 1: a third of a bright pixel."""
        return self.statistics.scale * self.statistics.bright / 3

    @cached_property
    def whitening(self) -> Floats:
        """Takes the planes to the components that a network sees."""
        return _floats(self.backward @ self.pair_whitening[:, :COMPONENTS] / self.unit)

    @cached_property
    def plane_noise(self) -> Floats:
        """(1 + planes, planes): the noise variance is the first row plus the planes times the others."""
        return _floats(self._band_noise @ self.forward**2)

    @cached_property
    def whitened_noise(self) -> Floats:
        """(1 + planes,): likewise for the squared length of the noise that a network sees."""
        return _floats((self._band_noise @ (self.forward @ self.whitening) ** 2).sum(1))

    @cached_property
    def _band_noise(self) -> Doubles:
        statistics = self.statistics
        floor = np.maximum(statistics.floor, statistics.least_variance)
        return np.vstack([floor, self.backward / statistics.scale * statistics.slope]) * self.noisy


@dataclass(frozen=True)
class Tile:
    stack: Floats
    """(layers, planes, rows, pitch). The first layer is the best estimate of the pixels."""
    valid: Floats
    """(rows, pitch): 1, or 0 at no-data and outside the image."""
    top: int
    left: int
    """Where the pixels that were asked for start."""
    has_gaps: bool

    @property
    def corner(self) -> int:
        return self.top * self.valid.shape[1] + self.left

    def estimate(self, frame: Frame, rows: int, columns: int) -> Floats:
        """The best estimate in the input's units, (rows, columns, bands)."""
        planes = self.stack[0, :, self.top : self.top + rows, self.left : self.left + columns]
        return np.tensordot(planes, _floats(frame.backward), (0, 0))


class Workspace:
    """Memory for one thread's tiles, kept from one to the next because fresh pages are slow."""

    def __init__(self) -> None:
        self._memory = aligned(0)

    def build(self, values: Floats, frame: Frame, rows: range, columns: range, first_row: int = 0) -> Tile:
        """The context of a window of `values`, which is sound until the next call.

        `values` starts at the image's row `first_row`, and `rows` counts in the image. That anchors the
        denoiser's blocks to the image.
        """
        reach, (height, width, bands) = margin(frame.noisy), values.shape
        # The image gets a rim of masked pixels, as wide as the last step.
        rim = _PASSES[frame.noisy][-1][2]
        top, left = max(rows.start - reach, first_row - rim), max(columns.start - reach, -rim)
        height = min(rows.stop + reach, first_row + height + rim) - top
        width = min(columns.stop + reach, width + rim) - left
        # An odd count of vectors keeps neighbouring rows from competing for one set of the cache.
        pitch, layers = (-(-width // LANES) + 2 | 1) * LANES, LAYERS[frame.condition]
        size = (layers * bands + 1) * height * pitch
        if len(self._memory) < size + RUN:
            self._memory = aligned(size + RUN)
        planes = self._memory[:size].reshape(-1, height, pitch)
        valid, stack = planes[0], planes[1:].reshape(layers, bands, height, pitch)
        seen, noise = stack[-1 if frame.noisy else 0], frame.plane_noise
        gaps = split_bands(
            read_only(values), top - first_row, left, width, frame.statistics.scale, seen, valid
        )
        if frame.noisy:
            fill_masked(seen, valid, width)
        mix_bands(seen, _floats(frame.forward))
        if frame.noisy:
            shrink_blocks(seen, seen, True, noise, top, width, stack[2])
            shrink_blocks(seen, stack[2], False, noise, top + 1, width, stack[1])
        for source, target, step, stop in _PASSES[frame.noisy]:
            limit, relative = noise.sum(1) * np.float32(stop), 0.0 if frame.noisy else stop
            smooth(stack[source], valid, step, limit, relative, width, stack[target])
        return Tile(stack, valid, rows.start - top, columns.start - left, gaps)


def _floats(array: Doubles) -> Floats:
    return np.ascontiguousarray(array, np.float32)
