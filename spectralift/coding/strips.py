"""The second step of a reconstruction: compute strips, each on its own, and sum up their reports."""

from collections.abc import Iterable
from functools import reduce
from operator import add

import numpy as np

from spectralift.coding import linear
from spectralift.coding.auto import run_auto
from spectralift.coding.codes import sparse_coder
from spectralift.coding.dark import add_dark, without_dark
from spectralift.coding.plan import Plan
from spectralift.coding.report import Report, StripReport
from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.metrics import ErrorSums
from spectralift.kernels.threads import one_blas_thread
from spectralift.pair import Pair


@one_blas_thread()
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
        run_auto(cube, pair, plan, range(*rows), out, errors)
    else:
        _run_coder(cube.values(window, bands=request.bands), pair, plan, out)
        if errors is not None:
            # The truth is expected around `auto`'s result, so another method adds its distance from that.
            best = np.empty_like(out)
            run_auto(cube, pair, plan, range(*rows), best, errors)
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
    sums = [report.sums for report in reports if report.sums]
    return Report(
        method=plan.method,
        used=plan.used,
        noise=plan.statistics.noise.tolist(),
        snr=plan.statistics.snr,
        unfamiliar=plan.unfamiliar,
        metrics=reduce(add, sums).metrics() if sums else None,
    )


def _run_coder(values: Floats, pair: Pair, plan: Plan, out: Floats) -> None:
    if plan.request.method == "linear":
        linear.prepare(pair, plan.statistics, plan.noisy)(without_dark(values, pair, plan.dark), out)
        add_dark(out, values, pair, plan.dark)
        return
    sparse_coder(pair, plan)(values, out)
    if plan.method == "auto" and not plan.noisy and "response" in pair.arrays:
        # A sparse code leaves a residual, but `auto` promises to give clean input back.
        with np.errstate(invalid="ignore"):
            out += (values - out @ pair.arrays["response"]) @ pair.arrays["linear"]
