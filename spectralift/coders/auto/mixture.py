"""From clean input to the result, for a pair with a prior: the mixture of local linear maps."""

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.kernels.dense import padded
from spectralift.kernels.mixture import mix_pixels
from spectralift.kernels.simd import read_only
from spectralift.kernels.threads import in_chunks
from spectralift.pairs.density import TAIL
from spectralift.pairs.mixture import Mixture

_NONE = np.empty((0, 0), np.float32)


class LocalMaps:
    """A mixture laid out for its kernel, for input that is `gain` times the pair's units.

    If `deferring`, the networks' result takes the place of the examples' local maps.
    """

    def __init__(self, mixture: Mixture, deferring: bool, gain: float) -> None:
        density, bands = mixture.density, mixture.low_means.shape[1]
        deferred = mixture.from_examples * deferring
        offsets = -density.whitening @ density.means[:, :, None]
        columns = np.concatenate([offsets, density.whitening / gain], axis=2).transpose(1, 2, 0)
        maps = mixture.maps * (1 - deferred)[:, None, None]
        maps[:, 0] *= gain
        self._model = (
            padded(columns[np.tri(bands, bands + 1, 1, bool)]),
            padded(np.exp((density.log_heights - density.log_heights.max()) / TAIL)[None]),
            float(density.freedom),
            padded(maps.reshape(-1, maps.shape[2])).reshape(len(maps), bands + 1, -1),
            padded(deferred[None]),
        )
        kinds = np.ones((len(maps), 1)) if mixture.error_kinds is None else mixture.error_kinds
        self._variances = kinds * (mixture.unexplained * (1 - deferred))[:, None]
        self._deferred, self._gain, self.kinds = deferred, gain, kinds.shape[1]

    def fill(
        self,
        values: Floats,
        corrected: Floats | None,
        matrix: Floats,
        out: Floats,
        amounts: Floats | None,
        unit: float,
    ) -> None:
        """Fill `out` for `values`, (rows, columns, few bands). `corrected` holds the networks' coefficients.

        `amounts` gets each kind of error's variance in `unit` squared, the networks' share, and then zeros.
        """
        pixels, spectra = read_only(values).reshape(-1, values.shape[2]), out.reshape(-1, out.shape[2])
        given = _NONE if corrected is None else corrected.reshape(len(pixels), -1)
        expected = _NONE if amounts is None else amounts.reshape(len(pixels), -1)
        terms = np.column_stack([self._variances * (self._gain / unit) ** 2, self._deferred])
        mapping, terms = padded(matrix), padded(np.pad(terms, ((0, 0), (0, expected.shape[1]))))

        def run(start: int, stop: int) -> None:
            part = slice(start, stop)
            mix_pixels(pixels[part], *self._model, given[part], mapping, spectra[part], terms, expected[part])

        in_chunks(run, len(pixels), 1 << 13)
