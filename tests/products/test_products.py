"""Products as their makers ship them, and their cloud layers."""

import h5py
import numpy as np
import pytest

from spectralift import read, train
from spectralift.cubes.cube import CubeInfo
from spectralift.geo.geolocation import following_terrain, to_arrays
from tests.formats.samples import gdal_file, refusal
from tests.products.samples import CLEAR, QUALITY, SCENE_CLASSES, counts, image, landsat, packed, sentinel_2a

LEVEL_2 = "LC09_L2SP_193023_20220724_20220802_02_T1"


def valid(cube):
    return np.isfinite(np.delete(cube.values(), cube.info.bad_bands, axis=2)).all(axis=2)


def finer(array, times):
    return np.kron(array, np.ones((times, times), array.dtype))


@pytest.mark.parametrize("name", ["a.SAFE", "a.zip", "a.tar", "a.tar.gz"])
def test_sentinel_2_gives_each_bands_finest_file_as_reflectance_without_clouds(tmp_path, name):
    cube = read(packed(tmp_path / name, sentinel_2a(tmp_path)))
    planes = [finer(counts(value, side), 12 // side) for value, side in enumerate((2, 12, 12, 6, 6), 1)]
    expected, info = np.dstack(planes), cube.info
    assert info.band_names == ("B01", "B02", "B08", "B8A", "B11")
    assert info.wavelengths == pytest.approx((443, 492, 833, 865, 1614), abs=1)
    assert (info.sensor, info.quantity) == ("sentinel-2a", "surface reflectance")
    assert (info.crs, info.transform) == ("EPSG:32633", (10, 0, 300000, 0, -10, 5800000))
    assert np.array_equal(cube.data[3:11:2, 5:], expected[3:11:2, 5:])
    reflectance = np.where(finer(CLEAR, 2)[..., None], (expected - 1000) / 10000, np.nan)
    np.testing.assert_allclose(cube.values(), reflectance, atol=1e-6)
    assert info.cloud_share == 0.4
    assert "40.0%" in info.decisions[0]


def test_sentinel_2s_bands_are_chosen_by_name_and_set_the_grid(tmp_path):
    path = packed(tmp_path / "a.zip", sentinel_2a(tmp_path, "C", offset=0))
    cube = read(path, bands="b11,B1", clouds="keep")
    np.testing.assert_allclose(
        cube.values(), np.dstack([counts(5, 6), finer(counts(1, 2), 3)]) / 1e4, rtol=1e-6
    )
    assert (cube.info.transform[0], cube.info.sensor, cube.info.cloud_share) == (20, "sentinel-2c", None)
    assert "B8A" in refusal(path, bands="B13").detail


@pytest.mark.parametrize("mask", ["MSK_CLASSI_B00.jp2", "MSK_CLOUDS_B00.gml"])
def test_sentinel_2_level_1_has_its_own_offset_and_cloud_mask_and_no_saturated_values(tmp_path, mask):
    band = np.full((6, 6), 3000, np.uint16)
    band[5, :2] = 0, 65535
    flags = np.zeros((6, 6, 3), np.uint8)
    flags[0, :, 0] = flags[1, :, 1] = flags[2, :, 2] = 1
    outline = (
        "<Mask xmlns:gml='gml'><gml:Polygon><gml:posList srsDimension='2'>300000 5800000 300120 5800000 "
        "300120 5799960 300000 5799960 300000 5800000</gml:posList></gml:Polygon></Mask>"
    )
    members = {
        f"IMG_DATA/T33UUU_20220724T101559_{name}.jp2": image(tmp_path, band, ".jp2")
        for name in ("B04", "B10")
    }
    members[f"QI_DATA/{mask}"] = outline.encode() if "gml" in mask else image(tmp_path, flags, ".jp2")
    members["MTD_MSIL1C.xml"] = (
        b"<a><SPACECRAFT_NAME>Sentinel-2B</SPACECRAFT_NAME><QUANTIFICATION_VALUE>10000</QUANTIFICATION_VALUE>"
        b"<RADIO_ADD_OFFSET band_id='3'>-1000</RADIO_ADD_OFFSET><RADIO_ADD_OFFSET band_id='10'>-500"
        b"</RADIO_ADD_OFFSET></a>"
    )
    cube = read(packed(tmp_path / "a.zip", members))
    assert (cube.info.sensor, cube.info.quantity) == ("sentinel-2b", "top-of-atmosphere reflectance")
    assert valid(cube).sum(axis=1).tolist() == [0, 0, 6, 6, 6, 4]
    assert cube.values()[2, 0] == pytest.approx([0.2, 0.25])


def test_metadata_that_is_missing_damaged_or_twice_there_is_named(tmp_path):
    members = sentinel_2a(tmp_path)
    text = members.pop("MTD_MSIL2A.xml")
    assert "left as counts" in read(packed(tmp_path / "a.zip", members)).info.decisions[0]
    for broken in (text[:-9], b"<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>"):
        assert "XML" in refusal(packed(tmp_path / "a.zip", members | {"MTD_MSIL2A.xml": broken})).detail
    twice = members | {f"{scene}/MTD_MSIL2A.xml": text for scene in "ab"}
    assert refusal(packed(tmp_path / "a.zip", twice)).code == "several_scenes"


@pytest.mark.parametrize("form", ["txt", "xml", "json"])
def test_landsat_level_2_takes_its_own_factors_and_masks_clouds_but_not_snow_or_water(tmp_path, form):
    cube = read(
        packed(tmp_path / "a.tar", landsat(tmp_path, LEVEL_2, "SR_B1 SR_B5 ST_B10 SR_QA_AEROSOL", form))
    )
    info = cube.info
    assert (info.band_names, info.sensor, info.quantity) == (("B1", "B5"), "landsat-9", "surface reflectance")
    assert info.wavelengths == pytest.approx((443, 865), abs=1)
    assert np.array_equal(valid(cube), CLEAR)
    assert (cube.values()[0, 0, 0], info.cloud_share) == pytest.approx((0.35, 5 / 11))


@pytest.mark.parametrize(
    ("satellite", "layers", "bands", "fourth"),
    [
        ("LC08", "B1 B2 B3 B4 B8 B9 B10 B11 SZA", "B1 B2 B3 B4 B9", 655),
        ("LE07", "B1 GM_B1 B2 B3 B4 B6_VCID_1 B6_VCID_2 B7 B8", "B1 B2 B3 B4 B7", 835),
        ("LT05", "B1 B2 B3 B4 B6 B7", "B1 B2 B3 B4 B7", 839),
        ("LT04", "B1 B2 B3 B4 B6", "B1 B2 B3 B4", 840),
        ("LM05", "B1 B2 B3 B4", "B1 B2 B3 B4", 950),
    ],
)
def test_landsat_level_1_is_divided_by_the_suns_sine_and_has_no_thermal_band(
    tmp_path, satellite, layers, bands, fourth
):
    cube = read(
        packed(tmp_path / "a", landsat(tmp_path, f"{satellite}_L1TP_193023_20020724_20200802_02_T1", layers))
    )
    assert cube.info.band_names == tuple(bands.split())
    assert (cube.info.quantity, cube.info.nodata) == ("top-of-atmosphere reflectance", 0)
    assert cube.info.wavelengths[3] == pytest.approx(fourth, abs=2)
    np.testing.assert_allclose(cube.values()[CLEAR], 0.6, rtol=1e-6)


def test_a_metadata_file_stands_for_its_folder_and_bands_are_chosen_by_wavelength(tmp_path):
    folder = packed(tmp_path / "a", landsat(tmp_path, LEVEL_2, "SR_B1 SR_B4 SR_B5"))
    assert read(folder / f"{LEVEL_2}_MTL.txt", bands="600-900nm").info.band_names == ("B4", "B5")


@pytest.mark.parametrize(
    "renamed",
    [
        str.lower,
        str.upper,
        lambda name: name.replace(".TIF", "_clip.tif"),
        lambda name: name.replace("LC09", "field_LC09").replace("MTD_MSIL2A", "product_metadata"),
        lambda name: name.replace(f"{LEVEL_2}_", "").replace("SR_", ""),
    ],
)
def test_renamed_files_give_the_same_product(tmp_path, renamed):
    for members in (landsat(tmp_path, LEVEL_2, "SR_B1 SR_B5 ST_B10"), sentinel_2a(tmp_path)):
        delivered = read(packed(tmp_path / "a.zip", members))
        cube = read(packed(tmp_path / "b.zip", {renamed(name): data for name, data in members.items()}))
        assert cube.info == delivered.info
        np.testing.assert_array_equal(cube.values(), delivered.values())


def test_an_archive_around_a_products_archive_is_opened_but_no_third_one(tmp_path):
    inner = packed(tmp_path / "a.tar", landsat(tmp_path, LEVEL_2, "SR_B1 SR_B5"))
    outer = packed(tmp_path / "b.zip", {"download/scene.tar": inner.read_bytes()})
    assert read(outer).info == read(inner).info
    assert refusal(packed(tmp_path / "c.zip", {"b.zip": outer.read_bytes()})).code == "no_cube"


@pytest.mark.parametrize(("kind", "sensor", "last"), [("L", "landsat-8", 865), ("S", "sentinel-2a", 1373)])
def test_hls_names_its_sensor_and_is_masked_by_fmask(tmp_path, kind, sensor, last):
    flags = np.array([[64, 96, 80, 0, 128, 192], [66, 68, 72, 74, 255, 255]] * 3, np.uint8)
    layers = dict.fromkeys(["B02", "B05", "B10"], np.full((6, 6), 2500, np.int16)) | {"Fmask": flags}
    name = f"HLS.{kind}30.T33UUU.2022205T101559.v2.0.{{}}.tif".format
    cube = read(packed(tmp_path / "a", {name(key): image(tmp_path, data) for key, data in layers.items()}))
    assert (cube.info.sensor, cube.info.cloud_share, cube.values()[0, 0, 0]) == (sensor, 0.4, 0.25)
    # The blue band is Landsat's in both, and S30's cirrus band is not corrected for the atmosphere.
    assert cube.info.wavelengths[:: cube.shape[2] - 1] == pytest.approx((482, last), abs=1)
    assert cube.info.bad_bands == ((2,) if kind == "S" else ())
    assert np.array_equal(valid(cube), CLEAR)


def test_landsats_other_layers_can_still_be_chosen(tmp_path):
    path = packed(tmp_path / "a.zip", landsat(tmp_path, "LC08_L1TP_193023_20220724_20220802_02_T1", "B2 B8"))
    assert read(path, bands="B8", clouds="keep").values() == pytest.approx(np.full((12, 12, 1), 0.6))


@pytest.mark.parametrize("layer", [QUALITY, SCENE_CLASSES, SCENE_CLASSES.astype("f4")])
def test_a_products_own_layer_is_decoded_when_it_is_given_as_the_mask(tmp_path, layer):
    values = np.where(SCENE_CLASSES[..., None] > 0, np.ones((6, 6, 3), np.uint16), 0)
    path = gdal_file(tmp_path / "stack.tif", values)
    for mask in (layer, gdal_file(tmp_path / "mask.tif", layer)):
        cube = read(path, mask=mask)
        assert np.array_equal(valid(cube), CLEAR)
        assert cube.info.cloud_share > 0.3


@pytest.mark.parametrize("layer", [QUALITY, SCENE_CLASSES])
def test_a_clipped_layers_own_no_data_value_is_fill(tmp_path, layer):
    clipped, marker = layer.copy(), np.iinfo(layer.dtype).max
    clipped[0] = marker
    mask = gdal_file(tmp_path / "mask.tif", clipped, nodata=marker)
    assert valid(read(gdal_file(tmp_path / "a.tif", np.ones((6, 6, 3))), mask=mask)).sum() == 12


def test_scene_classes_may_be_zero_along_the_edge_of_the_data_but_a_cloudy_fmask_is_plain(tmp_path):
    path = gdal_file(tmp_path / "stack.tif", np.ones((6, 6, 3), np.uint16))
    classes, fmask = np.full((2, 6, 6), 4, np.uint8)
    classes[0, :2], classes[3], fmask[0, :2] = 0, 9, 0
    assert [valid(read(path, mask=layer)).sum() for layer in (classes, fmask)] == [28, 2]


def test_any_other_mask_leaves_out_what_is_not_zero(tmp_path):
    path = gdal_file(tmp_path / "stack.tif", np.ones((6, 6, 3), np.uint16))
    for layer in (SCENE_CLASSES * CLEAR, (QUALITY > 1) * np.uint16(65535), (QUALITY > 1) * np.uint16(10000)):
        assert np.array_equal(valid(read(path, mask=layer)), layer == 0)
    assert np.array_equal(valid(read(path, mask=gdal_file(tmp_path / "a_SCL.tif", SCENE_CLASSES))), CLEAR)


def spectrometer(folder, scene, band, more=""):
    """An image of three bands, with its background in one corner."""
    values = np.full((6, 6, 3), 2500, np.int16)
    values[0, 0] = -32768
    bands = "".join(band.format(centre) for centre in (450.5, 900, 1400))
    text = f"<a><specific><bandCharacterisation>{bands}</bandCharacterisation></specific>{more}</a>"
    return {f"{scene}-SPECTRAL_IMAGE.TIF": image(folder, values), f"{scene}-METADATA.XML": text.encode()}


def test_enmap_takes_its_bands_from_the_metadata_and_its_clouds_from_three_layers(tmp_path):
    scene = "ENMAP01-____L2A-DT0000001867_20220724T104526Z_008_V010302_20230628T165614Z"
    band = (
        "<bandID><wavelengthCenterOfBand>{}</wavelengthCenterOfBand><FWHMOfBand>7</FWHMOfBand>"
        "<GainOfBand>0.0001</GainOfBand><OffsetOfBand>0</OffsetOfBand></bandID>"
    )
    means = "".join(f"<bandID><mean>{mean}</mean></bandID>" for mean in (250000, 250000, -1000000))
    members = spectrometer(tmp_path, scene, band, f"<bandStatistics>{means}</bandStatistics>")
    for row, (kind, value) in enumerate({"CLOUD": 1, "CLOUDSHADOW": 1, "CIRRUS": 2, "SNOW": 1}.items(), 1):
        flags = np.zeros((6, 6), np.uint8)
        flags[row] = value
        members[f"{scene}-QL_QUALITY_{kind}.TIF"] = image(tmp_path, flags)
    order = {f"order/{scene}.ZIP": packed(tmp_path / "a.zip", members).read_bytes(), "readme.html": b"<p>"}
    cube = read(packed(tmp_path / "order.tar.gz", order))
    info = cube.info
    assert (info.wavelengths, info.fwhm, info.bad_bands) == ((450.5, 900, 1400), (7, 7, 7), (2,))
    assert (info.quantity, info.crs, cube.values()[5, 5, 0]) == ("surface reflectance", "EPSG:32633", 0.25)
    assert valid(cube).sum(axis=1).tolist() == [5, 0, 0, 0, 6, 6]
    assert read(tmp_path / "a.zip", bands=[2, 0]).info.bad_bands == (0,)
    more = "<base><level>L2A</level></base><backgroundValue>0</backgroundValue>"
    renamed = read(packed(tmp_path / "b", spectrometer(tmp_path, "potsdam", band, more))).info
    assert renamed.nodata == -32768
    assert (renamed.sensor, renamed.quantity, renamed.scale) == ("enmap", "surface reflectance", 1e-4)


def test_desis_takes_its_bands_from_the_metadata_and_masks_shadow_and_cloud(tmp_path):
    scene = "DESIS-HSI-L2A-DT0707652640_011-20220404T193259-V0220"
    band = (
        "<band><wavelengthCenterOfBand>{}</wavelengthCenterOfBand><wavelengthWidthOfBand>3.5"
        "</wavelengthWidthOfBand><gainOfBand>0.0001</gainOfBand><offsetOfBand>0</offsetOfBand></band>"
    )
    flags = np.zeros((6, 6, 10), np.uint8)
    flags[range(1, 6), :, [0, 2, 5, 6, 7]] = 1
    members = spectrometer(tmp_path, scene, band) | {f"{scene}-QL_QUALITY-2.tif": image(tmp_path, flags)}
    cube = read(packed(tmp_path / "a", members))
    assert (cube.info.wavelengths[0], cube.info.fwhm[0], cube.values()[5, 5, 0]) == (450.5, 3.5, 0.25)
    assert valid(cube).sum(axis=1).tolist() == [5, 0, 6, 0, 0, 6]


def prisma(path, level, **notes):
    """Each count is its band's wavelength. The first pixel is fill."""
    with h5py.File(path, "w") as file:
        swath = file.create_group(f"HDFEOS/SWATHS/PRS_{level}_HCO")
        for part, centres in {"Vnir": [0, 950, 650, 450], "Swir": [2200, 940, 0]}.items():
            values = np.broadcast_to(np.array(centres, np.uint16)[:, None], (5, len(centres), 6)).copy()
            values[0, :, 0] = 0
            swath[f"Data Fields/{part.upper()}_Cube"] = values
            file.attrs[f"List_Cw_{part}"], file.attrs[f"List_Fwhm_{part}"] = (
                np.float32(centres),
                [9.0] * len(centres),
            )
        ending = "_VNIR" if level == "L1" else ""
        for axis, values in zip(("Latitude", "Longitude"), np.mgrid[:5, :6] / 100 + 40, strict=True):
            swath[f"Geolocation Fields/{axis}{ending}"] = values
        if level == "L1":
            swath["Data Fields/Cloud_Mask"] = np.eye(5, 6, 1, np.uint8)
        file.attrs.update(notes)
    return path


def test_prisma_joins_its_two_cubes_by_wavelength_on_its_map_grid(tmp_path):
    scales = {"L2ScaleVnirMin": 0, "L2ScaleVnirMax": 6.5535, "L2ScaleSwirMin": 0.5, "L2ScaleSwirMax": 7.0535}
    place = {"Epsg_Code": 32632, "Product_ULcorner_easting": 500015.0, "Product_ULcorner_northing": 4999985.0}
    cube = read(prisma(tmp_path / "a.he5", "L2D", **scales, **place))
    assert (cube.shape, cube.info.wavelengths) == ((5, 6, 5), (450, 650, 940, 950, 2200))
    assert cube.values()[1, 1] == pytest.approx([0.045, 0.065, 0.594, 0.095, 0.72])
    assert (cube.info.crs, cube.info.transform) == ("EPSG:32632", (30, 0, 500000, 0, -30, 5000000))
    assert np.argwhere(~valid(cube)).tolist() == [[0, 0]]
    assert read(tmp_path / "a.he5", variable="VNIR_Cube").info.wavelengths == (450, 650, 950)


def test_prisma_level_1_is_radiance_placed_by_control_points(tmp_path):
    cube = read(prisma(tmp_path / "a.he5", "L1", ScaleFactor_Vnir=100, ScaleFactor_Swir=10))
    assert cube.values()[4, 0] == pytest.approx([4.5, 6.5, 94, 9.5, 220])
    assert (cube.info.quantity, cube.info.cloud_share) == ("radiance", pytest.approx(1 / 6))
    assert cube.info.gcps[-1] == pytest.approx((4.5, 5.5, 40.05, 40.04, 0))


@pytest.fixture
def emit(tmp_path):
    (folder := tmp_path / "granule").mkdir()
    wavelengths = np.arange(381, 2493, 7.4)
    good = (wavelengths < 1325) | (wavelengths > 1435)
    with h5py.File(folder / "EMIT_L2A_RFL_001_20220815T042838.nc", "w") as file:
        file["reflectance"] = np.where(good, np.random.default_rng(0).random((16, 12, 1)), -0.01).astype("f4")
        file["reflectance"].attrs["_FillValue"] = np.float32(-9999)
        file["sensor_band_parameters/wavelengths"] = wavelengths
        file["sensor_band_parameters/good_wavelengths"] = good.astype("u1")
        file["location/lat"], file["location/lon"] = np.mgrid[:16, :12] / 100
    with h5py.File(folder / "EMIT_L2A_MASK_001_20220815T042838.nc", "w") as file:
        file["mask"] = np.broadcast_to(np.eye(16, 4, dtype="f4")[:, None], (16, 12, 4))
        file["sensor_band_parameters/mask_bands"] = ["Cloud flag", "Cirrus flag", "Water flag", "AOD550"]
    return folder


def test_emit_takes_its_clouds_from_the_mask_file_and_keeps_its_place(emit):
    mask, reflectance = sorted(emit.iterdir())
    for cube in (read(emit), read(reflectance, mask=mask)):
        assert valid(cube).all(axis=1).tolist() == [False] * 2 + [True] * 14
        assert (cube.info.crs, cube.info.gcps[-1]) == ("EPSG:4326", (15.5, 11.5, 0.11, 0.15, 0))
    assert "No clouds were masked" in read(reflectance).info.decisions[-1]


def test_the_mask_of_another_emit_granule_is_not_applied(emit):
    min(emit.iterdir()).rename(emit / "EMIT_L2A_MASK_001_20230101T000000.nc")
    assert valid(read(emit)).all()


@pytest.mark.parametrize(("relief", "side"), [(0, 33), (2, 65)])
def test_a_swath_over_hills_gets_more_control_points(relief, side):
    rows, columns = np.mgrid[:257, :257]
    shifted = columns + relief * np.sin(rows / 3)
    fields, decision = following_terrain(10 + shifted / 2000, rows / 2000)
    longitude, _ = to_arrays(CubeInfo(shape=(257, 257, 1), dtype="uint8", **fields))
    miss = np.abs((longitude - 10) * 2000 - shifted).max()
    assert (len(fields["gcps"]), miss < 0.5) == (side**2, True)
    assert float(decision.split()[-2]) == pytest.approx(miss, abs=0.06)


def test_emits_bad_bands_are_not_trained_on(emit):
    pair = train(read(emit), sensor="sentinel-2a", atoms=16, network_steps=0, patches=20, iterations=1)
    assert [band.name for band in pair.record.low.dropped] == ["B10"]


def test_neon_is_divided_by_its_scale_factor_and_placed_on_its_map(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("SITE/Reflectance")
        group.attrs.update(Band_Window_1_Nanometers=[1340, 1445], Band_Window_2_Nanometers=[1790, 1955])
        group["Reflectance_Data"] = np.array([[[2500] * 4, [-9999] * 4]] * 4, "i2")
        group["Reflectance_Data"].attrs.update(Scale_Factor=[10000.0], Data_Ignore_Value=[-9999.0])
        group["Metadata/Spectral_Data/Wavelength"] = [450.0, 1400, 1600, 1900]
        group["Metadata/Ancillary_Imagery/Weather_Quality_Indicator"] = np.zeros((4, 2, 3), "u1")
        group["Metadata/Coordinate_System/EPSG Code"] = "32611"
        group["Metadata/Coordinate_System/Map_Info"] = (
            "UTM, 1.0, 1.0, 257000.0, 4112000.0, 1.0, 1.0, 11, North"
        )
    cube = read(tmp_path / "a.h5")
    np.testing.assert_array_equal(cube.values()[0], [[0.25, np.nan] * 2, [np.nan] * 4])
    assert (cube.info.crs, cube.info.transform) == ("EPSG:32611", (1, 0, 257000, 0, -1, 4112000))


def test_the_real_sentinel_2_product_is_masked_by_its_scene_classes(real_data):
    cube = read(next((real_data / "products").glob("S2A*.zip")), bands="B04")
    # The counts of its SCL, by GDAL: classes 3, 8, 9 and 10, and classes 4, 5, 6, 7 and 11.
    assert cube.info.cloud_share == pytest.approx(1_397_835 / (1_397_835 + 597_235))
    assert (cube.info.sensor, cube.info.scale, cube.info.offset) == ("sentinel-2a", 1e-4, -0.1)


def test_the_real_landsat_product_is_masked_by_its_quality_layer(real_data):
    cube = read(next((real_data / "products").glob("LC08*.tar")))
    assert (cube.shape, cube.info.sensor, cube.info.crs) == ((512, 512, 7), "landsat-8", "EPSG:32618")
    # Its QA_PIXEL has this many pixels of 21824, 21952 and 22080, which are clear land and water.
    assert valid(cube).sum() == 20_724 + 85 + 525


def test_the_real_raw_micasense_capture_is_refused(real_data):
    assert refusal(real_data / "products" / "micasense_raw").code == "raw_capture"
