"""The sRGB transfer curve (IEC 61966-2-1), between a photo's codes and linear light, both from 0 to 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def linear_light(codes: NDArray[Any]) -> NDArray[Any]:
    return np.where(codes <= 0.04045, codes / 12.92, ((np.maximum(codes, 0) + 0.055) / 1.055) ** 2.4)


def srgb_codes(light: NDArray[Any]) -> NDArray[Any]:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * np.maximum(light, 0) ** (1 / 2.4) - 0.055)
