"""What commands print. Outcomes go to standard output; progress and errors go to standard error."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic_core import to_json

from spectralift.progress import OnProgress, Progress, ignore_progress


def plain(text: object) -> str:
    """One line with no control characters, so that a name from a file cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", str(text))


def complain(error: object, about: object = None) -> None:
    if isinstance(error, OSError) and error.strerror:
        error = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    words = str(error) or type(error).__name__
    print("error:", plain(f"{about}: {words}" if about else words), file=sys.stderr)


def print_json(outcome: Any) -> None:
    print(to_json(outcome, indent=2).decode())


def print_facts(facts: Mapping[str, object]) -> None:
    """Names and values in two columns, without the facts that have no value. A tuple takes a line an item."""
    lines = {name: value if isinstance(value, tuple) else (value,) for name, value in facts.items()}
    print_rows(
        ["" if number else name, line]
        for name, own in lines.items()
        for number, line in enumerate(own)
        if line not in (None, "")
    )


def print_rows(rows: Iterable[Iterable[object]]) -> None:
    """Aligned columns that are never cut short, so that ids can be copied and lines piped."""
    cells = [[plain("-" if cell is None else cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress_bar(title: object = "") -> Iterator[OnProgress]:
    """A bar for the stage that is running. It shows only on a terminal, and leaves no trace."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task(plain(title), total=None)

        def show(progress: Progress) -> None:
            words = plain(f"{title}: {progress.stage}" if title else progress.stage)
            # Rich stops the clock of a task that reaches its total, but another stage may follow.
            display.update(task, description=words, completed=progress.done, total=progress.total * 1.001)

        yield show
