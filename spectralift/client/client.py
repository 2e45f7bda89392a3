"""Training and reconstruction through a service, from upload to download."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from spectralift.client.resources import AnySensor, FilePath, Resources, id_of, sensor_fields
from spectralift.client.streams import save_file
from spectralift.client.transport import ServiceError
from spectralift.cubes.cube import Cube, Floats, one_or_several
from spectralift.errors import InvalidInput
from spectralift.files import format_of
from spectralift.files.paths import prepare_targets
from spectralift.methods import CODERS, LEARNERS
from spectralift.pairs.pair import Pair
from spectralift.prior.pairs import sensor_of
from spectralift.progress import OnProgress, ignore_progress
from spectralift.reconstruction.options import OTHER_CUBES, Options
from spectralift.staging import staged
from spectralift.store.records import (
    CubeRecord,
    DictionaryRecord,
    JobRecord,
    ReconstructionResult,
    TrainingResult,
    is_id,
)

Source = CubeRecord | FilePath | Cube | ArrayLike
"""A stored cube or its id, or else a file, `Cube` or array to upload."""
Dictionary = DictionaryRecord | str | Pair
"""A stored pair, its id, name or `name@version`, or else a `Pair` to import."""


class Client(Resources):
    """A connection to a service. A refusal or a failed job raises `ServiceError` with the service's words."""

    def train(
        self,
        high: Source | Sequence[Source] = (),
        low: Source | Sequence[Source] | None = None,
        *,
        sensor: AnySensor | None = None,
        name: str | None = None,
        method: str = "tv-admm",
        webhook: str | None = None,
        on_progress: OnProgress = ignore_progress,
        **params: Any,
    ) -> DictionaryRecord:
        """Learn a pair from hyperspectral cubes and their few-band twins or a sensor, or a sensor alone."""
        parsed = LEARNERS.parse(method, params).model_dump(mode="json", exclude_unset=True)
        many, few = one_or_several(high), [] if low is None else one_or_several(low)
        if len(few) != (len(many) if sensor is None else 0):
            raise InvalidInput("Give either a few-band cube for each hyperspectral cube, or a sensor.")
        request: dict[str, Any] = {"name": name, "method": method, "params": parsed, "webhook": webhook}
        if sensor is None:
            ids = [[self._stored(cube, on_progress) for cube in pair] for pair in zip(many, few, strict=True)]
            request["pairs"] = [{"high": high_id, "low": low_id} for high_id, low_id in ids]
        else:
            request["sensor"] = sensor_fields(sensor)
            request["cubes"] = [self._stored(cube, on_progress) for cube in many] or None
        result = self.finish(self._submit("trainings", request), on_progress).result
        assert isinstance(result, TrainingResult)
        return self.dictionary(result.dictionary)

    @overload
    def reconstruct(
        self,
        source: Source,
        dictionary: Dictionary | None = ...,
        method: str = ...,
        *,
        output: None = None,
        **params: Any,
    ) -> Floats: ...

    @overload
    def reconstruct(
        self,
        source: Source,
        dictionary: Dictionary | None = ...,
        method: str = ...,
        *,
        output: FilePath,
        **params: Any,
    ) -> Path: ...

    def reconstruct(
        self,
        source: Source,
        dictionary: Dictionary | None = None,
        method: str = "auto",
        *,
        output: FilePath | None = None,
        overwrite: bool = False,
        on_progress: OnProgress = ignore_progress,
        **params: Any,
    ) -> Floats | Path:
        """The many-band cube as float32 (rows, columns, bands), or in the file `output`."""
        if output is not None:
            format_of(output)
            prepare_targets([Path(output)], overwrite, [Path(source)] if _is_file(source) else [])  # type: ignore[arg-type]
        job = self.finish(
            self.submit(source, dictionary, method, on_progress=on_progress, **params), on_progress
        )
        assert isinstance(job.result, ReconstructionResult)
        return self.download(job.result.cube, output, overwrite=overwrite, on_progress=on_progress)

    def submit(
        self,
        source: Source,
        dictionary: Dictionary | None = None,
        method: str = "auto",
        *,
        webhook: str | None = None,
        on_progress: OnProgress = ignore_progress,
        **given: Any,
    ) -> JobRecord:
        """Start a reconstruction, and return without waiting for it.

        `given` holds the method's parameters and the fields of `Options`, as for `Reconstruction`.
        """
        # What can be refused is refused before a long upload.
        options, params = Options.split(given)
        parsed = CODERS.parse(method, params).model_dump(mode="json", exclude_unset=True)
        if isinstance(dictionary, Pair):
            dictionary = self.import_dictionary(dictionary)
        named = dictionary and id_of(dictionary)
        others = {name: getattr(options, name) for name in OTHER_CUBES}
        request = {
            "params": parsed,
            "dictionary": self.dictionary(named).id if named and not sensor_of(named) else named,
            "cube": self._stored(source, on_progress),
            **{name: self._stored(cube, on_progress) for name, cube in others.items() if cube is not None},
            "method": method,
            "webhook": webhook,
        }
        return self._submit(
            "reconstructions", request | options.model_dump(mode="json", exclude_defaults=True)
        )

    def download_codes(self, job: JobRecord | str, output: FilePath, *, overwrite: bool = False) -> Path:
        """Save the `indices` and `weights` of a job that was given `codes=True`, as an `.npz`."""
        return self.download_together(job, "codes", output, overwrite=overwrite)

    def download_together(
        self, job: JobRecord | str, option: str, output: FilePath, *, overwrite: bool = False
    ) -> Path:
        """Save the several cubes that one of a job's options asked for, as an `.npz`."""
        prepare_targets([target := Path(output)], overwrite)
        with staged(target) as file:
            path = f"v1/jobs/{self.job(job).id}/{option}"
            self._transport.call("GET", path, lambda got: save_file(got, file, ignore_progress))
        return target

    def wait(
        self, job: JobRecord | str, on_progress: OnProgress = ignore_progress, timeout: float = np.inf
    ) -> JobRecord:
        """The job once it has succeeded. A `TimeoutError` after `timeout` seconds leaves it running."""
        deadline, told = time.monotonic() + timeout, None
        hold = 30 if on_progress is ignore_progress else 0.25
        while True:
            job = self.job(job, wait=max(0, min(hold, deadline - time.monotonic())))
            if job.progress != told:
                on_progress(told := job.progress)
            if job.state == "succeeded":
                return job
            if job.state == "cancelled":
                raise ServiceError(f"The {job.kind} was cancelled.", "cancelled")
            if job.state == "failed" and job.error:
                raise ServiceError(**dict(job.error))
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Job {job.id} is still {job.state} after {timeout:g} s.")

    def finish(self, job: JobRecord, on_progress: OnProgress = ignore_progress) -> JobRecord:
        """Like `wait`, but Ctrl-C or an error in `on_progress` cancels the job."""
        try:
            return self.wait(job, on_progress)
        except ServiceError:
            raise
        except BaseException:
            with suppress(ServiceError):
                self.cancel(job)
            raise

    def _submit(self, collection: str, request: Mapping[str, Any]) -> JobRecord:
        given = {name: value for name, value in request.items() if value is not None}
        return JobRecord.model_validate(self._transport.json("POST", f"v1/{collection}", json=given))

    def _stored(self, source: Source, on_progress: OnProgress) -> str:
        if isinstance(source, CubeRecord) or (isinstance(source, str) and not _is_file(source)):
            return id_of(source)
        return self.upload(source, on_progress=on_progress).id


def _is_file(source: Source) -> bool:
    return isinstance(source, os.PathLike) or (isinstance(source, str) and not is_id(source))
