"""Folders and archives as they arrive: `read`, batches and uploads find the same data."""

import json
import tempfile

import numpy as np
import pytest

from spectralift import Cube, InvalidInput, read, write
from spectralift.cubes import rasters
from spectralift.cubes.scratch import claiming
from spectralift.errors import LimitExceeded
from spectralift.files import paths
from tests.formats.samples import CUBE, HEADER, refusal
from tests.products.samples import CLEAR, counts, image, landsat, packed

SCENE = "LC09_L2SP_193023_20220724_20220802_02_T1"


def planet(folder, start="PSScene/20240605_101112_33_0000_3B_", product="AnalyticMS_SR_8b_clip"):
    flags = np.zeros((6, 6, 8), np.uint8)
    # Snow in the even rows. In the odd ones shadow, both kinds of haze, cloud, and fill.
    flags[::2, :, 1] = flags[1::2, range(6), [2, 3, 4, 5, 5, 7]] = 1
    return {
        f"{start}{product}.tif": image(folder, np.full((6, 6, 8), 2500, np.uint16)),
        f"{start}udm2_clip.tif": image(folder, flags),
        "manifest.json": b"{}",
    }


def camera(folder):
    members = {"7.png": image(folder, np.ones((2, 3, 3), np.uint8), ".png"), "metadata/7.txt": b"1,2\n3,4\n"}
    members["results/RGBSCENE_7.png"] = members["7.png"]
    for stem in ("results/REFLECTANCE_7", "capture/7", "capture/DARKREF_7", "capture/WHITEREF_7"):
        members[f"{stem}.hdr"] = HEADER.encode()
        members[f"{stem}.raw"] = (CUBE + np.uint16("results" not in stem)).tobytes()
    return members


def every_way(folder, tmp_path):
    """The cube as `read` finds it, as the command line and training do, and as an upload arrives."""
    (found,) = paths.cube_files(folder)
    assert not paths.is_batch(folder)
    return read(folder), read(found), read(paths.packed(folder, tmp_path)[0], filename=folder.name)


def test_an_order_gives_its_reflectance_under_its_own_cloud_mask(tmp_path):
    members = planet(tmp_path) | planet(tmp_path, product="AnalyticMS_8b_clip")
    members["tools/logo.png"] = image(tmp_path, np.ones((2, 3, 3), np.uint8), ".png")
    for cube in every_way(packed(tmp_path / "order", members), tmp_path):
        assert (cube.info.sensor, cube.info.quantity) == ("planetscope-superdove", "surface reflectance")
        np.testing.assert_allclose(cube.values()[..., 0], np.where(CLEAR, 0.25, np.nan), rtol=1e-6)


def test_each_scene_of_an_order_has_its_own_mask_also_when_it_is_uploaded(tmp_path):
    cloudless = planet(tmp_path, "PSScene/b_3B_")
    cloudless["PSScene/b_3B_udm2_clip.tif"] = image(tmp_path, np.zeros((6, 6, 8), np.uint8))
    order = packed(tmp_path / "order", planet(tmp_path, "PSScene/a_3B_") | cloudless)
    files, refused = paths.cube_files(order), refusal(order)
    assert [order / name for name in refused.choices] == files
    for shares in (
        [read(file).info.cloud_share for file in files],
        [read(order, variable=name).info.cloud_share for name in refused.choices],
        [read(paths.packed(file, tmp_path)[0], filename=file.name).info.cloud_share for file in files],
    ):
        assert shares == pytest.approx([5 / 11, 0])


@pytest.mark.parametrize(
    ("name", "quantity"), [("field", "radiance"), ("a_AnalyticMS_SR", "surface reflectance")]
)
def test_planets_xml_tells_radiance_unless_the_name_says_reflectance(tmp_path, name, quantity):
    stated = b"<a><ps:atmosphericCorrectionApplied>false</ps:atmosphericCorrectionApplied></a>"
    folder = packed(tmp_path / "a", {f"{name}.tif": image(tmp_path, CUBE), f"{name}_metadata.xml": stated})
    assert {read(path).info.quantity for path in (folder, folder / f"{name}.tif")} == {quantity}


def test_a_cameras_folder_gives_its_reflectance_and_never_a_preview_or_a_reference(tmp_path):
    folder = packed(tmp_path / "7", camera(tmp_path))
    for cube in every_way(folder, tmp_path):
        assert np.array_equal(cube, CUBE)
    assert np.array_equal(read(folder / "capture"), CUBE + 1)
    assert np.array_equal(read(folder, variable="WHITEREF_7"), CUBE + 1)


def test_whole_cubes_stay_in_a_batch_whatever_they_are_called(tmp_path):
    cubes = dict.fromkeys(
        ["clouds.tif", "face_mask.tif", "pan.tif", "st_paul.tif", "with_SCL.tif"], image(tmp_path, CUBE)
    )
    others = {"pan_mask.tif": image(tmp_path, CUBE[..., 0]), "out/pan.tif": cubes["pan.tif"]}
    others["field.zip"] = packed(tmp_path / "a.zip", {"field.shp": b"shapes"}).read_bytes()
    assert [file.name for file in paths.cube_files(packed(tmp_path / "a", cubes | others))] == list(cubes)


