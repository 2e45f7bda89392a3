"""How far a result is from a reference. The sums merge, so a cube can be scored strip by strip."""

import math
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectralift.cubes.cube import Cube, as_cube
from spectralift.errors import InvalidInput
from spectralift.models import Model

MRAE_FLOOR = 1e-3
"""MRAE divides by no less than this share of the pixel's largest reference value."""
_CHUNK_VALUES = 1 << 15
_SAME_BAND_NM = 5.0


class Metrics(Model):
    """A metric with no finite value is null, as PSNR is when the result equals the reference."""

    psnr: float | None
    """10·log₁₀(peak² / mean squared error), in dB."""
    rmse: float | None
    """Root mean squared error, in the reference's units."""
    sam: float | None
    """The mean angle between a pixel's two spectra, in degrees."""
    mrae: float | None
    """The mean of |error| / |reference|, the divisor being at least 0.001 of the pixel's largest value."""
    ergas: float | None
    """100 × the root mean square, over bands, of a band's RMSE / its mean."""
    band_rmse: tuple[float | None, ...]
    """Each band's RMSE; null for a band that either cube lacks."""
    peak: float
    """What PSNR takes as full scale: 1, or the reference's largest value if that is above 1."""
    pixels: int
    """How many pixels were valid in both cubes."""


class ErrorSums(Model):
    """Sums over the valid pixels of a part of a cube. Add those of all parts with `+`."""

    present: tuple[bool, ...]
    """The bands that both sides have somewhere. A pixel is valid when it has all of these."""
    squared: tuple[float, ...]
    reference: tuple[float, ...]
    pixels: int = 0
    lit_pixels: int = 0
    """Valid pixels whose reference is not all zero: only these have an angle and a relative error."""
    angles: float = 0.0
    relative: float = 0.0
    largest: float = 0.0

    @classmethod
    def of(cls, result: NDArray[np.floating], reference: NDArray[np.floating]) -> "ErrorSums":
        """From two arrays (…, bands) of physical values, non-finite at no-data."""
        _check_shapes(result.shape, reference.shape)
        bands = result.shape[-1]
        result, reference = result.reshape(-1, bands), reference.reshape(-1, bands)
        finite = np.isfinite(result) & np.isfinite(reference)
        present = np.ones(bands, bool)
        if not finite.all():
            present = finite.any(axis=0)
            valid = np.ix_(finite[:, present].all(axis=1) & present.any(), present)
            result, reference = result[valid], reference[valid]
        squared, summed, scalars = np.zeros(bands), np.zeros(bands), np.zeros(3)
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
            relative=scalars[2],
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
                rmse=_finite(np.sqrt(mse)),
                sam=_finite(np.degrees(self.angles) / self.lit_pixels),
                mrae=_finite(self.relative / (self.lit_pixels * present.sum())),
                ergas=_finite(100 * np.sqrt(ratios.sum() / ratios.size)),
                band_rmse=tuple(map(_finite, np.sqrt(band_mse))),
                peak=peak,
                pixels=self.pixels,
            )


def evaluate(result: Cube | ArrayLike, reference: Cube | ArrayLike, peak: float | None = None) -> Metrics:
    """Score a result against a reference of the same shape, in physical values, leaving out no-data."""
    ours, theirs = as_cube(result), as_cube(reference)
    _check_shapes(ours.shape, theirs.shape)
    if peak is not None and not 0 < peak < 1e100:
        raise InvalidInput("The peak must be a positive number.", "invalid_parameter")
    order = _reference_order(ours, theirs)
    parts = (ErrorSums.of(ours.values(rows), theirs.values(rows, bands=order)) for rows in ours.strips())
    return reduce(add, parts).metrics(peak)


def _pixel_sums(
    ours: NDArray[np.float64], theirs: NDArray[np.float64], error: NDArray[np.float64]
) -> list[float]:
    """Of (bands, pixels): the count of lit pixels, and their summed angles and relative errors."""
    products = np.einsum("bp,bp->p", ours, theirs)
    norms = np.sqrt(np.einsum("bp,bp->p", ours, ours) * np.einsum("bp,bp->p", theirs, theirs))
    cosines = np.divide(products, norms, out=np.zeros_like(norms), where=norms > 0)
    sizes = np.abs(theirs)
    brightest = sizes.max(axis=0)
    lit = brightest > 0
    np.maximum(sizes, np.where(lit, MRAE_FLOOR * brightest, np.inf), out=sizes)
    return [lit.sum(), np.arccos(cosines[lit].clip(-1, 1)).sum(), (np.abs(error) / sizes).sum()]


def _reference_order(result: Cube, reference: Cube) -> list[int] | None:
    """The reference's band for each of the result's, where both know their wavelengths."""
    if result.info.wavelengths is None or reference.info.wavelengths is None:
        return None
    ours, theirs = np.array(result.info.wavelengths), np.array(reference.info.wavelengths)
    order = np.argsort(theirs, kind="stable")[np.argsort(np.argsort(ours, kind="stable"))]
    # Overlapping spectrometers' bands can swap ranks between calibrations, yet stay the same bands.
    if np.abs(ours - theirs).max() <= min(_SAME_BAND_NM, np.abs(ours - theirs[order]).max() + 1):
        return None
    worst = np.abs(ours - theirs[order]).argmax()
    if abs(ours[worst] - theirs[order[worst]]) > _SAME_BAND_NM:
        raise InvalidInput(
            f"The result has a band at {ours[worst]:g} nm where the reference has one at "
            f"{theirs[order[worst]]:g} nm. Give a reference with the result's bands.",
            "band_mismatch",
        )
    return order.tolist()


def _check_shapes(result: tuple[int, ...], reference: tuple[int, ...]) -> None:
    if result != reference:
        raise InvalidInput(
            f"The result has shape {result} but the reference has {reference}. They must be the same.",
            "shape_mismatch",
        )


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
