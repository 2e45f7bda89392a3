"""A covariance between many bands, held as a few factors and a diagonal."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_RANK = 24


class Covariance(NamedTuple):
    """It is `factors.T @ factors + diag(rest)`."""

    factors: NDArray[Any]
    """(rank, bands)"""
    rest: NDArray[Any]

    @classmethod
    def of(cls, errors: NDArray[Any]) -> "Covariance":
        """The mean outer product of (samples, bands), with each band's variance kept exactly."""
        sizes = np.sqrt(np.square(errors, dtype=np.float64).mean(0))
        # Evened out, the bands that are known best keep their correlations too.
        even = errors / np.where(sizes > 0, sizes, 1) / np.sqrt(len(errors))
        if len(even) < even.shape[1]:
            leading = np.linalg.eigh(even @ even.T)[1][:, -_RANK:].T @ even
        else:
            energies, axes = np.linalg.eigh(even.T @ even)
            leading = (axes * np.sqrt(energies.clip(0)))[:, -_RANK:].T
        factors = np.pad(leading * sizes, ((0, _RANK - len(leading)), (0, 0)))
        return cls(factors, (sizes**2 - np.square(factors).sum(0)).clip(0))

    @property
    def variances(self) -> NDArray[Any]:
        return np.square(self.factors, dtype=np.float64).sum(0) + self.rest

    def through(self, matrix: NDArray[Any]) -> NDArray[Any]:
        """(n, n): the covariance of `spectra @ matrix`."""
        factors = self.factors @ matrix.astype(np.float64)
        return factors.T @ factors + (matrix.T * self.rest) @ matrix

    def unit(self) -> "Covariance":
        """Scaled so that the bands which have a variance have one of 1 on average."""
        variances = self.variances
        mean = variances.sum() / max(np.count_nonzero(variances), 1) or 1.0
        return Covariance(self.factors / np.sqrt(mean), self.rest / mean)
