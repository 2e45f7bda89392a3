"""Probes and metrics."""

import asyncio
from collections.abc import Iterator
from itertools import accumulate
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from redis import RedisError

from spectralift.store.errors import StorageFull, Unavailable
from spectralift.store.jobs import BUCKETS, Jobs
from spectralift.store.records import Kind
from spectralift.store.stores import Stores
from spectralift_service.context import BEARER, Context
from spectralift_service.problems import Forbidden, Unauthorised, documented
from spectralift_service.schemas import Health

router = APIRouter(tags=["operations"], responses=documented(Forbidden))
_PROBE_SECONDS = 3


@router.get("/healthz")
async def check_health() -> Health:
    """The API process is alive."""
    return Health(status="alive")


@router.get("/readyz", responses=documented(Unavailable))
async def check_readiness(context: Context) -> Health:
    """The queue answers, the store takes writes, and warm workers take both small and large tasks."""
    try:
        await asyncio.wait_for(asyncio.to_thread(_probe, context.stores), _PROBE_SECONDS)
    except TimeoutError:
        raise Unavailable(f"The queue or the store took over {_PROBE_SECONDS} s to answer.") from None
    except StorageFull as error:
        raise Unavailable("The store's disk is full.", error.code) from None
    return Health(status="ready")


def _probe(stores: Stores) -> None:
    stores.check_queue_server()
    lacking = [role for role, count in stores.jobs.queue.live_workers().items() if not count]
    if len(lacking) > 1:
        raise Unavailable(
            "No worker is ready. The first start on a machine compiles the kernels.", "no_worker"
        )
    if lacking:
        raise Unavailable(f"No worker's process for {lacking[0]} tasks shows signs of life.", "no_worker")
    stores.objects.check()


@router.get(
    "/metrics",
    response_class=Response,
    dependencies=[BEARER],
    responses={200: {"content": {"text/plain": {}}}} | documented(Unauthorised),
)
def get_metrics(request: Request) -> Response:
    """For Prometheus. Figures about jobs cover the whole deployment, and the rest this process."""
    return Response(generate_latest(request.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class JobCollector(Collector):
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def collect(self) -> list[Metric]:
        try:
            found = list(self._read())
        except RedisError:
            found = []
        return [
            GaugeMetricFamily("spectralift_queue_up", "Whether the queue server answers.", bool(found)),
            *found,
        ]

    def _read(self) -> Iterator[Metric]:
        active, counts = self._jobs.active(), self._jobs.statistics()
        workers = min(self._jobs.queue.live_workers().values())
        yield GaugeMetricFamily(
            "spectralift_workers", "Warm workers that take both small and large tasks.", workers
        )
        yield GaugeMetricFamily("spectralift_jobs_active", "Jobs that are waiting or running.", len(active))
        depth = GaugeMetricFamily("spectralift_queue_depth", "Tasks that wait for a worker.", labels=["lane"])
        for lane, tasks in self._jobs.queue.waiting().items():
            depth.add_metric([lane], sum(task.job in active for task in tasks))
        yield depth
        yield CounterMetricFamily(
            "spectralift_retries", "Tasks started again after a crash.", counts.get("retries", 0)
        )
        ended = CounterMetricFamily("spectralift_jobs", "Jobs that have ended.", labels=["kind", "state"])
        for kind in get_args(Kind):
            for state in ("succeeded", "failed", "cancelled"):
                ended.add_metric([kind, state], counts.get(f"ended:{kind}:{state}", 0))
        yield ended
        for phase in ("queued", "running"):
            times = HistogramMetricFamily(
                f"spectralift_job_{phase}_seconds", f"Time {phase}.", labels=["kind"]
            )
            for kind in get_args(Kind):
                totals = accumulate(counts.get(f"{phase}:{kind}:{bound}", 0) for bound in BUCKETS)
                buckets = list(zip(map(floatToGoString, BUCKETS), totals, strict=True))
                times.add_metric([kind], buckets, counts.get(f"{phase}:{kind}:sum", 0))
            yield times
