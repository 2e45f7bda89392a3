"""Weights that mix a spectrum into red, green and blue, for display.

They come from formulas, because the tables of the sensor `srgb` take over a second to import.
"""

import numpy as np
from numpy.typing import NDArray

from spectralift.cubes.cube import Floats
from spectralift.sensors.curves import Curve
from spectralift.sensors.sensor import LEAST_COVERED, Sampling

_LOBES = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
"""The CIE 1931 observer as Gaussians: height, centre, and the widths below and above it in nm (Wyman, Sloan
and Shirley, Journal of Computer Graphics Techniques 2(2), 2013)."""
_XYZ_TO_RGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
"""IEC 61966-2-1."""
_DAYLIGHT_NM = 1.4388e7 / 6504
"""Planck's second radiation constant over daylight's colour temperature."""


def rgb_weights(wavelengths: tuple[float, ...], usable: NDArray[np.bool_]) -> Floats | None:
    """(bands, 3), each column summing to 1. There are none if the bands leave out much of the visible."""
    nm = np.arange(380.0, 781)
    observer = [
        sum(
            top * np.exp(-0.5 * ((nm - at) / np.where(nm < at, below, above)) ** 2)
            for top, at, below, above in lobes
        )
        for lobes in _LOBES
    ]
    light = (560 / nm) ** 5 / np.expm1(_DAYLIGHT_NM / nm)
    sampling = Sampling(np.array(wavelengths), usable)
    parts = [
        sampling.integrate(Curve(None, nm, response * light)) for response in _XYZ_TO_RGB @ np.array(observer)
    ]
    if any(covered < LEAST_COVERED or weights.sum() <= 0 for weights, covered in parts):
        return None
    return np.stack([weights / weights.sum() for weights, _ in parts], axis=1).astype(np.float32)
