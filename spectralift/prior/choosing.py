"""Which built-in sensors a cube may be from, judged by its labels alone."""

import numpy as np

from spectralift.cubes.cube import CubeInfo
from spectralift.cubes.labels import common_name
from spectralift.prior.pairs import STARTER
from spectralift.sensors.curves import BUILT_IN
from spectralift.sensors.matching import BandLabels, bands_present
from spectralift.sensors.sensor import built_in_sensors


def is_photo(info: CubeInfo) -> bool:
    """Whether a cube states sRGB, or has three plain colours of 8 bits, as a photo has."""
    labels = BandLabels.of(info)
    colours = labels.silent or {common_name(name) for name in labels.names or ()} == set("rgb")
    plain = info.could_be_codes and info.dtype == "uint8" and not (info.known_linear or info.stated)
    return info.encoding == "srgb" or (plain and colours)


def likely_sensors(info: CubeInfo) -> list[str]:
    """Names of built-in pairs, best first: the cube's own sensor, or those that have all of its bands."""
    if info.sensor in BUILT_IN:
        return [info.sensor]
    if is_photo(info):
        return [STARTER]
    ranks = {}
    for sensor in built_in_sensors():
        labels = BandLabels(
            len(sensor.wavelengths), sensor.wavelengths, sensor.fwhm, sensor.band_names, sensor.name
        )
        present = bands_present(info, labels)
        if len(present) == info.shape[2] >= 3:
            centres = np.sort(np.take(sensor.wavelengths, present))
            # Sensors of one family differ by a few nm, which decides only after the number of bands.
            off = np.abs(centres - np.sort(info.wavelengths or centres)).mean()
            ranks[sensor.name] = (off > 3, labels.count, off)
    return sorted(ranks, key=ranks.__getitem__)
