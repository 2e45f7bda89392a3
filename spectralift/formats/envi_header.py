"""ENVI's text header."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from spectralift.cubes.bands import name_fields, spectral_fields
from spectralift.cubes.cube import Cube, CubeInfo
from spectralift.cubes.source import bad_bands
from spectralift.errors import InvalidInput
from spectralift.formats import own_tags
from spectralift.formats.units import with_units
from spectralift.tables.cells import decode
from spectralift.tables.samples import sample_names

DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
LARGEST = 4 << 20
_WKT = "coordinate system string"
_POSITION = ("map info", _WKT, "projection info", "geo points", "rpc info")
_RPC_KEYS = (
    *(f"{axis}_{term}" for term in ("OFF", "SCALE") for axis in ("LINE", "SAMP", "LAT", "LONG", "HEIGHT")),
    *(f"{axis}_{part}_COEFF" for axis in ("LINE", "SAMP") for part in ("NUM", "DEN")),
)
"""GDAL's keys in the order of `rpc info`."""
_LIBRARY = "ENVI Spectral Library"
_DECISIVE = {"samples", "lines", "bands", "data type", "interleave", "byte order", "header offset"}
_ENTRY = re.compile(r"^([^=\n]*)=[ \t]*(?:\s*\{((?:[^{}]++|\{[^{}]*+\})*+)(\})?|(.*))", re.MULTILINE)


