import re
import shutil
from base64 import b64encode
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import spectralift
from spectralift import Client, Pair, read

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=[*QUIET, "--disable-gpu", "--no-first-run"]
        )


@pytest.fixture
def page(browser, here):
    """A tab that fails its test on a script error, a blocked resource or a call to another host."""
    with browser.new_context(viewport={"width": 1400, "height": 950}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request",
            lambda call: re.match(r"(blob:)?http://127\.0\.0\.1:", call.url) or faults.append(call.url),
        )
        yield page
    assert faults == []


def box(page, name):
    return page.get_by_role("combobox", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose_files(page, *files):
    page.locator("section:visible .drop input").set_input_files(files)


def expect_pictures(page, count):
    loaded = "[...document.querySelectorAll('#panes img')].filter((image) => image.naturalWidth).length"
    expect(page.locator("#panes img[src]")).to_have_count(count)
    page.locator("#panes img").evaluate_all("(images) => Promise.all(images.map((image) => image.decode()))")
    assert page.evaluate(loaded) == count


def download(page, format):
    box(page, "Format").select_option(format)
    with page.expect_download() as started:
        button(page, "Download").click()
    return started.value.path()


def test_a_dropped_file_is_reconstructed_explored_and_downloaded(page, demo):
    page.goto(demo.url)
    expect(box(page, "Pair")).to_contain_text("my-camera@1")
    files = page.evaluate_handle(
        """(encoded) => {
            const dragged = new DataTransfer();
            dragged.items.add(new File([Uint8Array.from(atob(encoded), (c) => c.charCodeAt())], "mine.tif"));
            return dragged;
        }""",
        b64encode(Path("scene.tif").read_bytes()).decode(),
    )
    page.locator("#welcome").dispatch_event("drop", {"dataTransfer": files})
    expect(page.locator("#input-facts")).to_have_text("120 × 160 pixels, 8 bands, 412–688 nm")
    box(page, "Pair").select_option(label="my-camera@1")
    box(page, "Method").select_option("block")
    page.locator("summary:visible", has_text="Parameters").click()
    page.get_by_role("textbox", name="Block size").fill("4")
    button(page, "Reconstruct").click()
    expect_pictures(page, 3)

    picture = page.get_by_label("Result picture")
    size = picture.bounding_box()
    picture.click(position={"x": size["width"] * 40.5 / 160, "y": size["height"] * 90.5 / 120})
    expect(page.locator("#spectrum-title")).to_have_text("Spectrum at row 90, column 40")
    expected = spectralift.reconstruct(read("scene.tif"), Pair.load("my-camera.npz"), "block", block_size=4)
    heights = [
        float(y) for y in re.findall(r" ([\d.]+)", page.locator("#spectrum path.line").get_attribute("d"))
    ]
    assert np.corrcoef(heights, expected[90, 40])[0, 1] < -0.999
    assert page.locator("#spectrum path.dots").get_attribute("d").count("M") == 8

    coloured = picture.locator("img").get_attribute("src")
    page.get_by_role("slider").fill("25")
    expect(page.locator("#band-name")).to_have_text("Band 25, 650 nm")
    expect(page.locator("figcaption").first).to_contain_text("F650")
    expect(picture.locator("img")).not_to_have_attribute("src", coloured)
    for format in ("tif", "envi", "mat", "h5", "npy"):
        np.testing.assert_allclose(read(download(page, format)), expected, atol=1e-5)


def test_the_example_works_from_the_keyboard_alone(page, demo):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("(node) => node === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    page.goto(demo.url)
    expect(box(page, "Pair")).to_contain_text("starter")
    tab_to(button(page, "Try the example"))
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("PSNR")
    expect(page.locator("#pair-facts")).to_contain_text("A starter, learned from synthetic scenes")
    tab_to(page.get_by_role("slider"))
    page.keyboard.press("Home")
    expect(page.locator("#band-name")).to_have_text("Band 0, 400 nm")
    tab_to(page.get_by_label("Result picture"))
    for key in ("ArrowRight", "Shift+ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#spectrum-title")).to_have_text("Spectrum at row 202, column 257")
    page.reload()
    expect_pictures(page, 3)


def test_a_pair_is_trained_shown_and_tried_on_a_simulated_input(page, demo):
    page.goto(f"{demo.url}/#train")
    expect(box(page, "Sensor")).to_contain_text("nikon")
    choose_files(page, "train/a.tif", "train/b.tif")
    expect(page.locator("#train-cubes :checked")).to_have_count(2)
    box(page, "Sensor").select_option("nikon-d5100")
    page.get_by_role("textbox", name="Name").fill("<b>nikon")
    page.locator("summary:visible", has_text="Parameters").click()
    for name, value in {"Atoms": 20, "Patches": 50, "Network steps": 0}.items():
        page.get_by_role("spinbutton", name=name, exact=True).fill(str(value))
    button(page, "Train").click()
    expect(page.get_by_role("heading", name="<b>nikon@1")).to_be_visible()
    expect(page.locator(".atoms svg")).to_have_count(20)
    expect(page.locator(".curves path.line").first).to_have_attribute("d", re.compile("L"))
    score = Client(demo.url).dictionary("<b>nikon").validation[0]
    expect(page.get_by_role("row", name=score.method).first).to_contain_text(f"{score.psnr:.1f} dB")

    page.get_by_role("link", name="Use this pair").click()
    expect(box(page, "Pair").locator(":checked")).to_have_text("<b>nikon@1")
    choose_files(page, "truth.tif")
    button(page, "Use what nikon-d5100 would see of it").click()
    expect(page.locator("#input-facts")).to_contain_text("3 bands")
    button(page, "Reconstruct").click()
    expect(page.locator("#outcome")).to_contain_text("PSNR")


def test_errors_are_shown_in_plain_words_and_can_be_mended(page, demo):
    np.savez("two.npz", first=np.ones((3, 4, 5)), second=np.ones((4, 5, 6)))
    spectralift.write(np.ones((2, 3, 4)), "envi.img")
    page.goto(demo.url)
    expect(box(page, "Pair")).to_contain_text("starter")
    problem = page.locator("#problem")
    choose_files(page, "two.npz")
    expect(problem).to_contain_text(re.compile(r"two\.npz: .*first.*second"))
    page.locator("summary:visible", has_text="How to read").click()
    page.get_by_role("textbox", name="Variable").fill("second")
    button(page, "Upload again with these options").click()
    expect(page.locator("#input-facts")).to_have_text("4 × 5 pixels, 6 bands")
    expect(problem).to_be_hidden()
    button(page, "Reconstruct").click()
    expect(problem).to_contain_text("The cube has 6 bands, but the pair has")
    page.get_by_role("textbox", name="Variable").clear()
    choose_files(page, "envi.hdr")
    expect(problem).to_contain_text("together with its data file")
    choose_files(page, "envi.hdr", "envi.img")
    expect(page.locator("#input-facts")).to_have_text("2 × 3 pixels, 4 bands")


def test_with_a_key_a_job_is_cancelled_and_things_are_imported_downloaded_and_deleted(page, idle):
    name = "<img src=x onerror=alert(1)>.tif"
    shutil.copy("scene.tif", name)
    page.goto(f"{idle.url}/#library")
    for key in ("wrong", "sesame"):
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text("did not accept that key")).to_be_visible(visible=key == "wrong")
    expect(page.locator("#dictionaries-list > *")).to_be_visible()
    page.get_by_label("Import a pair").set_input_files("my-camera.npz")
    with page.expect_download() as started:
        button(page, "Download my-camera@1").click()
    assert Pair.load(started.value.path()).record == Pair.load("my-camera.npz").record

    page.get_by_role("navigation").get_by_text("Reconstruct").click()
    choose_files(page, name)
    expect(page.locator("#outcome-title")).to_have_text(name)
    expect_pictures(page, 1)
    np.testing.assert_array_equal(read(download(page, "tif")), read(name))
    button(page, "Reconstruct").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    button(page, "Cancel").click()
    expect(page.get_by_text("The reconstruction was cancelled.")).to_be_visible()
    assert idle.job(page.url.rpartition("/")[2])["state"] == "cancelled"

    page.get_by_role("navigation").get_by_text("Library").click()
    page.once("dialog", lambda question: question.accept())
    button(page, f"Delete {name}").click()
    expect(page.get_by_role("link", name=name)).to_have_count(0)
    assert name not in [cube.filename for cube in Client(idle.url, "sesame").cubes()]


