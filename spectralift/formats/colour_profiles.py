"""What a colour image's codes mean, by its ICC profile or PNG's gamma and primaries."""

import base64
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from spectralift.cubes.cube import Cube
from spectralift.cubes.rasters import Array, Lazy
from spectralift.cubes.source import Source

_D65, _SRGB_PRIMARIES = (0.3127, 0.329), (0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_PROBES = np.stack(np.meshgrid(*[np.linspace(0, 1, 5, dtype=np.float32)] * 3), axis=-1).reshape(1, -1, 3)
_SAME = 0.004
"""Profiles whose light differs by less are one: makers round sRGB's curve and primaries differently."""


def decoded(cube: Cube, tags: Mapping[str, str], source: Source, srgb_by_default: bool) -> Cube:
    """A colour image whose physical values are linear sRGB, if it is a photo. `tags` are GDAL's about colour.

    An sRGB photo keeps its codes. One in another space is converted, and colours beyond sRGB go below zero.
    """
    info, options = cube.info, source.options
    if not info.could_be_codes or info.known_linear or source.flat:
        return cube
    srgb = replace(cube, info=info.as_srgb())
    profile = _profile(tags)
    if profile is None:
        return srgb if srgb_by_default or _says_srgb(tags) else cube
    try:
        light = _linear_srgb(_PROBES, profile)
    except RuntimeError:
        note = "The photo's colour profile is damaged, so the photo was taken for sRGB."
        return replace(srgb, info=srgb.info.replace(decisions=(*info.decisions, note)))
    if np.allclose(light, _PROBES, 0, _SAME):
        return replace(cube, info=info.replace(known_linear=True))
    users_own = options.encoding or options.scale is not None or options.offset is not None
    if users_own or np.allclose(light, Cube.from_array(_PROBES, encoding="srgb").values(), 0, _SAME):
        return srgb
    data = Lazy(cube.shape, np.float32, lambda *window: _linear_srgb(cube.data[window], profile, info.nodata))
    note = "The photo was converted from its colour profile to linear sRGB."
    changes = {"dtype": "float32", "nodata": None, "known_linear": True, "decisions": (*info.decisions, note)}
    return Cube(data, info.replace(**changes), cube.mask)


def _says_srgb(tags: Mapping[str, str]) -> bool:
    return "PNG_GAMMA" in tags or "srgb" in tags.get("SOURCE_ICC_PROFILE_NAME", "").lower()


def _profile(tags: Mapping[str, str]) -> bytes | None:
    """The image's profile, unless it has none or plainly means sRGB."""
    if profile := base64.b64decode(tags.get("SOURCE_ICC_PROFILE", "")):
        # GDAL has already turned a CMYK image into RGB.
        return None if profile[16:20] in (b"CMYK", b"GRAY") else profile
    if tags.get("EXIF_Interoperability_Index") == "R03":
        # Cameras mark Adobe RGB so, and embed no profile (DCF 2.0).
        from imagecodecs import cms_profile

        return cms_profile("adobergb")
    if tags.get("SOURCE_ICC_PROFILE_NAME") == "sRGB" or not (gamma := float(tags.get("PNG_GAMMA", 0))):
        return None
    keys = ("SOURCE_WHITEPOINT", *(f"SOURCE_PRIMARIES_{colour}" for colour in ("RED", "GREEN", "BLUE")))
    stated = tuple(float(term) for key in keys if key in tags for term in tags[key].split(",")[:2])
    chromaticities = stated if len(stated) == 8 else (*_D65, *_SRGB_PRIMARIES)
    # PNG's specification gives 1/2.2 as what stands for sRGB's curve.
    if math.isclose(gamma, 1 / 2.2, abs_tol=0.005) and np.allclose(
        chromaticities, (*_D65, *_SRGB_PRIMARIES), 0, 0.002
    ):
        return None
    return _made_profile(chromaticities, 1 / gamma)


@lru_cache(16)
def _made_profile(chromaticities: tuple[float, ...], gamma: float) -> bytes:
    """From the x and y of white, red, green and blue."""
    from imagecodecs import cms_profile

    white, *primaries = np.c_[np.reshape(chromaticities, (4, 2)), np.ones(4)]
    return cms_profile("rgb", whitepoint=white.tolist(), primaries=np.ravel(primaries).tolist(), gamma=gamma)


def _linear_srgb(codes: Array, profile: bytes, nodata: float | None = None) -> Array:
    """By Little CMS, relative to the profile's white."""
    from imagecodecs import cms_transform

    spaces: dict[str, Any] = {"colorspace": "rgb", "outcolorspace": "rgb", "intent": 1}
    target = _made_profile((*_D65, *_SRGB_PRIMARIES), 1.0)
    pixels = np.ascontiguousarray(codes).reshape(1, -1, 3)
    light = cms_transform(pixels, profile, target, outdtype="float32", **spaces).reshape(codes.shape)
    return light if nodata is None else np.where(codes == nodata, np.float32(np.nan), light)
