"""Find where a sensor's bands saturate, and give clipped pixels the large error that they have."""

import numpy as np

from spectralift.cubes.cube import CubeInfo, Floats
from spectralift.models import Model
from spectralift.pairs.linear import LinearMap

_FEWEST = 8
"""So many sampled pixels must share a band's largest value."""
_NEAR = 0.7
"""How fast pixels thin out from this share of the ceiling upwards tells how far they would have gone on."""
_EXCESS = (0.1, 1.0)
"""The range of that distance, as a share of the ceiling."""
_GLINTS = 0.0025
"""Any picture of glossy things has up to this share of clipped pixels, which is not worth a word."""
_GROWTH = 1.5
"""A pixel that is clipped in every band is further past the ceiling than the mean clipped one."""


class Clipping(Model):
    ceilings: dict[int, float]
    """The value at which each clipped band of the pair saturates, in the input's units."""
    excess: float
    """How far a clipped value is expected to lie above its ceiling, as a share of the ceiling."""
    share: float
    """Of the sampled pixels, that are clipped in some band."""

    @property
    def decisions(self) -> tuple[str, ...]:
        told = f"About {self.share:.1%} of the pixels are clipped in some band."
        return (f"{told} Their expected error allows for that.",) if self.share > _GLINTS else ()

    def add_error(self, values: Floats, linear: LinearMap, errors: Floats) -> None:
        """Widen `errors`, (rows, columns), where `values`, (rows, columns, few bands), are at a ceiling."""
        bands, ceilings = list(self.ceilings), np.array(list(self.ceilings.values()))
        clipped = values[..., bands] >= ceilings * (1 - 1e-6)
        flags = clipped[where := clipped.any(2)]
        lost = flags * ceilings * self.excess * (1 + (_GROWTH - 1) * flags.mean(1, keepdims=True))
        rows = linear.matrix[bands].astype(np.float64)
        squares = np.vecdot(lost @ (rows @ rows.T), lost) / max(1, rows.any(0).sum())
        errors[where] = np.hypot(errors[where], np.sqrt(squares.clip(0)))


def find_clipping(cells: Floats, info: CubeInfo) -> Clipping | None:
    """Clipped values pile up at a band's largest value in a sample of (cells, pixels, bands)."""
    if not len(cells):
        return None
    pixels = cells.reshape(-1, cells.shape[2])
    tops = np.fmax.reduce(np.fmax.reduce(cells, 0), 0)
    at_top = np.flatnonzero(cells.reshape(len(cells), -1) == np.tile(tops, cells.shape[1]))
    ceilings, clipped, past, near = {}, np.zeros(len(pixels), bool), 0, 0
    for band in np.flatnonzero(np.bincount(at_top % len(tops)) >= _FEWEST).tolist():
        values, top = pixels[:, band], float(tops[band])
        at, below = values == top, values[(values > _NEAR * top) & (values < top)]
        if top <= 0 or not len(below) or at.sum() < 4 * np.sum(below == below.max()):
            continue
        # A patch of one colour piles up too. But clipped pixels differ in other bands, or are white.
        if np.ptp(pixels[at], axis=0).any() or np.ptp(tops) == 0 or (info.encoding == "srgb" and top > 0.999):
            ceilings[band], clipped, past, near = top, clipped | at, past + at.sum(), near + len(below)
    if not ceilings:
        return None
    excess = np.clip((1 - _NEAR) / np.log1p(near / past), *_EXCESS)
    return Clipping(ceilings=ceilings, excess=excess, share=clipped.sum() / np.isfinite(pixels[:, 0]).sum())
