"""A reconstruction's steps: plan, strips and commit. Each can run again after a crash."""

import json
from collections.abc import Sequence
from functools import cached_property, lru_cache

from spectralift.cubes.cube import Cube
from spectralift.pairs.pair import Pair
from spectralift.progress import Progress
from spectralift.reconstruction.plan import Plan, make_plan
from spectralift.reconstruction.report import StripReport
from spectralift.reconstruction.strips import expansion, run_strip, score, summarise
from spectralift.reconstruction.trust import with_expected_error
from spectralift.store.cubes import StoredCube
from spectralift.store.jobs import StoredJob
from spectralift.store.queue import Task
from spectralift.store.records import ReconstructionResult
from spectralift.store.registry import Registry
from spectralift.store.stores import Stores
from spectralift.store.work import ReconstructionWork
from spectralift.survey.bands import as_seen


@lru_cache(4)
def _load_pair(registry: Registry, id: str) -> Pair:
    return registry.load(id)


class Steps:
    def __init__(self, stores: Stores, job: StoredJob) -> None:
        self._cubes, self._registry, self._jobs, self._job = stores.cubes, stores.registry, stores.jobs, job
        self._work = ReconstructionWork.model_validate_json(*self._jobs.notes(job.id, ["work"]))

    def run(self, step: str) -> None:
        """`whole` takes a small cube through all steps. A large one gets a task for each."""
        jobs, id = self._jobs, self._job.id
        if step == "whole":
            plan, reports = self._plan(), list[StripReport]()
            for index in range(len(plan.strips)):
                reports.append(self._strip(plan, index))
                jobs.report(id, Progress(stage="strips", done=len(reports), total=len(plan.strips)))
            self._commit(plan, reports)
        elif step == "plan":
            plan = self._plan()
            jobs.fan_out(Task(id, step), plan, len(plan.strips))
        else:
            plan = self._stored_plan()
            if step == "commit":
                notes = jobs.notes(id, [str(number) for number in range(len(plan.strips))])
                self._commit(plan, [StripReport.model_validate_json(note) for note in notes])
            else:
                jobs.finish_strip(Task(id, step), self._strip(plan, int(step)))

    @cached_property
    def _pair(self) -> Pair:
        return _load_pair(self._registry, self._work.dictionary).on_bands(self._work.request.pair_bands)

    @cached_property
    def _input(self) -> Cube:
        return as_seen(self._open(self._work.cube), self._pair, self._work.request.options.match)

    def _open(self, id: str) -> Cube:
        return self._cubes.open(self._cubes.get(self._job.owner, id))

    def _plan(self) -> Plan:
        work = self._work
        plan = make_plan(self._input, self._pair, work.request)
        self._cubes.objects.require_room(work.stored_bytes(plan.depth if plan.basis else None))
        for output in work.outputs.values():
            self._cubes.begin(self._job.owner, output.id, self._job.id)
        return plan

    def _stored_plan(self) -> Plan:
        stored, request = json.loads(*self._jobs.notes(self._job.id, ["plan"])), self._work.request
        if "basis" in stored:
            return Plan.model_validate(stored)
        # Release 0.1 began this job. Its strips hold spectra, and reach past the window to the block grid.
        rows = request.window[0]
        strips = [(max(top, rows.start), min(bottom, rows.stop)) for top, bottom in stored["strips"]]
        return make_plan(self._input, self._pair, request, factored=False).replace(strips=strips)

    def _strip(self, plan: Plan, index: int) -> StripReport:
        strip = run_strip(self._input, self._pair, plan, index)
        for name, output in self._work.outputs.items():
            put = self._cubes.put_coefficients if name == "cube" and plan.basis else self._cubes.put_strip
            put(output.id, strip.top, strip.outputs[name])
        return strip.report

    def _commit(self, plan: Plan, reports: Sequence[StripReport]) -> None:
        job, work = self._job, self._work
        tops = tuple(top - plan.request.corner[0] for top, _ in plan.strips)
        records = {
            name: StoredCube(**dict(info), **dict(work.outputs[name]), owner=job.owner, job=job.id, tops=tops)
            for name, info in plan.request.outputs.items()
        }
        report = with_expected_error(summarise(plan, reports), self._input, self._pair, plan)
        if plan.basis:
            basis = expansion(self._pair, plan)
            records["cube"] = self._cubes.put_factors(records["cube"], basis, plan.nonnegative)
        if work.reference:
            result = self._cubes.open(records["cube"])
            report = report.replace(metrics=score(plan.request, result, self._open(work.reference)))
        if not self._jobs.begin_publishing(job.id):
            return
        ids = {name: self._cubes.commit(record).id for name, record in records.items()}
        self._jobs.succeed(job.id, ReconstructionResult.model_validate(dict(report) | ids))
