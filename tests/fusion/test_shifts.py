import numpy as np
import pytest

from spectralift import Cube
from spectralift.fusion.shifts import find_shift
from tests.fusion.scenes import cells, few_bands, fields

SCENE = fields()
MOVED = few_bands(cells(SCENE, 1, (2.4, -0.7)))


def shift_between(high, low):
    return find_shift(Cube.from_array(high), Cube.from_array(low))


def test_a_shift_is_found_beside_gaps_and_an_empty_band():
    high = SCENE.copy()
    high[:30, 50:], high[..., 3] = np.nan, np.nan
    assert shift_between(high, MOVED) == pytest.approx((2.4, -0.7), abs=0.03)


@pytest.mark.parametrize("value", [np.nan, 0, 0.3])
def test_a_side_that_shows_nothing_has_no_shift(value):
    assert shift_between(np.full_like(SCENE, value), MOVED) == (0, 0)
    assert shift_between(SCENE, np.full_like(MOVED, value)) == (0, 0)


def test_other_ground_has_no_shift():
    assert shift_between(fields(1), MOVED) == (0, 0)
