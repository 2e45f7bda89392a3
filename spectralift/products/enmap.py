"""EnMAP Level 1C and Level 2A, as the EnMAP-Box imports them."""

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.rasters import Lazy
from spectralift.cubes.views import cut
from spectralift.formats import markup
from spectralift.products import dlr
from spectralift.products.clouds import Legend, without_clouds
from spectralift.products.common import described
from spectralift.products.containers import Files

_TAGS = ("wavelengthCenterOfBand", "FWHMOfBand", "GainOfBand", "OffsetOfBand")
_NO_MEAN = -1_000_000
"""The mean that the metadata gives for a band with no data, as in the water vapour's absorption."""
_QUALITY = Legend("QL_QUALITY_CLOUD", lambda values: np.isin(values, (1, 2, 3)).any(axis=2))
"""Cloud and shadow are 1. Cirrus is 1, 2 or 3, from thin to thick."""


def from_files(files: Files) -> Cube | None:
    if not (found := dlr.spectral_image(files, "enmap", _TAGS)):
        return None
    cube, metadata = found
    means = markup.numbers(metadata, ".//bandStatistics/bandID/mean")[: cube.shape[2]]
    empty = {band for band, mean in enumerate(means) if mean == _NO_MEAN}
    cube = described(cube, bad_bands=sorted(empty.union(cube.info.bad_bands)))
    options = files.source.options
    return cut(without_clouds(cube, lambda: _quality(files), _QUALITY, options), bands=options.bands)


def _quality(files: Files) -> Cube | None:
    """The layers for cloud, shadow and cirrus, as the bands of one."""
    found = [dlr.layer(files, f"QL_QUALITY_{kind}") for kind in ("CLOUD", "CLOUDSHADOW", "CIRRUS")]
    if not (layers := [layer for layer in found if layer]):
        return None
    info = layers[0].info.with_bands(len(layers), layers[0].info.dtype)
    return Cube(
        Lazy(info.shape, info.dtype, lambda *window: np.dstack([each.data[window] for each in layers])), info
    )
