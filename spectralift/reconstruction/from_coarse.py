"""The belief that a fine image and a coarse cube of the same ground give together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectralift.coders.estimator import Onto
from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.windows import Window
from spectralift.fusion.fusion import Fusion
from spectralift.kernels.dense import map_pixels, padded
from spectralift.kernels.simd import read_only
from spectralift.kernels.threads import in_chunks
from spectralift.pairs.covariance import Covariance
from spectralift.reconstruction.belief import Belief, Estimate


@dataclass(frozen=True, eq=False)
class FromCoarse(Belief):
    coarse: Cube
    fusion: Fusion

    @property
    def used(self) -> str:
        return "fusion with the coarse cube"

    @cached_property
    def basis(self) -> Floats:
        return np.nan_to_num(self.fusion.basis)

    @property
    def examples(self) -> Floats:
        # The rows are the cube's principal components, the strongest first.
        return self.basis / np.arange(1, len(self.basis) + 1, dtype=np.float32)[:, None]

    @cached_property
    def shapes(self) -> list[Covariance]:
        return self.fusion.error_shapes

    @property
    def margin(self) -> int:
        return self.fusion.margin

    @property
    def white(self) -> float | None:
        return 1.0 if "reflectance" in (self.coarse.info.quantity or "") else None

    def estimate(self, window: Window, onto: Onto, out: Floats, errors: bool, codes: bool) -> Estimate:
        amounts = np.empty((*window.shape, len(self.shapes)), np.float32) if errors else None
        found = self.fusion.coefficients(self.cube, self.coarse, *window, amounts)
        pixels, spectra = read_only(found).reshape(-1, found.shape[2]), out.reshape(-1, out.shape[2])
        matrix = padded(onto(self.basis))
        in_chunks(lambda a, b: map_pixels(pixels[a:b], matrix, spectra[a:b]), len(pixels), 1 << 13)
        return Estimate(out, amounts)
