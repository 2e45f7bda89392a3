"""From clean input to the result: the linear map, and the ensemble's mean correction."""

from functools import cached_property

import numpy as np

from spectralift.coders.auto.context import Frame, floats
from spectralift.coders.auto.tiles import Predictor
from spectralift.coders.basis import Rows
from spectralift.cubes.cube import Floats
from spectralift.kernels.planes import mix_bands, smooth
from spectralift.kernels.sizes import CORRECTOR_VIEWS
from spectralift.pairs.pair import Pair
from spectralift.pairs.part import Doubles
from spectralift.survey.noise import Statistics

_STEPS = (1, 3, 9)
"""Each view is a mean of the one before, over pixels this far apart. Stored networks depend on these."""
_EDGE = 0.3
"""The squared distance, relative to a pixel's energy, from which a neighbour has no part in its mean."""


class CorrectorFrame(Frame):
    """The planes are the pair's whitened components."""

    views, source, margin, rim = CORRECTOR_VIEWS, 0, sum(_STEPS), _STEPS[-1]
    tile_values = 1 << 17  # to fit the cache
    symmetric = True

    @cached_property
    def forward(self) -> Doubles:
        return self.pair_whitening.astype(np.float64)

    @cached_property
    def band_noise(self) -> Doubles:
        return np.zeros((len(self.forward) + 1, len(self.forward)))

    def filter(self, stack: Floats, valid: Floats, top: int, width: int) -> None:
        mix_bands(stack[0], floats(self.forward))
        for view, step in enumerate(_STEPS):
            smooth(stack[view], valid, step, self.whitened_noise, _EDGE, width, stack[view + 1])


class RowFrame(CorrectorFrame):
    """For a table. A row is seen as a pixel of a flat field is: all its views are one, with no gradients."""

    views, margin, rim = 1, 0, 0

    def filter(self, stack: Floats, valid: Floats, top: int, width: int) -> None:
        mix_bands(stack[0], floats(self.forward))


def corrector(pair: Pair, statistics: Statistics, outputs: Rows) -> Predictor:
    # Networks that learned from regions of one scene agree even where they are wrong together.
    cautious = pair.corrector and pair.record.held_out == "regions"
    kind = RowFrame if statistics.table else CorrectorFrame
    return Predictor(
        kind(statistics, pair.familiarity.whitening),
        pair.corrector.networks if pair.corrector else None,
        pair.record.clean,
        outputs.correction,
        outputs.linear,
        pair.calibration.corrector,
        pair.familiarity if cautious else None,
    )
