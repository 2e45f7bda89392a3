"""Opening a file in a child process first, since damage can send the HDF5 library into an endless loop.

Nothing can interrupt native code inside this process. The command line rehearses; the service has its own
time limits; and a library should not fork its host's process unasked.
"""

import os
import signal
import warnings
from collections.abc import Callable

_enabled = False


def enable() -> None:
    global _enabled
    _enabled = hasattr(os, "fork")


def survives(opening: Callable[[], object], size: int) -> bool:
    """False if opening a file of `size` bytes crashes, or computes for longer than a sound one would."""
    if not _enabled:
        return True
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, 3 + min(size / 100_000, 17) + size / 20_000_000)
            opening()
        finally:
            # An ordinary error is left for the real opening to report.
            os._exit(0)
    return not os.WIFSIGNALED(os.waitpid(child, 0)[1])
