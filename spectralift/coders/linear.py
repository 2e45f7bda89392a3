"""`linear`: one matrix for every pixel, with a Wiener filter in front of it under noise."""

import numpy as np

from spectralift.coders.basis import split_rows
from spectralift.cubes.cube import Cube, Floats
from spectralift.kernels.dense import map_pixels, padded
from spectralift.kernels.simd import read_only
from spectralift.kernels.threads import in_chunks
from spectralift.pairs.pair import Pair
from spectralift.reconstruction.plan import Plan
from spectralift.survey.dark import add_dark, without_dark


def run_linear(
    cube: Cube,
    pair: Pair,
    plan: Plan,
    rows: range,
    out: Floats,
    columns: range | None = None,
    matrix: Floats | None = None,
) -> None:
    """Fill `out` with a window's coefficients times `matrix`, as `run_auto` does."""
    columns = columns or range(cube.shape[1])
    outputs = split_rows(pair, matrix)
    values = cube.values(slice(rows.start, rows.stop), slice(columns.start, columns.stop), plan.request.bands)
    mapping = outputs.linear.astype(np.float64)
    weights = padded(plan.statistics.wiener_filter @ mapping if plan.noisy else mapping)
    pixels = read_only(without_dark(values, pair, plan.dark)).reshape(-1, values.shape[2])
    spectra = out.reshape(-1, out.shape[2])
    in_chunks(lambda a, b: map_pixels(pixels[a:b], weights, spectra[a:b]), len(pixels), 1 << 15)
    add_dark(out, values, plan.dark, outputs.dark)
