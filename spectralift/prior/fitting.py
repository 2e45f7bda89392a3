"""Fit a mixture of local linear maps: cluster spectra as the sensor sees them, and regress in each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Doubles, Floats
from spectralift.pairs.covariance import Covariance
from spectralift.pairs.density import Density
from spectralift.pairs.mixture import Mixture
from spectralift.prior.config import PriorConfig

MOST_BANDS = 24
"""A sensor with more leaves little to guess."""
_FEWEST_PIXELS = 20
"""A cluster with fewer is left out."""
_PIXELS_A_COMPONENT = 200
_SAMPLES = 128
_ERROR_KINDS = 6
"""Components whose errors fall in the same bands share one covariance, which keeps errors by band small."""


class Gaussians(NamedTuple):
    """A `Mixture`'s components on the many bands themselves, before a basis is chosen."""

    weights: Doubles
    from_examples: Doubles
    low_means: Doubles
    high_means: Doubles
    covariances: Doubles
    cross: Doubles
    variances: Doubles
    low_samples: Doubles
    high_samples: Floats
    """(components, samples, bands): spectra of each, whose residuals show how its errors go together."""


def prior_gaussians(
    spectra: Floats,
    unseen: Floats,
    response: Floats,
    config: PriorConfig,
    scale: float = 1.0,
    onto: Floats | None = None,
) -> Gaussians:
    """Components for the libraries' spectra and for unseen ones, as a real sensor would see them.

    `scale` is a reflectance of 1, and `onto` takes the spectra to the result's bands.
    """
    errors = config.gain_error, config.offset_error * scale
    usual, broad = (
        _gaussians(each if onto is None else each @ onto, each.astype(np.float64) @ response, *errors, count)
        for each, count in ((spectra, config.components), (unseen, config.unseen_components))
    )
    return _joined([usual, broad._replace(weights=broad.weights * config.unseen)])


def _joined(groups: list[Gaussians]) -> Gaussians:
    return Gaussians._make(map(np.concatenate, zip(*groups, strict=True)))


def _gaussians(
    spectra: NDArray[np.floating], low: Doubles, gain_error: float, offset_error: float, count: int
) -> Gaussians:
    found = _moments(spectra, low, _cluster(low, count, gain_error, offset_error))
    errors = _calibration_errors(found.low_means, found.covariances, gain_error, offset_error)
    drawn = np.random.default_rng(0).standard_normal(found.low_samples.shape) @ np.sqrt(errors)
    return found._replace(covariances=found.covariances + errors, low_samples=found.low_samples + drawn)


