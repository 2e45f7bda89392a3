"""Folders, zips and tars of one image a band."""

import gc
import tarfile
import tempfile
from functools import partial
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from spectralift import read
from spectralift.cubes.options import Limits
from spectralift.files.paths import cube_files, is_batch
from tests.formats.samples import CUBE, gdal_file, refusal, stored, zipped
from tests.products import samples as products
from tests.products.samples import counts as plane
from tests.products.samples import packed

CONTAINERS = pytest.mark.parametrize("name", ["a", "a.zip", "a.tar", "a.tar.gz"])


@pytest.fixture
def image(tmp_path):
    return partial(products.image, tmp_path)


@CONTAINERS
def test_numbered_images_come_in_natural_order_without_their_company(tmp_path, image, name):
    members = {f"face_mask_ms/face_mask_ms_{n}.png": image(plane(n, 4), ".png") for n in (10, 2, 1)}
    members["face_mask_ms/face_mask_colour.png"] = image(np.zeros((4, 4, 3), np.uint8), ".png")
    members["__MACOSX/face_mask_ms/._face_mask_ms_1.png"] = members["face_mask_ms/Thumbs.db"] = b"junk"
    cube = read(packed(tmp_path / name, members))
    assert np.array_equal(cube.values(), np.dstack([plane(n, 4) for n in (1, 2, 10)]))
    assert cube.info.band_names == ("ms_1", "ms_2", "ms_10")


def test_a_scene_may_be_named_like_a_quality_layer(tmp_path, image):
    members = {name: image(plane(1, 4)) for name in ("st_paul_B1.tif", "st_paul_B2.tif", "clouds.tif")}
    assert read(zipped(tmp_path / "a.zip", members)).info.band_names == ("B1", "B2")


def test_wavelengths_are_taken_from_names(tmp_path, image):
    members = {f"leaf_{nm}nm.tif": image(plane(1, 4)) for nm in (1000, 450.5, 450)}
    assert read(zipped(tmp_path / "a.zip", members)).info.wavelengths == (450, 450.5, 1000)


def test_landsats_quality_and_panchromatic_layers_are_not_bands(tmp_path, image):
    members = {f"B{n}.TIF": image(plane(n, 8 if n == 8 else 4)) for n in (10, 9, 8, 2, 1)}
    members |= {f"{name}.TIF": image(plane(50, 4)) for name in ("QA_PIXEL", "QA_RADSAT", "SZA", "BQA")}
    path = zipped(tmp_path / "a.zip", members)
    assert np.array_equal(stored(path), np.dstack([plane(n, 4) for n in (1, 2, 9, 10)]))
    assert np.array_equal(stored(path, bands="B8")[..., 0], plane(8, 8))


def test_bands_with_different_no_data_values_are_all_masked(tmp_path):
    members = {f"B{n}.tif": gdal_file(tmp_path / f"{n}.tif", plane(0, 2), nodata=n) for n in (1, 2)}
    valid = np.isfinite(read(zipped(tmp_path / "a.zip", members)).values()).all(axis=2)
    assert valid.tolist() == [[True, False], [False, True]]


def test_bands_of_other_ground_or_of_two_scenes_are_refused(tmp_path, image):
    here, there = image(plane(1, 4)), image(plane(1, 4), left=300060)
    assert refusal(zipped(tmp_path / "a.zip", {"B1.tif": here, "B2.tif": there})).code == "grid_mismatch"
    twice = {f"{scene}_B{n}.tif": here for scene in "ab" for n in (1, 2)}
    assert "more than once" in refusal(zipped(tmp_path / "a.zip", twice)).detail


def test_whole_cubes_in_a_zip_are_chosen_by_name(tmp_path):
    members = {
        f"{name}.tif": gdal_file(tmp_path / f"{n}.tif", CUBE + n) for n, name in enumerate(["dark", "scene"])
    }
    path = zipped(tmp_path / "a.zip", members)
    assert "dark.tif, scene.tif" in refusal(path).detail
    assert np.array_equal(stored(path, variable="scene"), CUBE + 1)


def test_unpacked_files_last_as_long_as_the_cube(tmp_path, monkeypatch):
    sentinel = zipped(tmp_path / "a.zip", products.sentinel_2a(tmp_path))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    cube = read(sentinel)
    gc.collect()
    assert np.array_equal(np.asarray(cube)[..., 1], plane(2, 12))
    assert any(scratch.iterdir())
    del cube
    gc.collect()
    assert not any(scratch.iterdir())


@pytest.mark.parametrize(
    ("pattern", "extra"),
    [
        ("download.{}.tif", "QA60"),
        ("T33UUU.v2.0.{}.tif", "Fmask"),
        ("ortho_{}.tif", "lwir"),
    ],
)
def test_dotted_names_and_further_quality_layers_are_understood(tmp_path, image, pattern, extra):
    members = {pattern.format(name): image(plane(1, 4)) for name in ("B11", "B2", "B3", extra)}
    assert read(zipped(tmp_path / "a.zip", members)).info.band_names == ("B2", "B3", "B11")


def test_overviews_and_quicklooks_beside_a_cube_are_ignored(tmp_path, image):
    members = {"e.tif": image(CUBE), "e.tif.ovr": image(CUBE[:1]), "e.png": image(plane(1, 4), ".png")}
    np.testing.assert_array_equal(stored(zipped(tmp_path / "a.zip", members)), CUBE)


def test_grey_bands_that_were_saved_in_colour_are_bands(tmp_path, image):
    grey = CUBE.astype(np.uint8)
    members = {f"ms_{n}.png": image(np.dstack([grey[..., n]] * 3), ".png") for n in range(4)}
    np.testing.assert_array_equal(read(zipped(tmp_path / "a.zip", members)).values(), grey)


