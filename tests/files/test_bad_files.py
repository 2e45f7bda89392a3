"""Damaged files, files that point at others, and files that declare more than they hold."""

import contextlib
import struct
import tracemalloc
import zlib

import h5py
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from scipy.io import savemat

from spectralift import Cube, InvalidInput, read, write
from spectralift.cubes.options import Limits
from tests.formats.samples import CUBE, HEADER, UTM, envi_pair, gdal_file, npy_bytes, refusal, stored, zipped

NOISE = np.random.default_rng(0).integers(0, 255, (64, 48, 3), np.uint8)


@pytest.mark.parametrize("suffix", ["npy", "tif", "mat", "h5", "zip", "npz", "png", "jpg", "jp2"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.95])
def test_part_of_a_file_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"a.{suffix}"
    if suffix in ("png", "jpg", "jp2"):
        gdal_file(path, NOISE)
    elif suffix == "npz":
        np.savez(path, NOISE)
    else:
        write(NOISE, path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert refusal(path).code in ("damaged_file", "no_cube")


@pytest.mark.parametrize(("content", "word"), [(b"", "empty"), (b"\1\2\3", "no format"), (b"CDF\5", "CDF-5")])
def test_other_content_is_named(tmp_path, content, word):
    (tmp_path / "a.npy").write_bytes(content)
    assert word in refusal(tmp_path / "a.npy").detail


def test_a_vrt_is_not_followed_alone_or_in_a_zip(tmp_path):
    other = gdal_file(tmp_path / "other.tif", CUBE, **UTM)
    (path := tmp_path / "a.tif").write_text(
        '<VRTDataset rasterXSize="3" rasterYSize="2"><VRTRasterBand dataType="UInt16" band="1">'
        f"<SimpleSource><SourceFilename>{other}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
    )
    assert refusal(path).code == "unknown_format"
    assert refusal(zipped(tmp_path / "a.zip", {"a.tif": path})).detail.startswith("a.tif: The file is a VRT")


def test_overviews_in_another_file_are_refused(tmp_path):
    other = gdal_file(tmp_path / "other.tif", CUBE)
    path = gdal_file(
        tmp_path / "a.tif", CUBE, lambda file: file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=other)
    )
    assert refusal(path).code == "external_reference"


def test_files_beside_an_upload_are_not_read(tmp_path):
    path = gdal_file(tmp_path / "a.tif", CUBE)
    (tmp_path / "a.tfw").write_text("10\n0\n0\n-10\n5\n5\n")
    (tmp_path / "a.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>4</NoDataValue></PAMRasterBand></PAMDataset>'
    )
    with rasterio.open(path) as file:
        assert (file.nodata, file.transform.a) == (4, 10)
    assert read(path, filename="a.tif").info == Cube.from_array(CUBE).info


@pytest.mark.parametrize("way", ["link", "soft link", "storage", "virtual"])
def test_hdf5_reads_no_other_file(tmp_path, way):
    with h5py.File(other := tmp_path / "other.h5", "w") as file:
        file["cube"] = CUBE
    CUBE.tofile(tmp_path / "other.raw")
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        if way == "link":
            file["cube"] = h5py.ExternalLink(other, "cube")
        elif way == "soft link":
            file["root"], file["cube"] = h5py.ExternalLink(other, "/"), h5py.SoftLink("/root/cube")
        elif way == "storage":
            file.create_dataset("cube", CUBE.shape, CUBE.dtype, external=[(tmp_path / "other.raw", 0, 48)])
        else:
            layout = h5py.VirtualLayout(CUBE.shape, CUBE.dtype)
            layout[:] = h5py.VirtualSource(other, "cube", CUBE.shape)
            file.create_virtual_dataset("cube", layout)
    with h5py.File(path) as file:
        assert np.array_equal(file["cube"], CUBE)
    for variable in (None, "cube", "root/cube"):
        assert "another file" in refusal(path, variable=variable).detail


def test_a_crs_is_never_taken_as_the_name_of_a_file(tmp_path):
    (other := tmp_path / "other.prj").write_text(rasterio.CRS.from_epsg(32633).to_wkt())
    np.savez(tmp_path / "a.npz", cube=CUBE, crs=str(other))
    assert read(tmp_path / "a.npz").info.crs is None


def test_a_zips_names_never_become_paths(tmp_path):
    target = tmp_path / "escaped"
    members = {f"../../..{target}.img": CUBE.tobytes(), f"../../..{target}.hdr": HEADER.encode()}
    assert np.array_equal(stored(zipped(tmp_path / "a.zip", members)), CUBE)
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def sparse_tiff(path, side, bands, tile=4096):
    size = {
        "width": side,
        "height": side,
        "count": bands,
        "dtype": "uint16",
        "sparse_ok": True,
        "bigtiff": True,
    }
    rasterio.open(path, "w", "GTiff", tiled=True, blockxsize=tile, blockysize=tile, **size, **UTM).close()


def sparse_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("a", (10_000, 10_000, 100), "f4", chunks=(64, 64, 100))


def mat_bomb(path):
    savemat(path, {"a": CUBE})
    content = path.read_bytes()
    element = zlib.compress(struct.pack("<II", 14, 4_000_000_000) + content[136:] + bytes(100_000))
    path.write_bytes(content[:128] + struct.pack("<II", 15, len(element)) + element)


