"""From sparse codes to spectra."""

from spectralift.kernels.compile import kernel
from spectralift.kernels.pursuit import Floats, Indices
from spectralift.kernels.simd import LANES, load, prefetch, splat, spread, store_first, take

WIDTH = 2 * LANES
"""Bands are summed this many at a time, so atoms are padded to a multiple of it."""
_AHEAD = 6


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
    step = sparsity * stride
    for block in range(len(counts)):
        start, count = starts[block], counts[block]
        # Two pixels share each load of an atom. A block's odd last pixel is both of them.
        for place in range(0, count, 2):
            other = min(place + 1, count - 1)
            one_at, two_at = offsets[block] + place * step, offsets[block] + other * step
            one_to, two_to = take(chain, start + place) * bands, take(chain, start + other) * bands
            # The chain jumps and runs backwards, which the CPU's own prefetching does not follow.
            for ahead in range(start + place + _AHEAD, min(start + place + _AHEAD + 2, start + count)):
                for band in range(0, bands, LANES):
                    prefetch(out, take(chain, ahead) * bands + band)
            for band in range(0, bands, WIDTH):
                one_front = one_back = two_front = two_back = splat(0)
                for slot in range(sparsity):
                    row = (take(supports, block * sparsity + slot) + 1) * pitch + band
                    front, back = load(atoms, row), load(atoms, row + LANES)
                    one, two = (
                        spread(weights, one_at + slot * stride),
                        spread(weights, two_at + slot * stride),
                    )
                    one_front += one * front
                    one_back += one * back
                    two_front += two * front
                    two_back += two * back
                store_first(out, one_to + band, one_front, bands - band)
                store_first(out, one_to + band + LANES, one_back, bands - band - LANES)
                store_first(out, two_to + band, two_front, bands - band)
                store_first(out, two_to + band + LANES, two_back, bands - band - LANES)
