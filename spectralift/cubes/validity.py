"""The rule for gaps: bands that are wholly missing are set aside, and then a pixel with any gap is masked."""

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]


def bands_and_pixels(finite: Flags) -> tuple[Flags, Flags]:
    """The bands that are present and the pixels that are valid, given where (…, bands) has values."""
    present = np.asarray(finite.reshape(-1, finite.shape[-1]).any(axis=0))
    return present, np.asarray(finite[..., present].all(axis=-1) & present.any())
