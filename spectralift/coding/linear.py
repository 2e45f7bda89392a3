"""`linear`: one matrix for every pixel, with a Wiener filter in front of it under noise."""

from collections.abc import Callable

import numpy as np

from spectralift.coding.noise import Statistics
from spectralift.cubes.cube import Floats
from spectralift.kernels.dense import map_pixels, padded
from spectralift.kernels.simd import read_only
from spectralift.kernels.threads import in_chunks
from spectralift.pair import Pair


def prepare(pair: Pair, statistics: Statistics, noisy: bool) -> Callable[[Floats, Floats], None]:
    matrix = pair.arrays["linear"].astype(np.float64)
    if noisy:
        moments = np.array(statistics.moments)
        deviation = np.sqrt(np.maximum(statistics.variance, 1e-12 * moments.diagonal() + 1e-60))
        energies, axes = np.linalg.eigh(moments / np.outer(deviation, deviation))
        wiener = (axes * (1 - 1 / np.maximum(energies, 1))) @ axes.T
        matrix = wiener * (deviation / deviation[:, None]) @ matrix
    weights = padded(matrix)

    def code(values: Floats, out: Floats) -> None:
        pixels, spectra = read_only(values).reshape(-1, values.shape[2]), out.reshape(-1, out.shape[2])
        in_chunks(lambda a, b: map_pixels(pixels[a:b], weights, spectra[a:b]), len(pixels), 1 << 15)

    return code
