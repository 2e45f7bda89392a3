"""The command line. Commands import numba, GDAL and the client only when they run."""

import atexit
import gc
import os
import signal
import sys

from spectralift import rehearsal
from spectralift.errors import SpectraliftError

_USAGE_CODES = ("invalid_parameter", "invalid_setting", "unknown_method", "unknown_sensor")


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0, with 1 if the work failed, with 2 if the command was wrong, or with 130 after Ctrl-C."""
    if arguments is None:
        _tune_process()
        rehearsal.enable()
        _end_tidily()
    import typer

    from spectralift.cli.app import make_app
    from spectralift.cli.console import complain

    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        status = make_app(arguments[0])(arguments, prog_name="spectralift", standalone_mode=False)
    except typer.TyperException as error:
        complain(error.format_message())
        status = error.exit_code
    except (SpectraliftError, OSError, MemoryError) as error:
        complain(error)
        status = 2 if getattr(error, "code", None) in _USAGE_CODES else 1
    sys.exit(status or 0)


def _end_tidily() -> None:
    """Let SIGTERM and a closed terminal unwind a command as Ctrl-C does, leaving no half-written file."""
    if sys.argv[1:2] in (["serve"], ["api"], ["worker"]):  # These have their own ways to stop.
        return
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def _tune_process() -> None:
    """Most of a short command's time goes to imports, so spare it what they make and it never uses."""
    # Imports make many objects and little garbage, and none needs collecting at the exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    if sys.argv[2:]:
        from spectralift.models import Model

        # Fields' docstrings are parsed from the source, and only the help shows them.
        helping = not {"-h", "--help"}.isdisjoint(sys.argv)
        Model.model_config.update({"defer_build": True, "use_attribute_docstrings": helping})
