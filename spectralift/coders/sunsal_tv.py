"""SUnSAL-TV (Iordache, Bioucas-Dias and Plaza, 2012): Algorithm 1's coding step with the atoms fixed.

Unlike `block-tv`, it chooses a block's atoms and its pixels' weights together.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from spectralift.coders.coder import Blocks, Coder, Piece, square_blocks
from spectralift.coders.patch_coder import PatchCoder
from spectralift.coders.sparse import Sparse
from spectralift.cubes.cube import Floats
from spectralift.kernels.pursuit import Indices
from spectralift.methods.coders import SunsalTvParams

_CHUNK_PIXELS = 3200
_CLEAN_LEVEL = 1e-3
"""The unit of λ and μ in a cube without noise, as a share of the norm of the block's typical pixel."""
_STEPS, _SWAPS = 25, 4
"""After this many steps of ADMM, a block may trade this many of its candidates."""


class SunsalTvCoder(Coder[SunsalTvParams]):
    def code(self, values: Floats, use: Callable[[Piece], None]) -> None:
        pixels, side = values.reshape(-1, values.shape[2]), self.params.block_size

        def code_blocks(boxes: Indices, blocks: Blocks, masked: Indices) -> None:
            longest = max(blocks.counts.max(), 1)
            filled = np.arange(longest) < blocks.counts[:, None]
            chains = np.full((*filled.shape, pixels.shape[1]), np.nan, np.float32)
            chains[filled] = pixels[blocks.chain[: blocks.counts.sum()]] * self.gains
            chosen, codes = self._solve(chains, blocks.counts)
            offsets = np.arange(0, codes.size, codes[0].size, dtype=np.int32)
            use(Piece(blocks, chosen, codes.ravel(), offsets, 1, masked))

        square_blocks(values, side, max(1, _CHUNK_PIXELS // side**2), code_blocks)

    def _solve(self, chains: Floats, counts: Indices) -> tuple[Indices, Floats]:
        params = self.params
        energies = np.nansum(np.square(chains, dtype=np.float64), axis=(1, 2)) / counts.clip(1)
        units = np.where(self.noise, self.noise, _CLEAN_LEVEL * np.sqrt(energies))[:, None, None]
        coder = PatchCoder(
            (chains / np.where(units > 0, units, 1)).astype(np.float32),
            params.sparseness,
            params.smoothness,
            penalty=3.0 if params.smoothness else 0.1,
            candidates=params.candidates,
        )
        for done in range(0, params.iterations, _STEPS):
            coder.advance(self.atoms.T, min(_STEPS, params.iterations - done), _SWAPS)
        return np.where(coder.codes.any(axis=1), coder.chosen, -1), (coder.codes * units).astype(np.float32)


prepare = partial(Sparse, coder=SunsalTvCoder)
