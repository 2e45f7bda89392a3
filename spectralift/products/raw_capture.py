"""A drone camera's raw capture, which is refused: MicaSense's, and likewise Parrot's and DJI's."""

from contextlib import suppress

from spectralift.errors import InvalidInput
from spectralift.formats import xmp
from spectralift.formats.registry import identify
from spectralift.products.containers import Files
from spectralift.products.marks import matching

_CORRECTIONS = {
    "RadiometricCalibration",
    "DarkRowValue",
    "BlackCurrent",
    "VignettingPolynomial",
    "VignettingData",
}
"""XMP properties that hold corrections which are still to be made."""


def refuse_raw_capture(files: Files) -> None:
    names = matching(r"\.TIFF?$", files.rasters)
    # A colour picture may come first or last.
    if len(names) > 1 and any(_is_raw(files, name) for name in {names[0], names[len(names) // 2]}):
        raise InvalidInput(
            "These are a drone camera's raw captures. Each band has its own lens, exposure and black level, "
            "so the bands neither line up nor compare. First align them and calibrate them to reflectance, "
            "with MicaSense's imageprocessing, Pix4D, Metashape or OpenDroneMap, and then give that result.",
            "raw_capture",
        )


def _is_raw(files: Files, name: str) -> bool:
    if not (format := identify(files.start(name, 8))) or format.title != "TIFF":
        return False
    from spectralift.geo import gdal

    with suppress(OSError), gdal.confined(), gdal.open_dataset(files.path(name), driver="GTiff") as dataset:
        unplaced = dataset.dtypes[0] == "uint16" and not dataset.crs
        return unplaced and not _CORRECTIONS.isdisjoint(xmp.properties(dataset))
    # A damaged file is named when it is opened as a band.
    return False