def test_every_way_to_describe_a_sensor_is_submitted(page, idle):
    def submitted(kind, **fields):
        box(page, "Described by").select_option(kind)
        for name, value in fields.items():
            page.locator(f"#train-form [name={name}]").fill(value)
        with page.expect_response("**/v1/trainings") as answer:
            button(page, "Train").click()
        assert answer.value.status == 202
        expect(page).to_have_url(re.compile(answer.value.json()["id"]))
        return answer.value.request.post_data_json

    page.add_init_script("sessionStorage.setItem('key', 'sesame')")
    page.goto(f"{idle.url}/#train")
    expect(box(page, "Sensor")).to_contain_text("nikon")
    shutil.copy("scene.tif", "twin.tif")
    choose_files(page, "truth.tif", "twin.tif")
    expect(page.locator("#train-cubes")).to_contain_text("twin.tif")
    assert submitted("bands", bands="0, 4")["sensor"] == {"bands": "0, 4"}
    assert submitted("centres", centres="450, 650", fwhm="30")["sensor"] == {
        "centres": "450, 650",
        "fwhm": "30",
    }
    page.locator("[name=csv]").set_input_files("camera.csv")
    assert submitted("csv")["sensor"] == {"csv": Path("camera.csv").read_text()}
    box(page, "Described by").select_option("pairs")
    box(page, "The sensor's image of truth.tif").select_option(label="twin.tif")
    ids = {cube.filename: cube.id for cube in Client(idle.url, "sesame").cubes()}
    assert submitted("pairs")["pairs"] == [{"high": ids["truth.tif"], "low": ids["twin.tif"]}]


def test_a_failed_job_says_why(page, demo):
    np.save("empty.npy", np.full((20, 20, 4), np.nan))
    page.goto(f"{demo.url}/#train")
    box(page, "Sensor").select_option("srgb")
    choose_files(page, "empty.npy")
    expect(page.locator("#train-cubes :checked")).to_have_count(1)
    box(page, "Described by").select_option("bands")
    page.get_by_label("Bands, counted from 0").fill("0,1")
    button(page, "Train").click()
    expect(page.locator("#problem")).to_contain_text(re.compile("The training failed.*no-data"))


def test_a_phone_needs_no_sideways_scrolling(page, demo):
    page.set_viewport_size({"width": 360, "height": 740})
    for address, loaded in {demo.page: "#spectrum path", f"{demo.url}/#library": "#jobs-list table"}.items():
        page.goto(address)
        expect(page.locator(loaded).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
