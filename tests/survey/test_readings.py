"""What nobody stated is read by its likelihood. Statements are believed, and correct input stands."""

import re
from functools import cache

import numpy as np
import pytest

import spectralift
from spectralift import Cube, InvalidInput, Reconstruction, reconstruct
from spectralift.cubes.srgb import srgb_codes
from spectralift.examples.scene import example_scene, training_scene
from spectralift.pairs.density import Density
from spectralift.prior.choosing import likely_sensors
from spectralift.prior.libraries import WAVELENGTHS, land_library
from spectralift.prior.pairs import built_in_pair
from spectralift.prior.physics import cloud, snow, water
from spectralift.survey.likelihood import Expectation
from spectralift.survey.survey import survey_input
from tests.prior.scenes import SENTINEL, land_scene, seen

FIELDS = land_scene(("vegetation", "vegetation", "bare"))
LOW = seen(FIELDS, errors=0)
RAYLEIGH = np.array([0.1, 0.07, 0.045, 0.026, 0.022, 0.019, 0.016, 0.014, 0.012, 0.006, 0.003, 0.002])
QUICK = {"atoms": 16, "iterations": 2, "patches": 20, "network_steps": 0}
pair_of = cache(built_in_pair)


def counts(values, white=10000, dtype=np.uint16):
    return np.rint(values * white).clip(0, np.iinfo(dtype).max).astype(dtype)


def surveyed(values, sensor=SENTINEL, **known):
    pair = pair_of(sensor) if isinstance(sensor, str) else sensor
    return survey_input(Cube.from_array(values, **known), pair, tuple(range(values.shape[2])))


def outcome(values, sensor, **known):
    """The units that are found, or the refusal's message."""
    try:
        return surveyed(values, sensor, **known).units
    except InvalidInput as refusal:
        return str(refusal)


def spectra(rows, sensor=SENTINEL):
    return seen(Cube.from_array(rows[None], wavelengths=WAVELENGTHS), sensor)[0]


def patch(spectrum):
    return (spectrum * np.random.default_rng(0).normal(1, 0.05, (8, 8, 1))).astype(np.float32)


def options_in(refusal):
    """The options that a message names, as `Cube.from_array` takes them."""
    found = re.findall(r"(scale|offset|encoding)=(-?[\d.e-]*\d|\w+)", str(refusal.value))
    return [(name, value if name == "encoding" else float(value)) for name, value in found]


@cache
def camera():
    scenes = [0.4 * training_scene(seed, 64, 96).values() for seed in range(3)]
    return spectralift.train(scenes, sensor={"bands": list(range(0, 31, 4))}, **QUICK)


