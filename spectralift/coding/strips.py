"""The second step of a reconstruction: compute strips, each on its own, and sum up their reports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectralift.coding.auto import run_auto
from spectralift.coding.coder import Coder
from spectralift.coding.linear import run_linear
from spectralift.coding.options import OutputName
from spectralift.coding.plan import Plan
from spectralift.coding.report import Report, StripReport
from spectralift.coding.request import Request
from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.evaluation import evaluate_part
from spectralift.cubes.metrics import Metrics
from spectralift.cubes.rasters import Array, as_slice
from spectralift.errors import InvalidInput
from spectralift.kernels.threads import one_blas_thread
from spectralift.methods import CODERS
from spectralift.pair import Pair


class Strip(NamedTuple):
    top: int
    """The outputs' row at which it starts."""
    outputs: dict[OutputName, Array]
    """Its part of each of the request's outputs, (rows, columns, bands)."""
    report: StripReport


@one_blas_thread()
def run_strip(cube: Cube, pair: Pair, plan: Plan, index: int, out: Floats | None = None) -> Strip:
    """Compute all outputs of one of the plan's strips. The result is written into `out`, if that is given."""
    request, grid = plan.request, plan.request.parsed.grid
    cube = plan.correction.applied(cube, request.bands) if plan.correction else cube
    rows, columns = range(*plan.strips[index]), request.window[1]
    # A window may cut through blocks, which are coded whole.
    computed = range(rows.start - rows.start % grid, min(rows.stop + -rows.stop % grid, cube.shape[0]))
    shape = (len(computed), cube.shape[1], pair.record.high.bands)
    direct = out is not None and out.shape == shape and request.kept_bands is None
    spectra = out if out is not None and direct else np.empty(shape, np.float32)
    made = _compute(cube, pair, plan, computed, spectra)
    inside = slice(rows.start - computed.start, rows.stop - computed.start), as_slice(columns)
    made = {name: values[inside] for name, values in made.items()}
    empty = not any(np.isfinite(row).any() for row in made["cube"])
    if request.kept_bands:
        made["cube"] = made["cube"].take(request.kept_bands, axis=2)
    if out is not None and not direct:
        out[:] = made["cube"]
    return Strip(rows.start - request.corner[0], made, StripReport(empty=empty))


def summarise(plan: Plan, reports: Sequence[StripReport]) -> Report:
    """Raises `InvalidInput` if these are the reports of all strips, and none has a valid pixel."""
    decisions = (*plan.request.decisions, *plan.decisions)
    if len(reports) == len(plan.strips) and all(report.empty for report in reports):
        part = "window" if plan.request.options.window else "cube"
        raise InvalidInput(
            " ".join([f"Every pixel of the {part} is no-data or masked, so there is no result.", *decisions]),
            "no_valid_pixel",
        )
    return Report(
        method=plan.method,
        used=plan.used,
        noise=plan.statistics.noise.tolist(),
        snr=plan.statistics.snr,
        unfamiliar=plan.unfamiliar,
        calibration=plan.correction and plan.correction.report,
        decisions=decisions,
    )


def score(request: Request, result: Cube, reference: Cube) -> Metrics:
    """The metrics of what is delivered: the window and the chosen bands."""
    peak = request.options.peak
    return evaluate_part(result, request.whole, reference, peak, request.corner, request.kept_bands)


def _compute(cube: Cube, pair: Pair, plan: Plan, rows: range, out: Floats) -> dict[OutputName, Array]:
    """The outputs for rows that start and end on the method's grid. `out` gets the spectra."""
    request = plan.request
    errors = np.empty(out.shape[:2], np.float32) if request.options.expected_error else None
    made: dict[OutputName, Array] = {"cube": out}
    if request.method == "auto":
        run_auto(cube, pair, plan, rows, out, errors)
    else:
        if request.method == "linear":
            run_linear(cube, pair, plan, rows, out)
        else:
            made |= _run_coder(cube.values(as_slice(rows), bands=request.bands), pair, plan, out)
        if errors is not None:
            # The truth is expected around `auto`'s result, so another method adds its distance from that.
            best = np.empty_like(out)
            run_auto(cube, pair, plan, rows, best, errors)
            best -= out
            known = out.shape[2] - len(pair.record.high.missing)
            np.hypot(
                errors, np.sqrt(np.einsum("rcb,rcb->rc", best, best, dtype=np.float64) / known), out=errors
            )
    if missing := pair.record.high.missing:
        out[..., missing] = np.nan
    if errors is not None:
        made["expected_error"] = errors[..., None]
    return made


def _run_coder(values: Floats, pair: Pair, plan: Plan, out: Floats) -> dict[OutputName, Array]:
    """Fill `out`, and give the sparse codes if they were asked for."""
    coder: Coder = CODERS[plan.request.method].prepare(pair, plan.request.parsed, plan.noise)
    codes = coder(values, out, plan.request.options.codes)
    if plan.method == "auto" and not plan.noisy and pair.linear.response is not None:
        # A sparse code leaves a residual, but `auto` promises to give clean input back.
        with np.errstate(invalid="ignore"):
            out += (values - out @ pair.linear.response) @ pair.linear.matrix
    return {"indices": codes[0], "weights": codes[1]} if codes else {}
