import collections
import weakref

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectralift import read
from spectralift.cubes import rasters
from spectralift.files import cut
from tests.formats.samples import gdal_file

VALUES = np.random.default_rng(0).integers(0, 4000, (100, 70, 3), np.uint16)


@pytest.fixture(scope="module")
def cubes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    gdal_file(folder / "a.tif", VALUES, tiled=True, blockxsize=16, blockysize=32, compress="deflate")
    np.save(folder / "a.npy", np.pad(VALUES, ((3, 1), (2, 5), (0, 0))).astype(">u2"))
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("a", data=VALUES.transpose(2, 0, 1), chunks=(1, 40, 30), compression=1)
    return (
        read(folder / "a.tif"),
        read(folder / "a.h5", layout="chw"),
        cut(read(folder / "a.npy"), (3, 2, 100, 70)),
    )


@given(windows=st.lists(st.tuples(st.slices(100), st.slices(70)), min_size=5, max_size=10))
def test_any_window_of_a_lazy_cube_is_that_of_the_array(cubes, windows):
    for cube in cubes:
        for window in windows:
            assert np.array_equal(cube.data[window], VALUES[window])


def test_scratch_arrays_share_one_budget_of_memory(monkeypatch):
    monkeypatch.setattr(rasters, "SCRATCH_IN_MEMORY", 5 << 20)
    monkeypatch.setattr(rasters, "_in_memory", weakref.WeakValueDictionary())
    arrays = [rasters.scratch((2 << 20,), np.uint8) for _ in range(4)]
    assert [array.flags.owndata for array in arrays] == [True, True, False, False]
    del arrays[0]
    assert rasters.scratch((2 << 20,), np.uint8).flags.owndata


@pytest.mark.parametrize("block", [(32, 32), (1, 70), (100, 70)])
def test_neighbouring_windows_decode_each_block_once(block):
    decoded = np.zeros(VALUES.shape[:2], int)

    def decode(rows, columns, allocate):
        decoded[rows, columns] += 1
        return VALUES[rows, columns]

    raster = rasters.in_blocks(VALUES.shape, VALUES.dtype, block, decode)
    for left in range(0, 70, 8):
        assert np.array_equal(raster[5:13, left : left + 8], VALUES[5:13, left : left + 8])
    assert decoded.max() == 1


def test_thin_overlapping_strips_decode_each_block_once():
    decoded = collections.Counter()

    def decode(rows, columns, allocate):
        decoded.update(range(rows.start // 32, (rows.stop + 31) // 32))
        out = allocate(VALUES[rows, columns].shape, VALUES.dtype)
        out[:] = VALUES[rows, columns]
        return out

    raster = rasters.in_blocks(VALUES.shape, VALUES.dtype, (32, 32), decode)
    for top in range(0, 92, 7):
        window = (slice(max(0, top - 3), top + 10), slice(None))
        assert np.array_equal(raster[window], VALUES[window])
    assert decoded == dict.fromkeys(range(4), 1)
