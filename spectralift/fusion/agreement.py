"""Tell the cells that show what the fine image does from those with a cloud, or with changed ground.

A cube has every wavelength, so it predicts almost exactly what the fine bands should see. The other way
round would be no test: what the fine bands cannot predict is just what the cube is there to add.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from spectralift.cubes.cube import Doubles, Floats
from spectralift.fusion.guides import Matrix
from spectralift.fusion.patches import local_mean
from spectralift.fusion.shifts import ALIKE, likeness
from spectralift.models import Model

_DEVIATIONS = 5.0
"""Times the usual difference: trust falls from here on, and ends at twice this."""
_UNUSUAL = 0.1
"""The share of a cell's distance from the scene's middle that is added to the tolerance."""
_LEAST_TOLERANCE = 0.06
"""In the guides' units, which is the scene's spread. A smaller difference does less harm than a lost cell."""


class Agreement(Model):
    weights: Matrix
    """(n + 1, guides): from a cell's values and a constant to what it should see of the guides."""
    tolerance: tuple[float, ...]

    @classmethod
    def fit(cls, seen: Floats, measured: Floats, trust: Floats, noise: Sequence[float]) -> Self:
        """From images of cells. It starts from those whose details are alike, however few they are."""
        alike = likeness(seen - local_mean(seen, trust), measured - local_mean(measured, trust), trust)
        kept = trust > 0
        guides, values, trust = seen[kept].astype(np.float64), measured[kept].astype(np.float64), trust[kept]
        weight = trust * (alike[kept] > min(ALIKE, float(np.quantile(alike[kept], 0.9)) - 1e-6))
        # A cloud lies so far from the rest that the fit would pass through it. The guides show it up first.
        for _ in range(2):
            strange = np.linalg.norm(values - _times(guides, _regression(guides, values, weight, 0)), axis=1)
            weight = weight * (strange <= 5 * np.median(strange[weight > 0]))
        usual = strange <= 10 * np.median(strange[weight > 0])
        for _ in range(3):
            weights = _regression(values, guides, weight, 4 * min(noise))
            differences = guides - _times(values, weights)
            tolerance = np.hypot(
                _DEVIATIONS * 1.48 * np.median(np.abs(differences[weight > 0]), 0), _LEAST_TOLERANCE
            )
            distances = _distances(guides, differences, tolerance)
            weight = trust * usual * (distances <= max(1, distances[weight > 0].min()))
        return cls(weights=weights.tolist(), tolerance=tolerance.tolist())

    def __call__(self, seen: Floats, measured: Floats, trust: Floats) -> Floats:
        """The trust that is left. A cell's depends on those next to it."""
        with np.errstate(invalid="ignore", over="ignore"):
            differences = seen - _times(measured, np.array(self.weights, np.float32))
            distances = np.where(trust > 0, np.nan_to_num(_distances(seen, differences, self.tolerance)), 0)
        # Within changed ground some cells agree by chance.
        worst = np.pad(distances, 1)
        for _ in range(2):
            worst = np.maximum.reduce([worst[:-2], worst[1:-1], worst[2:]]).T
        distances = np.maximum(distances, worst / 3)
        return trust * (2 - distances).clip(0, 1)


def _distances(seen: np.ndarray, differences: np.ndarray, tolerance: ArrayLike) -> np.ndarray:
    """In tolerances, which are wider for a cell that is unlike the rest, as the fit knows it less well."""
    allowed = np.square(tolerance, dtype=np.float32) + _UNUSUAL**2 * np.vecdot(seen, seen)[..., None]
    return np.sqrt(np.vecdot(differences, differences / allowed))


def _times(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return rows @ weights[:-1] + weights[-1]


def _regression(inputs: Doubles, targets: Doubles, weight: np.ndarray, noise: float) -> Doubles:
    """Weighted least squares with a constant, as if the inputs had this much more noise."""
    weight = weight / weight.sum()
    centre, mean = weight @ inputs, weight @ targets
    weighted = (inputs - centre).T * weight
    gram = weighted @ (inputs - centre)
    ridge = noise + 1e-5 * np.trace(gram) + 1e-300
    slopes = np.linalg.solve(gram + ridge * np.eye(len(gram)), weighted @ (targets - mean))
    return np.vstack([slopes, mean - centre @ slopes])
