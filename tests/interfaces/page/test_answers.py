"""What the Reconstruct view makes besides plain spectra, and how it shows it."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import spectralift
from spectralift import Cube, Pair, read
from spectralift.sensors.charts import chart_spectra
from tests.servers import Api
from tests.service.scenes import WAVELENGTHS, scene


def result_of(tab, demo):
    api = Api(demo.url)
    with api.http:
        return api.finish(tab.job)["result"]


def test_derived_values_come_with_their_errors_and_verdicts_and_their_results_can_be_told_apart(
    tab, page, demo
):
    spectralift.write(read("scene.tif").values()[::6, ::8], "small.npy")
    tab.open(demo.url)
    tab.upload_input("small.npy")
    tab.box("Pair").select_option(label="my-camera@1")
    tab.box("Make").select_option("indices")
    field = page.get_by_role("textbox", name="Indices")
    field.fill("R680 / R5500")
    tab.button("Reconstruct").click()
    tab.expect_refusal(re.compile("5500"), beside=field)
    field.fill("R680 / R550")
    tab.box("Add an index by name").select_option("PRI")
    tab.submit("Reconstruct")
    indices, derived = tab.job, result_of(tab, demo)["derived"]

    expect(page.locator("#verdicts li")).to_contain_text([value["summary"] for value in derived])
    page.get_by_role("slider").fill("1")
    expect(page.locator("#band-verdict")).to_contain_text(f"{derived[1]['verdict'].title()} PRI: ")
    expected = spectralift.reconstruct(
        read("small.npy"), Pair.load("my-camera.npz"), derive={"indices": ["R680 / R550", "PRI"]}
    )[10, 10]
    expect(page.locator("#spectrum-title")).to_have_text("Values at row 10, column 10")
    names, values, errors, verdicts = tab.saved_columns().values()
    assert (names, list(verdicts)) == (("R680 / R550", "PRI"), [value["verdict"] for value in derived])
    np.testing.assert_allclose(np.float64(values), expected, atol=1e-4)
    shown = page.locator("#spectrum tbody tr").last.locator("td").nth(1).inner_text()
    np.testing.assert_allclose(np.float64(shown.split("±")), np.float64([values[1], errors[1]]), rtol=0.05)

    tab.box("Make").select_option("colour")
    page.get_by_role("textbox", name="Light").fill("A")
    assert tab.submit("Reconstruct")["derive"] == {"colour": "lab", "illuminant": "A"}
    expect(page.locator("#spectrum td:first-child")).to_have_text(["L*", "a*", "b*"])
    tab.box("Make").select_option("sensor")
    tab.box("Other sensor").select_option("nikon-d5100")
    tab.submit("Reconstruct")
    expect(page.locator("#spectrum path.margin")).to_have_count(1)
    assert len(tab.points("line")) == 3

    tab.go("Library")
    page.get_by_role("radio", name="Cubes").check()
    jobs = page.get_by_role("row", name="small-result").get_by_role("link", name="my-camera@1, auto")
    expect(jobs).to_have_count(3)
    assert len(set(jobs.all_inner_texts())) == 3
    jobs.last.click()
    expect(field).to_have_value("R680 / R550, PRI")
    assert tab.job == indices


def test_a_coarse_cube_that_is_dropped_with_its_image_needs_no_pair(tab, page, demo):
    truth = scene(48, 48)
    coarse = truth.reshape(12, 4, 12, 4, 31).mean(axis=(1, 3))
    spectralift.write(Cube.from_array(coarse, wavelengths=WAVELENGTHS), "coarse.tif")
    np.save("fine.npy", truth[..., ::3])
    tab.open(demo.url)
    tab.drop("fine.npy", "coarse.tif")
    expect(page.locator("#reconstruct-form footer")).to_contain_text("fine.npy with coarse.tif")
    tab.box("Coarse cube").select_option("")
    tab.drop("coarse.tif", on="#coarse .drop")
    expect(tab.chosen("Coarse cube")).to_have_text(re.compile("^coarse.tif"))
    assert "dictionary" not in tab.submit("Reconstruct")
    expect(page.locator("#decisions")).to_contain_text("4 times as wide")
    np.testing.assert_allclose(read(tab.download()), truth, atol=0.03)


def test_the_measured_bands_stand_at_their_own_wavelengths_in_whatever_order_the_file_has_them(
    tab, page, demo
):
    np.save("backwards.npy", np.tile(np.float32([0.1, 0.2, 0.4, 0.9]), (4, 4, 1)))
    tab.open(demo.url)
    tab.upload_input("backwards.npy")
    tab.button("Read it another way").click()
    page.get_by_label("Band names").fill("blue, green, red, nir")
    tab.button("Read the file").click()
    expect(page.locator("#spectrum text", has_text=re.compile("^(blue|green|red|nir)$"))).to_have_count(4)
    tab.box("Pair").select_option("starter")
    tab.submit("Reconstruct")
    expect(page.locator("#spectrum .legend")).to_contain_text("Measured bands")
    dots = tab.points("dots")
    rises = np.diff(dots[dots[:, 0].argsort(), 1])
    assert rises[0] < 0
    assert rises[1:] / rises[0] == pytest.approx([2], rel=0.02)


@pytest.mark.parametrize("run", [True, False], ids=["after its job", "only marked"])
def test_a_chart_that_is_marked_in_one_frame_calibrates_the_next(tab, page, demo, run):
    chart = spectralift.simulate(
        Cube.from_array(chart_spectra(WAVELENGTHS)[0][None], wavelengths=WAVELENGTHS), "srgb"
    ).values()[0]
    patches = chart * np.float32([0.9, 0.7, 0.4])
    frame = np.pad(patches.reshape(4, 6, 3).repeat(10, 0).repeat(10, 1), ((4, 4), (4, 4), (0, 0)))
    np.save("first.npy", frame)
    np.save("next.npy", frame[4:14, 4:24])
    tab.open(demo.url)
    tab.upload_input("first.npy")
    tab.box("Pair").select_option("starter")
    tab.box("Calibration").select_option("corners")
    corners = [[4, 4], [4, 63], [43, 63], [43, 4]]
    for number, corner in enumerate(corners, 1):
        expect(page.locator("#picker-prompt")).to_contain_text(f"corner {number} of 4")
        tab.expect_pictures(1)
        page.mouse.click(*tab.place_of("Picture", frame.shape, *corner))
    if run:
        assert tab.submit("Reconstruct")["calibration"] == {"corners": corners}
    tab.upload_input("next.npy")
    tab.button("Use the calibration of first.npy").click()
    expect(page.locator("#calibration-facts")).to_contain_text("As for first.npy")
    np.testing.assert_allclose(tab.submit("Reconstruct")["calibration"]["chart"], patches, atol=1e-4)
    assert len(tab.sent("reconstructions")) == 2
