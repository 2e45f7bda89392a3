"""How GDAL is called: with one named driver, a small cache, and no look at any other file."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import rasterio
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import CRSError, NotGeoreferencedWarning
from rasterio.rpc import RPC

from spectralift.cubes.cube import CubeInfo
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
    """A dataset's map grid, control points and RPCs, as fields of `CubeInfo`."""
    crs, (points, points_crs) = _crs_text(dataset.crs), dataset.gcps
    fields: dict[str, Any] = {"crs": crs, "rpcs": checked_rpcs(dataset.tags(ns="RPC"))}
    if points and dataset.transform.is_identity:
        gcps = [(point.row, point.col, point.x, point.y, point.z or 0.0) for point in points]
        return fields | {"crs": _crs_text(points_crs), "gcps": gcps}
    placed = crs or not dataset.transform.is_identity
    return fields | {"transform": tuple(term + 0.0 for term in dataset.transform[:6]) if placed else None}


def position_options(info: CubeInfo) -> dict[str, Any]:
    """The same as options for a new dataset."""
    options = {"crs": info.crs and parse_crs(info.crs), "rpcs": info.rpcs}
    if info.transform or not info.gcps:
        return options | {"transform": info.transform and rasterio.Affine(*info.transform)}
    return options | {"crs": options["crs"] or CRS(), "gcps": [GroundControlPoint(*p) for p in info.gcps]}


def checked_rpcs(tags: Mapping[str, str]) -> dict[str, str] | None:
    """RPCs under GDAL's keys, if the tags hold all of them."""
    try:
        rpcs = RPC.from_gdal(dict(tags)).to_gdal()
    except (KeyError, TypeError, ValueError, IndexError):
        return None
    return rpcs if all(len(rpcs[key].split()) == 20 for key in rpcs if key.endswith("COEFF")) else None


def checked_crs(text: str) -> str | None:
    """The usual spelling of a CRS that a file gives as text, if it is one."""
    try:
        with confined():
            return _crs_text(parse_crs(text))
    except InvalidInput:
        return None


def parse_crs(text: str) -> CRS:
    """`CRS.from_user_input` would also take the name of a file, or a URL, and fetch it."""
    try:
        if re.fullmatch(r"(EPSG|ESRI|OGC|IAU_2015):\w+", text, re.I):
            return CRS.from_string(text)
        if text.startswith("+proj=") and not re.search(r"init|grids|file|pipeline|/", text):
            return CRS.from_proj4(text)
        return CRS.from_wkt(text)
    except CRSError:
        raise InvalidInput("The CRS is not a code such as EPSG:32633, a PROJ string or WKT.") from None


def _crs_text(crs: CRS | None) -> str | None:
    """The CRS's code if one means exactly it, and otherwise its WKT."""
    if not crs or not (crs.is_geographic or crs.is_projected):
        return None
    return _code_for(wkt := crs.to_wkt()) or wkt


@lru_cache(256)
def _code_for(wkt: str) -> str | None:
    crs = CRS.from_wkt(wkt)
    authority = crs.to_authority(confidence_threshold=100)
    if not authority and (match := crs.to_authority()):
        # A likely match may have another name, or another datum that lies hundreds of metres away.
        import pyproj

        ours, likely = map(pyproj.CRS.from_wkt, (wkt, CRS.from_authority(*match).to_wkt()))
        authority = match if ours.equals(likely, ignore_axis_order=True) else None
    return "EPSG:4326" if authority == ("OGC", "CRS84") else authority and ":".join(authority)
