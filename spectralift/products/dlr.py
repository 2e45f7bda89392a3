"""The layout that DLR gives both EnMAP and DESIS: METADATA.XML beside a SPECTRAL_IMAGE."""

from xml.etree.ElementTree import Element

from spectralift.cubes.bands import spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.errors import InvalidInput
from spectralift.formats import markup
from spectralift.products import matching
from spectralift.products.common import described, only
from spectralift.products.containers import Files


def layer(files: Files, name: str) -> Cube | None:
    """The raster whose name ends so, in whichever format was ordered."""
    found = matching(rf"(^|[-_/]){name}(_COG)?\.\w+$", files.rasters)
    return files.open(found[0]) if found else None


def spectral_image(files: Files, sensor: str, tags: tuple[str, str, str, str]) -> tuple[Cube, Element] | None:
    """The calibrated cube and the metadata, if that has the sensor's `tags`.

    Those hold each band's centre, width, gain and offset.
    """
    name = only(r"METADATA\.XML$", files) or ""
    metadata = markup.parse(files.text(name), "The product's metadata")
    if metadata.find(f".//bandCharacterisation//{tags[1]}") is None:
        return None
    if (cube := layer(files, "SPECTRAL_IMAGE")) is None:
        raise InvalidInput(
            "The product has no one SPECTRAL_IMAGE. At Level 1B, EnMAP's two spectrometers are not on one "
            "grid: order Level 1C or 2A, or choose a file with `variable`.",
            "choose_variable",
        )
    centres, widths, gains, offsets = (
        markup.numbers(metadata, f".//bandCharacterisation//{tag}") for tag in tags
    )
    if len(centres) != cube.shape[2]:
        raise InvalidInput(
            f"The product's metadata describes {len(centres)} bands, but its image has {cube.shape[2]}.",
            "damaged_file",
        )
    background = markup.numbers(metadata, ".//backgroundValue")
    surface = "L2A" in f"{name.rpartition('/')[2]} {metadata.findtext('base/level')}".upper()
    usual = {"int16": -32768, "uint16": 0}.get(cube.info.dtype) if cube.info.nodata is None else None
    cube = described(
        cube,
        **spectral_fields(centres, widths),
        scale=gains or None,
        offset=offsets or None,
        nodata=background[0] if background else usual,
        sensor=sensor,
        quantity="surface reflectance" if surface else "radiance",
    )
    return cube, metadata
