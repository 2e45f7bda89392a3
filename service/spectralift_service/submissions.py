"""From a request to a queued job. What the request alone shows to be wrong is refused here."""

import logging

from spectralift.errors import LimitExceeded
from spectralift.learning.request import check_training
from spectralift.models import Model
from spectralift.reconstruction.options import OTHER_CUBES
from spectralift.reconstruction.request import check_request
from spectralift.serving import logs
from spectralift.store.jobs import StoredJob
from spectralift.store.records import CubeRecord, DictionaryRecord, new_id
from spectralift.store.stores import Stores
from spectralift.store.work import Output, ReconstructionWork, TrainingWork
from spectralift_service.built_in import stored_pair
from spectralift_service.filenames import without_suffix
from spectralift_service.schemas import ReconstructionRequest, TrainingRequest
from spectralift_service.tasks import Task
from spectralift_service.webhooks import check_webhook

log = logging.getLogger(__name__)


class Submit(Task[StoredJob]):
    owner: str
    id: str
    request: ReconstructionRequest | TrainingRequest

    @property
    def is_light(self) -> bool:
        """Whether the API may run it. Map coordinates and derived values take the pool's libraries."""
        return not any(getattr(self.request, name, None) for name in ("crs", "derive", "pairs", *OTHER_CUBES))

    def run(self, stores: Stores) -> StoredJob:
        if isinstance(self.request, TrainingRequest):
            return _training(stores, self.owner, self.id, self.request)
        return _reconstruction(stores, self.owner, self.id, self.request)


def _training(stores: Stores, owner: str, id: str, request: TrainingRequest) -> StoredJob:
    high = request.cubes or tuple(pair.high for pair in request.pairs or ())
    low = tuple(pair.low for pair in request.pairs or ())
    cubes = {cube: stores.cubes.get(owner, cube) for cube in (*high, *low)}
    given = request.params or {}
    params = check_training(
        [cubes[cube] for cube in high],
        [cubes[cube] for cube in low] or None,
        request.sensor,
        request.method,
        given,
    )
    _require_at_most("atoms", params.atoms, stores.settings.max_atoms)
    _require_at_most("iterations", params.iterations, stores.settings.max_iterations)
    work = TrainingWork(
        id=new_id(),
        name=request.name,
        high=high,
        low=low,
        sensor=request.sensor,
        method=request.method,
        params=given,
    )
    # A response table can be megabytes, and the record is rewritten at each step of progress.
    asked = request.model_dump(mode="json", exclude_none=True, exclude={"sensor": {"csv"}})
    names = _names(*cubes.values()) | ({work.id: request.name} if request.name else {})
    size = 4 * params.atoms * max((cube.shape[2] for cube in cubes.values()), default=0)
    job = StoredJob(
        id=id, owner=owner, kind="training", request=asked, needs=tuple(cubes), names=names, size=size
    )
    return _submit(stores, job, "train", work, request.webhook)


def _reconstruction(stores: Stores, owner: str, id: str, request: ReconstructionRequest) -> StoredJob:
    cube = stores.cubes.get(owner, request.cube)
    pair = stored_pair(stores, owner, request.dictionary) if request.dictionary else None
    others = {
        name: stores.cubes.get(owner, named) for name in OTHER_CUBES if (named := getattr(request, name))
    }
    infos = {name: other.info for name, other in others.items()}
    checked = check_request(cube.info, pair, request.method, request.params or {}, request, **infos)
    _require_at_most("iterations", checked.params.get("iterations", 0), stores.settings.max_iterations)
    work = ReconstructionWork(
        cube=cube.id,
        dictionary=pair.id if pair else None,
        others={name: other.id for name, other in others.items()},
        request=checked,
        outputs={
            name: Output(id=new_id(), filename=_named_after(cube.filename, name)) for name in checked.outputs
        },
    )
    pixels, limits = len(checked.window[0]) * len(checked.window[1]), stores.settings
    small = (
        4 * pixels * checked.whole.shape[2] <= limits.small_job_bytes
        and pixels * checked.parsed.work(len(checked.bands), pair.atoms if pair else checked.whole.shape[2])
        <= limits.small_job_work
    )
    job = StoredJob(
        id=id,
        owner=owner,
        kind="reconstruction",
        request=request.model_dump(mode="json", exclude_none=True)
        | ({"dictionary": pair.id} if pair else {}),
        needs=tuple(record.id for record in (cube, pair, *others.values()) if record),
        names=_names(cube, pair, *others.values()),
        outputs=tuple(output.id for output in work.outputs.values()),
        size=work.size,
    )
    return _submit(stores, job, "whole" if small else "plan", work, request.webhook)


def _names(*records: CubeRecord | DictionaryRecord | None) -> dict[str, str]:
    return {record.id: record.title for record in records if record and record.title}


def _named_after(filename: str | None, output: str) -> str | None:
    label = "result" if output == "cube" else output.replace("_", "-")
    return filename and f"{without_suffix(filename)}-{label}"


def _require_at_most(name: str, value: int, limit: int) -> None:
    if value > limit:
        raise LimitExceeded(
            f"{name} is {value}, and this service's limit is {limit}. Set a lower one in params."
        )


def _submit(stores: Stores, job: StoredJob, step: str, work: Model, webhook: str | None) -> StoredJob:
    shown = job.request | ({"webhook": check_webhook(stores, webhook)} if webhook else {})
    job = stores.quotas.admit(
        job.replace(request=shown, request_id=logs.request_id.get()), step, work, webhook
    )
    log.info("job accepted", extra={"fields": {"job_id": job.id, "kind": job.kind}})
    return job