@pytest.mark.parametrize(
    ("given", "name", "order"),
    [
        ("blue green nir red rededge", "a.zip", "blue green red rededge nir"),
        ("red green blue nir", "a", "blue green red nir"),
        ("red green blue nir", "a.zip", "red green blue nir"),
        ("G NIR R RE", "a.tar", "G R RE NIR"),
        ("left right centre", "a.zip", "left right centre"),
    ],
)
def test_named_bands_come_by_wavelength_or_as_given_and_never_by_alphabet(
    tmp_path, image, given, name, order
):
    members = {f"field_{band}.tif": image(plane(place, 4)) for place, band in enumerate(given.split())}
    cube = read(packed(tmp_path / name, members))
    assert cube.info.band_names == tuple(order.split())
    assert (np.asarray(cube)[0, 0] // 1000).tolist() == [given.split().index(band) for band in order.split()]


def with_xmp(value, description):
    packet = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="rdf" xmlns:Camera="http://pix4d.com/camera/1.0">'
        f"<rdf:Description {description}</rdf:Description></rdf:RDF></x:xmpmeta>"
    )
    Image.fromarray(plane(value, 4)).save(content := BytesIO(), "TIFF", tiffinfo={700: packet.encode()})
    return content.getvalue()


@pytest.mark.parametrize(
    "form", ["><Camera:CentralWavelength>{}</Camera:CentralWavelength>", 'Camera:CentralWavelength="{}">']
)
def test_xmp_gives_each_files_wavelength(tmp_path, form):
    members = {f"IMG_0_{n}.tif": with_xmp(n, form.format(nm)) for n, nm in enumerate((668, 842, 717))}
    cube = read(zipped(tmp_path / "a.zip", members))
    assert (cube.info.wavelengths, np.asarray(cube)[0, 0].tolist()) == ((668, 717, 842), [0, 2000, 1000])
    again = members | {"IMG_1_0.tif": members["IMG_0_0.tif"]}
    assert "more than once" in refusal(zipped(tmp_path / "a.zip", again)).detail


def test_a_raw_capture_is_refused_with_the_step_to_take(tmp_path):
    members = {f"IMG_0_{n}.tif": with_xmp(n, 'Camera:BlackCurrent="4800">') for n in range(3)}
    assert "align them and calibrate" in refusal(zipped(tmp_path / "a.zip", members)).detail


def test_a_folder_of_bands_is_a_cube_and_a_folder_of_cubes_is_a_batch(tmp_path, image):
    bands = {f"{n}.tif": image(plane(n, 4)) for n in range(3)}
    whole = {f"{n}.tif": image(np.dstack([plane(n, 4)] * 2)) for n in range(3)}
    scenes = packed(
        tmp_path / "scenes", {f"{scene}/{scene}/{name}": bands[name] for scene in "ab" for name in bands}
    )
    frames = packed(tmp_path / "frames", whole | {f"errors/{name}": bands[name] for name in bands})
    safe = packed(frames / "a.SAFE", products.sentinel_2a(tmp_path))
    assert [is_batch(path) for path in (scenes, scenes / "a", frames, safe)] == [True, False, True, False]
    assert [path.name for path in cube_files(scenes)] == ["a", "b"]
    assert [path.name for path in cube_files(frames)] == ["0.tif", "1.tif", "2.tif", "a.SAFE"]
    assert cube_files(safe) == [safe]


@CONTAINERS
def test_the_limits_hold_in_every_container(tmp_path, image, name, monkeypatch):
    members = {f"B{n}.tif": image(np.zeros((300, 300), np.uint16), compress="deflate") for n in range(3)}
    path = packed(tmp_path / name, members)
    assert refusal(path, limits=Limits(max_unpacked_bytes=400_000)).code == "limit_exceeded"
    assert refusal(path, limits=Limits(max_bands=2)).code == "limit_exceeded"
    monkeypatch.setattr("spectralift.products.containers.MOST_FILES", 2)
    assert "more than 2 files" in refusal(path).detail


def test_a_compressed_tar_is_not_unpacked_past_the_limit(tmp_path):
    path = packed(tmp_path / "a.tar.gz", {"zeros": bytes(4 << 20)})
    assert refusal(path, limits=Limits(max_unpacked_bytes=1 << 20)).code == "limit_exceeded"


def test_a_tars_links_are_not_followed_and_one_cut_short_is_refused(tmp_path, image):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("a.tif")
        link.type, link.linkname = tarfile.SYMTYPE, str(gdal_file(tmp_path / "b.tif", CUBE))
        archive.addfile(link)
    assert refusal(tmp_path / "a.tar").code == "no_cube"
    path = packed(tmp_path / "a.tar", {f"B{n}.tif": image(plane(n, 40)) for n in range(3)})
    path.write_bytes(path.read_bytes()[:6000])
    assert refusal(path).code == "damaged_file"


@pytest.mark.parametrize(
    "names",
    [
        "orthoNIR orthoBlue orthoRed orthoGreen",
        "nir842 blue475 red668 green560",
        "red-hill-nir red-hill-blue red-hill-red red-hill-green",
        "a_nir a_blue a_red a_green a_ndre a_gndvi",
    ],
)
def test_colours_are_found_in_names_however_they_are_joined(tmp_path, image, names):
    members = {f"{name}.tif": image(plane(place, 2)) for place, name in enumerate(names.split())}
    assert stored(packed(tmp_path / "a.zip", members))[0, 0].tolist() == [1000, 3000, 2000, 0]
