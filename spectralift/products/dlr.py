"""EnMAP and DESIS, which DLR ships alike, as the EnMAP-Box reads them: METADATA.XML and a SPECTRAL_IMAGE."""

from spectralift.cubes.bands import spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.cubes.views import cut
from spectralift.errors import InvalidInput
from spectralift.formats import markup
from spectralift.layers.fill import without_fill
from spectralift.layers.legends import DESIS, ENMAP
from spectralift.layers.quality import with_quality
from spectralift.products.common import described, only
from spectralift.products.containers import Files
from spectralift.products.marks import matching

_SENSORS = {
    "enmap": (ENMAP, ("wavelengthCenterOfBand", "FWHMOfBand", "GainOfBand", "OffsetOfBand")),
    "desis": (DESIS, ("wavelengthCenterOfBand", "wavelengthWidthOfBand", "gainOfBand", "offsetOfBand")),
}
"""Each sensor's quality layers, and its tags for a band's centre, width, gain and offset."""
_BANDS = ".//bandCharacterisation//"
_NO_MEAN = -1_000_000
"""The mean that EnMAP's metadata gives for a band with no data, as in the water vapour's absorption."""


def from_files(files: Files) -> Cube | None:
    name, options = only(r"METADATA\.XML$", files) or "", files.source.options
    metadata = markup.parse(files.text(name), "The product's metadata")
    sensor = next((key for key, (_, tags) in _SENSORS.items() if metadata.findall(_BANDS + tags[1])), None)
    if sensor is None:
        return None
    if not (images := matching(r"(^|[-_/])SPECTRAL_IMAGE(_COG)?\.\w+$", files.rasters)):
        raise InvalidInput(
            "The product has no one SPECTRAL_IMAGE. At Level 1B, EnMAP's two spectrometers are not on one "
            "grid: order Level 1C or 2A, or choose a file with `variable`.",
            "choose_variable",
        )
    cube, (legend, tags) = files.open(images[0]), _SENSORS[sensor]
    centres, widths, gains, offsets = (markup.numbers(metadata, _BANDS + tag) for tag in tags)
    if len(centres) != cube.shape[2]:
        raise InvalidInput(
            f"The product's metadata describes {len(centres)} bands, but its image has {cube.shape[2]}.",
            "damaged_file",
        )
    means = markup.numbers(metadata, ".//bandStatistics/bandID/mean")[: cube.shape[2]]
    surface = "L2A" in f"{name.rpartition('/')[2]} {metadata.findtext('base/level')}".upper()
    usual = {"int16": -32768, "uint16": 0}.get(cube.info.dtype)
    cube = described(
        cube,
        **spectral_fields(centres, widths),
        scale=gains or None,
        offset=offsets or None,
        nodata=usual if cube.info.nodata is None else None,
        bad_bands=sorted(
            {band for band, mean in enumerate(means) if mean == _NO_MEAN} | {*cube.info.bad_bands}
        ),
        sensor=sensor,
        quantity="surface reflectance" if surface else "radiance",
    )
    # The metadata may state a background of 0 for an image whose background is -32768, and 0 is also a value.
    if markup.numbers(metadata, ".//backgroundValue")[:1] not in ([], [cube.info.nodata]):
        cube = without_fill(cube)
    layers = files.layers(matching("QL_QUALITY", files.rasters))
    return with_quality(cut(cube, bands=options.bands), layers, options, legend)
