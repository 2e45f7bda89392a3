"""What to reconstruct and what to keep, apart from the method. Free of numba.

Python, the client, the command line and HTTP all take their fields from `Options`.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from spectralift.cubes.matching import MatchBy
from spectralift.cubes.options import Bands, Window
from spectralift.models import Model

OutputName = Literal["cube", "expected_error", "indices", "weights"]


class Options(Model):
    window: Window | None = None
    """The part to reconstruct, in pixels: top, left, height, width."""
    bands: Bands | None = None
    """The result's bands to keep, in order: names, or indices counted from 0."""
    match: MatchBy = "meaning"
    """`position` takes the input's bands in the order given, whatever their names and wavelengths say."""
    expected_error: bool = False
    """Also make a map of each pixel's expected error."""
    codes: bool = False
    """Also keep the sparse codes, if the method has them."""
    reference: Any = Field(None, exclude=True)
    """The true many-band cube, to get metrics. Each interface names a cube in its own way."""
    peak: Annotated[float, Field(gt=0, lt=1e100)] | None = None
    """What the metrics take as full scale, such as 10000."""

    @classmethod
    def split(cls, given: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The options among some keyword arguments, and the rest, which are the method's parameters."""
        params = {name: value for name, value in given.items() if name not in cls.model_fields}
        return cls.parse({name: value for name, value in given.items() if name not in params}), params


DEFAULT_OPTIONS = Options()
