import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from spectralift import Cube, InvalidInput, simulate, write
from spectralift.cli.app import make_app
from spectralift.cubes.factored import Factored
from spectralift.derived.cubes import derive
from spectralift.derived.derivation import prepare
from spectralift.derived.indices import INDICES
from spectralift.derived.request import Derive
from spectralift.sensors.curves import colour_science

NM = np.r_[400:1351:10, 1460:1791:10, 1960:2451:10].astype(float)
SPECTRA = np.random.default_rng(0).uniform(0.05, 0.6, (5, 4, len(NM))).astype(np.float32)
CUBE = Cube.from_array(SPECTRA, wavelengths=NM)


def at(nm):
    return np.apply_along_axis(lambda spectrum: np.interp(nm, NM, spectrum), 2, SPECTRA)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("ndwi", lambda: (at(860) - at(1240)) / (at(860) + at(1240))),
        ("(R531 − R570) / (R531 + R570)", lambda: (at(531) - at(570)) / (at(531) + at(570))),
        ("-r531.5^2 * 1e-1 + 2^R400", lambda: -(at(531.5) ** 2) / 10 + 2 ** at(400)),
        ("1 - R700 / R750 / 2 - R2450", lambda: 1 - at(700) / at(750) / 2 - at(2450)),
        ("sqrt(abs(log10(WI)))", lambda: np.abs(np.log10(at(900) / at(970))) ** 0.5),
    ],
)
def test_an_index_is_arithmetic_on_interpolated_values(formula, expected):
    found = derive(CUBE, indices=[formula])
    assert found.info.band_names == (formula,)
    np.testing.assert_allclose(np.asarray(found)[..., 0], expected(), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        ("NDXI", "NDXI"),
        ("R1400 / R800", "1400 nm"),
        ("R2455", "2455 nm"),
        ("R396", "396 nm"),
        ("(R531 - R570", "R531 - R570"),
        ("2R531", "2R531"),
        ("R531 // 2", "//"),
        ("R531 if R570 else 1", "if"),
        ("print(R531)", "print"),
        ("R531 .real", "real"),
        ("log(R531, 2)", "','"),
        ("1e999 * R531", "1e999"),
        ("1 + 1", "no value"),
        ("", "incomplete"),
        ("+".join(["R531"] * 100), "limit is 300"),
    ],
)
def test_a_bad_index_is_refused_by_name(formula, named):
    with pytest.raises(InvalidInput, match=named):
        derive(CUBE, indices=[formula])


def test_any_text_is_a_formula_or_is_refused():
    random, pieces = (
        np.random.default_rng(1),
        [*"+-*/^(). 09e", "R531", "R700.5", "log(", "NDVI", "not ", "j"],
    )
    texts = ["".join(random.choice(pieces, random.integers(1, 7))) for _ in range(2000)]
    taken = 0
    for text in [*texts, "-" * 290 + "R531", "(" * 140 + "R531" + ")" * 140, "9^9^9^9 * R531"]:
        try:
            derivation = prepare(Derive.parse({"indices": [text]}), CUBE.info)
        except InvalidInput:
            continue
        linear = SPECTRA[0] @ derivation.matrix
        assert derivation.finish(linear).shape == derivation.jacobian(linear).shape[:2] == (4, 1)
        taken += 1
    assert taken > 50


def test_bands_that_are_bad_or_empty_make_a_gap_and_spoil_nothing_else():
    holed = np.where((NM > 900) & (NM < 950), np.nan, SPECTRA)
    cube = Cube.from_array(holed, wavelengths=NM, bad_bands=np.flatnonzero((NM > 940) & (NM < 1000)))
    np.testing.assert_allclose(np.asarray(derive(cube, indices="R900, R1000")), SPECTRA[..., [50, 60]])
    with pytest.raises(InvalidInput, match=r"970 nm.*400 to 900, 1000 to 1350"):
        derive(cube, indices=["WI"])


@pytest.mark.parametrize(
    "wanted",
    [{"indices": [*INDICES, "R500^R600 * exp(-R500) + sqrt(R700) - abs(log10(R800))"]}]
    + [{"colour": space} for space in ("lab", "srgb")],
)
def test_the_jacobian_is_the_slope_of_the_values(wanted):
    derivation = prepare(Derive.parse(wanted), CUBE.info)
    # Dark pixels lie on the straight part of the colours' curves.
    spectra = SPECTRA[0] * np.float32([[1], [1], [0.5], [1 if "indices" in wanted else 0.004]])
    linear = spectra @ derivation.matrix
    jacobian = derivation.jacobian(linear)
    assert jacobian.dtype == derivation.finish(linear).dtype == np.float32
    for column, step in enumerate(np.eye(linear.shape[1], dtype=np.float32)):
        step = step * 1e-3 * linear
        rise = derivation.finish(linear + step) - derivation.finish(linear - step)
        noise = 1e-6 * (1 + np.abs(derivation.finish(linear)) + 30 * ("colour" in wanted))
        assert (np.abs(jacobian[..., column] * 2 * step[:, [column]] - rise) < 0.01 * abs(rise) + noise).all()


