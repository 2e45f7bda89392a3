"""`spectralift cubes`: a service's uploads and results."""

from itertools import islice
from typing import Annotated

import typer

from spectralift.cli.backends import connect
from spectralift.cli.console import print_json, print_rows
from spectralift.cli.options import AsJson, ServiceUrl, pass_down

app = typer.Typer()


@app.callback(invoke_without_command=True)
def cubes(
    context: typer.Context,
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest to list.")] = 50,
    search: Annotated[str, typer.Option(help="Words in the name.")] = "",
    origin: Annotated[str | None, typer.Option(help="uploaded or made.")] = None,
    kind: Annotated[str | None, typer.Option(help="image or table.")] = None,
    url: ServiceUrl = None,
    as_json: AsJson = False,
) -> None:
    """List your cubes in a service, and the room that you use; delete some."""
    if context.invoked_subcommand:
        return pass_down(context, url=url, as_json=as_json)
    client = connect(url)
    newest = list(islice(client.cubes(search, origin=origin, kind=kind), limit))
    if as_json:
        return print_json(newest)
    rows = [
        [cube.id, "×".join(map(str, cube.array_shape)), cube.origin, cube.filename or ""] for cube in newest
    ]
    print_rows([["Id", "Shape", "Origin", "Name"], *rows] if rows else [["No cube was found."]])
    if use := client.me().bytes:
        of = "" if use.limit is None else f" of {use.limit / 1e6:,.1f}"
        print(f"Your cubes, pairs and unfinished jobs take {use.used / 1e6:,.1f}{of} MB.")


@app.command()
def delete(
    ids: Annotated[list[str], typer.Argument(help="The cubes' ids.")],
    url: ServiceUrl = None,
    as_json: AsJson = False,
) -> None:
    """Delete cubes from a service."""
    client = connect(url)
    records = [client.cube(id) for id in dict.fromkeys(ids)]
    for record in records:
        client.delete(record)
        if not as_json:
            print_rows([["Deleted", record.filename or record.id]])
    if as_json:
        print_json(records)
