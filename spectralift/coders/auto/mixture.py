"""From clean input to the result, for a pair with a prior: the mixture of local linear maps."""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.kernels.dense import padded
from spectralift.kernels.mixture import mix_pixels
from spectralift.kernels.simd import read_only
from spectralift.kernels.threads import in_chunks
from spectralift.pairs.density import TAIL
from spectralift.pairs.mixture import Mixture


def run_mixture(
    mixture: Mixture,
    values: Floats,
    matrix: Floats,
    out: Floats,
    errors: Floats | None,
    corrected: Floats | None = None,
    gain: float = 1.0,
) -> None:
    """Fill `out` and `errors` for `values`, (rows, columns, few bands), which are `gain` × the pair's units.

    `corrected` holds coefficients, padded as `padded` does, that take the place of the examples' local maps.
    `errors` then comes with their expected error.
    """
    bands, deferring = values.shape[2], mixture.from_examples * (corrected is not None)
    density = mixture.density
    offsets = -density.whitening @ density.means[:, :, None]
    columns = np.concatenate([offsets, density.whitening / gain], axis=2).transpose(1, 2, 0)
    whitening = padded(columns[np.tri(bands, bands + 1, 1, bool)])
    heights = padded(np.exp((density.log_heights - density.log_heights.max()) / TAIL)[None])
    maps = mixture.maps * (1 - deferring)[:, None, None]
    maps[:, 0] *= gain
    table = padded(maps.reshape(-1, maps.shape[2])).reshape(len(maps), bands + 1, -1)
    unexplained, deferred = padded(mixture.unexplained[None] * (1 - deferring)), padded(deferring[None])
    pixels, spectra, mapping = (
        read_only(values).reshape(-1, bands),
        out.reshape(-1, out.shape[2]),
        padded(matrix),
    )
    given = np.empty((0, 0), np.float32) if corrected is None else corrected.reshape(len(pixels), -1)
    expected = np.empty(0, np.float32) if errors is None else errors.reshape(-1)
    freedom = float(density.freedom)

    def run(start: int, stop: int) -> None:
        part = slice(start, stop)
        model = whitening, heights, freedom, table, unexplained, deferred
        mix_pixels(pixels[part], *model, given[part], mapping, spectra[part], expected[part])

    if corrected is not None:
        expected /= np.float32(gain)
    in_chunks(run, len(pixels), 1 << 13)
    expected *= np.float32(gain)