@pytest.mark.filterwarnings("ignore:.*shape")
@pytest.mark.parametrize("light", ["A", "D65"])
def test_the_colour_checkers_colours_are_those_of_colour_science(light):
    colour = colour_science()
    patches = list(colour.SDS_COLOURCHECKERS["BabelColor Average"].values())
    table = Cube.from_array([each.values for each in patches], "table", wavelengths=patches[0].wavelengths)
    lamp = colour.SDS_ILLUMINANTS[light]
    xyz = np.array([colour.sd_to_XYZ(each, illuminant=lamp) for each in patches]) / 100
    white = colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"][light]
    found = {
        space: np.asarray(derive(table, colour=space, illuminant=light)) for space in ("xyz", "lab", "srgb")
    }
    assert np.linalg.norm(found["lab"] - colour.XYZ_to_Lab(xyz, white), axis=1).max() < 0.5 + (
        light == "FL11"
    )
    np.testing.assert_allclose(found["xyz"], xyz, atol=0.01)
    linear = colour.XYZ_to_sRGB(xyz, white, apply_cctf_encoding=False)
    np.testing.assert_allclose(colour.cctf_decoding(found["srgb"]), linear, atol=0.015)


def test_a_colour_needs_visible_reflectance():
    with pytest.raises(InvalidInput, match="400 to 700"):
        derive(Cube.from_array(SPECTRA[..., 12:], wavelengths=NM[12:]), colour="xyz")
    with pytest.raises(InvalidInput, match="scale"):
        derive(Cube.from_array((SPECTRA * 1e4).astype("i2"), wavelengths=NM), colour="lab")


def test_a_sensors_bands_are_those_that_simulate_gives():
    found, simulated = derive(CUBE, sensor="sentinel-2a"), simulate(CUBE, "sentinel-2a")
    assert found.info == simulated.info
    assert "B10 is left out" in found.info.decisions[0]
    np.testing.assert_array_equal(found, simulated)


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("wanted", [{"sensor": "landsat-8"}, {"indices": ["CAI", "R860"]}])
def test_a_factored_cube_gives_what_its_spectra_give(nonnegative, wanted):
    coefficients = np.random.default_rng(2).normal(0.2, 1, (5, 4, 4)).astype(np.float32)
    coefficients[1, 1] = np.nan
    basis = np.where(NM == 1000, np.nan, SPECTRA[0])
    cube = Cube(Factored(coefficients, basis, nonnegative), CUBE.info.replace(provenance={"pair": "p"}))
    found = derive(cube, **wanted)
    assert found.info.provenance == {"pair": "p"}
    np.testing.assert_allclose(found, derive(Cube(np.asarray(cube), CUBE.info), **wanted), atol=1e-5)


@pytest.mark.parametrize(
    "given", ["{", {}, {"sensor": "srgb", "colour": "lab"}, {"indices": ["PRI"], "illuminant": "A"}]
)
def test_a_request_asks_for_one_kind_of_value(given):
    with pytest.raises(InvalidInput):
        Derive.parse(given)


def test_a_request_in_json_is_checked_without_numba_or_gdal():
    program = """
import sys
from spectralift import CubeInfo
from spectralift.derived.derivation import Derive, prepare
info = CubeInfo(shape=(1, 1, 2), dtype="float32", wavelengths=(530, 570))
assert prepare(Derive.parse('{"indices": ["PRI"]}'), info).count == 1
assert not {"numba", "rasterio"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_simulated_noise_has_the_asked_energy_and_follows_its_seed():
    cube = Cube.from_array(np.tile(SPECTRA, (10, 10, 1)), wavelengths=NM)
    clean, first, again, other = (
        np.asarray(simulate(cube, "landsat-8", **noise))
        for noise in ({}, {"snr": 20}, {"snr": 20, "seed": 0}, {"snr": 20, "seed": 1})
    )
    assert 10 * np.log10((clean**2).sum() / ((first - clean) ** 2).sum()) == pytest.approx(20, abs=0.2)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        (["--indices", "NDWI,(R531 - R570) / 2"], {"indices": ["NDWI", "(R531 - R570) / 2"]}),
        (["--indices", "(R531 - R570) / (R531),(R700)"], {"indices": ["(R531 - R570) / R531", "R700"]}),
        (["--colour", "lab", "--illuminant", "A"], {"colour": "lab", "illuminant": "A"}),
        (["--centres", "500,600", "--fwhm", "30"], {"sensor": {"centres": [500, 600], "fwhm": 30}}),
    ],
)
def test_the_command_writes_what_the_library_gives(tmp_path, arguments, wanted):
    write(CUBE, source := tmp_path / "cube.hdr")
    command = ["derive", str(source), "-o", str(output := tmp_path / "derived.npy"), *arguments]
    CliRunner().invoke(make_app("derive"), command, catch_exceptions=False)
    np.testing.assert_allclose(np.load(output), derive(CUBE, **wanted), atol=1e-5)