@pytest.mark.parametrize(
    ("low", "cause"),
    [
        (LOW[..., ::-1], r"another order. Their values fit B12 \("),
        (LOW[..., [0, 10, 11, *range(1, 10)]], r"fit B1 \(.{0,12}\), B11 "),
        (LOW[..., [0, 1, 2, 7, 4, 5, 6, 3, 8, 9, 10, 11]], "another order"),
        (counts(np.random.default_rng(0).permutation(LOW, axis=2)), "another order"),
        (LOW + 0.1, "offset=-0.1"),
        (counts(LOW + 0.1), "offset=-0.1"),
        (LOW - 0.1, "taken off twice"),
        (LOW * np.r_[0.75, 0.8, 0.85, [0.92] * 6, 0.35, 0.95, 0.92] + RAYLEIGH, "top-of-atmosphere"),
    ],
)
def test_a_mistake_is_refused_with_its_cause_unless_the_check_is_off(low, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        reconstruct(low, SENTINEL)
    assert (refusal.value.code, refusal.value.field) == ("implausible_input", "check_input")
    assert np.isfinite(reconstruct(low, SENTINEL, check_input=False)).all()


@pytest.mark.parametrize(
    ("sensor", "store"),
    [
        (SENTINEL, lambda low: counts(low + 0.1)),
        (SENTINEL, lambda low: low + 0.1),
        ("landsat-8", lambda low: counts(low + 0.2, 1 / 2.75e-5)),
    ],
    ids=["Sentinel-2's counts", "their offset alone", "Landsat's counts"],
)
def test_either_answer_that_a_refusal_offers_settles_it(sensor, store):
    low = seen(FIELDS, sensor)
    with pytest.raises(InvalidInput) as refusal:
        reconstruct(store(low), sensor)
    *mending, denial = options_in(refusal)
    mended = reconstruct(Cube.from_array(store(low), **dict(mending)), sensor)
    np.testing.assert_allclose(mended, reconstruct(low, sensor), atol=2e-3)
    # The values may still show another mistake, once the user has denied this one.
    assert denial[0] not in str(outcome(store(low), sensor, **dict([*mending, denial])))


def test_gamma_is_named_until_the_encoding_is_stated():
    def said(**known):
        return surveyed(srgb_codes(LOW), offset=0, **known).warning

    assert "encoding=srgb" in said()
    assert said(encoding="srgb") is None
    assert said(encoding="linear") is None


def test_mixtures_of_a_few_materials_are_taken_as_they_are():
    random = np.random.default_rng(0)
    groups = [spectra(land_library()[name][::9]) for name in ("built", "vegetation", "bare")]
    for _ in range(100):
        rows = random.dirichlet(np.ones(3), 50) @ np.array([random.choice(group) for group in groups])
        assert surveyed(rows[:, None].repeat(4, 1).repeat(4, 0)).units == 1


def test_pale_counts_are_ambiguous_until_their_offset_is_stated():
    soils = spectra(land_library()["bare"][:200])
    sand = counts(patch(soils[soils.min(1).argmax()]))
    with pytest.raises(InvalidInput, match="offset=0 if it is not"):
        surveyed(sand)
    assert surveyed(sand, offset=0).units == 10000
    sand[0, 0, 0] = 900
    assert surveyed(sand).units == 10000


def test_labelled_bands_are_not_suspected_of_another_order():
    names = pair_of(SENTINEL).record.low.band_names
    assert surveyed(LOW[..., ::-1], band_names=names).unfamiliar > 0.5


@pytest.mark.parametrize("sensor", [SENTINEL, "landsat-8", "micasense-rededge"])
def test_a_patch_of_any_one_material_is_taken_as_it_is(sensor):
    random = np.random.default_rng(1)
    rows = [random.choice(group, 12) for group in land_library().values()]
    for spectrum in spectra(np.vstack(rows + [model(6, random) for model in (water, snow, cloud)]), sensor):
        assert surveyed(patch(spectrum), sensor).units == 1


@pytest.mark.parametrize("sensor", [SENTINEL, "micasense-rededge"])
@pytest.mark.parametrize(
    ("white", "dtype"), [(100, None), (255, "u1"), (10000, "i2"), (32768, "u2"), (65535, "u2")]
)
def test_a_scale_is_found_or_named(sensor, white, dtype):
    low = seen(FIELDS, sensor, errors=1)
    found = outcome(counts(low, white, dtype) if dtype else low * white, sensor)
    assert found == white or (white > 10000 and f"scale={1 / white:.6g}" in str(found))


@pytest.mark.parametrize("light", [0.1, 0.02, 0.005])
def test_darkness_is_no_evidence_of_another_scale(light):
    sea = spectra(water(64, np.random.default_rng(0))).reshape(8, 8, -1)
    for low in (light * LOW, 10 * light * sea):
        assert surveyed(low).units == 1
        assert surveyed(counts(low)).units == 10000
    assert surveyed(light * example_scene(60, 80).values()[..., ::4], camera()).units == 1


@pytest.mark.parametrize("store", [np.uint16, np.float32, lambda values: 0.99 * values])
def test_deep_blue_water_in_counts_is_not_taken_for_snow_in_a_smaller_scale(store):
    assert (
        surveyed(store(np.rint(patch(np.array([200, 130, 15, 1, 1, 1, 1, 1, 1, 1, 12, 15]))))).units == 10000
    )


def test_sunlit_snow_past_a_reflectance_of_1_keeps_the_usual_scale():
    slopes = LOW.copy()
    slopes[:24] = 1.8 * spectra(snow(36, np.random.default_rng(0))).reshape(6, 6, -1).repeat(4, 0).repeat(
        8, 1
    )
    assert surveyed(counts(slopes)).units == 10000


def test_a_stated_scale_is_believed_unless_the_values_contradict_it():
    assert surveyed(LOW, scale=1e-5).units == 1
    with pytest.raises(InvalidInput, match="Give the right `scale`"):
        surveyed(counts(LOW), scale=1)


def test_a_scene_far_brighter_than_the_examples_keeps_its_units():
    low, level = example_scene(60, 80).values()[..., ::4], camera().record.level
    assert surveyed(low * (5 * level / np.sqrt(np.square(low).mean(2).max())), camera()).units == 1


def test_top_of_atmosphere_input_is_never_called_surface_reflectance():
    cube = Cube.from_array(LOW, quantity="top-of-atmosphere reflectance")
    with pytest.raises(InvalidInput, match="Level-2"):
        reconstruct(cube, SENTINEL)
    assert Reconstruction(cube, SENTINEL, check_input=False).cube.info.quantity == cube.info.quantity


def test_a_pair_with_no_prior_knows_shuffled_bands_and_warns_of_gamma():
    low = 0.4 * example_scene(60, 80).values()[..., ::4]
    assert surveyed(low, camera()).warning is None
    with pytest.raises(InvalidInput, match="another order"):
        surveyed(low[..., [0, 6, 2, 3, 4, 5, 1, 7]], camera())
    assert "gamma" in Reconstruction(srgb_codes(low), camera()).report().summary


def test_a_pair_that_knows_few_colours_accepts_others():
    random, waves = np.random.default_rng(0), np.linspace(0, 1, 31)
    reds = random.uniform(0.2, 0.8, (40, 40, 1)) * (0.1 + waves ** random.uniform(1, 3, (40, 40, 1)))
    pair = spectralift.train(reds, reds[..., ::4], **QUICK)
    assert pair.density
    for other in (reds[..., ::-1], example_scene(60, 80).values()):
        assert Reconstruction(other[..., ::4], pair, noise=0).report().unfamiliar > 0.25


@pytest.mark.parametrize("white", [1, 4095])
@pytest.mark.parametrize("side", [100, 400])
def test_an_object_on_a_black_ground_gives_what_it_gives_alone(white, side):
    thing = 0.4 * example_scene(60, 80).values()[12:52, 20:60, ::4]
    picture = np.random.default_rng(0).uniform(0, 0.004, (side, side, 8)).astype(np.float32)
    picture[20:60, 20:60] = thing
    given = [counts(values, white) if white > 1 else values for values in (picture, thing)]
    among, alone = (reconstruct(values, camera(), "linear") for values in given)
    np.testing.assert_allclose(among[20:60, 20:60], alone, atol=1e-4 * white)
    assert not surveyed(given[0], camera()).noisy


def test_a_band_that_is_wholly_no_data_is_set_aside_like_a_flagged_one():
    holed = LOW.copy()
    holed[..., 9] = np.nan
    job = Reconstruction(holed, SENTINEL)
    np.testing.assert_allclose(
        job.cube.values(), reconstruct(Cube.from_array(LOW, bad_bands=[9]), SENTINEL), atol=1e-5
    )
    assert "B9" in " ".join(job.report().decisions)


@pytest.mark.parametrize(
    ("dtype", "known", "photo"),
    [
        ("u1", {"band_names": ["red", "green", "blue"]}, True),
        ("u1", {}, True),
        ("u1", {"band_names": ["nir", "red", "green"]}, False),
        ("u1", {"band_names": ["red", "green", "blue"], "encoding": "linear"}, False),
        ("f4", {"band_names": ["red", "green", "blue"]}, False),
    ],
)
def test_three_colours_of_8_bits_are_suggested_as_a_photo(dtype, known, photo):
    info = Cube.from_array(np.ones((2, 2, 3), dtype), **known).info
    assert (likely_sensors(info)[:1] == ["starter"]) is photo


def test_both_densities_have_the_mass_that_makes_scales_comparable():
    grid = np.stack(np.meshgrid(*[np.arange(-6, 6, 0.02) + 0.01] * 2), -1).reshape(-1, 2)
    density = Density(
        np.array([1.0, 3.0]), np.array([[0.0, 1], [1, 0]]), np.array([np.eye(2) / 4, np.eye(2) / 9])
    )
    assert np.exp(density.log_likelihood(grid)).sum() * 0.02**2 == pytest.approx(1, abs=0.01)
    unknown, radii = np.exp(Expectation(1, np.arange(2.0), np.ones(2)).unknown(grid)), np.hypot(*grid.T)
    near, far = (unknown[(radii > r) & (radii < 2 * r)].sum() for r in (1, 3))
    assert near == pytest.approx(far, rel=0.02)
