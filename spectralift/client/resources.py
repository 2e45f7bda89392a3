"""One method for each call of the API."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar, overload
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectralift.analysis.regions import Statistics, StatisticsOptions
from spectralift.client.factors import open_factored
from spectralift.client.streams import Body, read_array, save_file
from spectralift.client.transport import ServiceError, Transport
from spectralift.cubes.cube import Cube, as_cube
from spectralift.cubes.options import Area, ExportOptions, ReadOptions
from spectralift.derived.request import Derive
from spectralift.errors import InvalidInput
from spectralift.examples import Starter
from spectralift.files import format_of, read, write
from spectralift.files.paths import is_envi_pair, packed, prepare_targets
from spectralift.models import Model
from spectralift.pairs.pair import Pair
from spectralift.progress import OnProgress, ignore_progress
from spectralift.sensors.sensor import Sensor
from spectralift.staging import staged
from spectralift.store.records import CubeRecord, DictionaryRecord, Identity, JobRecord, Record

DEFAULT_URL = "http://127.0.0.1:8000"
FilePath = str | os.PathLike[str]
AnySensor = Sensor | Mapping[str, Any] | str
R = TypeVar("R", bound=Record)
_COLLECTIONS: dict[type[Record], str] = {
    CubeRecord: "cubes",
    DictionaryRecord: "dictionaries",
    JobRecord: "jobs",
}


class Resources:
    def __init__(self, url: str | None = None, key: str | None = None, *, retries: int = 5) -> None:
        """`url` and `key` default to SPECTRALIFT_URL and SPECTRALIFT_API_KEY.

        A call that may work later is tried `retries` more times.
        """
        url = url or os.environ.get("SPECTRALIFT_URL") or DEFAULT_URL
        self._transport = Transport(url, key or os.environ.get("SPECTRALIFT_API_KEY"), retries)

    def close(self) -> None:
        self._transport.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def upload(
        self,
        source: FilePath | Cube | ArrayLike,
        *,
        header: FilePath | None = None,
        mask: FilePath | None = None,
        filename: str | None = None,
        on_progress: OnProgress = ignore_progress,
        **options: Any,
    ) -> CubeRecord:
        """Store a file, a product's folder, a `Cube`, an array, or the file at an address.

        `options` are `ReadOptions`, and the `window` or `bounds` to keep.
        """
        area = {name: options.pop(name) for name in Area.model_fields if name in options}
        query = _query(ReadOptions.parse(options)) | _query(Area.parse(area))
        if isinstance(source, str) and re.match("(https?|s3)://", source):
            return self._post_cube(query, filename, {"json": {"url": source, "header": header, "mask": mask}})
        with ExitStack() as stack:
            if isinstance(source, str | os.PathLike):
                path = body = Path(source)
                if header is None:
                    body, header = packed(path, Path(stack.enter_context(TemporaryDirectory())))
                filename = filename or (body if header else path).absolute().name
            elif (cube := as_cube(source)).mask is None and _is_bare(cube) and mask is None:
                return self._post_cube(query, filename, Body(cube, on_progress).request())
            else:
                # An npy file has no place for wavelengths or a map position.
                write(cube, body := Path(stack.enter_context(TemporaryDirectory()), "cube.h5"))
            if header is None and mask is None:
                return self._post_cube(query, filename, Body(body, on_progress).request())
            parts = {"file": body, "header": header, "mask": mask}
            files = {name: stack.enter_context(Path(path).open("rb")) for name, path in parts.items() if path}
            return self._post_cube(query, filename, {"files": files})

    @overload
    def download(
        self, cube: CubeRecord | str, output: None = None, *, on_progress: OnProgress = ..., **options: Any
    ) -> NDArray[Any]: ...

    @overload
    def download(self, cube: CubeRecord | str, output: FilePath, **options: Any) -> Path: ...

    def download(
        self,
        cube: CubeRecord | str,
        output: FilePath | None = None,
        *,
        format: str | None = None,
        derive: Mapping[str, Any] | None = None,
        overwrite: bool = False,
        on_progress: OnProgress = ignore_progress,
        **options: Any,
    ) -> NDArray[Any] | Path:
        """A cube's stored values as an array, or in the file `output`. `options` are `ExportOptions`."""
        path, query = f"{_path(CubeRecord, cube)}/data", _query(ExportOptions.parse(options))
        if derive:
            query["derive"] = Derive.parse(derive).model_dump_json(exclude_none=True)
        if output is None:
            return self._transport.call("GET", path, lambda got: read_array(got, on_progress), params=query)
        target = Path(output)
        prepare_targets([target], overwrite)
        query["format"] = format or format_of(target)
        if not derive and (factored := open_factored(self._transport, _path(CubeRecord, cube), on_progress)):
            try:
                write(factored, target, query["format"], **options)
            except InvalidInput as error:
                # The service would have refused these options in the same words.
                raise ServiceError(error.detail, error.code, 422) from None
            return target
        with staged(target) as file:
            self._transport.call("GET", path, lambda got: save_file(got, file, on_progress), params=query)
            if query["format"] in ("envi", "sli") and is_envi_pair(target):
                zipped = file.rename(file.with_name(".zipped"))
                write(read(zipped), file)
                zipped.unlink()
        return target

    def statistics(
        self, cube: CubeRecord | str, *, labels: CubeRecord | str | None = None, **options: Any
    ) -> Statistics:
        """The mean and spread of a stored cube's spectra, by region. `options` are `StatisticsOptions`."""
        body = StatisticsOptions.parse(options).model_dump(mode="json") | {"labels": labels and id_of(labels)}
        return Statistics.model_validate(
            self._transport.json("POST", f"{_path(CubeRecord, cube)}/statistics", json=body)
        )

    def simulate(
        self, cube: CubeRecord | str, sensor: AnySensor, snr: float | None = None, seed: int = 0
    ) -> CubeRecord:
        """Store what a sensor would see of a stored hyperspectral cube, with noise at `snr` dB."""
        path = f"{_path(CubeRecord, cube)}/simulate"
        return CubeRecord.model_validate(
            self._transport.json(
                "POST", path, json={"sensor": sensor_fields(sensor), "snr": snr, "seed": seed}
            )
        )

    def me(self) -> Identity:
        """The key's owner, with how much of the queue and the store they use and may use."""
        return Identity.model_validate(self._transport.json("GET", "v1/me"))

    def webhook_secret(self) -> str:
        """The key that signs the webhook calls for this owner's jobs."""
        return self._transport.json("GET", "v1/webhook-secret")["secret"]

    def starter(self) -> Starter:
        """Have the service store an example photo and, if it lacks the starter pair, build it."""
        return Starter.model_validate(self._transport.json("POST", "v1/starter"))

    def import_dictionary(self, pair: Pair | FilePath, name: str | None = None) -> DictionaryRecord:
        packed = BytesIO()
        (pair if isinstance(pair, Pair) else Pair.load(pair)).save(packed)
        query = {"name": name} if name else {}
        made = self._transport.json("POST", "v1/dictionaries", params=query, content=packed.getvalue())
        return DictionaryRecord.model_validate(made)

    def export_dictionary(self, dictionary: DictionaryRecord | str) -> Pair:
        path = f"{_path(DictionaryRecord, dictionary)}/data"
        return self._transport.call("GET", path, lambda response: Pair.load(BytesIO(response.read())))

    def cube(self, id: str) -> CubeRecord:
        return self._one(CubeRecord, id)

    def dictionary(self, reference: str) -> DictionaryRecord:
        """By id, name or `name@version`."""
        return self._one(DictionaryRecord, reference)

    def job(self, job: JobRecord | str, wait: float = 0) -> JobRecord:
        """The job as it is now, or as soon as it ends within `wait` seconds."""
        return self._one(JobRecord, job, wait=wait)

    def cubes(
        self, search: str = "", *, origin: str | None = None, kind: str | None = None
    ) -> Iterator[CubeRecord]:
        """Those named with every word of `search`. `origin` is uploaded or made, `kind` image or table."""
        return self._all(CubeRecord, {"search": search, "origin": origin, "kind": kind})

    def dictionaries(self, search: str = "", *, origin: str | None = None) -> Iterator[DictionaryRecord]:
        return self._all(DictionaryRecord, {"search": search, "origin": origin})

    def jobs(
        self, search: str = "", *, kind: str | None = None, state: str | None = None
    ) -> Iterator[JobRecord]:
        """`search` looks at the names of a job's cubes and pair. `state` may list several, with commas."""
        return self._all(JobRecord, {"search": search, "kind": kind, "state": state})

    def cancel(self, job: JobRecord | str) -> JobRecord:
        return JobRecord.model_validate(self._transport.json("POST", f"{_path(JobRecord, job)}/cancel"))

    def delete(self, record: CubeRecord | DictionaryRecord | JobRecord) -> None:
        self._transport.call("DELETE", _path(type(record), record), lambda _: None)

    def _post_cube(self, query: dict[str, str], filename: str | None, body: dict[str, Any]) -> CubeRecord:
        query = query | ({"filename": filename} if filename else {})
        return CubeRecord.model_validate(self._transport.json("POST", "v1/cubes", params=query, **body))

    def _one(self, kind: type[R], which: R | str, **query: Any) -> R:
        return kind.model_validate(self._transport.json("GET", _path(kind, which), params=query))

    def _all(self, kind: type[R], filters: Mapping[str, str | None]) -> Iterator[R]:
        """Newest first. Pages are fetched as they are reached."""
        query = {name: value for name, value in filters.items() if value}
        while True:
            page = self._transport.json("GET", f"v1/{_COLLECTIONS[kind]}", params=query)
            yield from map(kind.model_validate, page["items"])
            if not page["next"]:
                return
            query["cursor"] = page["next"]


def id_of(record: Record | str) -> str:
    return record.id if isinstance(record, Record) else record


def sensor_fields(sensor: AnySensor) -> dict[str, Any]:
    parsed = Sensor.parse(sensor)
    return parsed.model_dump(mode="json", exclude_none=True)


def _path(kind: type[Record], which: Record | str) -> str:
    # Dots are escaped too, or a name such as `..` would move up the path.
    return f"v1/{_COLLECTIONS[kind]}/{quote(id_of(which) or ' ', safe='').replace('.', '%2E')}"


def _query(options: Model) -> dict[str, str]:
    given = options.model_dump(exclude_none=True)
    return {name: ",".join(map(str, np.ravel(np.array(value, object)))) for name, value in given.items()}


def _is_bare(cube: Cube) -> bool:
    return cube.info.model_dump(exclude_defaults=True).keys() == {"shape", "dtype"}
