import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

import spectralift
from spectralift import Cube
from spectralift.cubes.views import cut
from spectralift.cubes.windows import Window
from spectralift.fusion.sharpening import Sharpening, find_sharpening
from tests.fusion.scenes import SIZES, cells, delivered, few_bands, fields, rms
from tests.prior.scenes import SENTINEL, land_scene, seen

VIEW = few_bands(fields())
STACK = delivered(VIEW)


def found(values, **known):
    cube = values if isinstance(values, Cube) else Cube.from_array(values, **known)
    return find_sharpening(cube, range(cube.shape[2]))


def sharpened(values, sharpening=None, variance=None, **known):
    cube = values if isinstance(values, Cube) else Cube.from_array(values, **known)
    return (sharpening or found(cube)).values(cube, *Window.of(cube), range(cube.shape[2]), variance)


def test_the_result_is_sharper_than_interpolation_and_gives_each_measured_pixel_back():
    result = sharpened(STACK)
    np.testing.assert_array_equal(result[..., SIZES == 1], STACK[..., SIZES == 1])
    for size in (2, 6):
        own, measured = size == SIZES, cells(VIEW[..., size == SIZES], size)
        cubic = ndimage.zoom(measured, (size, size, 1), mode="nearest", grid_mode=True)
        assert rms(result[..., own] - VIEW[..., own]) < 0.7 * rms(cubic - VIEW[..., own])
        np.testing.assert_allclose(cells(result[..., own], size), measured, atol=2e-5)


@pytest.mark.parametrize(("shift", "blur"), [((1, -1), 0), ((-0.4, 2.3), 0), ((0.5, 0), 0.9), ((0, 0), 0)])
def test_a_planted_shift_and_blur_are_found_and_taken_out(shift, blur):
    stack = delivered(VIEW, shift, blur)
    sharpening = found(stack)
    for group in sharpening.groups:
        assert group.geometry.shift == pytest.approx(shift, abs=0.15)
    assert sharpening.groups[0].geometry.blur == pytest.approx(blur, abs=0.06)
    assert rms(sharpened(stack, sharpening) - VIEW) < 1.6 * rms(sharpened(STACK) - VIEW)


def test_bands_that_show_other_things_than_the_fine_ones_are_not_moved():
    stack = np.where(SIZES == 1, STACK, delivered(few_bands(fields(1))))
    assert {(group.geometry.shift, group.geometry.blur) for group in found(stack).groups} == {((0, 0), 0)}


@pytest.mark.parametrize(("top", "left"), [(0, 0), (1, 4), (5, 3)])
def test_repeats_are_found_in_any_crop_and_beside_fill(top, left):
    stack = STACK.copy()
    stack[:, 85:], stack[77:] = 0, np.nan
    sharpening = found(stack[top:, left:])
    assert [group.bands for group in sharpening.groups] == [(4, 5, 6, 8, 10, 11), (0, 9)]
    assert sharpening.groups[1].geometry.corner == (-top % 6, -left % 6)


def drawn_shapes():
    """Rectangles whose edges all lie on even pixels, over a ramp in one band."""
    image = np.full((64, 64, 4), 0.2, np.float32)
    image[10:30, 20:40], image[36:50, 4:18] = (0.1, 0.5, 0.3, 0.4), (0.6, 0.1, 0.2, 0.3)
    image[..., 0] += np.linspace(0, 0.1, 64)
    return image


@pytest.mark.parametrize(
    "image",
    [
        VIEW,
        np.full((40, 40, 3), 0.3),
        VIEW[:12, :12].repeat(4, 0).repeat(4, 1),
        np.dstack([VIEW, np.zeros((96, 96))]),
        (VIEW * 20).astype(np.uint8),
        drawn_shapes(),
        ndimage.uniform_filter(STACK, (3, 3, 1)),
        STACK[:1],
    ],
    ids=["fine", "flat", "patchwork", "empty band", "few levels", "shapes", "smoothly resampled", "one row"],
)
def test_images_without_larger_pixels_are_left_alone(image):
    assert found(image) is None


def test_stated_sizes_sharpen_a_smoothly_resampled_stack_and_sizes_of_one_turn_it_off():
    stack = VIEW.copy()
    for size in (2, 6):
        coarse = cells(VIEW[..., size == SIZES], size)
        stack[..., size == SIZES] = ndimage.zoom(
            coarse, (size, size, 1), order=1, mode="nearest", grid_mode=True
        )
    assert rms(sharpened(stack, pixel_sizes=SIZES) - VIEW) < 0.6 * rms(stack - VIEW)
    assert found(STACK, pixel_sizes=[1] * 12) is None


