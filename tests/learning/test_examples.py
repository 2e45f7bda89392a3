"""What training makes of examples as people have them. These look at the examples, and train no pair."""

import numpy as np
import pytest
from rasterio.warp import transform as project
from scipy import ndimage

from spectralift import Cube, InvalidInput
from spectralift.examples.scene import training_scene
from spectralift.learning.examples.gathering import gather_examples
from spectralift.progress import ignore_progress
from spectralift.sensors.sensor import Sensor

SCENES = [np.asarray(training_scene(seed, 96, 96)) for seed in range(5)]
WAVELENGTHS = np.arange(400.0, 701, 10)
CAMERA = np.exp(-0.5 * ((WAVELENGTHS[:, None] - [610, 540, 460]) / 30) ** 2).astype(np.float32)
CAMERA /= CAMERA.sum(0)
PHOTOS = [scene @ CAMERA for scene in SCENES]


def gather(high, low=None, sensor=None, grid=None):
    many, few = (
        [c if isinstance(c, Cube) else Cube.from_array(c) for c in side] for side in (high, low or [])
    )
    seen_by = sensor and Sensor.parse(sensor)
    examples, found = gather_examples(many, few, seen_by, np.random.default_rng(0), ignore_progress, grid)
    return examples, found, " ".join(found.decisions)


def misfit(examples):
    """How far the few-band side is from what the camera sees of the many-band side, as a share."""
    high, low = examples.high[examples.chosen], examples.low[examples.chosen]
    return np.linalg.norm(high @ CAMERA - low) / np.linalg.norm(low)


def placed(values, size, west=500_000, north=6_000_000, crs="EPSG:32633"):
    return Cube.from_array(values, crs=crs, transform=(size, 0, west, 0, -size, north))


