"""The options that describe a sensor."""

from pathlib import Path

from spectralift.cli.options import Group, Values
from spectralift.cubes.options import Bands, Wavelengths
from spectralift.cubes.sensors import Sensor
from spectralift.errors import InvalidInput
from spectralift.models import Model


class _SensorOptions(Model):
    sensor: str | None = None
    """A name from `spectralift sensors`, or a CSV file of responses: wavelength, then a column a band."""
    sensor_bands: Bands | None = None
    """Alone: which of the cubes' own bands, counted from 0. With --sensor: which of its bands."""
    centres: Wavelengths | None = None
    """The centres of Gaussian bands, in nm."""
    fwhm: Wavelengths | None = None
    """Their full widths at half maximum: one for all, or one each."""


SENSOR = Group("The few-band sensor", _SensorOptions)


def sensor_from(values: Values) -> Sensor | None:
    if not values:
        return None
    given = _SensorOptions.parse(values)
    fields: Values = {"bands": given.sensor_bands, "centres": given.centres, "fwhm": given.fwhm}
    if given.sensor and (Path(given.sensor).suffix or Path(given.sensor).is_file()):
        return Sensor.parse(fields | {"csv": Path(given.sensor).read_text("utf-8-sig", "replace")})
    return Sensor.parse(fields | {"name": given.sensor})


def required_sensor(values: Values) -> Sensor:
    if sensor := sensor_from(values):
        return sensor
    raise InvalidInput(
        "Describe the sensor with --sensor, --sensor-bands, or --centres and --fwhm.", "invalid_parameter"
    )