class Header:
    """A header's fields. Every fault is reported with the field's name."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            text = decode(content := file.read(LARGEST + 1))
        lines = [line.strip() for line in text.splitlines() if not line.lstrip().startswith(";")]
        text = "\n".join(filter(None, lines))
        if text[:4].upper() != "ENVI" or len(content) > LARGEST:
            raise InvalidInput(
                "The header is not an ENVI header: one starts with the word ENVI, "
                "and is plain text of at most 4 MiB.",
                "invalid_header",
            )
        self.fields: dict[str, str] = {}
        for key, braced, closed, plain in _ENTRY.findall(text):
            key = " ".join(key.lower().replace("_", " ").split())
            if braced and not closed:
                raise fault(key[:40], "has no closing brace")
            if value := (braced or plain.partition(";")[0]).strip().strip('"' if plain else ""):
                if key in _DECISIVE and self.fields.get(key, value).lower() != value.lower():
                    raise fault(key, "is given twice, with different values")
                self.fields[key] = value

    def choice(self, key: str, allowed: Mapping[Any, Any], default: Any = None) -> Any:
        given = self.fields.get(key, default)
        found = {str(name): value for name, value in allowed.items()}.get(str(given).lower())
        if found is None:
            what = "is missing" if given is None else f"is {given[:40]!r}"
            raise fault(key, f"{what}; it must be one of {', '.join(map(str, allowed))}")
        return found

    def count(self, key: str, default: int | None = None) -> int:
        if key not in self.fields and default is None:
            raise fault(key, "is missing")
        given = self.fields.get(key, str(default))
        if not re.fullmatch(r"[0-9]{1,18}(\.0)?", given):
            raise fault(key, f"is {given[:40]!r}, which is not a whole number")
        return int(given.removesuffix(".0"))

    def numbers(self, key: str, *counts: int) -> list[float] | None:
        if key not in self.fields:
            return None
        try:
            values = [float(item) for item in self.fields[key].replace(",", " ").split()]
        except ValueError:
            raise fault(key, "holds something other than numbers such as 1234.5") from None
        if len(values) not in counts:
            raise fault(key, f"has {len(values)} values where {counts[0]} belong (decimals take a point)")
        return values

    def names(self, key: str, count: int) -> list[str] | None:
        names = [name.strip() for name in self.fields.get(key, "").rstrip(",").split(",")]
        return names if len(names) == count and any(names) else None

    @property
    def is_library(self) -> bool:
        """Whether the data is a table, with a spectrum in each line and a band in each sample."""
        return "spectral library" in self.fields.get("file type", "").lower()

    def about_bands(self, bands: int, wavelengths: bool) -> dict[str, Any]:
        """Fields of `CubeInfo`. Without `wavelengths`, the header's own are not looked at."""
        fields = name_fields(self.names("band names", bands) or [])
        if wavelengths:
            units = self.fields.get("wavelength units", "")
            centres = self.numbers("wavelength", bands) or self.numbers("wavelengths", bands)
            fields |= spectral_fields(centres, self.numbers("fwhm", bands), units)
        nodata, good = self.numbers("data ignore value", 1), self.numbers("bbl", bands)
        return fields | {
            **self._calibration(bands),
            "nodata": nodata and nodata[0],
            "bad_bands": good and bad_bands(good),
            "encoding": "srgb" if self.fields.get("encoding") == "srgb" else None,
            "known_linear": self.fields.get("encoding") == "linear",
        }

    def completed(self, cube: Cube) -> Cube:
        """The cube with the header's units, and with the tags that Spectralift wrote into it."""
        given = self.fields
        cube = own_tags.restored(cube, lambda tag: _as_tag(given.get(tag.replace("_", " "), "")))
        if given.keys() & {"reflectance scale factor", "data reflectance gain values"}:
            return cube
        # The second title is that of a plot's vertical axis.
        return with_units(cube, given.get("data units") or given.get("z plot titles", "").partition(",")[2])

    def _calibration(self, bands: int) -> dict[str, Any]:
        """Reflectance if the header leads to it: (value × gain + offset) / `reflectance scale factor`."""
        kind = "data reflectance" if "data reflectance gain values" in self.fields else "data"
        gains, offsets = (self.numbers(f"{kind} {term} values", bands, 1) for term in ("gain", "offset"))
        (factor,) = self.numbers("reflectance scale factor", 1) or (0.0,)
        # Some programs read only the gains and others only the factor, so a header may say one thing twice.
        if not factor or (gains and np.allclose(np.multiply(gains, factor), 1)):
            return {"scale": gains, "offset": offsets}
        scale, offset = np.divide(gains or 1, factor), np.divide(offsets or 0, factor)
        return {"scale": scale, "offset": offset, "stated": ["scale"]}

    def position(self) -> dict[str, Any]:
        """GDAL knows ENVI's projections and datums, so it is shown just those fields, over one pixel."""
        if not self.fields.keys() & {"map info", "geo points", "rpc info"}:
            return {}
        from spectralift.geo import gdal

        place = {
            # GDAL reads no line longer than 10,000 characters.
            key: "{" + re.sub(r"(.{4000,}?,)", "\\1\n", " ".join(self.fields[key].split())) + "}"
            for key in _POSITION
            if key in self.fields
        }
        if "map info" in place and re.search(r"Foot_US|US survey", place.get(_WKT, ""), re.I):
            # GDAL would put the international foot in place of the CRS's own.
            place["map info"] = re.sub(r", ?units ?= ?feet", "", place["map info"], flags=re.I)
        pixel = {"samples": 1, "lines": 1, "bands": 1, "data type": 2}
        with tempfile.TemporaryDirectory() as folder, gdal.confined(GDAL_DISABLE_READDIR_ON_OPEN="NO"):
            Path(folder, "pixel.hdr").write_text(_text(pixel | place), "utf-8")
            Path(folder, "pixel").write_bytes(bytes(2))
            with gdal.open_dataset(Path(folder, "pixel"), driver="ENVI") as dataset:
                fields = gdal.position(dataset)
        return fields | ({"crs": "EPSG:4326"} if fields.get("gcps") else {})


def fault(key: str, what: str) -> InvalidInput:
    return InvalidInput(f"The ENVI header's `{key}` {what}.", "invalid_header")


