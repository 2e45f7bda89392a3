"""Run `auto` on a window of a cube."""

import numpy as np

from spectralift.coders.auto.context import Window
from spectralift.coders.auto.corrector import CorrectorFrame, corrector
from spectralift.coders.auto.denoiser import DenoiserFrame, denoiser
from spectralift.coders.auto.mixture import run_mixture
from spectralift.coders.basis import basis, split_rows
from spectralift.cubes.cube import Cube, Floats
from spectralift.kernels.dense import padded
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.plan import Plan
from spectralift.survey.dark import add_dark, without_dark


def run_auto(
    cube: Cube,
    pair: Pair,
    plan: Plan,
    rows: range,
    out: Floats,
    errors: Floats | None,
    columns: range | None = None,
    matrix: Floats | None = None,
) -> None:
    """Fill `out`, (rows, columns, n), with a window's coefficients times `matrix`, (coefficients, n).

    The matrix is by default `coders.basis.basis`, which gives spectra. `errors`, (rows, columns), gets each
    pixel's expected error. Only the window and a margin around it are read.
    """
    wanted, matrix = Window(rows, columns or range(cube.shape[1])), basis(pair) if matrix is None else matrix
    context = wanted.widened(CorrectorFrame.margin if pair.corrector else 0, cube.shape)
    read = context.widened(DenoiserFrame.margin, cube.shape) if plan.noisy else context
    given = cube.values(*read.slices(), bands=plan.request.bands)
    values, noise_left = without_dark(given, pair, plan.dark), None
    if plan.noisy:
        denoised = np.empty((*context.shape, values.shape[2]), np.float32)
        noise_left = None if errors is None else np.empty(context.shape, np.float32)
        denoiser(pair, plan.statistics).fill(values, read, context, denoised, noise_left)
        values = denoised
    if pair.mixture:
        corrected = None
        if pair.corrector:
            identity = padded(np.eye(len(matrix)))
            corrected = np.empty((*wanted.shape, identity.shape[1]), np.float32)
            predictor = corrector(pair, plan.statistics, split_rows(pair, identity))
            predictor.fill(values, context, wanted, corrected, errors)
        run_mixture(pair.mixture, values[wanted.slices(context)], matrix, out, errors, corrected, plan.units)
    else:
        outputs = split_rows(pair, matrix)
        corrector(pair, plan.statistics, outputs).fill(values, context, wanted, out, errors)
        add_dark(out, given[wanted.slices(read)], plan.dark, outputs.dark)
    if errors is not None and noise_left is not None:
        np.hypot(errors, noise_left[wanted.slices(context)], out=errors)
    if errors is not None and plan.clipping:
        plan.clipping.add_error(given[wanted.slices(read)], pair.linear, errors)
