"""Input whose own values show a mistake is refused with the cause, and correct input is not."""

import numpy as np
import pytest

import spectralift
from spectralift import Cube, InvalidInput, Reconstruction, reconstruct
from spectralift.examples.scene import example_scene, training_scene
from spectralift.prior.libraries import WAVELENGTHS
from spectralift.prior.physics import cloud, snow, water
from tests.prior.scenes import SENTINEL, land_scene, seen

FIELDS = land_scene(("vegetation", "vegetation", "bare"))
LOW = seen(FIELDS, errors=0)
RAYLEIGH = np.array([0.1, 0.07, 0.045, 0.026, 0.022, 0.019, 0.016, 0.014, 0.012, 0.006, 0.003, 0.002])


def encoded(linear):
    return np.where(linear > 0.0031308, 1.055 * linear.clip(0) ** (1 / 2.4) - 0.055, 12.92 * linear)


@pytest.mark.parametrize(
    ("low", "cause"),
    [
        (LOW[..., ::-1], r"another order. Their values fit B12 \("),
        (LOW[..., [0, 10, 11, *range(1, 10)]], r"fit B1 \(.{0,12}\), B11 "),
        (LOW[..., [0, 1, 2, 7, 4, 5, 6, 3, 8, 9, 10, 11]], "another order"),
        (np.random.default_rng(0).permutation(LOW, axis=2), "another order"),
        (LOW + 0.1, "offset=-0.1"),
        (np.rint(LOW * 10000 + 1000).astype(np.uint16), "offset=-0.1"),
        (encoded(LOW), "gamma"),
        (LOW * np.r_[0.75, 0.8, 0.85, [0.92] * 6, 0.35, 0.95, 0.92] + RAYLEIGH, "top-of-atmosphere"),
    ],
)
def test_a_mistake_is_refused_with_its_cause_unless_the_check_is_off(low, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        reconstruct(low, SENTINEL)
    assert (refusal.value.code, refusal.value.field) == ("implausible_input", "check_input")
    assert np.isfinite(reconstruct(low, SENTINEL, check_input=False)).all()


def test_landsat_s_counts_are_refused_with_their_scale():
    counts = np.rint((seen(FIELDS, "landsat-8") + 0.2) / 2.75e-5).astype(np.uint16)
    with pytest.raises(InvalidInput, match=r"offset=-0\.2"):
        reconstruct(counts, "landsat-8")


@pytest.mark.parametrize("sensor", [SENTINEL, "landsat-8", "parrot-sequoia"])
def test_plain_scenes_of_one_kind_of_ground_are_accepted(sensor):
    random = np.random.default_rng(0)
    scenes = [land_scene((name,), seed) for name in ("bare", "built", "burned", "npv") for seed in (0, 1)]
    scenes += [Cube.from_array(m(64, random)[None], wavelengths=WAVELENGTHS) for m in (water, snow, cloud)]
    for seed, scene in enumerate(scenes):
        assert Reconstruction(seen(scene, sensor, errors=seed), sensor).plan.unfamiliar < 0.6


def test_top_of_atmosphere_input_is_never_called_surface_reflectance():
    cube = Cube.from_array(LOW)
    cube = Cube(cube.data, cube.info.replace(quantity="top-of-atmosphere reflectance"))
    with pytest.raises(InvalidInput, match="Level-2"):
        reconstruct(cube, SENTINEL)
    assert Reconstruction(cube, SENTINEL, check_input=False).cube.info.quantity == cube.info.quantity


def test_a_pair_with_no_prior_knows_shuffled_bands_and_warns_of_gamma():
    scenes = [0.4 * training_scene(seed, 64, 96).values() for seed in range(3)]
    quick = {"atoms": 16, "iterations": 2, "patches": 20, "network_steps": 0}
    pair = spectralift.train(scenes, sensor={"bands": list(range(0, 31, 4))}, **quick)
    low = 0.4 * example_scene(60, 80).values()[..., ::4]
    assert "gamma" not in Reconstruction(low, pair).report().summary
    with pytest.raises(InvalidInput, match="another order"):
        reconstruct(low[..., [0, 6, 2, 3, 4, 5, 1, 7]], pair)
    assert "gamma" in Reconstruction(encoded(low), pair).report().summary


def test_a_pair_that_knows_few_colours_accepts_others():
    random, waves = np.random.default_rng(0), np.linspace(0, 1, 31)
    reds = random.uniform(0.2, 0.8, (40, 40, 1)) * (0.1 + waves ** random.uniform(1, 3, (40, 40, 1)))
    pair = spectralift.train(reds, reds[..., ::4], atoms=8, iterations=2, patches=10, network_steps=0)
    assert pair.density
    for other in (reds[..., ::-1], example_scene(60, 80).values()):
        assert Reconstruction(other[..., ::4], pair, noise=0).report().unfamiliar > 0.25
