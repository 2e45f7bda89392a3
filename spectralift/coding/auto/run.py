"""Run `auto` on a window of a cube."""

import numpy as np

from spectralift.coding.auto.context import Window
from spectralift.coding.auto.corrector import CorrectorFrame, corrector
from spectralift.coding.auto.denoiser import DenoiserFrame, denoiser
from spectralift.coding.basis import split_rows
from spectralift.coding.dark import add_dark, without_dark
from spectralift.coding.plan import Plan
from spectralift.cubes.cube import Cube, Floats
from spectralift.pair import Pair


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

    The matrix is by default `coding.basis.basis`, which gives spectra. `errors`, (rows, columns), gets each
    pixel's expected error. Only the window and a margin around it are read.
    """
    wanted, outputs = Window(rows, columns or range(cube.shape[1])), split_rows(pair, matrix)
    context = wanted.widened(CorrectorFrame.margin, cube.shape)
    read = context.widened(DenoiserFrame.margin, cube.shape) if plan.noisy else context
    given = cube.values(*read.slices(), bands=plan.request.bands)
    values, noise_left = without_dark(given, pair, plan.dark), None
    if plan.noisy:
        denoised = np.empty((*context.shape, values.shape[2]), np.float32)
        noise_left = None if errors is None else np.empty(context.shape, np.float32)
        denoiser(pair, plan.statistics).fill(values, read, context, denoised, noise_left)
        values = denoised
    corrector(pair, plan.statistics, outputs).fill(values, context, wanted, out, errors)
    add_dark(out, given[wanted.slices(read)], plan.dark, outputs.dark)
    if errors is not None and noise_left is not None:
        np.hypot(errors, noise_left[wanted.slices(context)], out=errors)
