"""What to reconstruct and what to keep, apart from the method. Free of numba.

Python, the client, the command line and HTTP all take their fields from `Options`.
"""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from spectralift.cubes.options import Area, Bands
from spectralift.derived.request import Derive
from spectralift.models import Model
from spectralift.sensors.matching import MatchBy

OutputName = str
OTHER_CUBES = ("reference", "coarse")
"""The options that hold a cube. Each interface names a cube in its own way, and opens it for the job."""


class Calibration(Model):
    """One of `white`, `chart` and `corners`. Values are physical ones, for each of the input's bands."""

    white: Annotated[tuple[float, ...], Field(min_length=1, max_length=4096)] | None = None
    """What a white reference gives under the same light and exposure."""
    reflectance: Annotated[float, Field(ge=0.01, le=2)] = 1.0
    """That reference's reflectance: about 0.9 for a ColorChecker's white patch, or 0.18 for a grey card."""
    chart: Annotated[tuple[tuple[float, ...], ...], Field(min_length=24, max_length=24)] | None = None
    """What a ColorChecker Classic's 24 patches give, row by row from dark skin to black."""
    corners: Annotated[tuple[tuple[float, float], ...], Field(min_length=4, max_length=4)] | None = None
    """The (row, column) of the four corners of a ColorChecker Classic in the picture, in any order."""

    @model_validator(mode="before")
    @classmethod
    def _plain(cls, given: Any) -> Any:
        """A form sends JSON text, and Python may give arrays."""
        if isinstance(given, Mapping):
            return {
                name: value.tolist() if hasattr(value, "tolist") else value for name, value in given.items()
            }
        return json.loads(given) if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.white, self.chart, self.corners)) != 1:
            raise ValueError("a calibration is one of {white}, {chart} and {corners}")
        if self.reflectance != 1 and not self.white:
            raise ValueError("reflectance goes with white")
        return self


class Options(Area):
    bands: Bands | None = None
    """The result's bands to keep, in order: names, indices from 0, or wavelengths (550nm, 400-700nm)."""
    match: MatchBy = "meaning"
    """`position` takes the input's bands in the order given, whatever their names and wavelengths say."""
    calibration: Calibration | None = None
    """A white reference or a ColorChecker, to take the light's colour out of the input."""
    check_input: bool = True
    """Refuse input that is plainly not what the pair takes, such as bands in another order."""
    coarse: Any = Field(None, exclude=True)
    """A hyperspectral cube of the same ground with larger pixels. The result then has its wavelengths."""
    derive: Derive | None = None
    """Give a sensor's bands, indices or a colour in place of the spectra, as in {"indices": ["NDWI"]}."""
    expected_error: bool | Literal["bands"] = False
    """Also make a map of each pixel's expected error or, with `bands`, one standard deviation a band."""
    codes: bool = False
    """Also keep the sparse codes, if the method has them."""
    reference: Any = Field(None, exclude=True)
    """The true many-band cube, to get metrics."""
    peak: Annotated[float, Field(gt=0, lt=1e100)] | None = None
    """What the metrics take as full scale, such as 10000."""

    @model_validator(mode="after")
    def _derive_alone(self) -> Self:
        if self.derive and (self.bands or self.reference is not None):
            raise ValueError("bands and reference are about the spectra, so they do not go with derive")
        return self

    @classmethod
    def split(cls, given: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The options among some keyword arguments, and the rest, which are the method's parameters."""
        params = {name: value for name, value in given.items() if name not in cls.model_fields}
        return cls.parse({name: value for name, value in given.items() if name not in params}), params


DEFAULT_OPTIONS = Options()
