import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from spectralift import Client, read
from spectralift.tables.cells import csv_line
from tests.servers import Api

SHAPE = (120, 160)


@pytest.fixture(scope="module")
def result(demo, examples):
    """A finished job's address, its result and its expected error."""
    api = Api(demo.url)
    with Client(demo.url) as client, api.http:
        cube = client.upload(examples.folder / "scene.tif").id
        job = api.finish(
            api.submit("reconstructions", cube=cube, dictionary="my-camera", expected_error="bands")
        )
        values, error = (api.download(job["result"][name]) for name in ("cube", "expected_error"))
    return f"#reconstruct/job/{job['id']}", values, error


def numbers(locator):
    return [float(number) for number in re.findall(r"[\d.]+(?:e-\d+)?", locator.inner_text(timeout=5000))]


def test_pixels_and_regions_are_plotted_pinned_and_saved_with_their_expected_error(tab, page, demo, result):
    address, values, error = result
    tab.open(demo.url, address)
    tab.expect_pictures(3)
    page.mouse.click(*tab.place_of("Result", SHAPE, 90, 40))
    expect(page.locator("#spectrum-title")).to_have_text("Spectrum at row 90, column 40")
    heights, outline = tab.points("line")[:, 1], tab.points("margin")[:, 1]
    assert np.corrcoef(heights, values[90, 40])[0, 1] < -0.999
    scale = np.ptp(heights) / np.ptp(values[90, 40])
    np.testing.assert_allclose(heights - outline[:31], scale * error[90, 40], atol=0.15)
    assert len(tab.points("dots")) == 8

    tab.button("Pin").click()
    tab.drag(tab.place_of("Input", SHAPE, 50, 100), tab.place_of("Input", SHAPE, 20, 60))
    expect(page.locator("#spectrum-title")).to_have_text("Mean of rows 20–50, columns 60–100")
    expect(page.locator("#spectrum path.line")).to_have_count(2)
    saved = tab.saved_columns()
    region, name = values[20:51, 60:101], "rows 20-50, columns 60-100"
    expected = {
        "wavelength (nm)": np.arange(400, 701, 10),
        "row 90, column 40": values[90, 40],
        "row 90, column 40: expected error": error[90, 40],
        name: region.mean(axis=(0, 1)),
        f"{name}: standard deviation": region.std(axis=(0, 1)),
        f"{name}: expected error": error[20:51, 60:101].mean(axis=(0, 1)),
        f"{name}: pixels counted": 31 * 41,
    }
    assert list(saved) == list(expected)
    for column in expected:
        np.testing.assert_allclose(np.float64(saved[column]), expected[column], rtol=1e-3)

    page.mouse.click(*tab.place_of("Result", SHAPE, 100, 10))
    expect(page.locator("#spectrum-title")).to_have_text("Spectrum at row 100, column 10")
    expect(page.locator(".mark.region")).to_have_count(3)
    part = tab.download()
    assert part.name == "scene-result-rows-20-50-columns-60-100.tif"
    np.testing.assert_allclose(read(part), region, atol=1e-5)
    tab.button("× clear the region").click()
    expect(page.locator(".mark.region")).to_have_count(0)
    assert tab.download().name == "scene-result.tif"


def test_samples_of_one_name_are_all_saved_and_no_name_is_a_formula(tab, page, demo):
    names = ["leaf", "leaf", "=1+1", 'a;@SUM(1)|-2," +3"', "＝wide"]
    rows = [["name", 500, 600, 700], *([name, number, 1, 2] for number, name in enumerate(names))]
    Path("leaves.csv").write_text("".join(map(csv_line, rows)))
    tab.open(demo.url)
    tab.upload_input("leaves.csv")
    for row in range(len(names)):
        page.get_by_label("Sample").select_option(str(row))
        tab.button("Pin").click()
    heading, first, *_ = tab.download("Save as CSV").read_text().splitlines(keepends=True)
    assert heading == csv_line(["wavelength (nm)", "leaf (sample 1)", "leaf (sample 2)", *names[2:]])
    assert first == "500,0,1,2,3,4\n"

    np.save("unnamed.npy", np.ones((2, 3)))
    tab.choose_files("unnamed.npy")
    page.get_by_label("Layout").select_option("table")
    tab.button("Read the file").click()
    expect(page.get_by_label("Sample").locator("option")).to_have_text(["Sample 1", "Sample 2"])
    expect(page.locator("#spectrum-title")).to_have_text("Spectrum of Sample 1")
    assert [line.split(",")[0] for line in tab.download().read_text().splitlines()[1:]] == ["1", "2"]


