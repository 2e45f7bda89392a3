"""The parameters of the training methods. A field's docstring is its help text everywhere."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field, NonNegativeFloat, field_validator

from spectralift.cubes.options import Wavelengths
from spectralift.methods.coders import Candidates, SquareSide, Weight, checked_sparsity
from spectralift.models import Model

CoherenceWeight = Annotated[
    Weight,
    Field(description="The weight η of coherence between few-band atoms, relative to the mean code energy."),
]


class TrainingParams(Model):
    atoms: Annotated[int, Field(ge=1, le=8192)] = 1024
    """The number of atoms in each dictionary."""
    sparsity: Annotated[int, Field(ge=1, le=32)] | None = None
    """The most atoms that code a pixel. By default 6, or the few bands or atoms if they are fewer."""
    block_size: SquareSide = 10
    """The side of a training patch in pixels."""
    patches: Annotated[int, Field(ge=1, le=100_000)] = 1000
    """How many patches the dictionaries learn from."""
    iterations: Annotated[int, Field(ge=1, le=1000)] = 25
    """The most rounds of coding and updating the atoms."""
    noise: NonNegativeFloat | None = None
    """The standard deviation of the noise in the many-band cubes, in their physical units.
    Estimated when left out."""
    wavelengths: Annotated[Wavelengths, Field(max_length=4096)] | None = Field(
        None, validation_alias=AliasChoices("wavelengths", "grid")
    )
    """The wavelengths of the results in nm, as a list or as `first:last:step`. By default they are the
    coarsest cube's, within the range that all cubes cover, or the prior's."""
    prior: Literal["land", "colour"] | None = None
    """The spectra that stand in for examples. By default a sensor alone gets `colour` if it sees only visible
    light and otherwise `land`, and examples get `land` if they are like it."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Fixes every random choice."""
    tolerance: Annotated[float, Field(ge=0, le=1)] = 0.0005
    """Learning stops once three rounds have lowered the objective by less than this share a round."""
    coherence_weight: CoherenceWeight = 0.0
    shrinkage: Annotated[float, Field(ge=0, le=1)] | None = None
    """How far the many-band atoms move towards the linear map of the few-band atoms after learning.
    0 keeps them as the papers have them. By default it follows from how much they add to that map."""
    network_steps: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    """Training steps for the networks behind `auto`. By default they follow from the amount of data.
    With 0, `auto` denoises and applies the linear map."""

    @field_validator("wavelengths", mode="before")
    @classmethod
    def _even_steps(cls, given: Any) -> Any:
        if not (isinstance(given, str) and given.count(":") == 2):
            return given
        first, last, step = map(float, given.split(":"))
        if not (step > 0 and 0 <= (last - first) / step < 4096):
            raise ValueError("first:last:step must rise, in at most 4096 bands")
        return [round(first + step * band, 6) for band in range(int((last - first) / step + 1.000001))]

    def sparsity_for(self, low_bands: int) -> int:
        return checked_sparsity(self.sparsity, low_bands, self.atoms)


class TvAdmmParams(TrainingParams):
    sparseness: Weight = 3.0
    """The weight λ of the codes' 1-norm, in units of the noise or of 5% of a typical pixel's norm,
    whichever is more."""
    smoothness: Weight = 2.0
    """The weight μ of the codes' total variation, in the same units."""
    candidates: Candidates = 16
    """How many atoms one patch may use at a time."""


class PursuitParams(TrainingParams):
    every_pixel: bool = False
    """Code every pixel of the patches in every round. By default, with many pixels for each atom, all but the
    last two rounds code a seventh of them in turn."""


class Core1Params(PursuitParams):
    coherence_weight: CoherenceWeight = 0.007
    subset_size: Annotated[int, Field(ge=1, le=8192)] | None = None
    """How many atoms are updated together. By default an eighth of them, and 32 at most."""


class Core2Params(Core1Params):
    coherence_weight: CoherenceWeight = 0.01
