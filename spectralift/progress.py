"""How long-running work reports itself."""

from collections.abc import Callable

from spectralift.models import Model


class Progress(Model):
    stage: str
    """What is running, such as `sampling`, `dictionary`, `network`, `validation` or `strips`."""
    done: int
    """Iterations or strips finished in this stage."""
    total: int
    """The most that this stage will run."""
    objective: float | None = None
    """What the stage minimises, where it has such a thing."""


OnProgress = Callable[[Progress], None]
"""Called as work advances. Raising from it stops the work."""


def ignore_progress(progress: Progress) -> None:
    """The callback for callers that do not watch."""
