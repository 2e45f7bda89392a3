"""The fast code takes the same steps as the plain NumPy versions that stand beside it."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

from spectralift.coders.block_tv import BlockTvCoder
from spectralift.coders.patch_coder import PatchCoder
from spectralift.kernels.atom_updates import update_atoms
from spectralift.kernels.block_tv_numpy import block_steps
from spectralift.kernels.patch_codes_numpy import admm_steps, updated_atoms
from spectralift.learning.dictionaries.core import update_subsets
from spectralift.learning.dictionaries.core_numpy import core_pass
from spectralift.learning.dictionaries.pursuit import encode, moments
from tests.coders.samples import patchwork, random_pair, run, unit


@pytest.mark.parametrize("count", [11, 32, 48])
def test_algorithm_1(count):
    atoms, pixels = unit(random_pair(9, atoms=count).low_atoms), patchwork(1, 23, bands=9)
    coder = PatchCoder(pixels, 0.1, 0.07, penalty=0.8, candidates=count)
    coder.chosen[0, :count] = range(count)
    for codes in islice(admm_steps(pixels[0].T, atoms, 0.1, 0.07, 0.8), 15):
        coder.advance(atoms.T, steps=1, swaps=0)
        assert_allclose(coder.codes[0, :, :count].T, codes, atol=1e-5)
    assert codes.any()

    updated = np.array(atoms.T, np.float32, order="C")
    update_atoms(updated, *coder.moments(count), 0.01)
    assert_allclose(updated.T, updated_atoms(pixels[0].T, atoms, codes, 0.01), atol=1e-3)


def test_algorithm_2():
    pair, pixels = random_pair(), patchwork(1, 20)
    lengths = np.linalg.norm(pair.low_atoms, axis=0)
    atoms = pair.high_atoms / lengths, pair.low_atoms / lengths
    steps = block_steps(pixels[0].T.astype(float), *atoms, 4, 2 * 0.05, BlockTvCoder.penalty)
    for done, expected in enumerate(islice(steps, 15), 1):
        found = run(pixels, pair, "block-tv", 0.05, block_size=20, tolerance=0, smoothness=2, iterations=done)
        assert_allclose(found[0].T, expected, atol=1e-4)


@pytest.mark.parametrize("within", [False, True], ids=["core-1", "core-2"])
@pytest.mark.parametrize("weight", [0.03, 1])
def test_core(weight, within):
    signals = (np.random.default_rng(0).normal(size=(600, 10)) * np.geomspace(1, 0.2, 10)).astype(np.float32)
    expected = unit(signals[:24].T)
    atoms = np.array(expected.T, np.float32, order="C")
    for _ in range(4):
        codes = encode(signals, atoms, 3)
        expected = core_pass(signals.T, expected, codes.toarray().T.astype(float), weight, 7, within)
        update_subsets(atoms, *moments(codes, signals), np.zeros((10, 0), np.float32), weight, 7, within)
        assert_allclose(atoms.T, expected, atol=1e-4)
