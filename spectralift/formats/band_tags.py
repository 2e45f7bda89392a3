"""What metadata says about bands, whether it stands in a file or in a header or an `.aux.xml` beside it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from spectralift.cubes.bands import spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.cubes.source import bad_bands, describe

DOMAINS = ("ENVI", "IMAGERY", None)
"""Where programs keep wavelengths. The EnMAP-Box uses the first, and GDAL the second."""


def overlaid(cube: Cube, fields: Mapping[str, Any], *decisions: str) -> Cube:
    """The cube with the fields that a file beside it states, in place of its own."""
    info = cube.info
    stated = describe(info.shape, info.dtype, **fields).model_dump(exclude_defaults=True)
    if stated.keys() & {"scale", "offset"}:
        stated = {"scale": 1.0, "offset": 0.0, "encoding": "linear"} | stated
    return replace(cube, info=info.replace(**stated, decisions=(*info.decisions, *decisions)))


def merged(domains: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The tags of several domains, under one spelling of their keys. Later ones win."""
    return {key.lower().replace(" ", "_"): text for tags in domains for key, text in tags.items()}


def band_fields(shared: Mapping[str, str], bands: Sequence[Mapping[str, str]]) -> dict[str, Any]:
    """Fields of `CubeInfo`, from a tag of each band or from a list in the dataset's tags."""

    def numbers(key: str) -> list[float] | None:
        texts = [band.get(key, "") for band in bands]
        texts = texts if all(texts) else shared.get(key, "").strip("{}[] \n").split(",")
        try:
            return [float(text) for text in texts] if len(texts) == len(bands) else None
        except ValueError:
            return None

    units = bands[0].get("wavelength_units") or shared.get("wavelength_units", "")
    spectral = spectral_fields(numbers("wavelength") or numbers("wavelengths"), numbers("fwhm"), units)
    return {
        **(spectral or spectral_fields(numbers("central_wavelength_um"), numbers("fwhm_um"))),
        "bad_bands": bad_bands(numbers("bbl") or [band.get("bbl") != "0" for band in bands]) or None,
    }
