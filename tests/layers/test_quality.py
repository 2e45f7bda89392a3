"""Quality layers in every container, layers that are no bands, and fill that is not declared."""

import numpy as np
import pytest
import xarray

from spectralift import read
from tests.formats.samples import UTM, gdal_file
from tests.products.samples import CLEAR, QUALITY, SCENE_CLASSES, counts, image, packed

BANDS = {"B2": counts(2, 6), "B3": counts(3, 6), "B4": counts(4, 6)}


def rows(clear, flagged):
    return np.array([clear, flagged] * 3, np.uint16)


# Each is clear land, water or snow in the even rows, and flagged in the odd ones, by its maker's table.
LAYERS = {
    "SCL": SCENE_CLASSES,
    "quality_scene_classification": SCENE_CLASSES,
    "sceneClassification": SCENE_CLASSES,
    "QA_PIXEL": QUALITY,
    "fmask": rows([1, 5] * 3, [2, 3] * 3),
    "pixel_qa": rows([322, 324, 336, 66, 68, 80], [328, 352, 480, 72, 224, 1]),
    "QA_RADSAT": rows([0, 0, 1, 16, 32, 256], [2, 4, 8, 14, 512, 2048]),
    "QA60": rows([0] * 6, [1024, 2048, 3072] * 2),
    "Fmask": rows([64, 96, 80, 0, 128, 192], [66, 68, 72, 74, 130, 255]),
    "oa_fmask": rows([1, 4, 5] * 2, [0, 2, 3] * 2),
    "udm1": rows([0] * 6, [1, 2, 28] * 2),
    "opaque_clouds": rows([0] * 6, [1] * 6),
    "dataMask": rows([1] * 6, [0] * 6),
    "Alpha": rows([255] * 6, [0] * 6),
}


def valid(cube):
    return np.isfinite(cube.values()).all(axis=2)


def stack(path, layers, dtype=np.uint16, **profile):
    values = np.dstack(list(layers.values())).astype(dtype)
    return gdal_file(path, values, lambda file: setattr(file, "descriptions", list(layers)), **UTM | profile)


@pytest.mark.parametrize("name", LAYERS)
def test_a_quality_layer_masks_as_a_file_a_band_a_variable_or_a_mask(tmp_path, name):
    layers = BANDS | {name: LAYERS[name], "view_zenith_B2": counts(9, 6)}
    files = {f"order/x_{key}_clip.tif": image(tmp_path, values) for key, values in layers.items()}
    np.savez(tmp_path / "a.npz", **layers)
    plain = stack(tmp_path / "plain.tif", BANDS)
    cubes = [
        read(packed(tmp_path / "a.zip", files)),
        read(tmp_path / "a.npz"),
        read(xarray.Dataset({key: (("y", "x"), values) for key, values in layers.items()})),
        read(stack(tmp_path / "a.tif", layers, np.float32)),
        read(gdal_file(tmp_path / "b.tif", np.dstack(list(layers.values()))), band_names=list(layers)),
        read(plain, mask=gdal_file(tmp_path / f"other_{name}.tif", LAYERS[name])),
    ]
    gdal_file(tmp_path / f"plain_{name}.tif", LAYERS[name], **UTM)
    # A plain mask is 0 where it is clear, whatever its name.
    for cube in [*cubes, read(plain)]:
        assert (cube.info.band_names, valid(cube).tolist()) == (tuple(BANDS), CLEAR.tolist())


@pytest.mark.parametrize("name", ["Fmask", "QA60", "QA_PIXEL"])
def test_a_mask_without_a_name_is_told_by_its_values(tmp_path, name):
    assert np.array_equal(valid(read(stack(tmp_path / "a.tif", BANDS), mask=LAYERS[name])), CLEAR)


@pytest.mark.parametrize(
    "names", ["band 1,band 2,band 3,Band 4 (SCL)", "cloud_B2,cloud_B3,cloud_B4,cloud_SCL"]
)
def test_a_stacks_quality_layer_is_found_whatever_its_bands_are_called(tmp_path, names):
    layers = dict(zip(names.split(","), [*BANDS.values(), SCENE_CLASSES], strict=True))
    cube = read(stack(tmp_path / "a.tif", layers))
    assert (cube.shape[2], valid(cube).tolist()) == (3, CLEAR.tolist())


