"""The small files that GIS programs keep beside a picture: a world file, a `.prj` and an `.aux.xml`.

They are parsed here, because GDAL would also open any file that an `.aux.xml` names.
"""

from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any
from xml.etree.ElementTree import Element

from spectralift.cubes.bands import name_fields
from spectralift.cubes.cube import Cube
from spectralift.errors import InvalidInput, LimitExceeded
from spectralift.formats import band_tags, markup

_LARGEST = 8 << 20


def names(filename: str) -> list[str]:
    """The names that a picture's sidecars may have. Where two of them disagree, the later one holds."""
    stem, suffix = PurePath(filename).stem, PurePath(filename).suffix.lower()
    ends = [".wld", f"{suffix}w", f"{suffix[:2]}{suffix[-1:]}w", ".prj"] if suffix else []
    return [
        *(stem + spelled for end in ends for spelled in (end.upper(), end)),
        *(filename + end for end in (".AUX.XML", ".aux.xml")),
    ]


def placed(cube: Cube, files: Mapping[str, Path]) -> Cube:
    """`files` are those of `names` that exist, in that order.

    As in GDAL, an `.aux.xml` goes before the picture's own tags, and those before a world file.
    """
    found: dict[str, Any] = {}
    used: list[str] = []
    for name, file in files.items():
        if said := _said(PurePath(name), file, cube):
            found, used = found | said, [*used, PurePath(name).name]
    if not found:
        return cube
    note = f"The files beside the picture were applied: {', '.join({n.lower(): n for n in used}.values())}."
    return band_tags.overlaid(cube, found, note)


def _said(name: PurePath, file: Path, cube: Cube) -> dict[str, Any]:
    kind, info = name.suffix.lower(), cube.info
    if kind != ".xml" and (info.crs if kind == ".prj" else info.transform or info.gcps):
        return {}
    with file.open("rb") as opened:
        content = opened.read(_LARGEST)
    try:
        if kind == ".xml":
            fields = _from_pam(markup.parse(content, name.name), cube.shape[2])
        elif kind == ".prj":
            fields = {"crs": _crs(content.decode("utf-8-sig").strip())}
        else:
            # Six numbers, of which the last two are the centre of the first pixel.
            a, d, b, e, x, y = map(float, content.decode("utf-8-sig").replace(",", ".").split())
            fields = {"transform": (a, b, x - (a + b) / 2, d, e, y - (d + e) / 2)}
    except LimitExceeded:
        raise
    except ValueError:
        raise InvalidInput(
            f"{name.name}, which describes the picture beside it, is damaged. Mend it or take it away.",
            "damaged_file",
        ) from None
    return {key: value for key, value in fields.items() if value is not None}


def _from_pam(root: Element, count: int) -> dict[str, Any]:
    """GDAL's "persistent auxiliary metadata". ArcGIS keeps a CRS in it under a tag of its own."""
    wkt = root.findtext("SRS") or root.findtext("Metadata/GeodataXform/SpatialReference/WKT")
    fields: dict[str, Any] = {}
    if terms := root.findtext("GeoTransform"):
        c, a, b, f, d, e = map(float, terms.split(","))
        fields["transform"] = None if (c, a, b, f, d, e) == (0, 1, 0, 0, 0, 1) else (a, b, c, d, e, f)
    elif (points := root.find("GCPList")) is not None:
        fields["gcps"] = [[float(p.get(key, 0)) for key in ("Line", "Pixel", "X", "Y", "Z")] for p in points]
        wkt = points.get("Projection")
    numbered = {band.get("band"): band for band in root.iterfind("PAMRasterBand")}
    bands = [numbered.get(str(band + 1), Element("")) for band in range(count)]
    scale, offset = ([float(b.findtext(*term)) for b in bands] for term in (("Scale", "1"), ("Offset", "0")))
    nodata = bands[0].findtext("NoDataValue")
    return {
        **fields,
        **name_fields([band.findtext("Description") for band in bands]),
        **band_tags.band_fields(_tags(root), list(map(_tags, bands))),
        "scale": scale if set(scale) != {1} else None,
        "offset": offset if any(offset) else None,
        "crs": _crs(wkt) if wkt else None,
        "nodata": float(nodata) if nodata else None,
    }


def _crs(text: str) -> str | None:
    from spectralift.geo.gdal import checked_crs

    return checked_crs(text)


def _tags(element: Element) -> dict[str, str]:
    return band_tags.merged(
        {item.get("key", ""): item.text or "" for item in domain.iterfind("MDI")}
        for domain in element.iterfind("Metadata")
        if (domain.get("domain") or None) in band_tags.DOMAINS
    )
