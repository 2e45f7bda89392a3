"""`spectralift derive`, and the options that say what to derive."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from pydantic import Field

import spectralift
from spectralift.cli.cubes import write_and_show
from spectralift.cli.options import READING, WRITING, AsJson, Group, Overwrite, Values, with_options
from spectralift.cli.sensor_options import SENSOR, required_sensor, sensor_from
from spectralift.derived import cubes
from spectralift.derived.request import Colour, Derive
from spectralift.files.paths import prepare_targets
from spectralift.models import Model


class _DerivedOptions(Model):
    # As plain text, since a list's option would lose the brackets at its ends.
    indices: str | None = None
    """Names such as NDWI, or formulas such as `R750 / R700`, with commas between. R750 is 750 nm's value."""
    colour: Colour | None = Field(None, description=Derive.model_fields["colour"].description)


DERIVED = Group("What to derive: indices, a colour, or a sensor", _DerivedOptions)
DERIVED_SENSOR = replace(SENSOR, title=DERIVED.title)


def derive_from(wanted: Values, sensor: Values) -> Derive:
    """From the values of the two groups. With no sensor, `--illuminant` is the colour's light."""
    if list(sensor) == ["illuminant"]:
        observer = required_sensor(sensor | {"sensor": "cie-1931"})
        return Derive.parse(wanted | {"illuminant": observer.illuminant})
    return Derive.parse(wanted | {"sensor": sensor_from(sensor)})


@with_options(wanted=DERIVED, sensor=DERIVED_SENSOR, reading=READING, writing=WRITING)
def derive(
    source: Annotated[Path, typer.Argument(help="A hyperspectral file, measured or reconstructed.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    wanted: Values,
    sensor: Values,
    reading: Values,
    writing: Values,
) -> None:
    """Write a cube's indices, its colour under a light, or another sensor's bands."""
    asked = derive_from(wanted, sensor)
    derived = cubes.derive(spectralift.read(source, **reading), **dict(asked))
    prepare_targets([output], overwrite, [source])
    write_and_show(derived, output, writing, as_json)
