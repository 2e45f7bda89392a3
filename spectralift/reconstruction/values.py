"""The outputs that hold the belief's mean: the spectra or what is derived from them, and the sparse codes."""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.cubes.factored import clamp
from spectralift.cubes.rasters import Array
from spectralift.kernels.threads import in_chunks
from spectralift.reconstruction.belief import Estimate
from spectralift.reconstruction.job import Form, Job
from spectralift.rounding import ceil_div

CHUNK_PIXELS = 1 << 13


def form(job: Job) -> Form | None:
    if job.plan.basis is None:
        return None
    basis = np.array(job.plan.basis, np.float32)
    basis[:, job.missing] = np.nan
    return Form(basis, job.plan.nonnegative)


def make(job: Job, estimate: Estimate) -> Floats:
    values = estimate.values
    if derivation := job.derivation:
        sums = values.reshape(-1, values.shape[2])
        out = np.empty((len(sums), derivation.count), np.float32)

        def finish(start: int, stop: int) -> None:
            out[start:stop] = derivation.finish(plausible(job, sums[start:stop]))

        in_chunks(finish, len(sums), CHUNK_PIXELS)
        return out.reshape(*values.shape[:2], -1)
    if job.plan.basis is None:
        if job.plan.nonnegative:
            rows = values.reshape(len(values), -1)
            in_chunks(lambda a, b: clamp(rows[a:b]), len(rows), ceil_div(16 * CHUNK_PIXELS, values.shape[1]))
        if job.missing:
            values[..., job.missing] = np.nan
    return values


def plausible(job: Job, sums: Floats) -> Floats:
    """Where no band is below zero, neither is a sum of bands with no negative weight."""
    if not job.plan.nonnegative or job.sums is None:
        return sums
    return np.maximum(sums, np.where(job.sums.min(0) >= 0, np.float32(0), np.float32(-np.inf)))


def indices(job: Job, estimate: Estimate) -> Array:
    assert estimate.codes
    return estimate.codes[0]


def weights(job: Job, estimate: Estimate) -> Array:
    assert estimate.codes
    return estimate.codes[1]
