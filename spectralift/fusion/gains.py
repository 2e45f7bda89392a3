"""How bright each fine band is against the coarse cube. The fusion needs none of this; the user may."""

import numpy as np

from spectralift.cubes.cube import CubeInfo, Doubles
from spectralift.pairs.pair import Pair
from spectralift.sensors.curves import gaussians
from spectralift.sensors.sensor import LEAST_COVERED, Sampling, carried_over

_UNSTATED_WIDTH = 0.05
"""Of a band's centre."""


def band_gains(
    seen: Doubles, measured: Doubles, basis: Doubles, fine: CubeInfo, coarse: CubeInfo, pair: Pair | None
) -> list[float | None]:
    """The slope of each of (cells, fine bands) on the cells' spectra, `measured @ basis`, in that band."""
    if not len(seen):
        return [None] * seen.shape[1]
    seen, measured, usable = seen - seen.mean(0), measured - measured.mean(0), np.isfinite(basis[0])
    basis, gains = np.nan_to_num(basis), []
    response = _response(fine, coarse, usable, pair)
    axes, triangle = np.linalg.qr(measured)
    for band, values in enumerate(seen.T):
        if not np.isfinite(values).all():
            gain = 0.0
        elif response is None:
            # With no wavelengths, the band's response is found too, and its sum is the gain.
            from scipy.optimize import nnls

            gain = nnls(triangle @ basis, axes.T @ values, maxiter=50 * basis.shape[1])[0].sum()
        else:
            expected = measured @ basis @ response[:, band]
            gain = values @ expected / (expected @ expected or np.inf)
        gains.append(float(f"{gain:.4g}") or None)
    return gains


def _response(fine: CubeInfo, coarse: CubeInfo, usable: np.ndarray, pair: Pair | None) -> Doubles | None:
    """(the cube's bands, fine bands), with zeros for a band that the cube does not cover."""
    known = pair and pair.linear.response is not None and pair.record.low.bands == fine.shape[2]
    if pair and known and coarse.wavelengths and pair.record.high.wavelengths:
        assert pair.linear.response is not None
        response, covered = carried_over(
            pair.linear.response, pair.record.high.wavelengths, coarse.wavelengths, usable
        )
        return response.astype(np.float64) * (covered >= LEAST_COVERED)
    if not (fine.wavelengths and coarse.wavelengths):
        return None
    sampling = Sampling(np.array(coarse.wavelengths), usable)
    curves = gaussians(fine.wavelengths, fine.fwhm or np.multiply(fine.wavelengths, _UNSTATED_WIDTH))
    parts = map(sampling.integrate, curves)
    return np.column_stack([w / w.sum() if share >= LEAST_COVERED else 0 * w for w, share in parts])
