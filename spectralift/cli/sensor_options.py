"""The options that describe a sensor."""

from pathlib import Path

from spectralift.cli.options import Group, Values
from spectralift.cubes.options import Bands, Wavelengths
from spectralift.errors import InvalidInput
from spectralift.models import Model
from spectralift.sensors.sensor import Sensor
from spectralift.tables.cells import decode


class _SensorOptions(Model):
    sensor: str | None = None
    """A name from `spectralift sensors`, or a CSV file of responses: wavelength, then a column a band."""
    sensor_bands: Bands | None = None
    """Alone: which of the cubes' own bands, counted from 0. With --sensor: which of its bands."""
    centres: Wavelengths | None = None
    """The centres of Gaussian bands, in nm."""
    fwhm: Wavelengths | None = None
    """Their full widths at half maximum: one for all, or one each."""
    illuminant: str | None = None
    """The light on the scene: a CIE name such as A or FL11, a colour temperature in kelvin, or a CSV file."""


SENSOR = Group("The few-band sensor", _SensorOptions)


def sensor_from(values: Values) -> Sensor | None:
    if not values:
        return None
    given = _SensorOptions.parse(values)
    fields: Values = {"bands": given.sensor_bands, "centres": given.centres, "fwhm": given.fwhm}
    fields |= _table(given.sensor, "csv") or {"name": given.sensor}
    return Sensor.parse(fields | (_table(given.illuminant, "illuminant") or {"illuminant": given.illuminant}))


def _table(given: str | None, field: str) -> Values | None:
    """The text and name of the file that an option names, if it names one. `FL3.1` and `2856.5` do not."""
    if given and (Path(given).suffix[1:].isalpha() or Path(given).is_file()):
        return {field: decode(Path(given).read_bytes()), f"{field}_name": Path(given).name[:120]}
    return None


def required_sensor(values: Values) -> Sensor:
    if sensor := sensor_from(values):
        return sensor
    raise InvalidInput(
        "Describe the sensor with --sensor, --sensor-bands, or --centres and --fwhm.", "invalid_parameter"
    )
