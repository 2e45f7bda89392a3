"""Whether a cube is in its pair's own units and, if it plainly is not, by what factor it differs.

In its own units, a pixel's brightness and dark level are taken as they stand, so that a lamp or a cloud
elsewhere in the picture cannot change its result.
"""

from collections.abc import Iterable

import numpy as np

from spectralift.cubes.cube import Floats
from spectralift.pairs.pair import Pair
from spectralift.pairs.part import Doubles

_TOO_BRIGHT = 8
"""Times the pair's level, for a fifth of the cube. Snow under a pair from a forest stays below this."""
_TOO_DARK = 300
"""The pair's level over the cube's brightest 1%. A tile of black cloth or deep water stays below this."""
_FULL_SCALES = (100.0, 255.0, 4095.0, 10000.0, 65535.0)
_BRIGHT_REFLECTANCE = 0.3
_REFLECTANCE_SCALES = {1: 2, 100: 100, 10000: 16000}
"""The most that a usual pixel has in each."""
_BRIGHT_PIXEL = 2.5
"""About how many times the mean pixel a bright one is."""


def pair_level(pair: Pair) -> float:
    """The root mean square of a bright pixel in the pair's own units, less any dark level."""
    if pair.record.level:
        return pair.record.level
    if pair.record.reflectance:
        return _BRIGHT_REFLECTANCE * pair.record.reflectance
    # Training scales unit atoms by the size of each band.
    bands = pair.record.low.bands + pair.record.high.bands
    return _BRIGHT_PIXEL * float(np.sqrt(bands * np.square(pair.low_atoms, dtype=np.float64).mean()))


def brightness(cells: Floats) -> Doubles:
    """The root mean square of each of (cells, pixels, bands), which are NaN at masked pixels."""
    peak = np.float32(np.fmax.reduce(np.abs(cells[:, 0]), None, initial=0) or 1)
    flat = cells.reshape(len(cells), cells.shape[1] * cells.shape[2]) / peak
    energies = np.einsum("cv,cv->c", flat, flat).astype(np.float64) / flat.shape[1]
    holed = np.isnan(energies)
    energies[holed] = np.nanmean(np.square(flat[holed], dtype=np.float64), 1)
    return np.sqrt(energies) * peak


def find_units(cells: Floats, sizes: Doubles, pair: Pair) -> float:
    """What the cube's values are divided by to be in the pair's units. `sizes` is the cells' brightness."""
    sizes = np.sort(sizes[sizes > 0])
    # A bare pair's atoms may have any length, and say nothing about units.
    if not len(sizes) or (pair.record.method == "imported" and not pair.mixture):
        return 1.0
    usual, bright = (float(sizes[len(sizes) * share // 100]) for share in (80, 99))
    dark = float(np.sqrt(np.square(pair.dark.low.clip(0), dtype=np.float64).mean())) if pair.dark else 0.0
    level = (
        _BRIGHT_REFLECTANCE * pair.record.reflectance if pair.record.reflectance else pair_level(pair) + dark
    )
    # Values up to 1 are no counts, however dark the scene.
    darkest = max(level / _TOO_DARK, dark / 6, min(level / 30, 1.5) if level > 5 else 0)
    if bright >= darkest and usual <= _TOO_BRIGHT * level:
        return 1.0
    if pair.record.prior == "land" and pair.record.reflectance:
        # Brightness is a poor guide from water to cloud, but files store reflectance in few scales.
        for scale, most in _REFLECTANCE_SCALES.items():
            if most / 200 < usual <= most:
                return scale / pair.record.reflectance
    gauged = pair.dark.units(cells) if pair.dark else 0.0
    estimate = gauged if gauged > 0 else min(bright, 4 * usual) / level
    factors = _usual_factors(estimate, pair)
    top = float(np.quantile(np.fmax.reduce(cells, (1, 2)), 0.99))
    # Full scale is a surer guide than brightness: the side that goes from 0 to 1 fills the other's range.
    if level < 2:
        white = max(1.05, 2.2 * pair_level(pair)) + (float(pair.dark.low.max()) if pair.dark else 0)
        fitting = sorted(factor for factor in factors if top <= white * factor)
    else:
        fitting = sorted((factor for factor in factors if top < 2 and level * factor < 0.8), reverse=True)
    return fitting[0] if fitting else min(factors, key=lambda f: abs(np.log(f / estimate)), default=estimate)


def _usual_factors(estimate: float, pair: Pair) -> list[float]:
    """The factors that files use, and that a scene of ordinary brightness could give this estimate with."""

    def near(factors: Iterable[float], times: float) -> list[float]:
        return [factor for factor in factors if 1 / times < factor / estimate < times]

    decimal = near([10.0 ** round(np.log10(estimate))], 1.8)
    # Cameras count in bits, and sensors that see further than the eye in per cent or ten-thousandths.
    if max(pair.record.high.wavelengths or [0]) < 1000 and pair.record.prior != "land":
        return near((scale**way for scale in _FULL_SCALES for way in (1, -1)), 3) + decimal
    return near((1e-4, 1e-2, 1e2, 1e4), 8) or decimal
