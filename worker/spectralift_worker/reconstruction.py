"""A reconstruction's steps: plan, strips and commit. Each can run again after a crash."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectralift.coding.codes import strip_codes
from spectralift.coding.plan import Plan, make_plan
from spectralift.coding.report import StripReport
from spectralift.coding.strips import run_strip, summarise
from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.metrics import ErrorSums
from spectralift.pair import Pair
from spectralift.progress import Progress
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
        self._work = ReconstructionWork.model_validate_json(*self._jobs.notes(job.id, ["work"]))

    def run(self, step: str) -> None:
        """`whole` takes a small cube through all steps. A large one gets a task for each."""
        jobs, id = self._jobs, self._job.id
        if step == "whole":
            plan, reports = self._plan(), list[StripReport]()
            for rows in plan.strips:
                reports.append(self._strip(plan, rows))
                jobs.report(id, Progress(stage="strips", done=len(reports), total=len(plan.strips)))
            self._commit(plan, reports)
        elif step == "plan":
            plan = self._plan()
            jobs.fan_out(Task(id, step), plan, len(plan.strips))
        else:
            plan = Plan.model_validate_json(*jobs.notes(id, ["plan"]))
            if step == "commit":
                notes = jobs.notes(id, [str(number) for number in range(len(plan.strips))])
                self._commit(plan, [StripReport.model_validate_json(note) for note in notes])
            else:
                jobs.finish_strip(Task(id, step), self._strip(plan, plan.strips[int(step)]))

    @cached_property
    def _pair(self) -> Pair:
        return _load_pair(self._registry, self._work.dictionary)

    @cached_property
    def _input(self) -> Cube:
        return self._open(self._work.cube)

    @cached_property
    def _reference(self) -> Cube | None:
        return self._open(self._work.reference) if self._work.reference else None

    def _open(self, id: str) -> Cube:
        return self._cubes.open(self._cubes.get(self._job.owner, id))

    def _plan(self) -> Plan:
        """Plan on the whole cube and its block grid, so that a window equals that part of the whole."""
        work = self._work
        plan = make_plan(self._input, self._pair, work.request, self._reference)
        self._cubes.objects.require_room(work.size)
        for output in work.outputs.values():
            self._cubes.begin(self._job.owner, output.id, self._job.id)
        rows, grid = work.window[0], plan.request.parsed.grid
        first, last = rows.start // grid * grid, -(-rows.stop // grid) * grid
        clipped = [(max(top, first), min(bottom, last)) for top, bottom in plan.strips]
        return plan.replace(strips=[(top, bottom) for top, bottom in clipped if top < bottom])

    def _strip(self, plan: Plan, rows: tuple[int, int]) -> StripReport:
        work = self._work
        (wanted, columns), (top, bottom) = work.window, rows
        first, last = max(top, wanted.start), min(bottom, wanted.stop)
        kept = slice(first - top, last - top), columns
        out = np.empty((bottom - top, *work.request.result.shape[1:]), np.float32)
        errors = np.empty(out.shape[:2], np.float32) if "expected_error" in work.outputs else None
        report = run_strip(self._input, self._pair, plan, rows, out, errors=errors)
        result = out[kept] if work.bands is None else out[kept].take(work.bands, axis=2)
        made: dict[str, NDArray[Any]] = {"cube": result}
        if errors is not None:
            made["expected_error"] = errors[kept][..., None]
        if "indices" in work.outputs:
            indices, weights = strip_codes(self._input, self._pair, plan, rows)
            made |= {"indices": indices[kept], "weights": weights[kept]}
        for name, output in work.outputs.items():
            self._cubes.put_strip(output.id, first - wanted.start, made[name])
        return report.replace(sums=self._compare(result, slice(first, last), columns))

    def _compare(self, result: Floats, rows: slice, columns: slice) -> ErrorSums | None:
        """Score what is delivered: the window and the chosen bands."""
        bands = self._work.request.reference_bands
        if not (self._reference and bands):
            return None
        chosen = [bands[band] for band in self._work.bands or range(len(bands))]
        return ErrorSums.of(result, self._reference.values(rows, columns, chosen))

    def _commit(self, plan: Plan, reports: Sequence[StripReport]) -> None:
        job, outputs = self._job, self._work.outputs
        ids = {name: output.id for name, output in outputs.items()}
        result = ReconstructionResult.model_validate(dict(summarise(plan, reports)) | ids)
        if not self._jobs.begin_publishing(job.id):
            return
        tops = tuple(max(0, top - self._work.corner[0]) for top, _ in plan.strips)
        for output in outputs.values():
            self._cubes.commit(
                StoredCube(
                    **dict(output.info),
                    id=output.id,
                    filename=output.filename,
                    owner=job.owner,
                    job=job.id,
                    tops=tops,
                )
            )
        self._jobs.succeed(job.id, result)
