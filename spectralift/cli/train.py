"""`spectralift train`."""

from pathlib import Path
from typing import Annotated

import typer

from spectralift.cli.backends import Input, backend_for
from spectralift.cli.console import print_json, progress_bar
from spectralift.cli.options import READING, AsJson, Group, Overwrite, Url, Values, with_options
from spectralift.cli.sensor_options import SENSOR, required_sensor, sensor_from
from spectralift.cli.words import print_pair
from spectralift.cubes.options import ReadOptions
from spectralift.files.paths import cube_files, partners, prepare_targets
from spectralift.methods import LEARNERS


@with_options(
    sensor=SENSOR,
    params=Group("The method's parameters", LEARNERS.models, {"wavelengths": "--grid"}),
    reading=READING,
    low_reading=Group("", ReadOptions, twin="low-"),
)
def train(
    cubes: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Hyperspectral files, or folders of them. With none, the prior stands in, and "
            "--wavelengths are those of the results."
        ),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The .npz file for the pair.")] = None,
    low: Annotated[
        list[Path] | None,
        typer.Option(
            help="In place of a sensor: the few-band image of each cube, in the same order, or a folder of "
            "files with the cubes' names. Each reading option has a twin for them, such as --low-variable."
        ),
    ] = None,
    method: Annotated[str, typer.Option(metavar="|".join(LEARNERS), help="The training method.")] = "tv-admm",
    name: Annotated[str | None, typer.Option(help="With --url: the pair's name in the service.")] = None,
    url: Url = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    sensor: Values,
    params: Values,
    reading: Values,
    low_reading: Values,
) -> None:
    """Learn a dictionary pair from hyperspectral cubes, or for a sensor alone."""
    if not url and (name or not output):
        raise typer.BadParameter(
            "give --output to keep the pair in a file, or --url and --name to keep it in a service."
        )
    if not cubes and "wavelengths" in reading:
        # With no file to describe, they can only be the results'.
        params = {"wavelengths": reading.pop("wavelengths")} | params
    LEARNERS.parse(method, params)
    seen_by = sensor_from(sensor) if low else required_sensor(sensor)
    many = [file for path in cubes or () for file in cube_files(path)]
    few = partners(many, low[0]) if low and len(low) == 1 else low or []
    prepare_targets([output] if output else [], overwrite, [*many, *few])
    with progress_bar() as on_progress:
        record = backend_for(url).train(
            [Input(path, reading) for path in many],
            [Input(path, low_reading) for path in few],
            output,
            name,
            sensor=seen_by,
            method=method,
            on_progress=on_progress,
            **params,
        )
    if as_json:
        print_json(record)
    else:
        print_pair(record, File=output)
