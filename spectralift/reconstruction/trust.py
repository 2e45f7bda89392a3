"""A job's report: how far off its result is expected to be, in figures and in plain words."""

from collections.abc import Sequence

import numpy as np

from spectralift.analysis.evaluation import evaluate_part
from spectralift.coders.estimator import whole_spectra
from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.windows import Window
from spectralift.errors import InvalidInput
from spectralift.kernels.threads import one_blas_thread
from spectralift.reconstruction.errors import derived_errors
from spectralift.reconstruction.job import Job
from spectralift.reconstruction.plan import Plan
from spectralift.reconstruction.report import Report, StripReport
from spectralift.reconstruction.values import plausible
from spectralift.reconstruction.verdicts import in_figures, judge
from spectralift.rounding import ceil_div

_PIXELS, _VALUES = 1 << 15, 1 << 23
"""Of a result with more pixels or more values, about so many are looked at."""
_WINDOWS, _WIDEST = 16, 64


def require_a_pixel(plan: Plan, reports: Sequence[StripReport]) -> None:
    """Raises `InvalidInput` if these are the reports of all strips, and none has a valid pixel."""
    if len(reports) == len(plan.strips) and all(report.empty for report in reports):
        part = "window" if plan.request.options.window else "cube"
        first = f"Every pixel of the {part} is no-data or masked, so there is no result."
        raise InvalidInput(" ".join([first, *plan.request.decisions, *plan.decisions]), "no_valid_pixel")


@one_blas_thread()
def make_report(job: Job, result: Cube) -> Report:
    """`result` is read only if there is a reference to score it against."""
    plan, request, survey, metrics = job.plan, job.plan.request, job.plan.survey, None
    if reference := job.inputs.others.get("reference"):
        delivered = request.corner, request.kept_bands
        metrics = evaluate_part(
            result, request.whole.replace(bad_bands=()), reference, request.options.peak, *delivered
        )
    report = Report(
        method=plan.method,
        used=plan.used,
        noise=survey.statistics.noise.tolist() if survey else (),
        snr=survey and survey.statistics.snr,
        unfamiliar=survey.unfamiliar if survey else 0,
        metrics=metrics,
        input_wavelengths=request.input_wavelengths,
        calibration=plan.correction and plan.correction.report,
        fusion=plan.fusion and plan.fusion.report,
        decisions=(*request.decisions, *plan.decisions),
    )
    spectra, amounts = _sample(job)
    if not len(spectra):
        return report
    squares = np.einsum("pb,pb->b", spectra, spectra, dtype=np.float64) / len(spectra)
    size = float(np.sqrt(np.delete(squares, request.whole.bad_bands).mean()))
    error = job.belief.unit * float(np.sqrt(amounts.sum(1, dtype=np.float64).mean()))
    words = [_in_words(error, size, job), _range_in_words(job, amounts)]
    derived = []
    if job.derivation:
        sums, names = job.onto(spectra), request.outputs["cube"].band_names
        values, errors = job.derivation.finish(plausible(job, sums)), derived_errors(job, sums, amounts)
        names = names or tuple(f"Band {number}" for number in range(1, values.shape[1] + 1))
        derived = list(map(judge, names, values.T, errors.T))
        if unseen := [each.name for each in derived if each.verdict == "unseen"]:
            words.append(f"The sensor cannot see {', '.join(unseen)} in this scene.")
    if report.unfamiliar >= 0.25:
        share = f"{report.unfamiliar:.0%}"
        words.append(f"It may be larger: {share} of the pixels are unlike anything that the pair knows.")
    summary = " ".join(filter(None, [*words, survey.warning if survey else None]))
    return report.replace(expected_rmse=error, summary=summary, derived=derived)


def _sample(job: Job) -> tuple[Floats, Floats]:
    """The spectra and the amounts of error of the valid pixels in an even sample of the result."""
    (rows, columns), bands = job.plan.request.window, job.plan.request.whole.shape[2]
    height, width, most = len(rows), len(columns), min(_PIXELS, _VALUES // bands)
    if height * width > most:
        height = min(height, ceil_div(most, _WINDOWS * min(width, _WIDEST)))
        width = min(width, ceil_div(most, _WINDOWS * height))
    down, across, parts = len(rows) // height, len(columns) // width, []
    # Under cloud the first windows may find no valid pixel.
    for count in (_WINDOWS, 16 * _WINDOWS):
        # Steps of the golden ratio spread the windows across the columns.
        steps = np.arange(min(count, down * across)) + 0.5
        for top, left in zip(steps / len(steps) * down, steps * 0.618 % 1 * across, strict=True):
            window = Window(rows[int(top) * height :][:height], columns[int(left) * width :][:width])
            out = np.empty((height, width, bands), np.float32)
            amounts = job.belief.estimate(window, whole_spectra, out, True, False).amounts
            assert amounts is not None
            valid = np.isfinite(amounts).all(2) & np.isfinite(out[..., 0])
            parts.append((out[valid], amounts[valid]))
            if sum(len(spectra) for spectra, _ in parts) >= most:
                break
        if any(len(spectra) for spectra, _ in parts):
            break
    return np.vstack([spectra for spectra, _ in parts]), np.vstack([amounts for _, amounts in parts])


def _in_words(error: float, size: float, job: Job) -> str:
    unit = " in reflectance" if job.belief.white == 1 else ""
    share = f", which is {error / size:.1%} of a typical value" if size else ""
    return f"Expect an error of about {in_figures(error)}{unit} (root mean square){share}."


def _range_in_words(job: Job, amounts: Floats) -> str | None:
    whole = job.plan.request.whole
    variances = amounts.mean(0, np.float64) @ np.array([shape.variances for shape in job.belief.shapes])
    errors = np.delete(np.sqrt(variances) * job.belief.unit, whole.bad_bands)
    if not whole.wavelengths or errors.max() <= 2 * errors.min():
        return None
    centres = np.delete(whole.wavelengths, whole.bad_bands)
    ends = (f"{in_figures(errors[at])} at {centres[at]:.0f} nm" for at in (errors.argmin(), errors.argmax()))
    return f"It runs from {' to '.join(ends)}."
