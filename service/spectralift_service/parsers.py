"""A process of the parser pool, which runs the tasks that it is sent."""

import json
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

from pydantic_core import to_json

from spectralift.analysis import previews  # noqa: F401  (so that no request waits for GDAL to load)
from spectralift.serving import logs
from spectralift.serving.lifeline import die_with
from spectralift.settings import Settings
from spectralift.store.disk import scratch_folder
from spectralift.store.stores import Stores
from spectralift_service import made_cubes, submissions, tile_tasks, uploads  # noqa: F401  (they define tasks)
from spectralift_service.problems import explain
from spectralift_service.tasks import Task


@contextmanager
def _interruptible() -> Iterator[None]:
    """The pool sends SIGINT until a task stops. Only the first may count, and none between tasks."""

    def stop(number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def _answer(stores: Stores, line: bytes) -> bytes:
    kind, fields, owner, request_id = json.loads(line)
    logs.request_id.set(request_id)
    try:
        # Readers unpack zips into the temporary folder. This one goes even if the process is killed.
        with scratch_folder(stores.settings.data_dir / "scratch") as folder:
            tempfile.tempdir = str(folder)
            with stores.quotas.guarding_scratch(owner), _interruptible():
                return to_json([Task.kinds[kind].model_validate(fields).run(stores), None])
    except KeyboardInterrupt:  # the client has left
        return to_json([None, None])
    except Exception as error:
        return to_json([None, explain(error)])


def main(parent: int) -> None:
    """Print a line once ready, and then answer each line of standard input with `[result, problem]`."""
    die_with(parent)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Native libraries print to standard output, so replies get their own descriptor.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    settings = Settings.load()
    logs.start_logging(settings.log_level)
    stores = Stores(settings)
    for reply in chain([b"ready"], (_answer(stores, line) for line in sys.stdin.buffer)):
        replies.write(reply + b"\n")
        replies.flush()


if __name__ == "__main__":
    main(int(sys.argv[1]))
