"""Where a pair's few-band spectra lie, as a mixture of Gaussians with heavy tails."""

from dataclasses import dataclass
from functools import cached_property
from math import lgamma
from typing import Annotated

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.pairs.part import Part, Stored, require

TAIL = 8
"""Densities fall as this power of the squared distance, as Student's do, so that far pixels are shared."""


@dataclass(frozen=True, eq=False)
class Density(Part):
    weights: Annotated[Floats, Stored("density_weights", "components")]
    means: Annotated[Floats, Stored("density_means", "components", "few")]
    covariances: Annotated[Floats, Stored("density_covariances", "components", "few", "few")]

    def check(self, inputs: Doubles) -> None:
        require(len(self.weights) <= 64, "a density has at most 64 components")
        require((self.weights > 0).all(), "its components' weights are not all above zero")
        least = np.linalg.eigvalsh(self.covariances.astype(np.float64)).min()
        require(least > 0, "its components' covariances are not positive definite")
        require(self.distances(inputs[:16]).max() < 1e20, "its components do not fit low_atoms")

    @property
    def freedom(self) -> int:
        """The degrees of freedom that go with `TAIL`."""
        return max(2 * TAIL - self.means.shape[1], 4)

    @cached_property
    def whitening(self) -> Doubles:
        """(components, few, few), lower triangular: it gives a component's pixels unit covariance."""
        return np.tril(np.linalg.inv(np.linalg.cholesky(self.covariances.astype(np.float64))))

    @cached_property
    def log_heights(self) -> Doubles:
        """Each component's weighted density at its mean, up to a common factor."""
        return np.log(self.weights) + np.log(self.whitening.diagonal(0, 1, 2)).sum(1)

    def distances(self, pixels: Doubles) -> Doubles:
        """(pixels, components): squared Mahalanobis distances."""
        white = (pixels - self.means[:, None]) @ self.whitening.mT
        return np.einsum("kpb,kpb->pk", white, white)

    def oddness(self, pixels: Doubles) -> Doubles:
        """Each pixel's squared distance from the nearest component, for each band. About 1 is usual."""
        return self.distances(pixels).min(1) / pixels.shape[1]

    def log_likelihood(self, pixels: Doubles) -> Doubles:
        """Each pixel's log density. It integrates to 1, so that pixels on different scales compare."""
        bands, freedom = pixels.shape[1], self.freedom
        power = (freedom + bands) / 2
        terms = self.log_heights - power * np.log1p(self.distances(pixels) / freedom)
        volume = lgamma(freedom / 2) - lgamma(power) + bands / 2 * np.log(freedom * np.pi)
        most = terms.max(1)
        return most + np.log(np.exp(terms - most[:, None]).sum(1) / self.weights.sum()) - volume
