"""Examples in other units are brought to those of most, and dark ones are left alone."""

import numpy as np
import pytest

from spectralift import Cube
from spectralift.examples.scene import training_scene
from spectralift.prior.libraries import WAVELENGTHS
from spectralift.prior.physics import water
from spectralift.survey.examples import example_units
from tests.prior.scenes import land_scene

LAND = [land_scene(seed=seed).values() for seed in range(3)]
LAKE = 0.3 * water(256, np.random.default_rng(0))[None]


def units(arrays, wavelengths=WAVELENGTHS):
    cubes = [Cube.from_array(array, wavelengths=wavelengths) for array in arrays]
    factors, white = example_units(
        [c.values().reshape(-1, c.shape[2]) for c in cubes], [c.info for c in cubes]
    )
    return factors.tolist(), white


@pytest.mark.parametrize("white", [1, 100, 10000])
def test_a_lake_among_land_keeps_its_values(white):
    assert units([white * cube for cube in (*LAND, LAKE)]) == ([1] * 4, white)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_land_in_three_scales_is_brought_to_that_of_most_in_any_order(order):
    counted = [np.rint(cube * 1e4).astype(np.int16) for cube in (LAND[0], LAKE, LAND[0][::-1])]
    factors, white = units([*counted, LAND[1], 100 * LAND[2]][order])
    assert (factors[order], white) == (pytest.approx([1, 1, 1, 1e-4, 1e-2]), 10000)


@pytest.mark.parametrize("factor", [100, 255, 4095, 1e-4])
def test_a_cameras_counts_are_brought_to_the_others_brightness(factor):
    scene = training_scene(0, 32, 48).values()
    assert units([scene, factor * scene, scene / 50], None)[0] == pytest.approx([1, factor, 1])


def test_a_source_with_no_light_is_left_alone():
    assert units([LAND[0] * 0, LAND[0] * np.nan, LAND[0] * 1e4]) == ([1] * 3, 10000)
