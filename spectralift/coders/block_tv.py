"""Algorithm 2 with μ > 0: total variation ties each pixel's weights to its neighbours' in the block."""

from functools import partial

from spectralift.coders.block import BlockCoder, in_lanes
from spectralift.coders.sparse import Sparse
from spectralift.cubes.cube import Floats
from spectralift.kernels.block_tv import smooth_blocks
from spectralift.kernels.pursuit import Indices
from spectralift.kernels.simd import LANES, aligned
from spectralift.methods.coders import BlockTvParams
from spectralift.pairs.pair import Pair


class BlockTvCoder(BlockCoder):
    penalty = 0.3
    """Atoms are unit vectors, so the penalty does not depend on the data's scale."""
    averaged = 100
    """More than without smoothing, which removes most of the noise that an atom lets through."""

    def __init__(self, pair: Pair, params: BlockTvParams, noise: Floats) -> None:
        super().__init__(pair, params, noise)
        self.smoothness, self.iterations = params.smoothness * self.noise, params.iterations

    def smooth(
        self, solvers: Floats, means: Floats, counts: Indices, offsets: Indices, weights: Floats
    ) -> None:
        space = aligned(5, counts.max(initial=0) + 1, self.sparsity, LANES)
        settings = self.penalty, self.smoothness, self.iterations
        smooth_blocks(solvers, in_lanes(means), in_lanes(counts[:, None]), *settings, offsets, weights, space)


def _coder(pair: Pair, params: BlockTvParams, noise: Floats) -> BlockCoder:
    """With no noise or no smoothness μ is 0, which has a closed form."""
    coder = BlockTvCoder if params.smoothness and noise.any() else BlockCoder
    return coder(pair, params, noise)


prepare = partial(Sparse, coder=_coder)
