"""Algorithm 2 with μ = 0: OMP on a block's mean picks the atoms, and each pixel gets least squares."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.coders.coder import Blocks, Coder, Piece, square_blocks
from spectralift.coders.omp import Pursuit
from spectralift.coders.sparse import Sparse
from spectralift.cubes.cube import Floats
from spectralift.kernels.blocks import average_blocks, fit_blocks, invert_supports
from spectralift.kernels.pursuit import Indices
from spectralift.kernels.simd import LANES, aligned
from spectralift.kernels.splitting import REACH, WINDOW, split_boxes
from spectralift.methods.coders import BlockParams
from spectralift.pairs.pair import Pair
from spectralift.rounding import round_up

_CHUNK_PIXELS = 1 << 16


class BlockCoder(Coder[BlockParams]):
    penalty = 0.0
    """ADMM's penalty b, which is 0 where there is no smoothing."""
    averaged = 16
    """A mean counts as having the noise of this many pixels at best. A larger block's mean could resolve
    fainter atoms, but each further atom lets more of every pixel's own noise through."""

    def __init__(self, pair: Pair, params: BlockParams, noise: Floats) -> None:
        super().__init__(pair, params, noise)
        self.side, self.adaptive = params.grid, params.block_size == "adaptive"
        self._pursuit = Pursuit(self.atoms, many_signals=False)

    def code(self, values: Floats, use: Callable[[Piece], None]) -> None:
        pixels = values.reshape(-1, values.shape[2])

        def code_blocks(boxes: Indices, blocks: Blocks, masked: Indices) -> None:
            if self.adaptive:
                blocks = self._split(pixels, values.shape[1], boxes, blocks)
            use(self._code_blocks(pixels, blocks, masked))

        groups = min(max(_CHUNK_PIXELS // (LANES * self.side**2), 1), 128)
        square_blocks(values, self.side, groups * LANES, code_blocks)

    def _split(self, pixels: Floats, columns: int, boxes: Indices, blocks: Blocks) -> Blocks:
        """Split each box's block until its parts are homogeneous."""
        bands, area = pixels.shape[1], (self.side + 2 * REACH) ** 2 + LANES
        parts = np.zeros_like(blocks.chain)
        planes, space = aligned(4, bands, area), aligned(2, max(area, bands, WINDOW * LANES))
        spare = np.empty((3, self.side**2), np.int32)
        split_boxes(
            pixels, self.gains, self.noise, columns, self.side, boxes, *blocks, parts, planes, space, spare
        )
        starts = np.flatnonzero(parts).astype(np.int32)
        return Blocks(blocks.chain, starts, parts[starts])

    def _code_blocks(self, pixels: Floats, blocks: Blocks, masked: Indices) -> Piece:
        bands, sparsity = pixels.shape[1], self.sparsity
        means = np.empty((len(blocks.counts), bands), np.float32)
        average_blocks(pixels, *blocks, means)
        tolerances = (
            self.params.tolerance * self.noise * np.sqrt(bands / blocks.counts.clip(1, self.averaged))
        )
        supports, mean_weights = self._pursuit(means * self.gains, sparsity, tolerances)

        # A group costs as much as its largest block and its longest support, so like goes with like.
        order = np.lexsort(((supports < 0).sum(1), -blocks.counts))
        blocks, supports = Blocks(blocks.chain, blocks.starts[order], blocks.counts[order]), supports[order]
        sizes = blocks.counts[::LANES]
        offsets = np.cumsum(np.append(0, sizes * sparsity * LANES), dtype=np.int32)

        solvers = aligned(len(sizes) + 1, sparsity, bands + sparsity, LANES)
        solvers, basis = solvers[:-1], solvers[-1]
        invert_supports(in_lanes(supports), self.tiles, self.penalty, solvers, basis)
        solvers[:, :, :bands] *= self.gains[:, None]
        weights = aligned(offsets[-1])
        fit_blocks(pixels, *blocks, solvers, offsets, weights, aligned(bands + LANES, LANES))
        self.smooth(solvers, mean_weights[order], blocks.counts, offsets, weights)
        lanes = np.add.outer(offsets[:-1], np.arange(LANES), dtype=np.int32).ravel()
        return Piece(blocks, supports, weights, lanes, LANES, masked)

    def smooth(
        self, solvers: Floats, means: Floats, counts: Indices, offsets: Indices, weights: Floats
    ) -> None:
        """With μ = 0 the least-squares weights are final."""


def in_lanes(rows: NDArray[Any]) -> Floats:
    """(blocks, n) as (groups, n, LANES), with -1 in the lanes past the last block."""
    padded = np.full((round_up(len(rows), LANES), rows.shape[1]), -1, np.float32)
    padded[: len(rows)] = rows
    return padded.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1).copy()


prepare = partial(Sparse, coder=BlockCoder)
