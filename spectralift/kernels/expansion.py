"""From sparse codes to spectra."""

from spectralift.kernels.compile import kernel
from spectralift.kernels.pursuit import Floats, Indices
from spectralift.kernels.simd import LANES, load, splat, spread, store_first, take

WIDTH = 2 * LANES
"""Bands are summed this many at a time, so atoms are padded to a multiple of it."""


@kernel
def expand_codes(
    chain: Indices,
    starts: Indices,
    counts: Indices,
    supports: Indices,
    offsets: Indices,
    stride: int,
    weights: Floats,
    atoms: Floats,
    out: Floats,
) -> None:
    """Write each pixel's sum of weighted atoms to its row of `out` (pixels, bands).

    A block's weights, (count, sparsity), lie `stride` apart from its offset on. `atoms` has a row of zeros
    for index -1, then a row an atom.
    """
    sparsity, bands, pitch = supports.shape[1], out.shape[1], atoms.shape[1]
    for block in range(len(counts)):
        for place in range(counts[block]):
            at, target = (
                offsets[block] + place * sparsity * stride,
                take(chain, starts[block] + place) * bands,
            )
            for band in range(0, bands, WIDTH):
                front = back = splat(0)
                for slot in range(sparsity):
                    weight = spread(weights, at + slot * stride)
                    row = (take(supports, block * sparsity + slot) + 1) * pitch + band
                    front += weight * load(atoms, row)
                    back += weight * load(atoms, row + LANES)
                store_first(out, target + band, front, bands - band)
                store_first(out, target + band + LANES, back, bands - band - LANES)
