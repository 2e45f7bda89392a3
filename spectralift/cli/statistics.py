"""`spectralift statistics`."""

from pathlib import Path
from typing import Annotated

import typer

import spectralift
from spectralift.analysis.regions import StatisticsOptions
from spectralift.cli.backends import connect
from spectralift.cli.options import READING, AsJson, Group, Overwrite, Url, Values, with_options
from spectralift.files.paths import prepare_targets
from spectralift.files.reading import read_layer
from spectralift.staging import staged
from spectralift.tables.cells import decode

_WHERE = Group("What to describe", StatisticsOptions, {"bands": "--output-bands"}, without=("polygon",))


@with_options(options=_WHERE, reading=READING)
def statistics(
    source: Annotated[str, typer.Argument(help="A cube's file, or with --url, its id.")],
    polygon: Annotated[
        str | None, typer.Option(help="A GeoJSON file, with a region for each feature, or that text itself.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="An image of whole numbers, in which each value but 0 is a region.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv or .json file. By default CSV is printed.")
    ] = None,
    url: Url = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    options: Values,
    reading: Values,
) -> None:
    """Give the mean and spread of the spectra in a window, in polygons, or under each label of a mask."""
    outlines = Path(polygon) if polygon and not polygon.lstrip().startswith(("{", "[")) else None
    options["polygon"] = decode(outlines.read_bytes()) if outlines else polygon
    prepare_targets([output] if output else [], overwrite, filter(None, [Path(source), labels, outlines]))
    layer = read_layer(labels) if labels else None
    if url and not Path(source).exists():
        with connect(url) as client:
            found = client.statistics(source, labels=client.upload(layer) if layer else None, **options)
    else:
        found = spectralift.statistics(spectralift.read(source, **reading), labels=layer, **options)
    as_json = as_json or (output is not None and output.suffix.lower() == ".json")
    text = found.model_dump_json(indent=2) + "\n" if as_json else found.to_csv()
    if output is None:
        print(text, end="")
        return
    with staged(output.absolute()) as file:
        file.write_text(text, "utf-8")
