"""The binary files of ASD's spectrometers, such as the FieldSpec."""

import struct

import numpy as np

from spectralift.cubes.bands import spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.cubes.source import Source, describe
from spectralift.errors import InvalidInput

_HEADER = struct.Struct("<3s 183x B 4x f f B 4x H 278x")
"""The version, the mode, the first wavelength, the step, the values' type and their count."""
_REFERENCE = struct.Struct("<h 16x H")
"""After the spectrum: whether a white reference was taken, and the length of the remark before its counts."""
_TYPES = ("<f4", "<i4", "<f8")
_WITH_REFERENCE = (b"as6", b"as7", b"as8")
_REFLECTANCE, _RADIANCE, _IRRADIANCE, _TRANSMITTANCE = 1, 2, 4, 6
_MOST_BYTES = 2 << 20


def read(source: Source) -> Cube:
    """From version 6 a file holds counts, whose ratio to the white reference's is the reflectance."""
    with source.path.open("rb") as file:
        data = file.read(_MOST_BYTES)
    version, mode, first, step, kind, count = _HEADER.unpack_from(data)
    counts = np.frombuffer(data, _TYPES[kind], count, _HEADER.size)
    values, is_ratio, is_radiance = (
        counts.astype(float),
        mode in (_REFLECTANCE, _TRANSMITTANCE),
        mode == _RADIANCE,
    )
    if version in _WITH_REFERENCE:
        referenced, remark = _REFERENCE.unpack_from(data, at := _HEADER.size + counts.nbytes)
        white = np.frombuffer(data, counts.dtype, count, at + _REFERENCE.size + remark)
        is_ratio, is_radiance = bool((referenced or is_ratio) and white.any()), False
        if is_ratio:
            values = np.divide(values, white, out=np.full(count, np.nan), where=white != 0)
        elif mode in (_RADIANCE, _IRRADIANCE):
            raise InvalidInput(
                "The ASD file holds counts that need the instrument's calibration, and no white reference. "
                "Export it from ViewSpec as text.",
                "no_cube",
            )
    source.check(shape := (1, 1, count), values.dtype)
    fields = spectral_fields(np.round(first + step * np.arange(count), 4)) | {
        "stated": ["scale"] * is_ratio,
        "quantity": "radiance" if is_radiance else None,
        "decisions": ["The ASD file has no white reference, so its values are no reflectance."]
        * (not is_ratio),
    }
    return Cube(values.reshape(shape), describe(shape, values.dtype, table=True, **fields))
