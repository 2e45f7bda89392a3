"""A photo whose file does not say that it is one, given to a pair for sRGB."""

from dataclasses import replace

import numpy as np

from spectralift.cubes.cube import Cube, CubeInfo
from spectralift.errors import InvalidInput
from spectralift.pairs.pair import Pair, PairRecord

_BRIGHTEST_FRACTION = 8
"""A pair whose level is below this was trained on values from about 0 to 1, and not on counts."""


def as_photo(cube: Cube, pair: Pair) -> Cube:
    level = pair.record.level or float(np.abs(pair.low_atoms).max())
    return replace(cube, info=photo_info(cube.info, pair.record, level))


def photo_info(info: CubeInfo, record: PairRecord, level: float | None) -> CubeInfo:
    """Take three plain bands of 8 bits for sRGB codes, as in a PNG. Those of 16 bits are as often linear.

    `level` is about how large the pair's inputs are, if that is known.
    """
    if record.sensor != "srgb" or not info.could_be_codes:
        return info
    if info.dtype == "uint8" and not info.known_linear:
        info, decision = info.as_srgb(), "The 8-bit values were taken for a photo's sRGB codes."
    elif level is None or level > _BRIGHTEST_FRACTION:
        return info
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
    return info.replace(decisions=(*info.decisions, decision))
