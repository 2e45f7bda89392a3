"""Reconstructing a folder of cubes: going on where a run stopped, a line a file, and the failures last."""

import errno
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from spectralift.cli.backends import Input, Outputs, Started
from spectralift.cli.console import complain, plain, progress_bar
from spectralift.cli.journal import Journal, digest, stamp
from spectralift.cli.words import figure
from spectralift.errors import InvalidInput, SpectraliftError
from spectralift.files.paths import prepare_targets
from spectralift.progress import OnProgress
from spectralift.reconstruction.report import Report
from spectralift.staging import staged

Outcome = dict[str, Any]


class Frame(NamedTuple):
    """One cube of the folder."""

    source: Input
    reference: Input | None
    outputs: Outputs

    @property
    def inputs(self) -> list[Path]:
        files = self.source.path, self.source.mask, self.reference and self.reference.path
        return [file for file in files if file]


@dataclass
class Batch:
    frames: Sequence[Frame]
    settings: object
    """All that the results depend on, apart from their frames."""
    start: Callable[[Frame, OnProgress], Started]
    in_flight: int
    journal: Journal

    def run(self, overwrite: bool, resume: bool, quiet: bool) -> list[Outcome]:
        """Each frame's outcome. No file is replaced unasked, unless this same work made it."""
        # Another release may have other built-in pairs.
        release = version("spectralift")
        names = {frame.source.path: self._name(frame, release) for frame in self.frames}
        outcomes: dict[Path, Outcome] = {}
        for frame in [] if overwrite else self.frames:
            name, files = names[frame.source.path], frame.outputs.paths
            made = [file for file in files if file.exists()] if resume else self.journal.made(name, files)
            if made == files:
                outcomes[frame.source.path] = _outcome(frame) | self.journal.outcome(name) | {"skipped": True}
                continue
            try:
                prepare_targets([file for file in files if file not in made], overwrite=False)
            except InvalidInput as error:
                hint = " It is not known to come from this command; --resume keeps such files and goes on."
                raise InvalidInput(error.detail + hint, error.code) from None
        skipped, told = len(outcomes), set[str]()
        if skipped and not quiet:
            print(f"{skipped} of {len(names)} files are done already.", flush=True)
        waiting = [frame for frame in self.frames if frame.source.path not in outcomes]
        for frame, result in self._results(waiting, names):
            outcomes[frame.source.path] = _outcome(frame, result)
            if not quiet:
                print(f"[{len(outcomes)}/{len(names)}]", plain(_line(frame, result, told)), flush=True)
        failures = {path: outcome["error"] for path, outcome in outcomes.items() if "error" in outcome}
        if not quiet:
            print(
                f"{len(waiting) - len(failures)} made, {skipped} done before, {len(failures)} failed.",
                flush=True,
            )
        for path, failure in failures.items():
            complain(failure["detail"], path)
        return [outcomes[path] for path in names]

    def _name(self, frame: Frame, release: str) -> str:
        options = frame.source.options, frame.reference and frame.reference.options, frame.outputs.options
        written = [file.resolve() for file in frame.outputs.paths], frame.outputs.format
        inputs = [(file.resolve(), file.exists() and stamp(file)) for file in frame.inputs]
        return digest([release, self.settings, options, inputs, written])

    def _results(
        self, frames: list[Frame], names: dict[Path, str]
    ) -> Iterator[tuple[Frame, Report | SpectraliftError]]:
        """In order, with up to `in_flight` frames started. If the run ends early, those are cancelled."""
        started: deque[Any] = deque()
        try:
            for index, frame in enumerate(frames):
                with progress_bar(frame.source.path.name) as on_progress:
                    for ahead in frames[index + len(started) : index + self.in_flight]:
                        started.append(_attempt(self._start, ahead, names[ahead.source.path], on_progress))
                    result = started[0]
                    if isinstance(result, Started):
                        result = _attempt(result.finish, on_progress)
                started.popleft()
                yield frame, result
        finally:
            for work in started:
                with suppress(SpectraliftError):
                    if isinstance(work, Started):
                        work.cancel()

    def _start(self, frame: Frame, name: str, on_progress: OnProgress) -> Started:
        """The frame's files are written out of sight, and moved into place once the journal knows them."""
        with ExitStack() as stack:
            outputs = frame.outputs.moved(lambda path: stack.enter_context(staged(path)))
            work, staging = self.start(frame._replace(outputs=outputs), on_progress), stack.pop_all()

        def finish(on_progress: OnProgress) -> Report:
            with staging:
                report = work.finish(on_progress)
                self.journal.add(name, outputs.paths, dict(report))
            return report

        def cancel() -> None:
            with staging:
                work.cancel()

        return Started(finish, cancel)


def _attempt(step: Callable[..., Any], *arguments: Any) -> Any:
    """The step's result, or its error if that concerns one file, which must not keep the others waiting."""
    try:
        return step(*arguments)
    except SpectraliftError as error:
        if error.code == "unreachable":
            raise
        return error
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.ENOENT, errno.EIO):
            raise
        return InvalidInput(f"{error.filename}: {error.strerror}", "no_file")


def _outcome(frame: Frame, result: Report | SpectraliftError | None = None) -> Outcome:
    if isinstance(result, SpectraliftError):
        return {"input": frame.source.path, "error": {"code": result.code, "detail": result.detail}}
    return {"input": frame.source.path, "output": frame.outputs.result} | dict(result or {})


def _line(frame: Frame, result: Report | SpectraliftError, told: set[str]) -> str:
    """A decision is told with the first file that it was made for."""
    if isinstance(result, SpectraliftError):
        return f"{frame.source.path} failed."
    news = [decision for decision in result.decisions if decision not in told]
    told.update(news)
    score = f"PSNR {figure(result.metrics.psnr) or '-'} dB." if result.metrics else result.summary
    return " ".join(filter(None, [f"{frame.source.path} → {frame.outputs.result}.", score, *news]))
