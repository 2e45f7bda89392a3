"""Algorithm 1's coding step: min ½‖Z − DG‖² + λ‖G‖₁ + μ‖GRᵀ‖₁ over G, patch by patch.

With the atoms fixed this is SUnSAL-TV, and with μ = 0 it is the lasso.
"""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.kernels import patch_codes
from spectralift.kernels.simd import LANES, aligned
from spectralift.kernels.threads import in_chunks
from spectralift.rounding import ceil_div, round_up

_CHUNK_PIXELS = 3200


def snake(patches: Floats) -> Floats:
    """(patches, rows, columns, bands) with every other row reversed. It is its own inverse."""
    turned = patches.copy()
    turned[:, 1::2] = patches[:, 1::2, ::-1]
    return turned


class PatchCoder:
    """Keeps each patch's candidate atoms and ADMM state from one call to the next.

    `chains` is (patches, pixels, bands), with NaN at masked pixels, which cut the chain. The optimality of
    atoms that are not candidates is tested on sums over `run` pixels. With `run` 1, and room for the atoms
    that a patch needs, repeated calls converge to the minimum over all atoms.
    """

    def __init__(
        self,
        chains: Floats,
        sparseness: float,
        smoothness: float,
        *,
        penalty: float,
        candidates: int = LANES,
        run: int = 1,
    ) -> None:
        patches, pixels, bands = chains.shape
        valid = np.isfinite(np.einsum("pnb->pn", chains))
        self.signals = np.array(chains, np.float32, order="C")
        self.signals[~valid] = 0
        self._links = np.zeros((patches, pixels), np.float32)
        self._links[:, :-1] = valid[:, :-1] & valid[:, 1:]
        self._weights, self._run = (float(sparseness), float(smoothness), float(penalty)), run

        runs = ceil_div(pixels, run)
        self.sums = np.zeros((patches, runs, bands), np.float32)
        self.lengths = np.zeros((patches, runs), np.float32)
        for offset in range(min(run, pixels)):
            reached = len(range(offset, pixels, run))
            self.sums[:, :reached] += self.signals[:, offset::run]
            self.lengths[:, :reached] += valid[:, offset::run]
        self.misfits = np.zeros((patches, runs), np.float32)

        width = round_up(candidates, LANES)
        self.chosen = np.full((patches, width), -1, np.int32)
        self.codes = aligned(patches, pixels, width)
        self._states = aligned(patches, 4, pixels, width)
        self._objectives = np.zeros(patches, np.float32)

    def advance(self, atoms: Floats, steps: int, swaps: int) -> float:
        """Swap in up to `swaps` of `atoms` (atoms, bands), run `steps` of ADMM, and give the objective."""
        count, bands = atoms.shape
        rows = aligned(count + 1, round_up(bands, LANES))
        # An odd number of vectors a row: at a power of two, every row would fall in the same cache set.
        columns = aligned(bands, round_up(count, LANES) | LANES)
        rows[:count, :bands], columns[:, :count] = atoms, atoms.T
        weights, swaps = self._weights, min(swaps, self.chosen.shape[1])

        def code(start: int, stop: int) -> None:
            part = slice(start, stop)
            chosen, states, codes = self.chosen[part], self._states[part], self.codes[part]
            runs = self.sums[part], self.lengths[part], self._run
            patch_codes.choose(
                *runs, rows, columns, codes, weights, swaps, chosen, states, self.misfits[part]
            )
            chains = self.signals[part], self._links[part]
            patch_codes.solve(*chains, rows, chosen, states, weights, steps, codes, self._objectives[part])

        in_chunks(code, len(self.signals), max(1, _CHUNK_PIXELS // self.signals.shape[1]))
        return float(self._objectives.sum(dtype=np.float64))

    def moments(self, count: int) -> tuple[Floats, Floats]:
        """GGᵀ (count, count) and GZᵀ (count, bands), for a dictionary of `count` atoms."""
        gram, cross = (
            np.zeros((count, count), np.float32),
            np.zeros((count, self.signals.shape[2]), np.float32),
        )
        patch_codes.add_moments(self.signals, self.codes, self.chosen, gram, cross)
        return gram, cross
