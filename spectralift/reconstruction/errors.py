"""The output of expected errors: one for each pixel, for each band, or for each derived value."""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.kernels.threads import in_chunks
from spectralift.reconstruction.belief import Estimate
from spectralift.reconstruction.job import Form, Job
from spectralift.reconstruction.values import CHUNK_PIXELS, plausible


def form(job: Job) -> Form | None:
    """Errors by band are kept as the amounts themselves, if those are fewer than the bands."""
    if job.plan.request.options.expected_error != "bands" or job.derivation:
        return None
    variances = band_variances(job) * job.belief.unit**2
    if len(variances) >= variances.shape[1] or not 1e-12 < job.belief.unit < 1e12:
        return None
    return Form(variances.astype(np.float32), nonnegative=True, root=True)


def make(job: Job, estimate: Estimate) -> Floats:
    amounts = estimate.amounts
    assert amounts is not None
    if "expected_error" in job.forms:
        return amounts
    pixels = amounts.reshape(-1, amounts.shape[2])
    if job.derivation:
        errors = derived_errors(job, estimate.values.reshape(len(pixels), -1), pixels)
    else:
        by_band = job.plan.request.options.expected_error == "bands"
        errors = pixels @ (band_variances(job) if by_band else np.ones((pixels.shape[1], 1))).astype(
            np.float32
        )
        np.multiply(np.sqrt(errors, out=errors), np.float32(job.belief.unit), out=errors)
    return errors.reshape(*amounts.shape[:2], -1)


def band_variances(job: Job) -> np.ndarray:
    """(shapes, kept bands), with NaN in the bands that have no values."""
    variances, kept = np.array([shape.variances for shape in job.belief.shapes]), job.plan.request.kept_bands
    variances = variances if kept is None else variances.take(kept, 1)
    variances[:, job.missing] = np.nan
    return variances


def derived_errors(job: Job, sums: Floats, amounts: Floats) -> Floats:
    """(pixels, derived values): one standard deviation, to first order in the errors of their sums."""
    derivation, matrix = job.derivation, job.sums
    assert derivation
    assert matrix is not None
    covariances = np.array([shape.through(matrix) for shape in job.belief.shapes], np.float32)
    out, unit = np.empty((len(sums), derivation.count), np.float32), np.float32(job.belief.unit)

    def carry(start: int, stop: int) -> None:
        weights, part = amounts[start:stop], out[start:stop]
        slopes = derivation.jacobian(plausible(job, sums[start:stop]))
        with np.errstate(all="ignore"):
            if slopes is None:
                part[:] = weights @ covariances.diagonal(0, 1, 2) * unit**2
            else:
                for index, used in enumerate(map(np.flatnonzero, np.any(slopes, 0))):
                    own = slopes[:, index].T[used] * unit
                    shared = covariances[:, used][:, :, used].reshape(len(covariances), -1).T @ weights.T
                    part[:, index] = (shared * (own[:, None] * own).reshape(shared.shape)).sum(0)
            part[:] = np.where(np.isfinite(part), np.sqrt(np.abs(part)), np.nan)

    in_chunks(carry, len(sums), CHUNK_PIXELS)
    return out
