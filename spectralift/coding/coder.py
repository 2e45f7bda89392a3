"""What the sparse coders share: codes on the few-band atoms, and the spectra that they stand for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectralift.coding.params import OmpParams
from spectralift.cubes.cube import Floats
from spectralift.kernels.expansion import WIDTH, expand_codes
from spectralift.kernels.pursuit import Indices, tile_atoms
from spectralift.kernels.simd import aligned, read_only
from spectralift.pair import Pair

_QUIETEST = 0.1
"""No band counts as having less than this share of the mean noise, lest it outweigh all others."""


class Blocks(NamedTuple):
    """Sets of pixels that share their atoms: `counts` entries of `chain` from each of `starts`."""

    chain: Indices
    starts: Indices
    counts: Indices


@dataclass(frozen=True)
class Piece:
    """The codes of some of a strip's pixels, which are numbered row by row."""

    blocks: Blocks
    supports: Indices
    """(blocks, sparsity): each block's atoms, then -1."""
    weights: Floats
    """Flat. A block's (count, sparsity) weights on unit atoms lie `stride` apart, from its offset on."""
    offsets: Indices
    stride: int
    masked: Indices


class Coder(ABC):
    """A pair made ready for one cube. Bands are weighted so that all have the same noise."""

    def __init__(self, pair: Pair, params: OmpParams, noise: Floats) -> None:
        assert params.sparsity, "the request fills in the sparsity"
        self.sparsity, self.tolerance = params.sparsity, params.tolerance
        levels = np.maximum(noise, _QUIETEST * noise.mean(dtype=np.float64))
        self.noise = float(levels.min())
        self.gains = (self.noise / levels if self.noise else np.ones(len(noise))).astype(np.float32)

        # Halves of a unit atom are not unit: selection needs unit few-band atoms, and the other side follows.
        low = pair.low_atoms * self.gains[:, None].astype(np.float64)
        norms = np.linalg.norm(low, axis=0)
        self.factors = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        self.tiles = tile_atoms(low * self.factors)
        bands, atoms = pair.high_atoms.shape
        self.spectra = aligned(atoms + 1, -(-bands // WIDTH) * WIDTH)
        self.spectra[1:, :bands] = pair.high_atoms.T * self.factors[:, None]

    @abstractmethod
    def code(self, values: Floats, use: Callable[[Piece], None]) -> None:
        """Code a strip, (rows, columns, few bands), on the thread pool, and hand each piece to `use`."""

    def __call__(self, values: Floats, out: Floats) -> None:
        """Fill `out`, (rows, columns, many bands), with NaN at each pixel that has a non-finite band."""
        spectra = out.reshape(-1, out.shape[2])

        def expand(piece: Piece) -> None:
            codes = piece.supports, piece.offsets, piece.stride, piece.weights
            expand_codes(*piece.blocks, *codes, self.spectra, spectra)
            spectra[piece.masked] = np.nan

        self.code(read_only(values), expand)

    def codes(self, values: Floats) -> tuple[Indices, Floats]:
        """Each pixel's indices and weights on the pair's own atoms, each (rows, columns, sparsity)."""
        shape = (*values.shape[:2], self.sparsity)
        indices, weights = np.full(shape, -1, np.int32), np.full(shape, np.nan, np.float32)

        def scatter(piece: Piece) -> None:
            chain, starts, counts = piece.blocks
            block = np.repeat(np.arange(len(counts)), counts)
            place = np.arange(len(block)) - (np.cumsum(counts) - counts)[block]
            pixels, atoms = chain[starts[block] + place], piece.supports[block]
            slots = place[:, None] * self.sparsity + np.arange(self.sparsity)
            found = piece.weights[piece.offsets[block, None] + slots * piece.stride]
            indices.reshape(-1, self.sparsity)[pixels] = atoms
            weights.reshape(-1, self.sparsity)[pixels] = found * self.factors[atoms]

        self.code(read_only(values), scatter)
        return indices, weights
