"""The command line. Commands import numba, GDAL and the client only when they run."""

import sys

import typer

from spectralift.cli.app import app
from spectralift.cli.console import complain
from spectralift.errors import SpectraliftError

_USAGE_CODES = ("invalid_parameter", "invalid_setting", "unknown_method", "unknown_sensor")


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0, with 1 if the work failed, with 2 if the command was wrong, or with 130 after Ctrl-C."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        status = app(arguments or ["--help"], prog_name="spectralift", standalone_mode=False)
    except typer.TyperException as error:
        complain(error.format_message())
        status = error.exit_code
    except (SpectraliftError, OSError, MemoryError) as error:
        complain(error)
        status = 2 if getattr(error, "code", None) in _USAGE_CODES else 1
    sys.exit(status or 0)
