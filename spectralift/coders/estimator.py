"""What every method of reconstruction is: a way to fill a window of the result from the input around it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from spectralift.cubes.cube import Floats
from spectralift.cubes.rasters import Array
from spectralift.cubes.windows import Window
from spectralift.methods.coders import Params
from spectralift.pairs.pair import Pair
from spectralift.survey.survey import Survey

Onto = Callable[[Floats], Floats]
"""A linear map from (rows, many bands) to (rows, n), such as a choice of bands.

A method applies it to its own basis or atoms, so it makes no value that is not wanted.
"""


def whole_spectra(rows: Floats) -> Floats:
    return rows


@dataclass(frozen=True)
class Patch:
    """Physical values of the pair's few bands, with NaN at no-data, and the window that they cover."""

    values: Floats
    window: Window

    def __getitem__(self, part: Window) -> Floats:
        return self.values[part.slices(self.window)]


@dataclass(frozen=True, eq=False)
class Estimator(ABC):
    pair: Pair
    params: Params
    survey: Survey

    @property
    def basis(self) -> Floats | None:
        """A few rows on the many bands that span every result, if there are such."""
        return None

    @property
    def margin(self) -> int:
        """How many pixels away the input can still change a pixel's result."""
        return 0

    def reach(self, wanted: Window, shape: tuple[int, ...]) -> Window:
        """The input that a window of the result needs, in an image of this shape."""
        return wanted.widened(self.margin, shape)

    @abstractmethod
    def fill(
        self, given: Patch, wanted: Window, onto: Onto, out: Floats, codes: bool = False
    ) -> tuple[Array, Array] | None:
        """Fill `out`, (rows, columns, n), with `onto` of the spectra. Give any sparse codes, if asked."""
