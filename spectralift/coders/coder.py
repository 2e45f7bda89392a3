"""What the sparse coders share: codes on the few-band atoms, and the spectra that they stand for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from spectralift.coders.estimator import Onto, whole_spectra
from spectralift.cubes.cube import Floats
from spectralift.kernels.blocks import chain_boxes
from spectralift.kernels.expansion import WIDTH, expand_codes
from spectralift.kernels.pursuit import Indices, tile_atoms
from spectralift.kernels.simd import aligned, read_only
from spectralift.kernels.threads import in_chunks
from spectralift.methods.coders import SparseParams
from spectralift.pairs.pair import Pair
from spectralift.rounding import ceil_div, round_up

P = TypeVar("P", bound=SparseParams)

_CHUNK_PIXELS = 2048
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


class Coder(ABC, Generic[P]):
    """A pair made ready for one cube. Bands are weighted so that all have the same noise."""

    def __init__(self, pair: Pair, params: P, noise: Floats) -> None:
        self.params, self.sparsity = params, params.slots
        levels = np.maximum(noise, _QUIETEST * noise.mean(dtype=np.float64))
        self.noise = float(levels.min())
        self.gains = (self.noise / levels if self.noise else np.ones(len(noise))).astype(np.float32)

        # Halves of a unit atom are not unit: selection needs unit few-band atoms, and the other side follows.
        low = pair.low_atoms * self.gains[:, None].astype(np.float64)
        norms = np.linalg.norm(low, axis=0)
        self.factors = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        self.atoms = low * self.factors
        self.tiles = tile_atoms(self.atoms)
        self._high_atoms = pair.high_atoms

    @abstractmethod
    def code(self, values: Floats, use: Callable[[Piece], None]) -> None:
        """Code a strip, (rows, columns, few bands), on the thread pool, and hand each piece to `use`."""

    def __call__(
        self, values: Floats, out: Floats, keep_codes: bool = False, onto: Onto = whole_spectra
    ) -> tuple[Indices, Floats] | None:
        """Fill `out`, with what `onto` makes of the spectra, and NaN at each pixel with a non-finite band.

        The codes, if kept, are indices and weights on the pair's own atoms, each (rows, columns, slots).
        """
        spectra, shape = out.reshape(-1, out.shape[2]), (*values.shape[:2], self.sparsity)
        codes = (np.full(shape, -1, np.int32), np.full(shape, np.nan, np.float32)) if keep_codes else None
        atoms = aligned(len(self.factors) + 1, round_up(out.shape[2], WIDTH))
        atoms[1:, : out.shape[2]] = onto(self._high_atoms.T) * self.factors[:, None]

        def expand(piece: Piece) -> None:
            layout = piece.supports, piece.offsets, piece.stride, piece.weights
            expand_codes(*piece.blocks, *layout, atoms, spectra)
            spectra[piece.masked] = np.nan
            if codes:
                self._scatter(piece, *codes)

        self.code(read_only(values), expand)
        return codes

    def _scatter(self, piece: Piece, indices: Indices, weights: Floats) -> None:
        chain, starts, counts = piece.blocks
        block = np.repeat(np.arange(len(counts)), counts)
        place = np.arange(len(block)) - (np.cumsum(counts) - counts)[block]
        pixels, atoms = chain[starts[block] + place], piece.supports[block]
        slots = place[:, None] * self.sparsity + np.arange(self.sparsity)
        found = piece.weights[piece.offsets[block, None] + slots * piece.stride]
        indices.reshape(-1, self.sparsity)[pixels] = atoms
        weights.reshape(-1, self.sparsity)[pixels] = found * self.factors[atoms]


class PixelCoder(Coder[P]):
    """A coder that takes every pixel on its own."""

    @abstractmethod
    def code_pixels(self, pixels: Floats) -> tuple[Indices, Floats]:
        """Indices and weights (pixels, slots) of weighted (pixels, few bands). No-data gets NaN weights."""

    def code(self, values: Floats, use: Callable[[Piece], None]) -> None:
        pixels = values.reshape(-1, values.shape[2])

        def code_chunk(start: int, stop: int) -> None:
            supports, weights = self.code_pixels(pixels[start:stop] * self.gains)
            places = np.arange(stop - start, dtype=np.int32)
            blocks = Blocks(places + start, places, np.ones_like(places))
            use(Piece(blocks, supports, weights.ravel(), places * self.sparsity, 1, masked=places[:0]))

        in_chunks(code_chunk, len(pixels), _CHUNK_PIXELS)


def square_blocks(
    values: Floats, side: int, together: int, use: Callable[[Indices, Blocks, Indices], None]
) -> None:
    """Cut a strip into squares, and hand them to `use` on the thread pool, `together` at a time.

    `use` gets their boxes (top, left, height, width), their valid pixels as snakes, and their masked pixels.
    """
    rows, columns, bands = values.shape
    across = ceil_div(columns, side)

    def cut(start: int, stop: int) -> None:
        top, left = np.multiply(np.divmod(np.arange(start, stop, dtype=np.int32), across), side)
        boxes = np.stack([top, left, np.minimum(side, rows - top), np.minimum(side, columns - left)], 1)
        chain = np.empty(boxes[:, 2] @ boxes[:, 3], np.int32)
        blocks = Blocks(chain, np.empty_like(top), np.empty_like(top))
        valid = chain_boxes(values.reshape(-1, bands), columns, boxes, *blocks)
        use(boxes, blocks, chain[valid:])

    in_chunks(cut, ceil_div(rows, side) * across, together)