def test_an_exports_quality_layer_tells_which_bands_are_not_corrected(tmp_path):
    bands = BANDS | dict.fromkeys(["B9", "B10"], counts(1, 6))
    level_1, hls = (
        read(stack(tmp_path / f"{n}.tif", bands | {name: LAYERS[name]}), clouds="keep").info
        for n, name in enumerate(["QA60", "Fmask"])
    )
    assert (level_1.quantity, hls.bad_bands) == ("top-of-atmosphere reflectance", (3, 4))


def test_a_plain_mask_that_is_named_after_its_source_stays_plain(tmp_path):
    mask = gdal_file(tmp_path / "clouds_from_Fmask.tif", np.uint8(~CLEAR))
    assert np.array_equal(valid(read(stack(tmp_path / "a.tif", BANDS), mask=mask)), CLEAR)


def test_keeping_clouds_keeps_no_fill_and_a_layer_can_still_be_chosen(tmp_path):
    outside = np.ones((6, 6), np.uint16)
    outside[0] = 0
    path = stack(tmp_path / "a.tif", BANDS | {"SCL": SCENE_CLASSES, "dataMask": outside})
    assert np.array_equal(valid(read(path, clouds="keep")), outside)
    assert np.array_equal(np.asarray(read(path, bands="SCL"))[..., 0], SCENE_CLASSES)


def test_a_layer_that_was_rescaled_with_the_bands_is_reported_and_masks_nothing(tmp_path):
    layers = {name: values / 1e4 for name, values in (BANDS | {"QA60": LAYERS["QA60"]}).items()}
    cube = read(stack(tmp_path / "a.tif", layers, np.float32))
    assert valid(cube).all()
    assert "QA60 masks nothing" in cube.info.decisions[-1]


@pytest.mark.parametrize(
    "names", ["Coastal aerosol,Blue,Water vapour,Cirrus", "NDVI,NDWI,red,error", "soil,grass,snow,shadow"]
)
def test_bands_are_not_taken_for_other_layers(tmp_path, names):
    assert read(stack(tmp_path / "a.tif", dict.fromkeys(names.split(","), counts(1, 6)))).shape[2] == 4


@pytest.mark.parametrize("side", [6, 700])
@pytest.mark.parametrize(
    ("dtype", "marker"),
    [("u2", 0), ("u2", 65535), ("f4", -9999), ("u1", 255), ("i2", -999), ("f4", -1), ("f4", 2.0**123)],
)
def test_undeclared_fill_is_no_data_and_one_dark_band_is_not(tmp_path, side, dtype, marker):
    values = np.full((side, side, 3), (10, 20, 30), dtype)
    values[-2:, : side // 2], values[0, 0, 2] = marker, 0
    cube = read(path := gdal_file(tmp_path / "a.tif", values, **UTM))
    assert np.array_equal(valid(cube), values[..., 0] == 10)
    assert f"{marker:g} in every band" in cube.info.decisions[-1]
    assert valid(read(path, nodata="nan")).all()
    assert valid(read(gdal_file(tmp_path / "photo.tif", values))).all()


def test_a_white_roof_and_a_black_shadow_are_no_fill(tmp_path):
    values = np.full((6, 6, 3), 90, np.uint8)
    values[2, 2], values[0, 3] = 255, 0
    assert valid(read(gdal_file(tmp_path / "a.tif", values, **UTM))).all()


def test_the_real_fmask_is_told_by_its_values(real_data):
    flags = np.asarray(read(next((real_data / "products").glob("HLS*Fmask.tif"))))[::30, ::30, 0]
    # Its own tag lists the bits: 1 is cloud, 2 next to cloud or shadow, and 3 shadow.
    clear = ~np.unpackbits(flags[..., None], axis=2, bitorder="little")[..., 1:4].any(axis=2)
    cube = xarray.DataArray(np.ones((*flags.shape, 3)), dims=("y", "x", "band"))
    assert np.array_equal(valid(read(cube, mask=flags)), clear)
    assert 0 < clear.mean() < 1
