"""One model's belief about the ground, given all that was measured: a mean and a covariance for each pixel.

A pixel's covariance is a weighted sum of a few shapes that the job shares, one for each source of error.
So a few amounts a pixel give the error of every band, and of anything that is made from the bands.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from spectralift.calibration.lighting import Correction
from spectralift.coders.estimator import Onto
from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.rasters import Array
from spectralift.cubes.windows import Window
from spectralift.fusion.fusion import Fusion
from spectralift.fusion.sharpening import Sharpening
from spectralift.models import Model
from spectralift.pairs.covariance import Covariance
from spectralift.reconstruction.request import Request
from spectralift.survey.survey import Survey


class Findings(Model):
    """What was measured over the whole input."""

    method: str
    request: Request
    """As it is run: `auto` may have given way to a sparse coder."""
    correction: Correction | None = None
    """What the user's calibration does to the input. All that follows is of the calibrated cube."""
    survey: Survey | None = None
    """How the input looks to the pair, if there is one."""
    sharpening: Sharpening | None = None
    """How its bands with larger pixels are brought to the finest, if it has such."""
    fusion: Fusion | None = None
    """How a coarse cube is brought onto its grid, if one is given."""

    @property
    def sentences(self) -> list[str]:
        return [
            line
            for part in (self.correction, self.sharpening, self.survey, self.fusion)
            if part
            for line in part.decisions
        ]


class Estimate(NamedTuple):
    values: Floats
    """(rows, columns, n): the mean, as the caller's `Onto` makes it."""
    amounts: Floats | None = None
    """(rows, columns, shapes): the weight of each of the belief's `shapes`, in its `unit` squared."""
    codes: tuple[Array, Array] | None = None


@dataclass(frozen=True, eq=False)
class Belief(ABC):
    cube: Cube
    found: Findings

    @property
    @abstractmethod
    def used(self) -> str:
        """What the method does with this cube, in words."""

    @property
    @abstractmethod
    def basis(self) -> Floats | None:
        """A few rows that span every spectrum, if there are such."""

    @property
    @abstractmethod
    def examples(self) -> Floats:
        """Rows that are like the spectra."""

    @property
    @abstractmethod
    def shapes(self) -> list[Covariance]:
        """Each has a mean variance of 1, so a pixel's amounts add up to its mean squared error."""

    @property
    @abstractmethod
    def margin(self) -> int:
        """How many pixels away the input can still change a pixel's result."""

    @property
    def unit(self) -> float:
        """About the size of the values."""
        return 1.0

    @property
    def white(self) -> float | None:
        """The value that means a reflectance of 1, if that is known."""
        return None

    @property
    def nonnegative(self) -> bool:
        return False

    @abstractmethod
    def estimate(self, window: Window, onto: Onto, out: Floats, errors: bool, codes: bool) -> Estimate:
        """The belief on a window. Its values are written into `out`."""
