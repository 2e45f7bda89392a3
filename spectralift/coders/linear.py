"""`linear`: one matrix for every pixel, with a Wiener filter in front of it under noise."""

import numpy as np

from spectralift.coders.estimator import Estimator, Onto, Patch
from spectralift.cubes.cube import Floats
from spectralift.cubes.windows import Window
from spectralift.kernels.dense import map_pixels, padded
from spectralift.kernels.simd import read_only
from spectralift.kernels.threads import in_chunks
from spectralift.survey.dark import add_dark, without_dark


class Linear(Estimator):
    @property
    def basis(self) -> Floats:
        matrix, dark = self.pair.linear.matrix, self.pair.dark
        return np.vstack([matrix, dark.high]) if dark else matrix

    def fill(self, given: Patch, wanted: Window, onto: Onto, out: Floats, codes: bool = False) -> None:
        values, survey, rows = given[wanted], self.survey, onto(self.basis)
        mapping = rows[: values.shape[2]].astype(np.float64)
        weights = padded(survey.statistics.wiener_filter @ mapping if survey.noisy else mapping)
        pixels = read_only(without_dark(values, self.pair, survey.dark)).reshape(-1, values.shape[2])
        spectra = out.reshape(-1, out.shape[2])
        in_chunks(lambda a, b: map_pixels(pixels[a:b], weights, spectra[a:b]), len(pixels), 1 << 15)
        add_dark(out, values, survey.dark, rows[-1] if self.pair.dark else None)


prepare = Linear
