"""What users can ask to have derived from spectra."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from spectralift.derived.formulas import parse_formula
from spectralift.models import Model
from spectralift.sensors.lights import Illuminant
from spectralift.sensors.sensor import Sensor

_MOST_INDICES, _MOST_WAVELENGTHS = 64, 128


def _listed(given: Any) -> Any:
    """No formula holds a comma, so text can list several."""
    return [part.strip() for part in given.split(",")] if isinstance(given, str) else given


def _checked(indices: tuple[str, ...]) -> tuple[str, ...]:
    used = set[float]().union(*(parse_formula(index).wavelengths for index in indices))
    if len(used) > _MOST_WAVELENGTHS:
        raise ValueError(f"the indices use {len(used)} wavelengths, and the limit is {_MOST_WAVELENGTHS}")
    # They become band names, which hold no line breaks.
    return tuple(" ".join(index.split()) for index in indices)


Colour = Literal["xyz", "lab", "srgb"]
Indices = Annotated[
    tuple[str, ...],
    Field(min_length=1, max_length=_MOST_INDICES),
    BeforeValidator(_listed),
    AfterValidator(_checked),
]


class Derive(Model):
    """One of `sensor`, `indices` and `colour`. It may be given as JSON text."""

    sensor: Sensor | None = None
    """Another sensor, whose bands are wanted."""
    indices: Indices | None = None
    """Names such as NDWI, or formulas such as `R750 / R700`, in which R750 is the value at 750 nm."""
    colour: Colour | None = None
    """The colour of reflectance: CIE XYZ with Y = 1 for white, CIELAB, or sRGB's codes from 0 to 1."""
    illuminant: Illuminant | None = None
    """The light for a colour or a sensor: a CIE name such as A, a temperature in kelvin, or a table.
    A colour's default is D65."""

    @model_validator(mode="before")
    @classmethod
    def _from_json(cls, given: Any) -> Any:
        try:
            return json.loads(given) if isinstance(given, str) else given
        except (ValueError, RecursionError):
            raise ValueError('as text, derive is JSON such as {"indices": ["NDWI"]}') from None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.sensor, self.indices, self.colour)) != 1:
            raise ValueError("give one of sensor, indices and colour")
        if self.illuminant is not None and (self.indices or (self.sensor and self.sensor.illuminant)):
            raise ValueError("an illuminant goes with a colour, or with a sensor that has none of its own")
        return self
