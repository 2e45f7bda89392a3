"""The lasso (Tibshirani, 1996): each pixel on its own, with a penalty on the sum of its weights' sizes."""

from functools import partial

import numpy as np

from spectralift.coders.coder import PixelCoder
from spectralift.coders.sparse import Sparse
from spectralift.cubes.cube import Floats
from spectralift.kernels.lasso import solve_lasso
from spectralift.kernels.pursuit import Indices
from spectralift.kernels.simd import LANES, aligned, read_only
from spectralift.methods.coders import LassoParams

_CLEAN_LEVEL = 1e-4
"""The unit of λ in a cube without noise, as a share of the pixel's norm."""


class LassoCoder(PixelCoder[LassoParams]):
    def code_pixels(self, pixels: Floats) -> tuple[Indices, Floats]:
        norms = np.sqrt(np.einsum("pb,pb->p", pixels, pixels, dtype=np.float64))
        valid = np.isfinite(norms)
        penalties = self.params.sparseness * np.where(self.noise, self.noise, _CLEAN_LEVEL * norms.clip(0))
        shape = len(pixels), self.sparsity
        indices, weights = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
        signals, space = read_only(np.where(valid[:, None], pixels, 0)), aligned(pixels.shape[1], LANES)
        solve_lasso(signals, self.tiles, penalties, self.params.non_negative, indices, weights, space)
        weights[~valid] = np.nan
        return indices, weights


prepare = partial(Sparse, coder=LassoCoder)
