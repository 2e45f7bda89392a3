"""Tiny products in their makers' layouts, as mappings from a file's name to its bytes."""

import io
import json
import tarfile

import numpy as np
import rasterio

from tests.formats.samples import gdal_file, zipped

SCENE_CLASSES = np.array([[4, 5, 6, 11, 7, 2], [3, 8, 9, 10, 1, 0]] * 3, np.uint8)
"""Sentinel-2's SCL: a row that stays, and one of four kinds of cloud, a defect and no data."""
QUALITY = np.array(
    [[21824, 21952, 30048, 21824, 21824, 21824], [22280, 21762, 23888, 54596, 22280, 1]] * 3, "u2"
)
"""Landsat's QA_PIXEL: a row of clear land, water and snow, and one of cloud, shadow, cirrus and fill."""
CLEAR = np.array([[True] * 6, [False] * 6] * 3)


def image(folder, array, suffix=".tif", left=300000, **profile):
    """The bytes of an image of 120 m by 120 m."""
    metres = 120 / len(array)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(metres, 0, left, 0, -metres, 5800000)}
    return gdal_file(
        folder / f"band{suffix}", array, **place if suffix != ".png" else {}, **profile
    ).read_bytes()


def counts(value, side):
    return (1000 * value + np.arange(side * side).reshape(side, side)).astype(np.uint16)


def packed(path, members):
    """The members as a zip, a tar or a folder, by the name's ending."""
    if path.suffix == ".zip":
        return zipped(path, members)
    if path.suffix in (".tar", ".gz"):
        with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return path
    for name, content in members.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def sentinel_2a(folder, satellite="A", offset=-1000):
    """Level 2A. A band's finest file counts from 1000 times its place among B01, B02, B08, B8A and B11."""
    layers = {
        10: {"B02": 2, "B08": 3, "AOT": 30},
        20: {"B02": 40, "B8A": 4, "B11": 5},
        60: {"B01": 1, "B02": 41},
    }
    name = "GRANULE/L2A/IMG_DATA/R{0}m/T33UUU_20220724T101559_{1}_{0}m.jp2".format
    members = {
        name(metres, band): image(folder, counts(value, 120 // metres), ".jp2")
        for metres, bands in layers.items()
        for band, value in bands.items()
    }
    members[name(20, "SCL")] = image(folder, SCENE_CLASSES, ".jp2")
    members["GRANULE/L2A/QI_DATA/MSK_DETFOO_B02.jp2"] = image(folder, counts(33, 12), ".jp2")
    offsets = (f'<BOA_ADD_OFFSET band_id="{band}">{offset}</BOA_ADD_OFFSET>' for band in range(13) if offset)
    members["MTD_MSIL2A.xml"] = (
        f"<n1:Product xmlns:n1='psd'><SPACECRAFT_NAME>Sentinel-2{satellite}</SPACECRAFT_NAME>"
        "<!-- <BOA_QUANTIFICATION_VALUE>1</BOA_QUANTIFICATION_VALUE> -->"
        "<AOT_QUANTIFICATION_VALUE>1000.0</AOT_QUANTIFICATION_VALUE>"
        f"<BOA_QUANTIFICATION_VALUE unit='none'>10000</BOA_QUANTIFICATION_VALUE>"
        f"{''.join(offsets)}</n1:Product>"
    ).encode()
    return members


def landsat(folder, scene, layers, form="txt"):
    """Every band counts 20,000, and the sun stands 30° high."""
    members = {
        f"{scene}_{name}.TIF": image(folder, np.full((12, 12) if name == "B8" else (6, 6), 20000, np.uint16))
        for name in layers.split()
    }
    members[f"{scene}_QA_PIXEL.TIF"] = image(folder, QUALITY)

    def factors(gain, offset):
        terms = {"MULT": gain, "ADD": offset}
        return {f"REFLECTANCE_{term}_BAND_{n}": value for term, value in terms.items() for n in range(1, 10)}

    groups = {
        "PRODUCT_CONTENTS": {"LANDSAT_PRODUCT_ID": scene},
        "IMAGE_ATTRIBUTES": {"SUN_ELEVATION": "30.0"},
        "LEVEL1_RADIOMETRIC_RESCALING": factors("2E-05", "-0.1"),
    }
    if "_L2" in scene:
        groups["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"] = factors("2.75e-05", "-0.2")
    field, group, whole = {
        "txt": ("    {0} = {1}\n", "  GROUP = {0}\n{1}  END_GROUP = {0}\n", "{}END\n"),
        "xml": ("<{0}>{1}</{0}>", "<{0}>{1}</{0}>", "<LANDSAT_METADATA_FILE>{}</LANDSAT_METADATA_FILE>"),
    }.get(form, ("", "", ""))
    parts = (
        group.format(name, "".join(field.format(*each) for each in fields.items()))
        for name, fields in groups.items()
    )
    text = whole.format("".join(parts)) or json.dumps({"LANDSAT_METADATA_FILE": groups})
    return members | {f"{scene}_MTL.{form}": text.encode()}