def huge_png(path):
    Image.new("L", (1, 1)).save(path, "PNG")
    content = path.read_bytes()
    head = b"IHDR" + struct.pack(">II", 100_000, 100_000) + content[24:29]
    path.write_bytes(content[:12] + head + struct.pack(">I", zlib.crc32(head)) + content[33:])


def long_listing(path):
    end = struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 65535, 65535, 12 << 20, 4, 0)
    path.write_bytes(b"PK\3\4" + bytes(12 << 20) + end)


def huge_npy():
    return npy_bytes(CUBE).replace(b"(2, 3, 4), }" + b" " * 12, b"(200000, 300000, 400), }")


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda path: sparse_tiff(path, 100_000, 2), "limit_exceeded"),
        (lambda path: sparse_tiff(path, 10_000, 200, tile=512), "limit_exceeded"),
        (lambda path: sparse_tiff(path, 100, 8, tile=8192), "limit_exceeded"),
        (sparse_hdf5, "limit_exceeded"),
        (huge_png, "limit_exceeded"),
        (lambda path: path.write_bytes(huge_npy()), "limit_exceeded"),
        (lambda path: zipped(path, {"a.npy": huge_npy()}), "limit_exceeded"),
        (long_listing, "limit_exceeded"),
        (mat_bomb, "damaged_file"),
    ],
)
def test_a_file_that_declares_too_much_takes_no_memory(tmp_path, make, code):
    make(path := tmp_path / "a")
    refusal(path)  # Imports the reader, whose memory does not count.
    tracemalloc.start()
    try:
        assert refusal(path).code == code
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_a_full_sentinel_2_tile_is_within_the_limits(tmp_path):
    sparse_tiff(tmp_path / "a.tif", 10_980, 13, tile=1024)
    assert read(tmp_path / "a.tif").shape == (10_980, 10_980, 13)


def test_a_zips_members_share_one_limit(tmp_path):
    band = gdal_file(tmp_path / "band.tif", np.zeros((100, 100), np.uint8), compress="deflate")
    path = zipped(tmp_path / "a.zip", {f"B{n}.tif": band for n in range(3)})
    assert read(path, limits=Limits(max_unpacked_bytes=30_000)).shape == (100, 100, 3)
    assert refusal(path, limits=Limits(max_unpacked_bytes=29_999)).code == "limit_exceeded"


def mutations(content, count, alphabet=range(256)):
    random = np.random.default_rng(0)
    for _ in range(count):
        changed = bytearray(content)
        for start in random.integers(0, len(content), random.integers(1, 4)):
            changed[start : start + random.choice([0, 1, 1, 1, 1, 9])] = [random.choice(alphabet)]
        yield bytes(changed)


def survives(path):
    """Whether a file reads in full. Any error but `InvalidInput` is a fault."""
    with contextlib.suppress(InvalidInput):
        cube = read(path)
        assert cube.values().shape == cube.shape
        return True
    return False


@pytest.mark.parametrize("compressed", [False, True])
def test_fuzzed_mat_files_are_read_or_refused(tmp_path, compressed):
    variables = {
        "scene": {"cube": CUBE, "crs": "x", "empty": []},
        "wl": [4.0, 5, 6, 7],
        "cells": [[1], "a", {}],
    }
    savemat(path := tmp_path / "a.mat", variables | {"cells": np.array(variables["cells"], object)})
    head, body = path.read_bytes()[:128], path.read_bytes()[128:]
    first = 8 + struct.unpack_from("<I", body, 4)[0]
    outcomes = set()
    for changed in mutations(body, 600):
        if compressed:
            element = zlib.compress(changed[:first])
            changed = struct.pack("<II", 15, len(element)) + element + changed[first:]
        path.write_bytes(head + changed)
        outcomes.add(survives(path))
    assert outcomes == {True, False}


def test_fuzzed_envi_headers_are_read_or_refused_by_name(tmp_path):
    known = {
        "wavelengths": (4, 5, 6, 7),
        "band_names": tuple("abcd"),
        "scale": 2,
        "nodata": 1,
        "crs": "EPSG:4326",
    }
    write(Cube.from_array(CUBE, **known, transform=(1, 0, 5, 0, -1, 5)), tmp_path / "a.img")
    codes = set()
    for header in mutations((tmp_path / "a.hdr").read_bytes(), 400, list(b"{}=;,\n\0\xff-e. 019")):
        try:
            codes.add(read(envi_pair(tmp_path, header)).values().size)
        except InvalidInput as error:
            codes.add(error.code)
    assert {24, "invalid_header"} <= codes <= {24, "invalid_header", "size_mismatch", "invalid_parameter"}


@pytest.mark.parametrize("layout", [{"tile": (128, 128)}, {"rowsperstrip": 8}, {"rowsperstrip": 150}])
def test_an_uncompressed_tiff_that_is_cut_short_is_refused(tmp_path, layout):
    tifffile.imwrite(
        path := tmp_path / "a.tif", np.ones((300, 200, 3), np.uint16), photometric="rgb", **layout
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InvalidInput):
        np.asarray(read(path))
