"""The parameters of the reconstruction methods. A field's docstring is its help text everywhere."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat

from spectralift.errors import InvalidInput
from spectralift.models import Model

DEFAULT_SPARSITY, _MOST_SPARSITY = 6, 32
_ADAPTIVE_START = 20
Weight = Annotated[float, Field(ge=0, le=1000)]
Candidates = Annotated[int, Field(ge=16, le=256, multiple_of=16)]
SquareSide = Annotated[
    int, Field(ge=1, le=64), BeforeValidator(lambda side: 10 if side == "adaptive" else side)
]
"""Of a method whose blocks are always squares. `adaptive` gives the default, so that one set serves all."""


def checked_sparsity(sparsity: int | None, bands: int, atoms: int, default: int = DEFAULT_SPARSITY) -> int:
    """The given sparsity or the default. No more atoms than bands can be independent."""
    most = min(bands, atoms)
    if sparsity and sparsity > most:
        raise InvalidInput(
            f"sparsity is {sparsity}, but with {bands} bands and {atoms} atoms it can be at most {most}.",
            "invalid_parameter",
        )
    return sparsity or min(default, most)


class Params(Model):
    noise: NonNegativeFloat | tuple[NonNegativeFloat, ...] | None = None
    """The noise's standard deviation in the input's physical units, as one number or one a band.
    Estimated from the cube when left out."""

    @property
    def grid(self) -> int:
        """Strips start on multiples of this many rows, so that none cuts a block."""
        return 1

    def for_pair(self, bands: int, atoms: int) -> Self:
        """With the defaults filled in that depend on the pair's numbers of few bands and of atoms."""
        return self

    def work(self, bands: int, atoms: int) -> float:
        """Roughly the multiply-adds that coding one pixel takes, for choosing a job's queue."""
        return 10_000


class SparseParams(Params):
    """Of a method that writes each pixel as a weighted sum of a few atoms."""

    @property
    def slots(self) -> int:
        """The most atoms in a pixel's code. Known once `for_pair` has been called."""
        raise NotImplementedError


class OmpParams(SparseParams):
    sparsity: Annotated[int, Field(ge=1, le=_MOST_SPARSITY)] | None = None
    """The most atoms that code a pixel. By default 6, or the pair's bands or atoms if they are fewer."""
    tolerance: Weight = 0.0
    """Stop adding atoms once the residual is within this many times the noise."""

    @property
    def slots(self) -> int:
        return self.sparsity or DEFAULT_SPARSITY

    def for_pair(self, bands: int, atoms: int) -> Self:
        return self.replace(sparsity=checked_sparsity(self.sparsity, bands, atoms))

    def work(self, bands: int, atoms: int) -> float:
        return self.slots * (atoms + 4 * self.slots) * bands


class BlockParams(OmpParams):
    tolerance: Weight = 1.0
    """Stop adding atoms once the residual of a block's mean is within this many times that mean's noise."""
    block_size: Annotated[int, Field(ge=1, le=64)] | Literal["adaptive"] = 10
    """The side of a block in pixels. `adaptive` splits a block while it is not homogeneous."""

    @property
    def grid(self) -> int:
        return _ADAPTIVE_START if self.block_size == "adaptive" else self.block_size

    def work(self, bands: int, atoms: int) -> float:
        return super().work(bands, atoms) / min(self.grid, 10) ** 2 + self.slots * bands


class BlockTvParams(BlockParams):
    smoothness: Weight = 1.8
    """The weight of total variation (the paper's μ), in units of the noise."""
    iterations: Annotated[int, Field(ge=1, le=5000)] = 12
    """The steps of ADMM for each block."""

    def work(self, bands: int, atoms: int) -> float:
        return super().work(bands, atoms) + self.iterations * self.slots * (self.slots + 20)


class LassoParams(SparseParams):
    sparsity: Annotated[int, Field(ge=1, le=_MOST_SPARSITY)] | None = None
    """The most atoms that code a pixel. By default as many as the pair has bands, and 32 at most."""
    sparseness: Weight = 1.0
    """The weight λ of the 1-norm of the codes, in units of the noise."""
    non_negative: bool = False
    """Allow no negative weights, so that they can be read as abundances."""

    @property
    def slots(self) -> int:
        return self.sparsity or _MOST_SPARSITY

    def for_pair(self, bands: int, atoms: int) -> Self:
        return self.replace(sparsity=checked_sparsity(self.sparsity, bands, atoms, _MOST_SPARSITY))

    def work(self, bands: int, atoms: int) -> float:
        return 5 * self.slots * (atoms + 100 * self.slots) * bands


class SunsalTvParams(SparseParams):
    block_size: SquareSide = 10
    """The side of a block in pixels."""
    sparseness: Weight = 0.2
    """The weight λ of the 1-norm of the codes, in units of the noise."""
    smoothness: Weight = 2.0
    """The weight of total variation (the paper's μ), in units of the noise."""
    iterations: Annotated[int, Field(ge=1, le=5000)] = 200
    """The steps of ADMM for each block."""
    candidates: Candidates = 16
    """How many atoms one block may use at a time."""

    @property
    def grid(self) -> int:
        return self.block_size

    @property
    def slots(self) -> int:
        return self.candidates

    def work(self, bands: int, atoms: int) -> float:
        return self.iterations * (self.candidates * (self.candidates + 30) + atoms * (bands + 10) / 25)
