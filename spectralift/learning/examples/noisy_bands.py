"""Set aside the bands that hold only noise, as those of water vapour do in field spectra.

Noise stands out from a running median along the spectrum, both upwards and downwards. An edge, a step between
two detectors and an absorption or emission line do not.
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import ndimage

from spectralift.cubes.cube import Cube, Floats
from spectralift.cubes.rasters import Lazy
from spectralift.cubes.validity import Flags

_STRETCH = 15
"""In bands. A single spectrum shows its noise only over several."""
_LOUD, _ROUGH = 0.15, 0.015
"""Shares of a spectrum's level. Noise that is loud somewhere is set aside as far as it stays rough."""
_REACH = 60
"""But no further than the bands divided by this."""
_MOST_LOST = 0.4
_USUAL = 10
"""Loud noise is also so many times the usual roughness. What all bands have is the denoiser's matter."""


def without_noisy_bands(cube: Cube, sample: Floats, name: str) -> tuple[Cube, list[str]]:
    """The cube without the noise that its sample, (spectra, bands), shows; and what was decided."""
    if cube.shape[2] < _STRETCH:
        return cube, []
    measured = np.isfinite(sample).any(0)

    def lost_in(rows: Floats) -> Flags:
        return _noisy(rows, True) | _inner_gaps(rows, measured)

    noisy = lost_in(sample) if cube.info.table else _noisy(sample, False)
    if not noisy.any():
        return cube, []
    bands = np.flatnonzero(noisy.any(0))
    runs = np.split(bands, np.flatnonzero(np.diff(bands) > 1) + 1)
    places = cube.info.wavelengths or range(cube.shape[2])
    spans = ", ".join("–".join(f"{places[band]:g}" for band in sorted({run[0], run[-1]})) for run in runs)
    said = f"In {name}, the bands {f'at {spans} nm' if cube.info.wavelengths else spans} hold only noise"
    if not cube.info.table:
        info = cube.info.replace(bad_bands=sorted({*cube.info.bad_bands, *bands.tolist()}))
        return replace(cube, info=info), [f"{said}, and were set aside."]

    # Each row of a table was measured through its own air.
    def fetch(rows: slice, columns: slice) -> Floats:
        spectra = cube.values(rows)[:, 0].copy()
        for spectrum, lost in zip(spectra, lost_in(spectra), strict=True):
            if lost.any():
                sound = np.flatnonzero(~lost & np.isfinite(spectrum))
                spectrum[lost] = np.interp(np.flatnonzero(lost), sound, spectrum[sound])
        return spectra[:, None][:, columns]

    info = cube.info.replace(dtype="float32", scale=1.0, offset=0.0, nodata=None)
    bridged = Cube(Lazy(cube.shape, np.float32, fetch), info, filename=cube.filename)
    return bridged, [f"{said} or nothing in some spectra, and were interpolated there."]


def _inner_gaps(spectra: Floats, measured: ArrayLike) -> Flags:
    """Where someone has cut a row's noise out already. The row would otherwise be lost as no-data."""
    known = np.isfinite(spectra)
    inside = np.logical_or.accumulate(known, 1) & np.logical_or.accumulate(known[:, ::-1], 1)[:, ::-1]
    gaps = inside & ~known & np.asarray(measured, bool)
    return gaps & (gaps.mean(1, keepdims=True) < _MOST_LOST)


def _noisy(spectra: Floats, each: bool) -> Flags:
    """(spectra, bands) if `each` is judged alone, and otherwise (1, bands) for all together."""
    present = np.flatnonzero(np.isfinite(spectra).any(0))
    whole = np.flatnonzero(np.isfinite(spectra[:, present]).all(1))
    noisy, values = (
        np.zeros((len(spectra) if each else 1, spectra.shape[1]), bool),
        spectra[whole][:, present],
    )
    if not len(values) or values.shape[1] < _STRETCH:
        return noisy
    values = values.astype(np.float64)
    level = np.quantile(np.abs(values), 0.7, axis=1, keepdims=True)
    usual = np.median(np.abs(np.diff(values, 2)), axis=1, keepdims=True)
    off = values - np.sort(sliding_window_view(np.pad(values, ((0, 0), (2, 2)), "edge"), 5, 1))[..., 2]
    level = level if each else np.quantile(level, 0.9)
    loud, rough = (
        np.maximum(_LOUD * level, _USUAL * usual),
        np.abs(off) > np.maximum(_ROUGH * level, 3 * usual),
    )

    def share(flags: Flags) -> Floats:
        counts = flags.astype(np.float32)
        return ndimage.uniform_filter1d(counts, _STRETCH) if each else counts.mean(0, keepdims=True)

    seeds = np.minimum(share(off > loud), share(off < -loud)) > 0.1
    rough = ndimage.grey_closing(rough, (1, 7)) if each else share(rough) > 0.3
    found = ndimage.binary_dilation(seeds & rough, np.ones((1, 3), bool), len(present) // _REACH + 1, rough)
    noisy[np.ix_(whole if each else np.arange(1), present)] = found & (
        found.mean(1, keepdims=True) < _MOST_LOST
    )
    return noisy