def header_text(info: CubeInfo, interleave: str) -> str:
    rows, columns, bands = info.shape
    dtype = np.dtype(info.dtype)
    scaled = info.scale != 1 or info.offset != 0
    factor = 1 / info.scale if scaled and isinstance(info.scale, float) and info.offset == 0 else None
    lists = {
        "wavelength": info.wavelengths,
        "fwhm": info.fwhm,
        "band names": info.band_names and list(map(_as_item, info.band_names)),
        "spectra names": list(map(_as_item, sample_names(info))) if info.table else None,
        "bbl": [int(band not in info.bad_bands) for band in range(bands)] if info.bad_bands else None,
        "data gain values": np.broadcast_to(info.scale, bands).tolist() if scaled else None,
        "data offset values": np.broadcast_to(info.offset, bands).tolist() if scaled else None,
    }
    fields: dict[str, Any] = {
        "description": info.provenance and "{" + own_tags.ESTIMATE + "}",
        "samples": bands if info.table else columns,
        "lines": rows,
        "bands": 1 if info.table else bands,
        "header offset": 0,
        "file type": _LIBRARY if info.table else "ENVI Standard",
        "data type": next(code for code, name in DATA_TYPES.items() if name == dtype.str[1:]),
        "interleave": "bsq" if info.table else interleave,
        # GDAL reads the gains, and Spectral Python this.
        "reflectance scale factor": factor,
        "byte order": 0,
        "data ignore value": "nan" if info.nodata is None and dtype.kind == "f" else info.nodata,
        "encoding": info.encoding if info.encoding == "srgb" or info.known_linear else None,
        "wavelength units": info.wavelengths and "Nanometers",
    }
    # One item a line: GDAL reads no line longer than 10,000 characters.
    fields |= {key: items and "{\n" + ",\n".join(map(str, items)) + "}" for key, items in lists.items()}
    tags = {tag.replace("_", " "): _as_field(text) for tag, text in own_tags.tags_of(info).items()}
    return _text(fields | _grid_fields(info) | _swath_fields(info) | tags)


def _as_field(tag: str) -> str:
    """A JSON object's own braces enclose the field, so those within its texts are escaped."""
    if not (tag.startswith('{"') and tag.isprintable()):
        return _as_item(tag)
    return "{" + tag[1:-1].replace("{", r"\u007b").replace("}", r"\u007d") + "}"


def _as_tag(field: str) -> str:
    return "{" + field + "}" if field.startswith('"') else field


def _as_item(name: str) -> str:
    return re.sub(r"[^\S ]|[,{};]", "_", name)


def _swath_fields(info: CubeInfo) -> dict[str, str]:
    """`geo points` are in degrees, at pixel positions that count from 1."""
    lists: dict[str, list[Any]] = {}
    if info.rpcs:
        lists["rpc info"] = [*(term for key in _RPC_KEYS for term in info.rpcs[key].split()), 0, 0, 1]
    if info.gcps and info.crs and not info.transform:
        from rasterio.warp import transform

        from spectralift.geo.gdal import parse_crs

        rows, columns, x, y, _ = np.transpose(info.gcps)
        longitudes, latitudes = transform(parse_crs(info.crs), "EPSG:4326", x, y)
        lists["geo points"] = np.c_[columns + 1, rows + 1, latitudes, longitudes].ravel().tolist()
    return {key: "{\n" + ",\n".join(map(str, items)) + "}" for key, items in lists.items()}


def _grid_fields(info: CubeInfo) -> dict[str, str]:
    if not info.transform and (info.gcps or not info.crs):
        return {}
    from spectralift.geo import gdal

    with tempfile.TemporaryDirectory() as folder, gdal.confined(GDAL_DISABLE_READDIR_ON_OPEN="NO"):
        pixel = {"width": 1, "height": 1, "count": 1, "dtype": "int16"}
        place = gdal.position_options(info.replace(gcps=None, rpcs=None))
        gdal.open_dataset(Path(folder, "pixel"), "w", driver="ENVI", **pixel, **place).close()
        written = Header(Path(folder, "pixel.hdr"))
    kept = written.position().get("transform") or (1, 0, 0, 0, 1, 0)
    if info.transform and not np.allclose(kept, info.transform, rtol=1e-9, atol=1e-9):
        raise InvalidInput(
            "ENVI cannot hold this cube's sheared or mirrored map grid. Write GeoTIFF instead."
        )
    if info.crs and "TOWGS84" in info.crs:
        # GDAL writes Esri's form of WKT, which has no place for a datum's shift.
        written.fields[_WKT] = info.crs
    return {key: "{" + written.fields[key] + "}" for key in _POSITION if key in written.fields}


def _text(fields: Mapping[str, Any]) -> str:
    return "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in fields.items() if value is not None)
