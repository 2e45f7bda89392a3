"""The table of commands."""

from pkgutil import resolve_name
from typing import Annotated

import typer

_PANELS = {
    "Try it": {"demo": "demo:demo", "examples": "demo:examples"},
    "Work": {
        "train": "train:train",
        "reconstruct": "reconstruct:reconstruct",
        "evaluate": "evaluate:evaluate",
        "simulate": "cubes:simulate",
        "derive": "derive:derive",
        "statistics": "statistics:statistics",
        "info": "cubes:info",
        "sensors": "cubes:sensors",
    },
    "Service": {
        "serve": "serve:serve",
        "api": "serve:api",
        "worker": "serve:worker",
        "key": "serve:key",
        "cubes": "stored_cubes:app",
        "dictionaries": "dictionaries:app",
        "jobs": "jobs:app",
    },
}
"""Each command's function or group of subcommands, as `module:name` of this package."""


def make_app(first_argument: str) -> typer.Typer:
    """The program. If its first argument names a command, no other is imported, which starts faster."""
    app = typer.Typer(
        help="Spectral super-resolution: few-band cubes in, hyperspectral cubes out.",
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
        add_completion=False,
        rich_markup_mode="markdown",
        callback=_root,
    )
    chosen = first_argument == "--version" or any(first_argument in commands for commands in _PANELS.values())
    for panel, commands in _PANELS.items():
        for name, place in commands.items():
            if chosen and name != first_argument:
                continue
            command = resolve_name(f"{__package__}.{place}")
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=panel)
            else:
                app.command(name, rich_help_panel=panel)(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("spectralift"))
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
