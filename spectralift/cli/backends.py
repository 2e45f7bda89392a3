"""Where the work is done: in this process, or by a service. Both give the same files and reports."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import spectralift
from spectralift.analysis.evaluation import default_peak
from spectralift.cli.journal import stamp
from spectralift.cli.options import Values
from spectralift.cubes.cube import Cube
from spectralift.errors import InvalidInput, SpectraliftError
from spectralift.files.paths import holds_pair
from spectralift.pairs.pair import Pair, PairRecord
from spectralift.prior.pairs import built_in_pair, sensor_of
from spectralift.progress import OnProgress
from spectralift.reconstruction.code_files import write_together
from spectralift.reconstruction.outputs import BY_OPTION
from spectralift.store.records import CubeRecord, DictionaryRecord, JobRecord, ReconstructionResult

if TYPE_CHECKING:
    from spectralift.client import Client
    from spectralift.reconstruction.report import Report

_JOBS_IN_FLIGHT = 4


@dataclass(frozen=True)
class Input:
    """A file and how to read it."""

    path: Path
    options: Values
    mask: Path | None = None

    def open(self) -> Cube:
        return spectralift.read(self.path, mask=self.mask, **self.options)


@dataclass(frozen=True)
class Outputs:
    result: Path | None = None
    beside: Mapping[str, Path] = field(default_factory=dict)
    """The file for each option in `BY_OPTION` that is asked for."""
    format: str | None = None
    options: Values = field(default_factory=dict)
    """How the result is written."""

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.result, *self.beside.values()) if path]

    def moved(self, place: Callable[[Path], Path]) -> "Outputs":
        beside = {option: place(path) for option, path in self.beside.items()}
        return replace(self, result=self.result and place(self.result), beside=beside)


class Started(NamedTuple):
    """A reconstruction that has begun. `finish` waits for it and writes its files."""

    finish: Callable[[OnProgress], "Report"]
    cancel: Callable[[], object] = lambda: None


class Reconstructor(NamedTuple):
    start: Callable[..., Started]
    """Takes the input, its reference, the `Outputs`, and as keywords the request and `on_progress`."""
    pair: object
    """Tells this pair from any other, and from its own earlier versions."""
    in_flight: int = 1
    """How many reconstructions of a folder to have started at a time."""


class Local:
    def reconstructor(self, dictionary: str | None, on_progress: OnProgress) -> Reconstructor:
        """The named pair is loaded once for all files."""
        if dictionary is None:
            return Reconstructor(partial(self._start, None), None)
        if Path(dictionary).is_file():
            return Reconstructor(partial(self._start, Pair.load(dictionary)), stamp(Path(dictionary)))
        if sensor_of(dictionary):
            return Reconstructor(partial(self._start, built_in_pair(dictionary)), dictionary)
        raise InvalidInput(
            f"There is no file {dictionary}, and `spectralift sensors` lists no such sensor. "
            "For a pair in a service, add --url.",
            "no_file",
        )

    def train(
        self,
        high: Sequence[Input],
        low: Sequence[Input],
        output: Path | None,
        name: str | None,
        **request: Any,
    ) -> PairRecord:
        if len(high) + len(low) > 200:
            _allow_open_files(2 * (len(high) + len(low)) + 256)
        pair = spectralift.train(
            [cube.open() for cube in high], [cube.open() for cube in low] or None, **request
        )
        if output:
            pair.save(output)
        return pair.record

    def _start(self, *arguments: Any, **request: Any) -> Started:
        work = partial(self._reconstruct, *arguments, **request)
        return Started(lambda on_progress: work(on_progress=on_progress))

    def _reconstruct(
        self,
        pair: Pair | None,
        source: Input | Cube,
        reference: Input | None,
        outputs: Outputs,
        **request: Any,
    ) -> "Report":
        request |= {"cube": source, "reference": reference}
        opened = {
            name: value.open() if isinstance(value, Input) else value for name, value in request.items()
        }
        made = (work := spectralift.Reconstruction(pair=pair, **opened)).outputs
        if outputs.result:
            spectralift.write(made["cube"], outputs.result, outputs.format, **outputs.options)
        for option, path in outputs.beside.items():
            if len(names := BY_OPTION[option]) > 1:
                write_together({name: made[name] for name in names}, path)
            else:
                spectralift.write(made[names[0]], path, outputs.format)
        return work.report()


@dataclass(frozen=True)
class Remote:
    client: "Client"

    def reconstructor(self, dictionary: str | None, on_progress: OnProgress) -> Reconstructor:
        if dictionary is None:
            return Reconstructor(partial(self._start, None), None, _JOBS_IN_FLIGHT)
        pair: DictionaryRecord | str = dictionary
        if holds_pair(Path(dictionary)):
            pair = self.client.import_dictionary(dictionary)
        elif not sensor_of(dictionary):
            # A name is resolved once, so that all files get the same version.
            pair = self.client.dictionary(dictionary)
        version = stamp(Path(dictionary)) if holds_pair(Path(dictionary)) else getattr(pair, "id", pair)
        return Reconstructor(partial(self._start, pair), version, _JOBS_IN_FLIGHT)

    def train(
        self,
        high: Sequence[Input],
        low: Sequence[Input],
        output: Path | None,
        name: str | None,
        **request: Any,
    ) -> PairRecord:
        many, few = ([self._upload(cube, request["on_progress"]) for cube in side] for side in (high, low))
        record = self.client.train(many, few or None, name=name, **request)
        if output:
            self.client.export_dictionary(record).save(output)
        return record

    def _start(
        self,
        pair: DictionaryRecord | str | None,
        source: Input | Cube,
        reference: Input | None,
        outputs: Outputs,
        **request: Any,
    ) -> Started:
        on_progress = request["on_progress"]
        request["reference"] = reference
        others = {name: self._upload(v, on_progress) for name, v in request.items() if isinstance(v, Input)}
        request.update(others)
        job = self.client.submit(self._upload(source, on_progress), pair, **request)
        return Started(partial(self._finish, job, outputs), partial(self.client.cancel, job))

    def _finish(self, job: JobRecord, outputs: Outputs, on_progress: OnProgress) -> ReconstructionResult:
        result = self.client.finish(job, on_progress).result
        assert isinstance(result, ReconstructionResult)
        # The command has already checked its outputs.
        common = {"format": outputs.format, "overwrite": True, "on_progress": on_progress}
        if outputs.result:
            self.client.download(result.cube, outputs.result, **common, **outputs.options)
        for option, path in outputs.beside.items():
            if len(names := BY_OPTION[option]) > 1:
                self.client.download_together(job, option, path, overwrite=True)
            else:
                self.client.download(getattr(result, names[0]), path, **common)
        return result

    def _upload(self, source: Input | Cube, on_progress: OnProgress) -> CubeRecord:
        if isinstance(source, Cube):
            return self.client.upload(source, on_progress=on_progress)
        return self.client.upload(source.path, mask=source.mask, on_progress=on_progress, **source.options)


def common_peak(truths: Iterable[Input]) -> float:
    """One peak for a folder, so that its scores can be compared. A bad file fails later, in its turn."""
    peaks = [1.0]
    for truth in truths:
        with suppress(SpectraliftError):
            peaks.append(default_peak(truth.open()))
    return max(peaks)


def _allow_open_files(count: int) -> None:
    """Each open cube holds its file, and a shell's soft limit is often 256 or 1,024."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))


def connect(url: str | None) -> "Client":
    """A person at a shell would sooner hear that the service is down than wait for it."""
    from spectralift.client import Client

    return Client(url, retries=3)


def backend_for(url: str | None) -> Local | Remote:
    return Remote(connect(url)) if url else Local()
