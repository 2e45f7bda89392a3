"""Light sources: CIE illuminants by name, colour temperatures and measured tables."""

import re
from functools import cache, lru_cache
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from spectralift.cubes.bands import nanometres_per_unit
from spectralift.errors import InvalidInput
from spectralift.sensors.curves import Curve, colour_science

Illuminant = (
    float
    | Annotated[str, Field(max_length=2 << 20)]
    | Annotated[tuple[tuple[float, float], ...], Field(min_length=2, max_length=100_000)]
)

_TEMPERATURES = (1000, 25000)
_DAYLIGHT_FROM = 5000
"""In kelvin. As in the CIE's colour rendering index, a cooler source is a black body."""
_A_KELVIN = 2855.54
_SECOND_RADIATION_CONSTANT = 1.4388e7
"""In nm·K."""
_BEYOND = 0.05
"""The share of a band's response that may lie outside the wavelengths at which the light is known."""


@cache
def cie_lights() -> dict[str, Curve]:
    """The CIE's illuminants by name: daylight, tungsten, fluorescent, discharge and LED lamps."""
    known = colour_science().SDS_ILLUMINANTS.items()
    return {name: Curve(name, sd.wavelengths, sd.values) for name, sd in known if not name.startswith("I")}


def light_at(
    light: Illuminant, wavelengths: NDArray[np.float64], response: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """The light's relative power. With a band's `response` there, a light not known over it is refused."""
    if light == "E":
        return np.ones(len(wavelengths))
    curve = _curve(light)
    outside = (wavelengths < curve.wavelengths[0]) | (wavelengths > curve.wavelengths[-1])
    if response is not None and np.abs(response[outside]).sum() > _BEYOND * np.abs(response).sum():
        raise _refusal(
            f"The illuminant is known from {curve.wavelengths[0]:g} to {curve.wavelengths[-1]:g} nm, and the "
            f"sensor has a band at {wavelengths[response.argmax()]:.0f} nm. Give a table that covers it."
        )
    return np.interp(wavelengths, curve.wavelengths, curve.response)


def light_name(light: Illuminant, table_name: str | None = None) -> str:
    if isinstance(light, tuple) or _is_table(str(light)):
        return table_name or "a table"
    return " ".join(light.split()) if isinstance(light, str) else f"{light:g} K"


def _is_table(light: str) -> bool:
    return len(light.strip().splitlines()) > 1


@lru_cache(4)
def _curve(light: Illuminant) -> Curve:
    if isinstance(light, tuple):
        wavelengths, power = np.array(sorted(light)).T
        if wavelengths[0] <= 0:
            raise _refusal("Each row of an illuminant's table is a wavelength in nm and then a power.")
        return Curve(None, wavelengths * nanometres_per_unit(wavelengths), np.maximum(power, 0))
    if not isinstance(light, str):
        return _of_temperature(light)
    if _is_table(light):
        return _of_table(light)
    if kelvin := re.fullmatch(r"([0-9]+(?:\.[0-9]*)?) ?K?", light.strip(), re.I):
        return _of_temperature(float(kelvin[1]))
    # Fluorescent lamps go by both F11 and FL11.
    key = re.sub(r"^F(?=[0-9])", "FL", re.sub(r"[\s_-]", "", light.upper()))
    if key == "A":
        return _of_temperature(_A_KELVIN)
    lights = {name.replace("-", ""): curve for name, curve in cie_lights().items()}
    if key not in lights:
        raise _refusal(
            f"There is no illuminant {light[:40]!r}. Give a colour temperature in kelvin, a table, "
            f"or one of {', '.join(cie_lights())}."
        )
    return lights[key]


def _of_table(text: str) -> Curve:
    """Any text that `read` takes for one spectrum."""
    from spectralift.tables.text import parse_spectra  # Most programs start without it.

    try:
        table = parse_spectra(text, columns=True)
    except InvalidInput as error:
        raise _refusal(error.detail.replace("The table", "The illuminant's table")) from None
    power = np.ravel(table)
    if table.shape[0] != 1 or not table.info.wavelengths or np.isfinite(power).sum() < 2:
        raise _refusal("An illuminant's table has a column of wavelengths and one column of powers.")
    rows = np.column_stack([table.info.wavelengths, power])[np.isfinite(power)]
    return _curve(tuple(map(tuple, rows.tolist())))


def _of_temperature(kelvin: float) -> Curve:
    if not _TEMPERATURES[0] <= kelvin <= _TEMPERATURES[1]:
        raise _refusal("A colour temperature is from {:,} to {:,} kelvin.".format(*_TEMPERATURES))
    if kelvin >= _DAYLIGHT_FROM:
        colour = colour_science()
        daylight = colour.sd_CIE_illuminant_D_series(colour.temperature.CCT_to_xy_CIE_D(kelvin))
        return Curve(None, daylight.wavelengths, daylight.values)
    wavelengths = np.arange(250.0, 3001, 5)
    planck = wavelengths**-5 / np.expm1(_SECOND_RADIATION_CONSTANT / (wavelengths * kelvin))
    return Curve(None, wavelengths, planck / planck.max())


def _refusal(detail: str) -> InvalidInput:
    return InvalidInput(detail, "invalid_sensor", "sensor.illuminant")
