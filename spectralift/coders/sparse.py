"""A sparse coder as an `Estimator`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectralift.coders.coder import Coder
from spectralift.coders.estimator import Estimator, Onto, Patch
from spectralift.cubes.cube import Floats
from spectralift.cubes.rasters import Array
from spectralift.cubes.windows import Window
from spectralift.pairs.dictionaries import Dictionaries
from spectralift.pairs.pair import Pair
from spectralift.rounding import round_up


@dataclass(frozen=True, eq=False)
class Sparse(Estimator):
    coder: Callable[[Pair, Any, Floats], Coder[Any]]
    """Takes the pair, the parameters and each band's noise."""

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
        pair, noisy = self.pair, self.survey.noisy
        blocks = self.reach(wanted, (given.window.rows.stop, given.window.columns.stop))
        values = given[blocks]
        made = out if blocks == wanted else np.empty((*blocks.shape, out.shape[2]), np.float32)
        # Pixels of zeros are fill. Masked, they are not smoothed with their neighbours.
        zeros = values[..., 0] == 0 if noisy else np.zeros((0, 0), bool)
        if zeros.any():
            zeros[zeros] = ~values[zeros].any(1)
            values = np.where(zeros[..., None], np.float32(np.nan), values)
        atoms = Dictionaries(onto(pair.high_atoms.T).T, pair.low_atoms)
        noise = (self.survey.statistics.noise * noisy).astype(np.float32)
        found = self.coder(replace(pair, dictionaries=atoms), self.params, noise)(values, made, codes)
        if zeros.any():
            for each in (made, found[1]) if found else (made,):
                each[zeros] = 0
        inside = wanted.slices(blocks)
        if made is not out:
            out[:] = made[inside]
        return found and (found[0][inside], found[1][inside])
