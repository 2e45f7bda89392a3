"""How far a result is from a reference. The sums merge, so a cube can be scored strip by strip."""

import math

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.validity import bands_and_pixels
from spectralift.models import Model

_CHUNK_VALUES = 1 << 15


class Metrics(Model):
    """A metric with no finite value is null, as PSNR is when the result equals the reference."""

    psnr: float | None
    """10·log₁₀(peak² / mean squared error), in dB."""
    band_mean_psnr: float | None = None
    """The mean over bands of each band's own PSNR, in dB."""
    ssim: float | None = None
    """The mean over bands of the structural similarity; null if no 11×11 window is free of no-data."""
    rmse: float | None
    """Root mean squared error, in the reference's units."""
    sam: float | None
    """The mean angle between a pixel's two spectra, in degrees."""
    mrae: float | None
    """The mean of |error| / |reference| over the reference's values that are not zero."""
    ergas: float | None
    """100 × the root mean square, over bands, of a band's RMSE / its mean."""
    band_rmse: tuple[float | None, ...]
    """Each band's RMSE; null for a band that either cube lacks."""
    peak: float
    """What PSNR and SSIM take as full scale."""
    pixels: int
    """How many pixels were valid in both cubes."""
    decisions: tuple[str, ...] = ()
    """How the two cubes were brought onto the same pixels and bands, in plain sentences."""


class ErrorSums(Model):
    """Sums over the valid pixels of a part of a cube. Add those of all parts with `+`."""

    present: tuple[bool, ...]
    """The bands that both sides have somewhere. A pixel is valid when it has all of these."""
    squared: tuple[float, ...]
    reference: tuple[float, ...]
    pixels: int = 0
    lit_pixels: int = 0
    """Valid pixels whose reference is not all zero: only these have an angle."""
    angles: float = 0.0
    lit_values: int = 0
    """The reference's values that are not zero: only these have a relative error."""
    relative: float = 0.0
    largest: float = 0.0

    @classmethod
    def of(cls, result: NDArray[np.floating], reference: NDArray[np.floating]) -> "ErrorSums":
        """From two arrays (…, bands) of physical values, non-finite at no-data."""
        bands = result.shape[-1]
        result, reference = result.reshape(-1, bands), reference.reshape(-1, bands)
        finite = np.isfinite(result) & np.isfinite(reference)
        present = np.ones(bands, bool)
        if not finite.all():
            present, pixels = bands_and_pixels(finite)
            valid = np.ix_(pixels, present)
            result, reference = result[valid], reference[valid]
        squared, summed, scalars = np.zeros(bands), np.zeros(bands), np.zeros(4)
        step = max(1, _CHUNK_VALUES // bands)
        for start in range(0, len(result), step):
            # Bands first, so that sums over a pixel's bands run along whole rows.
            ours, theirs = (
                np.array(side[start : start + step].T, np.float64, order="C") for side in (result, reference)
            )
            error = ours - theirs
            squared[present] += np.vecdot(error, error)
            summed[present] += theirs.sum(axis=1)
            scalars += _pixel_sums(ours, theirs, error)
        return cls(
            present=tuple(present.tolist()),
            squared=tuple(squared.tolist()),
            reference=tuple(summed.tolist()),
            pixels=len(result),
            lit_pixels=int(scalars[0]),
            angles=scalars[1],
            lit_values=int(scalars[2]),
            relative=scalars[3],
            largest=float(reference.max(initial=0)),
        )

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        present = tuple(np.logical_or(self.present, other.present).tolist())
        # A part that lacks a band which the cube has elsewhere holds no valid pixel.
        parts = [part for part in (self, other) if part.present == present]
        zeros = np.zeros(len(present))
        return ErrorSums(
            present=present,
            squared=tuple(sum((np.array(part.squared) for part in parts), zeros).tolist()),
            reference=tuple(sum((np.array(part.reference) for part in parts), zeros).tolist()),
            pixels=sum(part.pixels for part in parts),
            lit_pixels=sum(part.lit_pixels for part in parts),
            angles=sum(part.angles for part in parts),
            lit_values=sum(part.lit_values for part in parts),
            relative=sum(part.relative for part in parts),
            largest=max((part.largest for part in parts), default=0.0),
        )

    def metrics(self, peak: float | None = None) -> Metrics:
        peak = peak or max(1.0, self.largest)
        present = np.array(self.present)
        with np.errstate(divide="ignore", invalid="ignore"):
            band_mse = np.where(present, np.divide(self.squared, self.pixels), np.nan)
            mse = band_mse[present].sum() / present.sum()
            means = np.divide(self.reference, self.pixels)
            ratios = (band_mse / means**2)[present & (means != 0)]
            return Metrics(
                psnr=_finite(10 * np.log10(peak**2 / mse)),
                band_mean_psnr=_finite(10 * np.log10(peak**2 / band_mse[present]).sum() / present.sum()),
                rmse=_finite(np.sqrt(mse)),
                sam=_finite(np.degrees(self.angles) / self.lit_pixels),
                mrae=_finite(np.divide(self.relative, self.lit_values)),
                ergas=_finite(100 * np.sqrt(ratios.sum() / ratios.size)),
                band_rmse=tuple(map(_finite, np.sqrt(band_mse))),
                peak=peak,
                pixels=self.pixels,
            )


def _pixel_sums(
    ours: NDArray[np.float64], theirs: NDArray[np.float64], error: NDArray[np.float64]
) -> list[float]:
    """Of (bands, pixels): lit pixels and their summed angles, lit values and their relative errors."""
    products = np.einsum("bp,bp->p", ours, theirs)
    norms = np.sqrt(np.einsum("bp,bp->p", ours, ours) * np.einsum("bp,bp->p", theirs, theirs))
    cosines = np.divide(products, norms, out=np.zeros_like(norms), where=norms > 0)
    lit = theirs != 0
    relative = np.abs(np.divide(error, theirs, out=np.zeros_like(error), where=lit))
    cosines = cosines[lit.any(axis=0)]
    return [len(cosines), np.arccos(cosines.clip(-1, 1)).sum(), lit.sum(), relative.sum()]


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
