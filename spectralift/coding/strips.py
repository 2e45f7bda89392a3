"""The second step of a reconstruction: compute strips, each on its own, and sum up their reports."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from spectralift.coding import auto, block, block_tv, linear, omp
from spectralift.coding.plan import Plan
from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.metrics import ErrorSums, Metrics
from spectralift.models import Model
from spectralift.pair import Pair

_SPARSE_CODERS: dict[str, Callable[..., Any]] = {
    "omp": omp.prepare,
    "block": block.prepare,
    "block-tv": block_tv.prepare,
}


class StripReport(Model):
    sums: ErrorSums | None = None


class Report(Model):
    method: str
    used: str
    """What the method did with this cube."""
    noise: tuple[float, ...]
    """The noise's standard deviation in each of the pair's few bands, in the input's physical units."""
    snr: float | None
    """The input's signal-to-noise ratio in dB; null if no noise was found."""
    unfamiliar: float
    """The share of the cube, from 0 to 1, that is unlike the training data."""
    metrics: Metrics | None = None


def run_strip(
    cube: Cube,
    pair: Pair,
    plan: Plan,
    rows: tuple[int, int],
    out: Floats,
    *,
    errors: Floats | None = None,
    reference: Cube | None = None,
) -> StripReport:
    """Fill `out`, (rows, columns, many bands), for rows that start and end on the method's grid.

    `errors`, (rows, columns), gets each pixel's expected root mean square error.
    """
    request, window, out = plan.request, slice(*rows), np.asarray(out)
    if request.method == "auto":
        _run_auto(cube, pair, plan, rows, out, errors)
    else:
        _coder(pair, plan)(cube.values(window, bands=request.bands), out)
        if errors is not None:
            # The truth is expected around `auto`'s result, so another method adds its distance from that.
            best = np.empty_like(out)
            _run_auto(cube, pair, plan, rows, best, errors)
            best -= out
            known = out.shape[2] - len(pair.record.high.missing)
            np.hypot(
                errors, np.sqrt(np.einsum("rcb,rcb->rc", best, best, dtype=np.float64) / known), out=errors
            )
    if missing := pair.record.high.missing:
        out[..., missing] = np.nan
    if reference is None:
        return StripReport()
    return StripReport(sums=ErrorSums.of(out, reference.values(window, bands=request.reference_bands)))


def summarise(plan: Plan, reports: Iterable[StripReport]) -> Report:
    method, statistics = plan.request.method, plan.statistics
    sums = [report.sums for report in reports if report.sums]
    return Report(
        method=method,
        used=plan.used,
        noise=statistics.noise.tolist(),
        snr=statistics.snr,
        unfamiliar=plan.unfamiliar,
        metrics=reduce(add, sums).metrics() if sums else None,
    )


def _coder(pair: Pair, plan: Plan) -> Callable[[Floats, Floats], None]:
    if plan.request.method == "linear":
        return linear.prepare(pair, plan.statistics, plan.noisy)
    return _SPARSE_CODERS[plan.request.method](pair, plan.request.parsed, plan.noise)


def _run_auto(
    cube: Cube, pair: Pair, plan: Plan, rows: tuple[int, int], out: Floats, errors: Floats | None
) -> None:
    margin = auto.margin(plan.noisy)
    first = max(0, rows[0] - margin)
    values = cube.values(slice(first, min(rows[1] + margin, cube.shape[0])), bands=plan.request.bands)
    auto.run(values, rows[0] - first, pair, plan.statistics, plan.noisy, out, errors)
