"""How GDAL is called: with one named driver, a small cache, and no look at any other file."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rasterio
from rasterio.crs import CRS
from rasterio.errors import CRSError, NotGeoreferencedWarning

from spectralift.errors import InvalidInput

_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": "NO",
    # The default is 5% of the machine's memory.
    "GDAL_CACHEMAX": 64 << 20,
    # Otherwise the missing part of a JPEG that was cut short reads as grey.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    # That shortcut reports no error for a PNG that was cut short, and leaves the pixels unset.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",
    "GDAL_TIFF_INTERNAL_MASK": "YES",
}


@contextmanager
def confined(**settings: Any) -> Iterator[None]:
    with rasterio.Env(**_SETTINGS | settings):
        yield


def open_dataset(path: Any, mode: str = "r", *, driver: str, **options: Any) -> Any:
    """Call inside `confined`. Without a driver, GDAL would follow a VRT that is named `.tif`."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        dataset = rasterio.open(path, mode, driver=driver, **options)
    # OVERVIEW_LEVEL=NONE would hide the overviews instead, but in GDAL 3.10 it also loses band names and
    # gives uninitialised memory as the transform of a file that has none.
    if mode == "r" and "OVERVIEW_FILE" in map(str.upper, dataset.tags(ns="OVERVIEWS")):
        dataset.close()
        raise InvalidInput(
            "The file names another file as its overviews, and other files are never read. "
            "Save it again, as `gdal_translate` does.",
            "external_reference",
        )
    return dataset


def position(dataset: Any) -> dict[str, Any]:
    """A dataset's `crs` and `transform`, as fields of `CubeInfo`."""
    crs = _crs_text(dataset.crs)
    placed = crs or not dataset.transform.is_identity
    return {"crs": crs, "transform": tuple(term + 0.0 for term in dataset.transform[:6]) if placed else None}


def position_options(crs: str | None, transform: tuple[float, ...] | None) -> dict[str, Any]:
    """The same as options for a new dataset."""
    try:
        return {"crs": crs and _parse_crs(crs), "transform": transform and rasterio.Affine(*transform)}
    except CRSError:
        raise InvalidInput("The cube's CRS is neither a code such as EPSG:32633 nor WKT.") from None


def checked_crs(text: str) -> str | None:
    """The usual spelling of a CRS that a file gives as text, if it is one."""
    try:
        with confined():
            return _crs_text(_parse_crs(text))
    except CRSError:
        return None


def _parse_crs(text: str) -> CRS:
    # `CRS.from_user_input` would also take the name of a file, or a URL, and fetch it.
    return (
        CRS.from_string(text)
        if re.fullmatch(r"(EPSG|ESRI|OGC|IAU_2015):\w+", text, re.I)
        else CRS.from_wkt(text)
    )


def _crs_text(crs: CRS | None) -> str | None:
    if not crs or not (crs.is_geographic or crs.is_projected):
        return None
    authority = crs.to_authority()
    if authority == ("OGC", "CRS84"):
        return "EPSG:4326"
    return ":".join(authority) if authority else crs.to_wkt()
