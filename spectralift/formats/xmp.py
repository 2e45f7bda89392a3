"""What multispectral cameras and photogrammetry programs say about bands in a picture's XMP."""

from contextlib import suppress
from typing import Any

from spectralift.cubes.bands import name_fields, spectral_fields
from spectralift.errors import InvalidInput
from spectralift.formats import markup


def properties(dataset: Any) -> dict[str, list[str]]:
    """The values of each XMP property of an open GDAL dataset, by its name without the namespace."""
    found: dict[str, list[str]] = {}
    # Editors leave all kinds of packets in photos, and a broken one is no reason to refuse the pixels.
    with suppress(InvalidInput, UnicodeError):
        packet = dataset.tags(ns="xml:XMP").get("xml:XMP")
        for description in markup.parse(packet.encode(), "The XMP").iter("Description") if packet else ():
            found |= {name: [value] for name, value in description.items()}
            for element in description:
                found[element.tag] = [
                    (item.text or "").strip() for item in element.findall("*/li") or [element]
                ]
    return found


def band_fields(dataset: Any, count: int) -> dict[str, Any]:
    """Fields of `CubeInfo` from Pix4D's camera tags, which MicaSense, Parrot and DJI all write."""
    stated = {name: values for name, values in properties(dataset).items() if len(values) == count}
    fields = name_fields(stated.get("BandName", []))
    with suppress(ValueError):
        fields |= spectral_fields(stated.get("CentralWavelength"), stated.get("WavelengthFWHM"))
    return fields
