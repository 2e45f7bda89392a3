"""What to reconstruct and what to keep, apart from the method. Free of numba.

Python, the client, the command line and HTTP all take their fields from `Options`.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from spectralift.calibration.options import Calibration, with_flat_field
from spectralift.cubes.options import Area, Bands
from spectralift.derived.request import Derive
from spectralift.sensors.matching import MatchBy

OTHER_CUBES = ("reference", "coarse", "flat_field")
"""The options that hold a cube. Each interface names a cube in its own way, and opens it for the job."""


class Options(Area):
    bands: Bands | None = None
    """The result's bands to keep, in order: names, indices from 0, or wavelengths (550nm, 400-700nm)."""
    match: MatchBy = "meaning"
    """`position` takes the input's bands in the order given, whatever their names and wavelengths say."""
    calibration: Calibration | None = None
    """A white reference or a ColorChecker, to take the light's colour out of the input."""
    flat_field: Any = Field(None, exclude=True)
    """A picture of a white surface under the same light, to even the light out. It is the white reference."""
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

    @model_validator(mode="before")
    @classmethod
    def _white_picture(cls, given: Any) -> Any:
        return with_flat_field(given)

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
