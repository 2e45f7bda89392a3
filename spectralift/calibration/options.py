"""What a user says about the light, and what the report says of it. Free of numba."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from spectralift.models import Model


class CalibrationReport(Model):
    """Give it as the `calibration` of other frames under the same light and exposure."""

    residual: float
    """How far the calibrated patches are from the published ones, as a share of their values."""
    illuminant: str | None
    """The CIE illuminant that best explains the chart, if one does clearly better than the pair's light."""
    chart: tuple[tuple[float, ...], ...]
    """The 24 patches' values, from dark skin to black."""


class Calibration(Model):
    """One of `white`, `chart` and `corners`. Values are physical ones, for each of the input's bands."""

    white: Annotated[tuple[float, ...], Field(min_length=1, max_length=4096)] | None = None
    """What a white reference gives under the same light and exposure. By default, what a flat field gives."""
    reflectance: Annotated[float, Field(ge=0.01, le=2)] = 1.0
    """That reference's reflectance: about 0.9 for a ColorChecker's white patch, or 0.18 for a grey card."""
    chart: Annotated[tuple[tuple[float, ...], ...], Field(min_length=24, max_length=24)] | None = None
    """What a ColorChecker Classic's 24 patches give, row by row from dark skin to black."""
    corners: Annotated[tuple[tuple[float, float], ...], Field(min_length=4, max_length=4)] | None = None
    """The (row, column) of the four corners of a ColorChecker Classic in the picture, in any order."""

    @model_validator(mode="before")
    @classmethod
    def _plain(cls, given: Any) -> Any:
        """A form sends JSON text, and Python may give arrays, or an earlier report's calibration."""
        given = json.loads(given) if isinstance(given, str) else given
        if not isinstance(given, Mapping | CalibrationReport):
            return given
        if (fields := dict(given)).keys() >= {"residual", "chart"}:
            return {"chart": fields["chart"]}
        return {name: value.tolist() if hasattr(value, "tolist") else value for name, value in fields.items()}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.white, self.chart, self.corners)) > 1:
            raise ValueError("a calibration is one of {white}, {chart} and {corners}")
        if self.reflectance != 1 and (self.chart or self.corners):
            raise ValueError("reflectance goes with white")
        return self


def with_flat_field(options: Any) -> Any:
    """A reconstruction's options, in which a `white` that is a picture has become the `flat_field`."""
    if not isinstance(options, Mapping):
        return options
    given: Any = options.get("calibration")
    given = json.loads(given) if isinstance(given, str) else given
    white = given.get("white") if isinstance(given, Mapping) else None
    # Each interface names a cube in its own way, and none of them by a list of numbers.
    if not isinstance(white, list | tuple | int | float | None) and getattr(white, "ndim", 3) > 1:
        return {**options, "calibration": {**given, "white": None}, "flat_field": white}
    if given is None and options.get("flat_field") is not None:
        return {**options, "calibration": {}}
    return options
