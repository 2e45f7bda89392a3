"""Fine pixels beside the cells that were measured on the same ground."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.cubes.windows import Window
from spectralift.fusion.geometry import Footprints, gaussian, smoothed
from spectralift.fusion.guides import Guides
from spectralift.fusion.samples import side_by_side
from spectralift.kernels.sharpening import VALID

NEIGHBOURS = gaussian(0.7, 2)
"""A cell's detail is what it has beyond this mean of its neighbours."""
_HUGE = 1e15


class Patch(NamedTuple):
    values: Floats
    held: Window
    """The pixels that `values` holds."""
    footprints: Footprints
    measured: Floats
    """The values of the footprints' cells, with NaN at no-data."""

    def moved(self, shift: Sequence[float], blur: float) -> "Patch":
        geometry = self.footprints.geometry.replace(shift=shift, blur=blur)
        return self._replace(footprints=replace(self.footprints, geometry=geometry))


def covered(footprints: Footprints, seen: Floats, masked: float) -> Floats:
    """Trust in cells, from 0 to 1, by how much of them is on the image. It ends with a `masked` share.

    Ground beyond the image's edge is much like the edge. Ground under a mask may be a cloud.
    """
    return (4 * footprints.inside() - 1.2).clip(0, 1) * (1.05 - np.abs(seen[..., VALID] - 1) / masked).clip(
        0, 1
    )


def cells_of(
    guides: Guides, patches: Sequence[Patch], weights: Doubles, masked: float
) -> tuple[Floats, Floats]:
    """The patches' cells side by side, and the trust in them. Those with none are zero.

    Each has what it sees of the features times `weights`, which give validity in lane `VALID`, and then what
    it measured.
    """
    parts, trusts = [], []
    for values, held, footprints, measured in patches:
        seen = footprints.down(guides.times(weights, values, held, footprints.pixels), footprints.pixels)
        with np.errstate(invalid="ignore", over="ignore"):
            known = np.abs(measured) @ np.ones(measured.shape[2], np.float32) < _HUGE
        trust = covered(footprints, seen, masked) * known
        seen /= np.where(trust > 0, seen[..., VALID], np.inf)[..., None]
        parts.append(np.concatenate([seen, np.where(trust[..., None] > 0, measured, 0)], 2))
        trusts.append(trust)
    return side_by_side(parts), side_by_side(trusts)


def local_mean(values: Floats, trust: Floats) -> Floats:
    """The mean of each cell's trusted neighbours."""
    weights = trust[..., None]
    mean = smoothed(values * weights, NEIGHBOURS)
    mean /= smoothed(weights, NEIGHBOURS) + np.float32(1e-12)
    return mean
