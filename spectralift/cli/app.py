"""The table of commands."""

from importlib.metadata import version
from typing import Annotated

import typer

from spectralift.cli import cubes, demo, dictionaries, evaluate, jobs, reconstruct, serve, train

app = typer.Typer(
    help="Spectral super-resolution: few-band cubes in, hyperspectral cubes out.",
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
    add_completion=False,
    rich_markup_mode="markdown",
)
_PANELS = {
    "Try it": (demo.demo, demo.examples),
    "Work": (
        train.train,
        reconstruct.reconstruct,
        evaluate.evaluate,
        cubes.simulate,
        cubes.info,
        cubes.sensors,
    ),
    "Service": (serve.serve, serve.api, serve.worker, serve.key),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(dictionaries.app, name="dictionaries", rich_help_panel="Service")
app.add_typer(jobs.app, name="jobs", rich_help_panel="Service")


def _print_version(asked: bool) -> None:
    if asked:
        print(version("spectralift"))
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