def test_any_window_or_crop_equals_that_part_of_the_whole_after_a_trip_through_json():
    stack = delivered(VIEW, (0.6, -1), 0.8)
    stack[40:47, 31:50] = np.nan
    cube, variance = Cube.from_array(stack, pixel_sizes=SIZES), np.empty((96, 96, 2), np.float32)
    whole = sharpened(cube, variance=variance)
    sharpening = Sharpening.model_validate_json(found(cube).model_dump_json())
    for window in Window.of(cube).tiles(25, 41):
        part = np.empty((*window.shape, 2), np.float32)
        np.testing.assert_allclose(
            sharpening.values(cube, *window, range(12), part), whole[window.slices()], atol=2e-6
        )
        np.testing.assert_allclose(part, variance[window.slices()], rtol=2e-3)
    margin = sharpening.margin
    crop = sharpened(cut(cube, (7, 11, 89, 85)), sharpening)
    np.testing.assert_allclose(crop[margin:, margin:], whole[7 + margin :, 11 + margin :], atol=2e-6)


def test_a_masked_cloud_does_not_bleed_even_into_the_pixels_that_it_shares():
    cloud = np.hypot(*(np.indices((96, 96)) - 45.3)) < 15
    clear, clouded = (
        sharpened(Cube(stack, Cube.from_array(stack).info, ~cloud))
        for stack in (STACK, delivered(np.where(cloud[..., None], np.float32(0.9), VIEW)))
    )
    np.testing.assert_array_equal(np.isnan(clouded).all(2), cloud)
    np.testing.assert_allclose(clouded, clear, atol=1e-3)
    rim = ndimage.binary_dilation(cloud, iterations=3) & ~cloud
    assert rms((clouded - VIEW)[rim]) < 0.7 * rms((STACK - VIEW)[rim])


@pytest.mark.parametrize("fill", [0, -9999, np.inf])
def test_fill_stays_as_it_is_and_does_not_bleed(fill):
    stack = STACK.copy()
    stack[:, :21] = fill
    result = sharpened(stack)
    np.testing.assert_array_equal(result[:, :21], stack[:, :21])
    assert rms((result - VIEW)[:, 21:27]) < 0.7 * rms((STACK - VIEW)[:, 21:27])


@pytest.mark.parametrize("band", [2, 10, 9], ids=["fine", "20 m", "60 m"])
def test_a_stray_value_spoils_only_its_surroundings(band):
    stack = STACK.copy()
    stack[14, 14, band] = -9999
    assert rms((sharpened(stack) - VIEW)[42:]) < 1.1 * rms((sharpened(STACK) - VIEW)[42:])


def test_the_units_of_a_band_make_no_difference():
    units = np.logspace(-3, 4, 12, dtype=np.float32)
    np.testing.assert_allclose(sharpened(STACK * units) / units, sharpened(STACK), atol=1e-3)


def test_a_panchromatic_band_sharpens_many_others():
    scene = fields()
    pan = scene.mean(2, keepdims=True)
    stack = np.dstack([cells(scene, 4).repeat(4, 0).repeat(4, 1), pan])
    assert rms(sharpened(stack)[..., :-1] - scene) < 0.8 * rms(stack[..., :-1] - scene)


@pytest.mark.parametrize("blur", [0, 0.9])
def test_the_variance_is_true_within_a_factor_of_two_in_the_error(blur):
    stack, variance = delivered(VIEW, blur=blur), np.empty((96, 96, 2), np.float32)
    sharpening = found(stack)
    errors = sharpened(stack, sharpening, variance) - VIEW
    for number, group in enumerate(sharpening.groups):
        assert 0.5 < rms(errors[..., group.bands]) / np.sqrt(variance[..., number].mean()) < 2


@pytest.mark.parametrize("method", ["auto", "linear", "omp"])
def test_every_method_sharpens_by_default_and_says_so(method):
    view = seen(Cube.from_array(land_scene().values()[1:43, 1:43], wavelengths=land_scene().info.wavelengths))
    stack, best = delivered(view), spectralift.reconstruct(view, SENTINEL, method)
    job = spectralift.Reconstruction(stack, SENTINEL, method)
    as_it_is = spectralift.reconstruct(Cube.from_array(stack, pixel_sizes=[1] * 12), SENTINEL, method)
    assert rms(job.cube.values() - best) < 0.6 * rms(as_it_is - best)
    assert sum("sharpened" in decision for decision in job.report().decisions) == 2


def test_sharpening_does_not_wait_for_scipy(tmp_path):
    np.save(tmp_path / "stack.npy", STACK)
    code = (
        "import sys, numpy, spectralift;"
        "spectralift.reconstruct(numpy.load(sys.argv[1]), 'sentinel-2a', check_input=False);"
        "print(*sys.modules)"
    )
    spectralift.reconstruct(STACK, SENTINEL, check_input=False)  # which leaves the pair in the cache
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "stack.npy"], text=True).split()
    assert "spectralift.fusion.sharpening" in loaded
    assert not {"scipy.ndimage", "scipy.fft", "scipy.optimize", "scipy.special"} & set(loaded)


def test_a_real_scene_s_blur_is_found(real_data):
    """Sentinel-2's 20 m bands are blurred by about 0.8 of a 10 m pixel more than its 10 m bands' means."""
    twenty, _ = found(spectralift.read(real_data / "sentinel2" / "austria")).groups
    assert (twenty.geometry.shift, twenty.geometry.blur) == ((0, 0), pytest.approx(0.8, abs=0.15))
