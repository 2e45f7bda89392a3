"""What a cube knows that no format has a place for. It goes as text into whatever tags a format has."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from spectralift.cubes.cube import Cube, CubeInfo

PROVENANCE = "spectralift_provenance"
ESTIMATE = "An estimate made by Spectralift, and not a measurement"
"""For the tag that programs show as a file's description."""
_TEXTS = {"spectralift_sensor": "sensor", "spectralift_quantity": "quantity"}
_PIXELS = "spectralift_pixels"
_OF_PIXELS = {"stated", "pixel_sizes", "pixel_corner"}
_LONGEST = 8000
"""NumPy opens no header, and GDAL no line of an ENVI header, of more than 10,000 characters."""


def tags_of(info: CubeInfo) -> dict[str, str]:
    """JSON escapes all but printable ASCII, so a user's text in it cannot end a line or a tag."""
    tags = {tag: getattr(info, field) for tag, field in _TEXTS.items()}
    if info.provenance:
        cut = ({key: text[:most] for key, text in info.provenance.items()} for most in (None, 1000, 100))
        tags[PROVENANCE] = next((text for text in map(json.dumps, cut) if len(text) <= _LONGEST), None)
    if known := info.model_dump(include=_OF_PIXELS, exclude_defaults=True):
        tags[_PIXELS] = json.dumps(known | {"of": _pixels(info)})
    return {tag: text for tag, text in tags.items() if text}


def restored(cube: Cube, tag: Callable[[str], str | None]) -> Cube:
    """The cube with what `tags_of` wrote. A tag that another program has mangled is passed over."""
    info = cube.info
    for name, field in (*_TEXTS.items(), (PROVENANCE, "provenance"), (_PIXELS, None)):
        if text := tag(name):
            with suppress(ValueError, TypeError, KeyError):
                value: Any = text if name in _TEXTS else json.loads(text)
                if field:
                    info = info.replace(**{field: value})
                # Other programs keep tags when they crop, resample or sort bands, which makes these untrue.
                elif value["of"] == _pixels(info):
                    info = info.replace(**{key: value[key] for key in _OF_PIXELS if key in value})
    return replace(cube, info=info)


def _pixels(info: CubeInfo) -> list[Any]:
    return [*info.shape, *(info.band_names or () if info.pixel_sizes else ())]
