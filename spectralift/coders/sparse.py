"""A sparse coder as an `Estimator`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spectralift.coders.coder import Coder
from spectralift.coders.estimator import Estimator, Onto, Patch
from spectralift.cubes.cube import Floats
from spectralift.cubes.rasters import Array
from spectralift.cubes.windows import Window
from spectralift.pairs.pair import Pair
from spectralift.rounding import round_up


@dataclass(frozen=True, eq=False)
class Sparse(Estimator):
    coder: Callable[[Pair, Any, Floats], Coder[Any]]
    """Takes the pair, the parameters and each band's noise."""

    @cached_property
    def _prepared(self) -> Coder[Any]:
        noise = self.survey.statistics.noise * self.survey.noisy
        return self.coder(self.pair, self.params, noise.astype(np.float32))

    @property
    def margin(self) -> int:
        return self.params.grid - 1

    def reach(self, wanted: Window, shape: tuple[int, ...]) -> Window:
        """Whole blocks. Their grid is anchored to the image, so no seam shows."""
        grid, axes = self.params.grid, zip(wanted, shape, strict=False)
        return Window(*(range(a.start - a.start % grid, min(round_up(a.stop, grid), n)) for a, n in axes))

    def fill(
        self, given: Patch, wanted: Window, onto: Onto, out: Floats, codes: bool = False
    ) -> tuple[Array, Array] | None:
        blocks = self.reach(wanted, (given.window.rows.stop, given.window.columns.stop))
        values = given[blocks]
        made = out if blocks == wanted else np.empty((*blocks.shape, out.shape[2]), np.float32)
        # Pixels of zeros are fill. Masked, they are not smoothed with their neighbours.
        zeros = values[..., 0] == 0 if self.survey.noisy else np.zeros((0, 0), bool)
        if zeros.any():
            zeros[zeros] = ~values[zeros].any(1)
            values = np.where(zeros[..., None], np.float32(np.nan), values)
        found = self._prepared(values, made, codes, onto)
        if zeros.any():
            for each in (made, found[1]) if found else (made,):
                each[zeros] = 0
        inside = wanted.slices(blocks)
        if made is not out:
            out[:] = made[inside]
        return found and (found[0][inside], found[1][inside])
