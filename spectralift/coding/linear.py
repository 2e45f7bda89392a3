"""`linear`: one matrix for every pixel, with a Wiener filter in front of it under noise."""

import numpy as np

from spectralift.coding.basis import split_rows
from spectralift.coding.dark import add_dark, without_dark
from spectralift.coding.plan import Plan
from spectralift.cubes.cube import Cube, Floats
from spectralift.kernels.threads import in_chunks
from spectralift.pair import Pair
from spectralift.rounding import ceil_div

_CHUNK_VALUES = 1 << 17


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
    weights = (plan.statistics.wiener_filter @ mapping if plan.noisy else mapping).astype(np.float32)
    pixels = without_dark(values, pair, plan.dark).reshape(-1, values.shape[2])
    spectra = out.reshape(-1, out.shape[2])

    def multiply(start: int, stop: int) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            part = np.matmul(pixels[start:stop], weights, out=spectra[start:stop])
        part[~np.isfinite(part[:, 0])] = np.nan

    in_chunks(multiply, len(pixels), ceil_div(_CHUNK_VALUES, out.shape[2]))
    add_dark(out, values, plan.dark, outputs.dark)