def test_photos_are_no_previews_of_their_own_results_and_an_overview_is_no_scene(tmp_path):
    photo = image(tmp_path, np.uint8(CUBE[..., :3]), ".png")
    write(Cube.from_array(CUBE, provenance={"method": "auto"}), result := tmp_path / "result.tif")
    for names in ("a", "ab"):
        members = {f"{n}.png": photo for n in names} | {f"out/{n}.tif": result.read_bytes() for n in names}
        assert [file.name for file in paths.cube_files(packed(tmp_path / names, members))] == [
            f"{n}.png" for n in names
        ]
    delivery = packed(tmp_path / "c", {"layout.png": photo, "data/cube.tif": image(tmp_path, CUBE)})
    assert all(np.array_equal(cube, CUBE) for cube in every_way(delivery, tmp_path))


def test_a_folder_of_files_that_are_not_read_says_what_to_save_them_as(tmp_path):
    folder = packed(tmp_path / "a", {"a.heic": b"\0\0\0\x18ftypheic" + bytes(99)})
    for find in (read, paths.cube_files):
        with pytest.raises(InvalidInput, match="HEIC photo"):
            find(folder)


def test_bands_in_folders_of_their_own_are_one_cube_and_dates_are_a_batch(tmp_path):
    band = image(tmp_path, counts(1, 6))
    split = packed(tmp_path / "a", dict.fromkeys(["vnir/B2.tif", "vnir/B3.tif", "swir/B11.tif"], band))
    assert [cube.info.band_names for cube in every_way(split, tmp_path)] == [("B2", "B3", "B11")] * 3
    dates = packed(tmp_path / "b", {f"{date}/B{n}.tif": band for date in ("may", "june") for n in (2, 3)})
    assert [path.name for path in paths.cube_files(dates)] == ["june", "may"]
    assert read(dates, variable="may").shape[2] == 2


def test_an_order_of_two_archives_lists_them_and_opens_the_chosen_one(tmp_path):
    product = packed(tmp_path / "a.tar", landsat(tmp_path, SCENE, "SR_B1 SR_B5")).read_bytes()
    logos = dict.fromkeys(["logo_a.png", "logo_b.png"], image(tmp_path, counts(1, 6), ".png"))
    order = packed(tmp_path / "order.tar.gz", {f"{n}/{SCENE}.tar": product for n in "ab"} | logos)
    assert refusal(order).choices == (f"a/{SCENE}.tar", f"b/{SCENE}.tar")
    assert read(order, variable=f"b/{SCENE}.tar").info.sensor == "landsat-9"


@pytest.mark.parametrize("container", ["a", "a.zip", "a.tar.gz"])
@pytest.mark.parametrize("length", [0, 40, -20])
def test_a_damaged_band_is_named(tmp_path, container, length):
    plain = {f"x_SR_B{n}.TIF": image(tmp_path, counts(n, 6)) for n in (1, 5, 6)}
    for place, members in enumerate((plain, landsat(tmp_path, SCENE, "SR_B1 SR_B5"))):
        name = next(name for name in members if "B5" in name)
        path = packed(tmp_path / f"{place}{container}", members | {name: members[name][:length]})
        with pytest.raises(InvalidInput, match=r"SR_B5\.TIF: "):
            read(path).values()


def test_a_tar_that_is_damaged_between_its_files_loses_none_in_silence(tmp_path):
    path = packed(tmp_path / "a.tar", landsat(tmp_path, SCENE, "SR_B1 SR_B4 SR_B5"))
    whole = path.read_bytes()
    start = whole.index(f"{SCENE}_SR_B5".encode())
    for content in (whole[:start], whole[: start + 100], whole[:start] + b"?" + whole[start + 1 :]):
        path.write_bytes(content)
        assert f"after {SCENE}_SR_B4.TIF" in refusal(path).detail


def test_missing_bands_are_named(tmp_path):
    product = read(packed(tmp_path / "a", landsat(tmp_path, SCENE, "SR_B1 SR_B2 SR_B3 SR_B4 SR_B7")))
    assert product.info.decisions[-1] == "The product has no file for B5, B6."
    numbered = packed(tmp_path / "b", {f"ms_{n}.tif": image(tmp_path, counts(n, 6)) for n in (1, 2, 4, 5)})
    assert read(numbered).info.decisions[-1].endswith("no file for 3.")


def tile(folder, identifier, count, suffix=".jp2", **more):
    members = {f"B0{n}{suffix}": image(folder, np.full((6, 6), count, np.uint16), suffix) for n in (2, 3, 4)}
    members |= {f"preview/{name}": content for name, content in members.items()}
    members["metadata.xml"] = f"<a><TILE_ID>S2B_OPER_MSI_{identifier}</TILE_ID></a>".encode()
    return packed(
        folder / "tile", members | {f"{name}.json": json.dumps(v).encode() for name, v in more.items()}
    )