def example_gaussians(spectra: Floats, response: Floats, config: PriorConfig) -> Gaussians:
    """Components for spectra that are seen exactly."""
    low = spectra.astype(np.float64) @ response
    count = min(config.example_components, len(low) // _PIXELS_A_COMPONENT) or 1
    size = np.sqrt(np.mean(low**2))
    found = _moments(spectra, low, _cluster(low, count, 0.01, 0.01 * size))
    lean = config.pooling / (found.weights * len(low))

    def pooled(moments: Doubles) -> Doubles:
        return moments + np.multiply.outer(lean, np.tensordot(found.weights, moments, 1))

    covariances = pooled(found.covariances)
    # Covariances are stored as float32, and must still have an inverse.
    least = 2e-7 * np.trace(covariances, axis1=1, axis2=2) + (1e-5 * size) ** 2
    return found._replace(
        weights=found.weights * config.example_odds,
        from_examples=np.ones(len(lean)),
        covariances=covariances + np.multiply.outer(least, np.eye(low.shape[1])),
        cross=pooled(found.cross),
        variances=pooled(found.variances),
    )


def fit_density(low: Floats) -> Density | None:
    """Where the few-band spectra of a pair with no prior lie. None if that would say little."""
    low = low[:: len(low) // 8192 + 1].astype(np.float64)
    count, size = min(16, len(low) // _PIXELS_A_COMPONENT), np.sqrt(np.mean(low**2))
    if not count or not size or not 3 <= low.shape[1] <= MOST_BANDS:
        return None
    found = _gaussians(low / size, low / size, 0.01, 0.005, count)
    arrays = found.weights, found.low_means * size, found.covariances * size**2
    return Density(*(array.astype(np.float32) for array in arrays)) if 1e-12 < size < 1e12 else None


def mixture_of(
    groups: list[Gaussians], response: Floats | None, rows: int, spanned: Floats | None = None
) -> Mixture:
    """The components in a basis of at most `rows` rows that holds `spanned`, and most of their results."""
    joint = _joined(groups)
    shares = np.concatenate([group.weights / group.weights.sum() for group in groups])
    spreads = np.linalg.solve(np.linalg.cholesky(joint.covariances), joint.cross)
    predicted = np.concatenate([joint.high_means[:, None], spreads], 1) * np.sqrt(shares)[:, None, None]
    predicted = predicted.reshape(-1, predicted.shape[2])
    fixed = _main_axes(predicted[:0] if spanned is None else spanned.astype(np.float64), rows)
    rest = _main_axes(
        predicted - predicted @ fixed.T @ fixed, rows - len(fixed), float(np.linalg.norm(predicted))
    )
    basis = np.vstack([fixed, rest])
    projection = basis.T
    if response is not None:
        # What the basis cannot hold must not change what the sensor would see of a result.
        seen = basis @ response
        projection = projection + (response - basis.T @ seen) @ np.linalg.pinv(seen, 1e-4)
    *arrays, low, high = joint._replace(
        high_means=joint.high_means @ projection, cross=joint.cross @ projection
    )
    mixture = Mixture(*(np.ascontiguousarray(array, np.float32) for array in (basis, *arrays)))
    return _with_errors(mixture, high - (mixture.maps[:, :1] + low @ mixture.maps[:, 1:]) @ basis)


def _with_errors(mixture: Mixture, residuals: Doubles) -> Mixture:
    """The mixture with the covariances of its maps' (components, samples, many bands) residuals."""
    from scipy.cluster.hierarchy import fclusterdata

    residuals = residuals / (np.sqrt(np.square(residuals).mean((1, 2), keepdims=True)) + 1e-300)
    profiles = np.log(np.square(residuals).mean(1) + 1e-4)
    kinds = fclusterdata(profiles, _ERROR_KINDS, "maxclust", method="ward") - 1
    found = [Covariance.of(np.vstack(residuals[kinds == kind])) for kind in range(kinds.max() + 1)]
    factors, rest = (np.array(arrays, np.float32) for arrays in zip(*found, strict=True))
    return replace(
        mixture,
        error_kinds=np.eye(len(found), dtype=np.float32)[kinds],
        error_factors=factors,
        error_rest=rest,
    )


def _main_axes(rows: Doubles, most: int, size: float | None = None) -> Doubles:
    _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
    return axes[lengths > 1e-7 * (size or lengths.max(initial=0))][:most]


def _calibration_errors(means: Doubles, covariances: Doubles, gain: float, offset: float) -> Doubles:
    """The covariance that an error in each band's gain and offset adds to each component."""
    energies = covariances.diagonal(0, 1, 2) + means**2
    return (gain**2 * energies + offset**2)[:, None] * np.eye(means.shape[1])


def _cluster(low: Doubles, count: int, gain: float, offset: float) -> Doubles:
    """(pixels, clusters): each pixel's shares, by k-means and then expectation-maximisation."""
    # Square roots keep bright pixels from taking all the clusters.
    points = np.sqrt(np.abs(low))
    centres = np.random.default_rng(0).choice(points, count)
    for _ in range(6):
        shares = np.eye(count)[((centres**2).sum(1) - 2 * points @ centres.T).argmin(1)] + 1e-9
        centres = shares.T @ points / shares.sum(0)[:, None]
    for _ in range(12):
        sizes = shares.sum(0)
        means = shares.T @ low / sizes[:, None]
        densities = np.empty(shares.shape[::-1])
        for cluster, (share, size, mean) in enumerate(zip(shares.T, sizes, means, strict=True)):
            centred = low - mean
            covariance = (centred.T * share) @ centred / size
            covariance += _calibration_errors(mean[None], covariance[None], gain, offset)[0]
            whitening = np.linalg.inv(np.linalg.cholesky(covariance))
            white = centred @ whitening.T
            densities[cluster] = (
                np.log(size) + np.log(whitening.diagonal()).sum() - np.vecdot(white, white) / 2
            )
        densities = np.exp(densities - densities.max(0))
        shares = (densities / densities.sum(0)).T + 1e-9
    return shares


def _moments(spectra: NDArray[np.floating], low: Doubles, shares: Doubles) -> Gaussians:
    shares, components = np.where(shares > 0.01, shares, 0), []
    sizes = shares.sum(0)
    for share in shares.T[sizes >= min(_FEWEST_PIXELS, sizes.max())]:
        own = np.flatnonzero(share)
        weights = share[own] / share.sum()
        low_mean, high_mean = weights @ low[own], weights @ spectra[own]
        few, many = low[own] - low_mean, spectra[own] - high_mean
        moments = (few.T * weights) @ few, (few.T * weights) @ many, weights @ np.vecdot(many, many)
        some = own[np.searchsorted(weights.cumsum() / weights.sum(), (np.arange(_SAMPLES) + 0.5) / _SAMPLES)]
        components.append(
            (share.sum() / len(low), 0.0, low_mean, high_mean, *moments, low[some], spectra[some])
        )
    return Gaussians._make(map(np.array, zip(*components, strict=True)))
