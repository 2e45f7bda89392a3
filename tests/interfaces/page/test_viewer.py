import csv
import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from spectralift import Client, read
from tests.servers import Api

SHAPE = (120, 160)


@pytest.fixture(scope="module")
def result(demo, examples):
    """A finished job's address, its result and its expected error."""
    api = Api(demo.url)
    with Client(demo.url) as client, api.http:
        cube = client.upload(examples.folder / "scene.tif").id
        job = api.finish(
            api.submit("reconstructions", cube=cube, dictionary="my-camera", expected_error=True)
        )
        values, error = (api.download(job["result"][name]) for name in ("cube", "expected_error"))
    return f"#reconstruct/job/{job['id']}", values, error[..., 0]


def numbers(locator):
    return [float(number) for number in re.findall(r"[\d.]+(?:e-\d+)?", locator.inner_text(timeout=5000))]


def test_pixels_and_regions_are_plotted_pinned_and_saved_with_their_expected_error(tab, page, demo, result):
    address, values, error = result
    tab.open(demo.url, address)
    tab.expect_pictures(3)
    page.mouse.click(*tab.place_of("Result", SHAPE, 90, 40))
    expect(page.locator("#spectrum-title")).to_have_text("Spectrum at row 90, column 40")
    heights = re.findall(r" ([\d.]+)", page.locator("#spectrum path.line").get_attribute("d"))
    assert np.corrcoef(np.float32(heights), values[90, 40])[0, 1] < -0.999
    assert page.locator("#spectrum path.dots").get_attribute("d").count("M") == 8
    expect(page.locator("#spectrum path.margin")).to_have_count(1)

    tab.button("Pin").click()
    tab.drag(tab.place_of("Input", SHAPE, 50, 100), tab.place_of("Input", SHAPE, 20, 60))
    expect(page.locator("#spectrum-title")).to_have_text("Mean of rows 20–50, columns 60–100")
    expect(page.locator("#spectrum path.line")).to_have_count(2)
    names, *rows = csv.reader(tab.download("Save as CSV").read_text().splitlines())
    saved = dict(zip(names, np.float64(rows).T, strict=True))
    region, name = values[20:51, 60:101], "rows 20-50, columns 60-100"
    expected = {
        "wavelength (nm)": np.arange(400, 701, 10),
        "row 90, column 40": values[90, 40],
        "row 90, column 40: expected error": error[90, 40],
        name: region.mean(axis=(0, 1)),
        f"{name}: standard deviation": region.std(axis=(0, 1)),
        f"{name}: expected error": error[20:51, 60:101].mean(),
    }
    assert list(saved) == list(expected)
    for column in expected:
        np.testing.assert_allclose(saved[column], expected[column], rtol=1e-3)
    tab.box("What to download").select_option(label="Result in the region")
    np.testing.assert_allclose(read(tab.download()), region, atol=1e-5)


def test_the_marker_starts_on_a_pixel_that_has_data(tab, page, demo):
    values = np.full((20, 30, 4), np.nan)
    values[:4, :6] = 1
    np.save("cloudy.npy", values)
    tab.open(demo.url)
    tab.upload_input("cloudy.npy")
    expect(page.locator("#spectrum-title")).to_have_text("Spectrum at row 3, column 5")


def test_a_band_and_the_error_map_have_scales_and_values_under_the_pointer(tab, page, demo, result):
    address, values, error = result
    tab.open(demo.url, address)
    page.get_by_role("slider").fill("25")
    expect(page.locator("figcaption")).to_contain_text(["F650", "Band 25, 650 nm", "Expected error"])
    page.mouse.move(*tab.place_of("Input", SHAPE, 7, 150))
    expect(page.locator("#hovered")).to_have_text("row 7, column 150")
    for pane, plane in ((1, values[..., 25]), (2, error)):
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
