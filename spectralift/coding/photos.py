"""A photo whose file does not say that it is one, given to a pair for sRGB."""

from dataclasses import replace

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.errors import InvalidInput
from spectralift.pair import Pair

_BRIGHTEST_FRACTION = 8
"""A pair whose atoms stay below this was trained on values from about 0 to 1, and not on counts."""


def as_photo(cube: Cube, pair: Pair) -> Cube:
    """Take three plain bands of 8 bits for sRGB codes, as in a PNG. Those of 16 bits are as often linear."""
    info = cube.info
    if pair.record.sensor != "srgb" or not info.could_be_codes:
        return cube
    if info.dtype == "uint8" and not info.known_linear:
        info, decision = info.as_srgb(), "The 8-bit values were taken for a photo's sRGB codes."
    elif np.abs(pair.low_atoms).max() > _BRIGHTEST_FRACTION:
        return cube
    elif info.known_linear:
        white = np.iinfo(info.dtype).max
        info, decision = info.replace(scale=1 / white), f"The linear value {white} was taken for white."
    else:
        raise InvalidInput(
            "The picture has 16 bits and no colour profile, so it may be gamma-encoded or linear. "
            "Set `encoding` to `srgb` for an ordinary photo, or to `linear` for a linear one.",
            "choose_encoding",
            "encoding",
            ["srgb", "linear"],
        )
    return replace(cube, info=info.replace(decisions=(*info.decisions, decision)))
