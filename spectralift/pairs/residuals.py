"""How a pair's errors go together between bands, as measured on examples that it had not seen."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.kernels.sizes import WIDTH
from spectralift.pairs.covariance import Covariance
from spectralift.pairs.part import Part, Stored, require, require_in_range

_ENOUGH = 512
_EVEN_AT = 8
"""With so many samples, half of the covariance is tapered."""


@dataclass(frozen=True, eq=False)
class Residuals(Part):
    """The mean covariance is `factors.T @ factors + diag(rest)`, in the units of the results."""

    factors: Annotated[Floats, Stored("residual_factors", "rank", "many")]
    rest: Annotated[Floats, Stored("residual_rest", "many")]

    def check(self, inputs: Doubles) -> None:
        require(len(self.factors) <= WIDTH, f"residual_factors has more than {WIDTH} rows")
        require(self.rest.min() >= 0, "residual_rest has a negative variance")
        require_in_range("residual_factors", self.factors)


def fit_residuals(errors: Floats, random: np.random.Generator) -> Residuals:
    """From (samples, many bands). Each band keeps its mean square."""
    count, bands = errors.shape
    if count < _ENOUGH:
        # Few samples make distant bands look related by chance. Multiplying them by random waves tapers the
        # covariance with the distance between bands, and keeps neighbours related as a diagonal would not.
        share, sizes = _EVEN_AT / (_EVEN_AT + count), np.linalg.norm(errors.astype(np.float64), axis=0)
        pace, phase = 4 * random.standard_cauchy((_ENOUGH, 1)), random.uniform(0, 2 * np.pi, (_ENOUGH, 1))
        waves = np.sqrt(1 - share) + np.sqrt(2 * share) * np.cos(pace * np.linspace(0, 1, bands) + phase)
        varied = np.resize(errors, waves.shape) * waves
        errors = varied * (sizes / np.sqrt(count * np.square(varied).mean(0) + 1e-300))
    factors, rest = Covariance.of(errors.astype(np.float64))
    return Residuals(factors.astype(np.float32), rest.clip(0, np.finfo(np.float32).max).astype(np.float32))
