"""Camera raw files, developed by LibRaw into the light that each of the sensor's colours received."""

import numpy as np
import rawpy

from spectralift.cubes.cube import Cube
from spectralift.cubes.source import Source, describe
from spectralift.errors import InvalidInput

_WHITE = 65535


def read(source: Source) -> Cube:
    """Upright and linear, from 0 at the black level to 1 at the white level, where a clipped value stays."""
    try:
        with source.path.open("rb") as file, rawpy.imread(file) as raw:
            source.check((raw.sizes.raw_height, raw.sizes.raw_width, raw.num_colors), np.uint16)
            # Many cameras state a level at which they saturate, below the largest count.
            white = min(
                level for level in (raw.white_level, *(raw.camera_white_level_per_channel or ())) if level
            )
            values = raw.postprocess(
                # The other ways let one colour's edges shape another's values.
                demosaic_algorithm=rawpy.DemosaicAlgorithm.LINEAR,
                output_color=rawpy.ColorSpace.raw,
                output_bps=16,
                gamma=(1, 1),
                user_wb=[1, 1, 1, 1],
                no_auto_bright=True,
                # LibRaw has taken the black level off by the time that it applies this.
                user_sat=white - max(raw.black_level_per_channel),
            )
            names = list(raw.color_desc.decode()[: values.shape[2]]) if values.shape[2] > 1 else None
    except rawpy.LibRawFileUnsupportedError:
        raise InvalidInput(
            "The file is a camera's raw file of a kind that LibRaw does not know, or it is damaged. "
            "Convert it to DNG, or develop it to a linear TIFF.",
            "unknown_format",
        ) from None
    # LibRaw rounds down, so the white level may come out one short.
    values[at_white := values >= _WHITE - 1] = _WHITE
    decisions = [
        "The raw picture was developed linearly, from its black level to its white level, with no white "
        "balance. A white reference or a chart takes out the light's colour."
    ]
    if clipped := np.count_nonzero(np.logical_or.reduce(np.moveaxis(at_white, 2, 0))):
        decisions.append(
            f"{clipped:,} of its pixels are clipped: in some band they stand at the white level, 1."
        )
    fields = {"scale": 1 / _WHITE, "offset": 0, "known_linear": True, "band_names": names}
    return Cube(values, describe(values.shape, values.dtype, decisions=decisions, **fields))