def test_the_marker_starts_on_a_pixel_that_has_data_and_a_region_says_how_many_counted(tab, page, demo):
    values = np.full((20, 30, 4), np.nan)
    values[:4, :6] = 1
    np.save("cloudy.npy", values)
    tab.open(demo.url)
    tab.upload_input("cloudy.npy")
    expect(page.locator("#spectrum-title")).to_have_text("Spectrum at row 3, column 5")
    tab.drag(tab.place_of("Picture", values.shape, 2, 3), tab.place_of("Picture", values.shape, 6, 12))
    expect(page.locator("#counted")).to_have_text("6 pixels counted; 44 more are masked or no-data.")


def test_a_band_and_the_error_map_have_scales_and_values_under_the_pointer(tab, page, demo, result):
    address, values, error = result
    tab.open(demo.url, address)
    page.get_by_role("slider").fill("25")
    expect(page.locator("figcaption")).to_contain_text(["F650", "Band 25, 650 nm", "errorBand 25"])
    page.mouse.move(*tab.place_of("Input", SHAPE, 7, 150))
    expect(page.locator("#hovered")).to_have_text("row 7, column 150")
    for pane, plane in ((1, values[..., 25]), (2, error[..., 25])):
        figure = page.locator("figure").nth(pane)
        expect(figure.locator("output")).to_contain_text(f"{plane[7, 150]:.4g}")
        np.testing.assert_allclose(
            numbers(figure.locator(".scale")), np.percentile(plane, [1, 99]), rtol=0.01
        )


def test_the_panes_zoom_and_pan_together(tab, page, demo, result):
    tab.open(demo.url, result[0])
    tab.expect_pictures(3)
    start = tab.place_of("Input", SHAPE, 60, 80)
    for _ in range(2):
        tab.button("Zoom in").click()
    tab.drag(start, (start[0] + 70, start[1] - 40))
    assert tab.place_of("Input", SHAPE, 60, 80)[1] == pytest.approx(start[1] - 40, abs=5)
    places = [
        np.subtract(tab.place_of(name, SHAPE, 60, 80), (box["x"], box["y"]))
        for name in ("Input", "Result", "Expected error")
        for box in [page.get_by_label(f"{name} picture").bounding_box()]
    ]
    assert np.ptp(places, axis=0).max() < 1
    page.mouse.click(*tab.place_of("Result", SHAPE, 63, 77))
    expect(page.locator("#spectrum-title")).to_have_text("Spectrum at row 63, column 77")


def test_zooming_shows_single_pixels_that_the_overview_skips(tab, page, demo):
    shape, values = (1500, 2500), np.zeros((1500, 2500, 1), np.uint8)
    values[:200], values[700, 1201] = 200, 200
    np.save("large.npy", values)
    tab.open(demo.url)
    tab.upload_input("large.npy")
    tab.expect_pictures(1)
    page.mouse.move(*tab.place_of("Picture", shape, 700, 1201))
    picture = page.get_by_label("Picture picture")
    for _ in range(6):
        width = picture.locator("img").first.get_attribute("style")
        page.mouse.wheel(0, -200)
        expect(picture.locator("img").first).not_to_have_attribute("style", width)
    page.wait_for_function("() => document.querySelector('.sheet img + img')?.naturalWidth < 200")
    x, y = tab.place_of("Picture", shape, 700, 1201)
    screen = Image.open(io.BytesIO(page.screenshot())).convert("L")
    assert (screen.getpixel((x, y)), screen.getpixel((x + 20, y))) == (255, 0)


def test_after_an_outage_no_picture_stands_under_another_bands_name(tab, page, demo, result):
    tab.open(demo.url, result[0])
    figure = page.locator("figure").nth(1)
    page.get_by_role("slider").fill("5")
    expect(figure.locator("figcaption")).to_contain_text("Band 5,")
    page.route("**/v1/**", lambda call: call.abort())
    page.get_by_role("slider").fill("28")
    expect(figure).to_contain_text("The service does not answer")
    expect(figure.locator("img")).to_have_count(0)
    page.unroute("**/v1/**")
    figure.get_by_role("button", name="Try again").dispatch_event("click")
    expect(figure.locator("figcaption")).to_contain_text("Band 28,")
    expect(figure.locator("img")).to_have_count(1)