@pytest.mark.parametrize(
    ("level", "baseline", "count", "suffix", "item", "reflectance"),
    [
        ("L1C", "02.09", 1500, ".jp2", {}, 0.15),
        ("L1C", "04.00", 1500, ".jp2", {}, 0.05),
        ("L2A", "05.10", 1500, ".tif", {}, 0.05),
        ("L2A", "05.10", 900, ".tif", {}, -0.01),
        ("L2A", "05.10", 300, ".tif", {}, 0.03),
        ("L2A", "05.10", 1500, ".tif", {"earthsearch:boa_offset_applied": True}, 0.15),
    ],
)
def test_a_tiles_offset_is_taken_off_once(tmp_path, level, baseline, count, suffix, item, reflectance):
    cube = read(tile(tmp_path, f"{level}_TL_EPAE_T55HFA_N{baseline}", count, suffix, item=item))
    assert cube.values()[0, 0] == pytest.approx([reflectance] * 3, abs=1e-6)
    assert (cube.info.sensor, cube.info.quantity.startswith("top")) == ("sentinel-2b", level == "L1C")


@pytest.mark.parametrize(
    ("name", "quantity", "flagged"),
    [
        ("planet_radiance", "radiance", "UDM"),
        ("S2B_MSIL1C_20201011*", "top-of-atmosphere reflectance", "no SCL"),
        ("S2B_MSIL1C_20210425*", "top-of-atmosphere reflectance", "MSK_CLASSI"),
        ("LC09_L1TP*", "top-of-atmosphere reflectance", "QA_PIXEL"),
        ("LT05_L2SP*", "surface reflectance", "QA_RADSAT"),
    ],
)
def test_real_deliveries_say_what_they_hold(real_data, name, quantity, flagged):
    info = read(next((real_data / "products").glob(name))).info
    assert (info.quantity, info.nodata) == (quantity, 0)
    assert flagged in " ".join(info.decisions)


def test_a_tar_of_empty_files_is_refused_before_anything_is_unpacked(tmp_path, monkeypatch):
    path, claims = packed(tmp_path / "a.tar.gz", {f"{n}.img": bytes(1 << 20) for n in range(4)}), []
    monkeypatch.setattr("spectralift.products.containers._EMPTY_BYTES", 3 << 20)
    with claiming(claims.append):
        assert "nearly empty" in refusal(path).detail
    assert claims == []


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "a.npz"])
def test_scratch_space_is_claimed_before_it_is_used(tmp_path, monkeypatch, name):
    values = np.random.default_rng(0).integers(0, 9, (300, 300, 2), np.uint16)
    members = {f"B{n}.tif": image(tmp_path, values[..., n]) for n in range(2)}
    np.savez_compressed(tmp_path / name, values) if name == "a.npz" else packed(tmp_path / name, members)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(rasters, "SCRATCH_IN_MEMORY", 0)

    def refuse(total):
        raise LimitExceeded(f"{total} with {len(list(scratch.iterdir()))} files")

    with claiming(refuse):
        assert refusal(tmp_path / name).detail.endswith("with 0 files")
    with claiming((claims := []).append):
        cube = read(tmp_path / name)
    assert max(claims) >= max(values.nbytes, sum(file.stat().st_size for file in scratch.iterdir()))
    assert np.array_equal(cube, values)


@pytest.mark.parametrize("name", ["Field.tif", "field.img"])
def test_a_quality_layer_beside_a_file_masks_it_in_any_letter_case_and_in_an_upload(tmp_path, name):
    (folder := tmp_path / "in").mkdir()
    (tmp_path / "a.tif").write_bytes(image(tmp_path, np.full((6, 6, 3), 900, np.uint16)))
    write(read(tmp_path / "a.tif"), folder / name)
    (folder / "field_SCL.tif").write_bytes(image(tmp_path, np.where(CLEAR, 4, 9).astype(np.uint8)))
    data, header = paths.packed(folder / name, tmp_path)
    for cube in (read(folder / name), read(data, header=header, filename=name)):
        assert np.array_equal(np.isfinite(cube.values()[..., 0]), CLEAR)


def test_a_zarr_store_in_a_folder_is_uploaded_with_its_values(tmp_path):
    (folder := tmp_path / "in").mkdir()
    write(CUBE, folder / "a.zarr")
    assert np.array_equal(read(paths.packed(folder, tmp_path)[0], filename="in"), CUBE)


@pytest.mark.parametrize("bands", [("blue", "green", "red"), ("450nm", "550nm", "650nm"), ("B2", "B3", "B4")])
def test_the_bands_of_two_scenes_are_not_stacked_as_one(tmp_path, bands):
    members = {
        f"{day}_{band}.tif": image(tmp_path, counts(1, 6)) for day in ("may", "june") for band in bands
    }
    assert "a folder of its own" in refusal(packed(tmp_path / "in", members)).detail


def test_a_second_download_of_planets_radiance_is_still_radiance(tmp_path):
    (path := tmp_path / "a_3B_AnalyticMS_clip (1).tif").write_bytes(image(tmp_path, CUBE))
    assert read(path).info.quantity == "radiance"
