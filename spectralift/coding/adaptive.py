"""`block_size="adaptive"`: blocks that follow the scene."""

import numpy as np

from spectralift.coding.coder import Blocks
from spectralift.cubes.cube import Floats
from spectralift.kernels.pursuit import Indices
from spectralift.kernels.simd import LANES, aligned
from spectralift.kernels.splitting import REACH, split_boxes

K = np.array([30, 1, 0.5, 16], np.float32)


def split_blocks(
    pixels: Floats, gains: Floats, noise: float, columns: int, boxes: Indices, side: int, blocks: Blocks
) -> Blocks:
    """Split the blocks of `boxes`, squares of at most `side` pixels, until each is homogeneous."""
    bands, parts = pixels.shape[1], np.zeros_like(blocks.chain)
    space = (
        aligned(2, bands, side**2 + LANES),
        aligned(2, bands, (side + 2 * REACH) ** 2 + LANES),
        aligned((2 * REACH + 1) ** 2, 2, LANES),
        aligned(bands),
        np.empty((3, side**2), np.int32),
    )
    split_boxes(pixels, gains, columns, boxes, side, noise, blocks.chain, blocks.counts, parts, *space, K)
    starts = np.flatnonzero(parts).astype(np.int32)
    return Blocks(blocks.chain, starts, parts[starts])
