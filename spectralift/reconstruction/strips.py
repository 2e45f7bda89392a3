"""The second step of a reconstruction: compute strips, each on its own, and sum up their reports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectralift.analysis.evaluation import evaluate_part
from spectralift.analysis.metrics import Metrics
from spectralift.coders.auto import run_auto
from spectralift.coders.linear import run_linear
from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.factored import clamp
from spectralift.cubes.rasters import Array, as_slice
from spectralift.errors import InvalidInput
from spectralift.kernels.threads import one_blas_thread
from spectralift.methods import CODERS
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.factors import missing_bands, needs_spectra, spectra_matrix
from spectralift.reconstruction.options import OutputName
from spectralift.reconstruction.plan import Plan
from spectralift.reconstruction.report import Report, StripReport
from spectralift.reconstruction.request import Request
from spectralift.rounding import round_up

Outputs = dict[OutputName, Array]


class Strip(NamedTuple):
    top: int
    """The outputs' row at which it starts."""
    outputs: Outputs
    """Its part of each of the request's outputs. `cube` holds coefficients if the plan has a basis."""
    report: StripReport


@one_blas_thread()
def run_strip(cube: Cube, pair: Pair, plan: Plan, index: int, out: Floats | None = None) -> Strip:
    """Compute all outputs of one of the plan's strips. The result is written into `out`, if that is given."""
    request = plan.request
    cube = plan.correction.applied(cube, request.bands) if plan.correction else cube
    rows, columns = range(*plan.strips[index]), request.window[1]
    out = np.empty((len(rows), len(columns), plan.depth), np.float32) if out is None else out
    compute = _through_spectra if needs_spectra(request) else _directly
    made = compute(cube, pair, plan, rows, columns, out)
    made["cube"] = out
    empty = not any(np.isfinite(row).any() for row in out)
    if not plan.basis:
        if plan.nonnegative:
            clamp(out.reshape(len(rows), -1))
        if missing := missing_bands(pair, request):
            out[..., missing] = np.nan
    return Strip(rows.start - request.corner[0], made, StripReport(empty=empty))


def expansion(pair: Pair, plan: Plan) -> Floats:
    """The plan's basis as `Factored` takes it."""
    basis = np.array(plan.basis, np.float32)
    basis[:, missing_bands(pair, plan.request)] = np.nan
    return basis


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


def _directly(cube: Cube, pair: Pair, plan: Plan, rows: range, columns: range, out: Floats) -> Outputs:
    """Have `auto` or `linear` make just what the strip holds."""
    matrix = spectra_matrix(pair, plan.request)
    if plan.basis:
        matrix = (matrix @ np.array(plan.basis).T).astype(np.float32)
    if plan.request.method == "linear":
        run_linear(cube, pair, plan, rows, out, columns, matrix)
        return {}
    errors = np.empty(out.shape[:2], np.float32) if plan.request.options.expected_error else None
    run_auto(cube, pair, plan, rows, out, errors, columns, matrix)
    return {} if errors is None else {"expected_error": errors[..., None]}


def _through_spectra(cube: Cube, pair: Pair, plan: Plan, rows: range, columns: range, out: Floats) -> Outputs:
    """Compute all bands of whole blocks, and take from them what the strip holds."""
    request, grid = plan.request, plan.request.parsed.grid
    down, across = (
        range(span.start - span.start % grid, min(round_up(span.stop, grid), size))
        for span, size in zip((rows, columns), cube.shape, strict=False)
    )
    whole = (down, across) == (rows, columns) and not (request.kept_bands or plan.basis)
    spectra = out if whole else np.empty((len(down), len(across), pair.record.high.bands), np.float32)
    made: Outputs = {}
    if request.method == "linear":
        run_linear(cube, pair, plan, down, spectra, across)
    else:
        made = _run_coder(cube.values(as_slice(down), as_slice(across), request.bands), pair, plan, spectra)
    if request.options.expected_error:
        made["expected_error"] = _error_beside_auto(cube, pair, plan, down, across, spectra)[..., None]
    top, left = rows.start - down.start, columns.start - across.start
    inside = slice(top, top + len(rows)), slice(left, left + len(columns))
    if not whole:
        kept = spectra[inside].take(request.kept_bands, 2) if request.kept_bands else spectra[inside]
        out[:] = kept @ np.array(plan.basis, np.float32).T if plan.basis else kept
    return {name: values[inside] for name, values in made.items()}


def _error_beside_auto(
    cube: Cube, pair: Pair, plan: Plan, rows: range, columns: range, spectra: Floats
) -> Floats:
    """The truth is expected around `auto`'s result, so another method adds its distance from that."""
    best, errors = np.empty_like(spectra), np.empty(spectra.shape[:2], np.float32)
    run_auto(cube, pair, plan, rows, best, errors, columns)
    best -= spectra
    known = spectra.shape[2] - len(pair.record.high.missing)
    return np.hypot(
        errors, np.sqrt(np.einsum("rcb,rcb->rc", best, best, dtype=np.float64) / known), out=errors
    )


def _run_coder(values: Floats, pair: Pair, plan: Plan, out: Floats) -> Outputs:
    """Fill `out`, and give the sparse codes if they were asked for."""
    coder = CODERS[plan.request.method].prepare(pair, plan.request.parsed, plan.noise)
    # Pixels of zeros are fill. Masked, they are not smoothed with their neighbours.
    zeros = values[..., 0] == 0 if plan.noisy else np.zeros((0, 0), bool)
    if zeros.any():
        zeros[zeros] = ~values[zeros].any(1)
        values = np.where(zeros[..., None], np.float32(np.nan), values)
    codes = coder(values, out, plan.request.options.codes)
    if zeros.any():
        for made in (out, codes[1]) if codes else (out,):
            made[zeros] = 0
    if plan.method == "auto" and not plan.noisy and pair.linear.response is not None:
        # A sparse code leaves a residual, but `auto` promises to give clean input back.
        with np.errstate(invalid="ignore"):
            out += (values - out @ pair.linear.response) @ pair.linear.matrix
    return {"indices": codes[0], "weights": codes[1]} if codes else {}
