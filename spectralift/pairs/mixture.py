"""Gaussians over spectra, each with a local linear map from few bands to many.

Some describe the prior as a real sensor sees it, calibration errors included. The others describe the user's
examples exactly. A pixel's result is the mean of the maps' results, weighted by how well each Gaussian
explains the pixel, so the examples count where it resembles them and the prior counts elsewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from spectralift.cubes.cube import Doubles, Floats
from spectralift.kernels.sizes import WIDTH
from spectralift.pairs.covariance import Covariance
from spectralift.pairs.density import Density
from spectralift.pairs.linear import LinearMap
from spectralift.pairs.part import Part, Stored, require, require_in_range


@dataclass(frozen=True, eq=False)
class Mixture(Part):
    basis: Annotated[Floats, Stored("mixture_basis", "rows", "many")]
    """Orthonormal rows. Every result is a few coefficients times these."""
    weights: Annotated[Floats, Stored("mixture_weights", "components")]
    from_examples: Annotated[Floats, Stored("mixture_from_examples", "components")]
    """1 for a component of the examples, and 0 for one of the prior."""
    low_means: Annotated[Floats, Stored("mixture_low_means", "components", "few")]
    high_means: Annotated[Floats, Stored("mixture_high_means", "components", "rows")]
    covariances: Annotated[Floats, Stored("mixture_covariances", "components", "few", "few")]
    cross: Annotated[Floats, Stored("mixture_cross", "components", "few", "rows")]
    """The covariance of the few bands with the coefficients."""
    variances: Annotated[Floats, Stored("mixture_variances", "components")]
    """Of the many bands, summed."""
    error_kinds: Annotated[Floats | None, Stored("mixture_error_kinds", "components", "kinds")] = None
    """Which of a few covariances each map's error has. Formats 1 and 2 have none."""
    error_factors: Annotated[Floats | None, Stored("mixture_error_factors", "kinds", "rank", "many")] = None
    error_rest: Annotated[Floats | None, Stored("mixture_error_rest", "kinds", "many")] = None

    def check(self, inputs: Doubles) -> None:
        require(len(self.weights) <= WIDTH, f"a mixture has at most {WIDTH} components")
        require(len(self.basis) <= 2 * WIDTH, f"a mixture's basis has at most {2 * WIDTH} rows")
        require(np.linalg.norm(self.basis, axis=1).max() < 1.01, "mixture_basis is not orthonormal")
        require(set(self.from_examples) - {1} == {0}, "the mixture has no component of the prior")
        self.density.check(inputs)
        require_in_range("mixture_cross", inputs, self.maps)
        require_in_range("mixture_variances", self.unexplained, 1e6)
        errors = [self.error_kinds, self.error_factors, self.error_rest]
        if given := [array for array in errors if array is not None]:
            sound = len(given) == 3 and min(given[0].min(), given[2].min()) >= 0 and given[0].max() <= 1
            require(sound and len(given[1]) <= WIDTH, "the covariances of its errors are not whole")
            require_in_range("mixture_error_factors", given[1], given[1])

    @property
    def covariances_of_errors(self) -> list[Covariance]:
        if self.error_factors is None or self.error_rest is None:
            return []
        return [
            Covariance(*arrays).unit() for arrays in zip(self.error_factors, self.error_rest, strict=True)
        ]

    @cached_property
    def density(self) -> Density:
        return Density(self.weights, self.low_means, self.covariances)

    @cached_property
    def maps(self) -> Doubles:
        """(components, 1 + few, rows): the coefficients for an input of zeros, and their slopes."""
        slopes = self.density.whitening.mT @ self.density.whitening @ self.cross
        return np.concatenate([self.high_means[:, None] - self.low_means[:, None] @ slopes, slopes], axis=1)

    @cached_property
    def unexplained(self) -> Doubles:
        """Each map's mean squared error in a band."""
        explained = np.square(self.density.whitening @ self.cross).sum((1, 2))
        return np.maximum(self.variances - explained, 0) / max(self.basis.any(0).sum(), 1)

    def linear_map(self, response: Floats | None) -> LinearMap:
        """The one matrix that does best on all the prior's components."""
        weights, low = self.weights * (1 - self.from_examples), self.low_means.astype(np.float64)[:, :, None]
        gram = np.tensordot(weights, self.covariances + low * low.mT, 1)
        cross = np.tensordot(weights, self.cross + low * self.high_means[:, None], 1)
        return LinearMap((np.linalg.solve(gram, cross) @ self.basis).astype(np.float32), response)

    def on_bands(self, bands: Sequence[int]) -> "Mixture":
        """The mixture for input that has only some of the few bands."""
        kept = list(bands)
        fewer = replace(
            self,
            low_means=self.low_means[:, kept],
            covariances=self.covariances[:, kept][:, :, kept],
            cross=self.cross[:, kept],
        )
        if self.error_kinds is None or self.error_factors is None:
            return fewer
        # What only the other bands explained now belongs to the error.
        slopes = self.maps[:, 1:].copy()
        slopes[:, kept] -= fewer.maps[:, 1:]
        lost = np.linalg.cholesky(self.covariances.astype(np.float64)).mT @ slopes
        sizes = np.maximum(self.error_kinds.T @ self.unexplained, 1e-300)
        energies, axes = np.linalg.eigh(np.tensordot(self.error_kinds.T, lost.mT @ lost, 1))
        added = (axes * np.sqrt(energies.clip(0) / sizes[:, None])[:, None]).mT @ self.basis
        return replace(fewer, error_factors=np.concatenate([self.error_factors, added], 1, dtype=np.float32))
