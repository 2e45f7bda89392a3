"""`spectralift dictionaries`: a service's pairs, or with no --url, those in a folder."""

from pathlib import Path
from typing import Annotated

import typer

from spectralift.cli.backends import connect
from spectralift.cli.console import print_json, print_rows
from spectralift.cli.options import AsJson, Overwrite, ServiceUrl, Url, pass_down
from spectralift.cli.words import pair_name, print_pair, side_text
from spectralift.files.paths import holds_pair, prepare_targets
from spectralift.pairs.pair import Pair, PairRecord
from spectralift.store.index import Label, Query, searchable
from spectralift.store.records import name_from_file

app = typer.Typer()
Reference = Annotated[str, typer.Argument(help="An id, a name or name@version.")]


@app.callback(invoke_without_command=True)
def dictionaries(
    context: typer.Context,
    folder: Annotated[
        Path,
        typer.Option(
            exists=True, file_okay=False, help="Where to look for .npz pairs when there is no --url."
        ),
    ] = Path(),
    search: Annotated[str, typer.Option(help="Words in the name.")] = "",
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the pairs in a folder or a service; import, export or delete one."""
    if context.invoked_subcommand:
        return pass_down(context, url=url, as_json=as_json)
    if url:
        stored = list(connect(url).dictionaries(search))
        outcome, first = [dict(record) for record in stored], ["Name", "Id"]
        rows = [[pair_name(record), record.id, *_cells(record)] for record in stored]
    else:
        files = [
            file
            for file in sorted(folder.glob("*.npz"))
            if Query(search=search).accepts("", Label(searchable(file.name)))
        ]
        saved = {file: Pair.load(file).record for file in files if holds_pair(file)}
        outcome, first = [{"file": file} | dict(record) for file, record in saved.items()], ["File"]
        rows = [[file, *_cells(record)] for file, record in saved.items()]
    if as_json:
        print_json(outcome)
    elif rows:
        print_rows([[*first, "Takes", "Gives", "Sensor", "Method"], *rows])
    elif search:
        print("No pair matches.")
    else:
        print("The service has no pairs." if url else "The folder has no pairs. For a service's, add --url.")


def _cells(record: PairRecord) -> list[object]:
    return [side_text(record.low), side_text(record.high), record.sensor, record.method]


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="A pair's .npz file.")],
    name: Annotated[
        str | None, typer.Option(help="By default the file's name without its version and suffix.")
    ] = None,
    url: ServiceUrl = None,
    as_json: AsJson = False,
) -> None:
    """Put a pair's file into a service."""
    record = connect(url).import_dictionary(file, name or name_from_file(file.name))
    (print_json if as_json else print_pair)(record)


@app.command()
def export(
    dictionary: Reference,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .npz file to write.")],
    url: ServiceUrl = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Save a service's pair as a file."""
    prepare_targets([output], overwrite)
    pair = connect(url).export_dictionary(dictionary)
    pair.save(output)
    (print_json if as_json else print_pair)(pair.record)


@app.command()
def delete(dictionary: Reference, url: ServiceUrl = None, as_json: AsJson = False) -> None:
    """Delete one version of a pair from a service."""
    client = connect(url)
    client.delete(record := client.dictionary(dictionary))
    if as_json:
        print_json(record)
    else:
        print_rows([["Deleted", pair_name(record) or record.id]])
