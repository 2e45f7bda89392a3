"""A reconstruction's steps: plan, strips and commit. Each can run again after a crash."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

from spectralift.cubes.cube import Cube
from spectralift.pairs.pair import Pair
from spectralift.progress import Progress
from spectralift.reconstruction.inputs import Inputs
from spectralift.reconstruction.job import Job
from spectralift.reconstruction.plan import Plan, make_plan
from spectralift.reconstruction.report import StripReport
from spectralift.reconstruction.trust import make_report, require_a_pixel
from spectralift.store.cubes import StoredCube
from spectralift.store.jobs import StoredJob
from spectralift.store.queue import Task
from spectralift.store.records import ReconstructionResult
from spectralift.store.registry import Registry
from spectralift.store.stores import Stores
from spectralift.store.work import ReconstructionWork


@lru_cache(4)
def _load_pair(registry: Registry, id: str) -> Pair:
    return registry.load(id)


class Steps:
    def __init__(self, stores: Stores, job: StoredJob) -> None:
        self._cubes, self._registry, self._jobs, self._job = stores.cubes, stores.registry, stores.jobs, job
        self._quotas = stores.quotas
        self._work = ReconstructionWork.model_validate_json(*self._jobs.notes(job.id, ["work"]))

    def run(self, step: str) -> bool:
        """Run a step, and tell whether it published the result.

        `whole` takes a small cube through all steps. A large one gets a task for each.
        """
        jobs, id = self._jobs, self._job.id
        if step == "whole":
            job, reports = self._plan(), list[StripReport]()
            for index in range(count := len(job.plan.strips)):
                reports.append(self._strip(job, index))
                jobs.report(id, Progress(stage="strips", done=len(reports), total=count))
            return self._commit(job, reports)
        if step == "plan":
            plan = self._plan().plan
            jobs.fan_out(Task(id, step), plan, len(plan.strips))
        else:
            job = Job(self._inputs, Plan.model_validate_json(*jobs.notes(id, ["plan"])))
            if step == "commit":
                notes = jobs.notes(id, [str(number) for number in range(len(job.plan.strips))])
                return self._commit(job, [StripReport.model_validate_json(note) for note in notes])
            jobs.finish_strip(Task(id, step), self._strip(job, int(step)))
        return False

    @cached_property
    def _inputs(self) -> Inputs:
        work, id = self._work, self._work.dictionary
        others = {name: self._open(other) for name, other in work.others.items()}
        pair = _load_pair(self._registry, id) if id else None
        return Inputs(self._open(work.cube), pair, others, self._job.names.get(id or ""))

    def _open(self, id: str) -> Cube:
        return self._cubes.open(self._cubes.get(self._job.owner, id))

    def _plan(self) -> Job:
        work = self._work
        job = Job(self._inputs, make_plan(self._inputs, work.request))
        self._quotas.promise(self._job, work.stored_bytes({name: job.depth(name) for name in job.forms}))
        for output in work.outputs.values():
            self._cubes.begin(self._job.owner, output.id, self._job.id)
        return job

    def _strip(self, job: Job, index: int) -> StripReport:
        strip, top = job.strip(index), job.plan.strips[index][0] - job.plan.request.corner[0]
        for name, output in self._work.outputs.items():
            put = self._cubes.put_coefficients if name in job.forms else self._cubes.put_strip
            put(output.id, top, strip.outputs[name])
        return strip.report

    def _commit(self, job: Job, reports: Sequence[StripReport]) -> bool:
        plan, id, owner = job.plan, self._job.id, self._job.owner
        require_a_pixel(plan, reports)
        tops = tuple(top - plan.request.corner[0] for top, _ in plan.strips)
        records = {
            name: StoredCube(**dict(job.info(name)), **dict(output), owner=owner, job=id, tops=tops)
            for name, output in self._work.outputs.items()
        }
        for name, form in job.forms.items():
            records[name] = self._cubes.put_factors(records[name], *form)
        report = make_report(job, self._cubes.open(records["cube"]))
        if not self._jobs.begin_publishing(id):
            return False
        ids = {name: self._cubes.commit(record).id for name, record in records.items()}
        self._jobs.succeed(id, ReconstructionResult.model_validate(dict(report) | ids))
        return True
