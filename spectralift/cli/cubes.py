"""`spectralift info`, `simulate` and `sensors`."""

from pathlib import Path
from typing import Annotated

import typer

import spectralift
from spectralift.cli.backends import connect
from spectralift.cli.console import print_facts, print_json, print_rows
from spectralift.cli.options import READING, WRITING, AsJson, Group, Overwrite, Url, Values, with_options
from spectralift.cli.sensor_options import SENSOR, required_sensor
from spectralift.cli.words import cube_facts, print_pair
from spectralift.cubes.cube import Cube, CubeInfo
from spectralift.files.paths import holds_pair, prepare_targets
from spectralift.pairs.pair import Pair, PairRecord
from spectralift.sensors import simulation
from spectralift.sensors.sensor import built_in_sensors
from spectralift.store.errors import NotFound

NOISE = Group("Noise in the few-band cube", simulation.Noise)


@with_options(reading=READING)
def info(
    source: Annotated[str, typer.Argument(help="A cube's or pair's file, or with --url, its id or name.")],
    url: Url = None,
    as_json: AsJson = False,
    *,
    reading: Values,
) -> None:
    """Show what a cube or a pair holds."""
    record: CubeInfo | PairRecord
    if url and not Path(source).exists():
        record = _stored(source, url)
    elif holds_pair(Path(source)):
        record = Pair.load(source).record
    else:
        record = spectralift.read(source, **reading).info
    _print(record, as_json)


def _print(record: CubeInfo | PairRecord, as_json: bool) -> None:
    if as_json:
        print_json(record)
    elif isinstance(record, PairRecord):
        print_pair(record)
    else:
        print_facts(cube_facts(record))


def _stored(reference: str, url: str) -> CubeInfo | PairRecord:
    from spectralift.client import ServiceError

    with connect(url) as client:
        for find in (client.dictionary, client.cube):
            try:
                return find(reference)
            except ServiceError as error:
                if error.status != 404:
                    raise
    raise NotFound(f"{reference} is neither a file here nor a cube or pair in the service.")


@with_options(sensor=SENSOR, noise=NOISE, reading=READING, writing=WRITING)
def simulate(
    source: Annotated[Path, typer.Argument(help="A hyperspectral file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    sensor: Values,
    noise: Values,
    reading: Values,
    writing: Values,
) -> None:
    """Write what a sensor would see of a hyperspectral cube."""
    seen = simulation.simulate(spectralift.read(source, **reading), required_sensor(sensor), **noise)
    prepare_targets([output], overwrite, [source])
    write_and_show(seen, output, writing, as_json)


def write_and_show(cube: Cube, output: Path, writing: Values, as_json: bool) -> None:
    spectralift.write(cube, output, **writing)
    _print(spectralift.read(output).info.replace(decisions=cube.info.decisions), as_json)


def sensors(as_json: AsJson = False) -> None:
    """List the built-in sensors."""
    if as_json:
        print_json(built_in_sensors())
    else:
        print_rows([each.name, each.description, " ".join(each.band_names)] for each in built_in_sensors())