def binned(values, times):
    rows, columns, bands = values.shape
    return values.reshape(rows // times, times, columns // times, times, bands).mean((1, 3))


def test_pairs_that_match_are_left_as_they_are():
    examples, _, said = gather(SCENES, PHOTOS)
    assert (said, examples.chosen.sum()) == ("", 5 * 96 * 96)
    assert misfit(examples) < 1e-6


def test_a_stated_offset_is_followed_and_only_the_overlap_is_used():
    examples, _, said = gather([placed(SCENES[0], 10)], [placed(PHOTOS[0][7:, 1:], 10, 500_010, 5_999_930)])
    assert (examples.chosen.sum(), misfit(examples)) == (89 * 95, pytest.approx(0, abs=1e-6))
    assert "89×95 pixels" in said


@pytest.mark.parametrize("finer", ["high", "low"])
@pytest.mark.parametrize("on_a_map", [False, True])
def test_the_finer_side_is_averaged_onto_the_coarser(finer, on_a_map):
    times = (1, 3) if finer == "high" else (3, 1)
    sides = [binned(values, n) for values, n in zip((SCENES[0], PHOTOS[0]), times, strict=True)]
    high, low = (placed(values, n) for values, n in zip(sides, times, strict=True)) if on_a_map else sides
    examples, _, said = gather([high], [low])
    assert (examples.chosen.sum(), misfit(examples)) == (32 * 32, pytest.approx(0, abs=1e-5))
    assert "3 times as wide" in said


def test_a_side_in_another_crs_is_reprojected():
    scene = ndimage.gaussian_filter(SCENES[0], (1.5, 1.5, 0))
    (west,), (north,) = project("EPSG:32633", "EPSG:32632", [500_000], [6_000_000])
    rows, columns = (np.indices((240, 240)).reshape(2, -1) + 0.5) * 4
    east, up = np.array(project("EPSG:32632", "EPSG:32633", west + columns, north - rows))
    places = [(6_000_000 - up) / 10 - 0.5, (east - 500_000) / 10 - 0.5]
    photo = np.stack(
        [ndimage.map_coordinates(band, places, cval=np.nan) for band in (scene @ CAMERA).T.mT], -1
    )
    examples, *_ = gather(
        [placed(scene, 10)], [placed(photo.reshape(240, 240, 3), 4, west, north, "EPSG:32632")]
    )
    assert examples.chosen.sum() > 0.8 * 96 * 96
    assert misfit(examples) < 0.01


@pytest.mark.parametrize(
    ("high", "low", "cause"),
    [
        (placed(SCENES[0], 10), placed(PHOTOS[0], 10, crs="EPSG:32634"), "do not overlap"),
        (placed(SCENES[0], 10), placed(PHOTOS[0], 10, west=600_000), "do not overlap"),
        (SCENES[0], PHOTOS[0][:90], "whole ratio"),
        (PHOTOS[0], SCENES[0], "wrong way round"),
        (SCENES[0], PHOTOS[1], "do not show the same scene"),
        (SCENES[0], PHOTOS[0][::-1], "do not show the same scene"),
    ],
)
def test_sides_that_cannot_be_a_pair_are_refused(high, low, cause):
    with pytest.raises(InvalidInput, match=cause):
        gather([high], [low])


@pytest.mark.parametrize("shift", [(0.3, -0.5), (-1.7, 2.2), (6, 0)])
def test_a_shift_is_found_to_a_fraction_of_a_pixel(shift):
    scene = np.asarray(training_scene(0, 192, 192))
    photo = ndimage.shift(scene @ CAMERA, (*np.multiply(shift, 2), 0), order=1, mode="nearest")
    examples, _, said = gather([binned(scene, 2)], [binned(photo, 2)])
    words = said.split()
    assert (float(words[3]), float(words[6])) == pytest.approx(shift, abs=0.06)
    unaligned = np.linalg.norm(binned(photo - scene @ CAMERA, 2)) / np.linalg.norm(binned(photo, 2))
    assert misfit(examples) < 0.6 * unaligned


@pytest.mark.parametrize("black", [0, 0.02])
def test_each_pair_may_have_its_own_exposure(black):
    exposures = [0.5, 1.9, 1.3, 0.8, 1.6]
    examples, _, said = gather(
        SCENES, [black + photo * k for photo, k in zip(PHOTOS, exposures, strict=True)]
    )
    examples.low[:] -= black
    assert misfit(examples) < 0.003
    assert "pair 2 was divided by 1.9" in said


def test_a_cloud_a_changed_field_and_the_wrong_file_are_left_out_and_named():
    photos = [photo.copy() for photo in PHOTOS]
    photos[0][:30, :60], photos[1][40:60, 40:60], photos[2] = 0.9, (0.9, 0.02, 0.9), PHOTOS[3]
    low = [Cube(c.data, c.info, filename=f"{n}.png") for n, c in enumerate(map(Cube.from_array, photos))]
    high = [Cube(c.data, c.info, filename=f"{n}.tif") for n, c in enumerate(map(Cube.from_array, SCENES))]
    examples, _, said = gather(high, low)
    assert misfit(examples) < 0.03
    assert len(set(examples.source)) == 4
    for fact in (
        "pair 2.tif do not match, so it was left out",
        "In the pair 0.tif, 1",
        "In the pair 1.tif, 4.",
    ):
        assert fact in said


@pytest.mark.parametrize("factor", [100, 4095, 10_000])
def test_examples_in_other_units_are_brought_to_those_of_most(factor):
    examples, _, said = gather(
        [SCENES[0], factor * SCENES[0][::-1], SCENES[0].copy()], sensor={"bands": [0, 9]}
    )
    levels = [np.nanmean(examples.high[examples.source == source]) for source in range(3)]
    assert levels == pytest.approx([SCENES[0].mean()] * 3, rel=1e-4)
    assert f"cube 2 were divided by {factor:g}" in said


def test_real_pairs_whose_many_band_sides_are_in_other_units_are_brought_together():
    examples, *_ = gather([SCENES[0], SCENES[1] * 4095, SCENES[2]], PHOTOS[:3])
    assert misfit(examples) < 1e-3


def spectra(wavelengths, seed):
    """Smooth spectra that are known at any wavelength."""
    weights = np.random.default_rng(seed).random((24, 24, 4))
    return 0.1 * weights @ (1.2 + np.sin(wavelengths / np.array([[70], [110], [190], [400]])))


def test_examples_on_different_band_grids_train_together():
    grids = np.arange(400.0, 1001, 10), np.arange(423.0, 1200, 6.5), np.r_[350.0:700, 800:1100]
    cubes = [Cube.from_array(spectra(grid, n), wavelengths=grid) for n, grid in enumerate(grids)]
    cubes[2] = Cube.from_array(np.asarray(cubes[2]).reshape(576, -1), "table", wavelengths=grids[2])
    for chosen, expected in ((None, grids[0][3:]), (list(range(450, 951, 50)), None)):
        examples, found, said = gather(
            cubes, sensor="srgb" if expected is not None else {"bands": [0]}, grid=chosen
        )
        assert found.high.wavelengths == pytest.approx(chosen or expected)
        for seed in range(3):
            truth = spectra(np.array(found.high.wavelengths), seed)
            assert sum(np.allclose(tile, truth, atol=2e-3) for tile in examples.high) == 1
        assert "cube 3 lacks were predicted" in said


def test_a_lake_among_land_is_not_rescaled():
    grid = np.arange(400.0, 2401, 20)
    scenes = [spectra(grid, 0), spectra(grid, 1), spectra(grid, 2) / 100]
    examples, _, said = gather([Cube.from_array(s, wavelengths=grid) for s in scenes], sensor="landsat-8")
    assert (said, examples.high.sum()) == ("", pytest.approx(np.sum(scenes), rel=1e-5))


@pytest.mark.parametrize("real", [False, True])
def test_small_objects_on_a_black_ground_are_kept(real):
    random = np.random.default_rng(0)
    high = [0.002 * random.random((128, 128, 31), np.float32) for _ in range(3)]
    for cube, scene in zip(high, SCENES, strict=False):
        cube[5:15, 5:15] = scene[::9, ::9][:10, :10]
    low = [cube @ CAMERA + random.normal(0, 3e-4, (128, 128, 3)) for cube in high]
    examples, found, _ = gather(high, low) if real else gather(high, sensor={"bands": [0, 9]})
    assert found.outliers == 0
    assert np.nansum(examples.high) == pytest.approx(np.sum(high), rel=0.01)


def test_bands_of_noise_are_bridged_in_field_spectra_but_lines_and_steps_stay():
    grid = np.arange(400.0, 2401)
    sound = spectra(grid, 0)[0, :6] * (1 + 0.3 * (grid > 1000)) + 2.0 * (grid % 300 == 0) * (grid < 1300)
    vapour, field = (grid > 1820) & (grid < 1920), sound.copy()
    field[:2, vapour] += np.random.default_rng(0).standard_cauchy((2, vapour.sum()))
    field[2, vapour] = np.nan
    examples, _, said = gather([Cube.from_array(field, "table", wavelengths=grid)], sensor="landsat-8")
    kept = examples.high[examples.chosen]
    np.testing.assert_allclose(kept, sound, atol=0.03)
    np.testing.assert_array_equal(kept[3:], sound[3:].astype(np.float32))
    assert "the bands at 182" in said


def test_bands_of_noise_in_one_cube_are_predicted_from_the_others():
    grid = np.arange(400.0, 1001, 10)
    sound = [spectra(grid, seed) for seed in range(3)]
    spoiled = [cube.copy() for cube in sound]
    spoiled[1][..., [20, 40, 41, 42]] += np.random.default_rng(0).normal(size=(24, 24, 4))
    examples, _, said = gather([Cube.from_array(c, wavelengths=grid) for c in spoiled], sensor="srgb")
    assert all(any(np.allclose(tile, cube, atol=2e-3) for tile in examples.high) for cube in sound)
    assert "cube 2, the bands at 600, 800–8" in said


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (
            {"quantity": "radiance"},
            "cube 1 holds surface reflectance, but the hyperspectral cube 2 holds rad",
        ),
        ({"wavelengths": WAVELENGTHS + 1000}, "cube 2 has bands from 1400 .* cube 1 from 400"),
    ],
)
def test_examples_that_cannot_belong_together_are_refused_by_name(second, message):
    first = {"quantity": "surface reflectance", "wavelengths": WAVELENGTHS}
    with pytest.raises(InvalidInput, match=message):
        gather([Cube.from_array(SCENES[0], **known) for known in (first, first | second)], sensor="srgb")


def test_tables_whose_rows_are_in_another_order_are_paired_by_name_or_refused():
    names, rows = [f"sample {n}" for n in range(200)], np.random.default_rng(0).permutation(200)
    high = SCENES[0].reshape(-1, 31)[::46][:200]
    table = Cube.from_array(high, "table", sample_names=names)
    low = (high @ CAMERA)[rows]
    assert (
        misfit(gather([table], [Cube.from_array(low, "table", sample_names=[names[n] for n in rows])])[0])
        < 1e-6
    )
    with pytest.raises(InvalidInput, match="do not show the same"):
        gather([table], [Cube.from_array(low, "table")])
