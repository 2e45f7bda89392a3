import re
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from playwright.sync_api import expect

import spectralift
from spectralift import Client, Pair, read
from tests.prior import scenes as land
from tests.servers import until
from tests.service.scenes import import_pair, seen


def test_a_dropped_file_is_reconstructed_as_the_form_says_and_downloaded(tab, page, demo):
    tab.open(demo.url)
    tab.drop("scene.tif")
    expect(page.locator("#input-facts")).to_have_text("120 × 160 pixels, 8 bands, 412–688 nm")
    expect(page.locator("#pair-facts")).to_contain_text("Suggested for this file")
    tab.box("Pair").select_option(label="my-camera@1")
    tab.box("Method").select_option("block")
    tab.set_parameters(block_size=4)
    expect(tab.button("Reconstruct")).to_be_in_viewport(ratio=1)
    tab.submit("Reconstruct")
    tab.expect_pictures(3)
    expect(tab.button("Download")).to_be_in_viewport(ratio=1)
    expect(page.locator("#spectrum")).to_be_in_viewport(ratio=1)

    expected = spectralift.reconstruct(read("scene.tif"), Pair.load("my-camera.npz"), "block", block_size=4)
    # One format that the service streams, and one that it writes first.
    for format in ("tif", "envi"):
        tab.box("Format").select_option(format)
        np.testing.assert_allclose(read(saved := tab.download()), expected, atol=1e-5)
    expect(tab.box("Format")).to_contain_text(re.compile("Cloud Optimized.*NetCDF.*MATLAB.*NumPy"))
    expect(page.locator("#download-status")).to_have_text("Saved scene-result.zip.")
    assert {Path(name).stem for name in ZipFile(saved).namelist()} == {"scene-result"}

    held = []
    page.route("**/download?*", lambda call: held.append(call))
    tab.button("Download").click()
    expect(page.locator("#download-status")).to_have_text("Preparing the file…")
    until(lambda: page.wait_for_timeout(10) or held)[0].abort()
    expect(tab.problem).to_contain_text("scene-result could not be downloaded. The service does not answer")


def test_the_example_works_from_the_keyboard_and_its_reference_scores_no_other_photo(tab, page, demo):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(50):
            page.keyboard.press("Tab")
            if target.evaluate("(node) => node === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    tab.open(demo.url)
    tab_to(tab.button("Try the example"))
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("PSNR")
    expect(tab.chosen("Reference, for scores")).to_contain_text("synthetic-truth")
    tab_to(page.get_by_role("slider"))
    page.keyboard.press("Home")
    expect(page.locator("#band-name")).to_have_text("Band 0, 400 nm")
    tab_to(page.get_by_label("Result picture"))
    for key in ("ArrowRight", "Shift+ArrowDown", "Enter", "Alt+ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#pins")).to_contain_text("1: row 202, column 257")
    expect(page.locator("#spectrum-title")).to_have_text("Mean of rows 202–203, column 257")

    np.save("same-size.npy", np.full((384, 512, 3), 0.3, np.float16))
    tab.upload_input("same-size.npy")
    tab.box("Pair").select_option("starter")
    assert "reference" not in tab.submit("Reconstruct")


def test_a_waiting_job_survives_a_double_click_a_reload_and_the_library(tab, page, idle):
    for name in ("wanted", "newer"):
        import_pair(idle, name=name)
    np.save("waiting.npy", seen())
    tab.open(idle.url, key=idle.key)
    tab.upload_input("waiting.npy")
    tab.box("Pair").select_option(label="wanted@1")
    tab.box("Method").select_option("omp")
    tab.set_parameters(sparsity=3)
    tab.button("Reconstruct").dblclick()
    expect(page.get_by_text("Waiting for a worker")).to_be_in_viewport()
    tab.button("Reconstruct").click()
    expect(page.get_by_text("The job on view has these settings")).to_be_visible()
    assert len(tab.sent("reconstructions")) == 1
    job = tab.job

    def in_another_tab():
        page.evaluate("sessionStorage.removeItem('reconstruct')")
        page.reload()

    for leave in (page.reload, in_another_tab, lambda: (tab.go("Library"), tab.go("Reconstruct"))):
        leave()
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()
        expect(tab.chosen("Pair")).to_have_text("wanted@1")
        expect(tab.chosen("Cube")).to_have_text("waiting.npy")
        expect(tab.box("Method")).to_have_value("omp")
        expect(page.locator("[data-field=sparsity]").first).to_have_value("3")
        assert tab.job == job

    tab.button("Cancel").click()
    expect(page.get_by_text("The reconstruction was cancelled.")).to_be_visible()
    assert idle.job(job)["state"] == "cancelled"
    assert tab.submit("Reconstruct")["params"] == {"sparsity": 3}
    tab.box("Method").select_option("linear")
    page.reload()
    expect(tab.box("Method")).to_have_value("linear")
    expect(page.get_by_text("The form has changed since the job on view")).to_be_visible()


def test_read_options_belong_to_the_file_that_they_name(tab, page, demo):
    np.savez("two.npz", first=np.ones((3, 4, 5)), second=np.ones((4, 5, 6)))
    tab.open(demo.url)
    tab.upload_input("scene.tif")
    tab.choose_files("two.npz")
    dialog = page.get_by_role("dialog", name="How to read two.npz")
    expect(dialog.get_by_role("combobox", name="Variable")).to_be_focused()
    expect(page.locator("[name=cube]").first).to_have_value("")
    dialog.get_by_label("Variable").select_option("second")
    dialog.get_by_label("Scale").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("#input-facts")).to_have_text("4 × 5 pixels, 6 bands")
    expect(page.locator("#outcome")).to_contain_text("Stored value × 2")
    expect(page.locator(".refused")).to_have_count(0)

    tab.button("Read it another way").click()
    expect(dialog.get_by_label("Scale")).to_have_value("2")
    dialog.get_by_label("Variable").fill("first")
    page.keyboard.press("Enter")
    expect(page.locator("#input-facts")).to_have_text("3 × 4 pixels, 5 bands")
    assert not tab.sent("reconstructions")

    tab.box("Pair").select_option(label="my-camera@1")
    tab.button("Reconstruct").click()
    expect(tab.problem).to_contain_text("5 bands, but the pair has 8")
    tab.upload_input("scene.tif")
    expect(page.locator("#outcome")).not_to_contain_text("× 2")
    expect(tab.problem).to_be_hidden()


def test_wrong_values_get_plain_words_beside_their_fields(tab, page, idle):
    Path("empty.tif").touch()
    np.save("plain.npy", seen(4, 4))
    tab.open(idle.url, key=idle.key)
    tab.choose_files("empty.tif")
    expect(page.locator(".refused p")).to_have_text("empty.tif: The file is empty.")
    tab.upload_input("plain.npy")
    tab.button("Read it another way").click()
    for label, typed, words in (
        ("Scale", "half", "Scale: enter a number."),
        ("Scale", "0", "Scale: a scale of 0 would erase the values."),
        ("Wavelengths", "400, -5", "Wavelengths, value 2: enter more than 0."),
        ("Pixel sizes", "1e9", "Pixel sizes, value 1: enter 100000 or less."),
        ("Nodata", "none", "Nodata: enter a number."),
    ):
        field = page.get_by_role("dialog").get_by_label(label, exact=True)
        field.fill(typed)
        field.press("Enter")
        tab.expect_refusal(words, beside=field)
        field.clear()


def test_a_header_and_its_data_may_come_one_after_the_other(tab, page, demo):
    for name, bands in (("first", 4), ("second", 5)):
        spectralift.write(np.ones((2, 3, bands)), f"{name}.img")
    tab.open(demo.url)
    tab.choose_files("first.hdr")
    expect(page.locator(".refused")).to_contain_text("first.hdr: This is only a header")
    tab.upload_input("first.img")
    tab.choose_files("second.img")
    expect(page.get_by_role("dialog").get_by_label("Header")).to_be_focused()
    tab.drop("second.hdr", on="#reading")
    expect(page.locator("#input-facts")).to_have_text("2 × 3 pixels, 5 bands")
    expect(page.locator(".refused")).to_have_count(0)


def test_a_folder_of_bands_is_one_cube(tab, page, demo):
    folder = Path("Feld Süd " + "x" * 120, "bands")
    folder.mkdir(parents=True)
    values = seen()[..., :3]
    for band in range(3):
        spectralift.write(values[..., band : band + 1], folder / f"plot_B{band + 2}.tif")
    tab.open(demo.url)
    page.locator("section:visible").get_by_label("a folder").set_input_files(folder.parent)
    expect(page.locator("#input-facts")).to_have_text("40 × 50 pixels, 3 bands")
    np.testing.assert_array_equal(read(tab.download()), values)


def test_a_pair_dropped_with_a_cube_is_imported_and_chosen(tab, page, idle):
    shutil.copy("my-camera.npz", "borrowed.npz")
    tab.open(idle.url, key=idle.key)
    tab.upload_input("scene.tif", "borrowed.npz")
    expect(tab.chosen("Pair")).to_have_text("borrowed@1")


def test_a_deleted_pair_is_no_longer_offered(tab, page, demo):
    with Client(demo.url) as client:
        pair = client.import_dictionary("my-camera.npz", "short-lived")
        tab.open(demo.url, f"#reconstruct/pair/{pair.id}")
        expect(tab.chosen("Pair")).to_have_text("short-lived@1")
        client.delete(pair)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(tab.problem).to_contain_text("The chosen pair is no longer here")
    expect(tab.box("Pair")).not_to_contain_text("short-lived")
    expect(tab.box("Pair")).to_have_value("")


def test_a_new_owner_with_a_photo_is_offered_a_built_in_pair_for_that_file_alone(tab, page, new_owner):
    tab.open((owner := new_owner()).url, key=owner.key)
    tab.upload_input("photo.png")
    expect(page.locator("#pair-facts")).to_contain_text("Suggested for this file")
    assert tab.submit("Reconstruct")["dictionary"] == "starter"
    np.save("unknown.npy", np.ones((2, 2, 17)))
    tab.upload_input("unknown.npy")
    expect(page.locator("#pair-facts")).to_have_text(re.compile("^No pair is known to fit this file"))
    expect(tab.box("Pair")).to_have_value("")
    tab.box("Pair").select_option("nikon-d5100")
    tab.upload_input("photo.png")
    expect(tab.button("Use starter, which fits this file")).to_be_visible()
    expect(tab.box("Pair")).to_have_value("nikon-d5100")


def test_a_sentinel_2_zip_is_a_drop_and_a_click(tab, page, new_owner):
    tab.open((owner := new_owner()).url, key=owner.key)
    tab.upload_input("sentinel-2.zip")
    expect(tab.box("Pair")).to_have_value("sentinel-2a")
    expect(page.locator("#decisions")).to_contain_text("masked as cloud")
    expect(page.locator("#reconstruct-form footer")).to_contain_text("with sentinel-2a")


def test_a_white_patch_is_clicked_and_reused_and_a_flat_field_is_dropped(tab, page, idle):
    shutil.copy("photo.png", "chart.png")
    photo = read("chart.png")
    tab.open(idle.url, key=idle.key)
    tab.upload_input("chart.png")
    tab.expect_pictures(1)
    expect(tab.box("Pair")).to_have_value("starter")
    tab.box("Calibration").select_option("white")
    tab.button("Reconstruct").click()
    expect(tab.problem).to_contain_text("Click the white patch")
    page.mouse.click(*tab.place_of("Picture", photo.shape, 30, 50))
    expect(page.locator("#calibration-facts")).to_contain_text("White is")
    white = tab.submit("Reconstruct")["calibration"]["white"]
    np.testing.assert_allclose(white, photo.values()[28:33, 48:53].mean(axis=(0, 1)), rtol=1e-4)

    tab.upload_input("photo.png")
    expect(tab.box("Calibration")).to_have_value("")
    expect(tab.box("Pair")).to_have_value("starter")
    tab.button("Use the calibration of chart.png").click()
    assert tab.submit("Reconstruct")["calibration"]["white"] == white

    tab.box("Calibration").select_option("flat")
    page.locator("#flat-field").get_by_label("choose its file").set_input_files("chart.png")
    expect(tab.chosen("Flat field")).to_have_text(re.compile("^chart.png"))
    flat = tab.submit("Reconstruct")["flat_field"]
    assert idle.http.get(f"/v1/cubes/{flat}").json()["filename"] == "chart.png"


def test_a_mistaken_input_fails_with_its_cause_and_is_mended_or_overridden(tab, page, demo):
    np.save("offset.npy", land.seen(land.land_scene(("vegetation", "vegetation", "bare")), errors=0) + 0.1)
    tab.open(demo.url)
    tab.upload_input("offset.npy")
    tab.box("Pair").select_option("sentinel-2a")
    tab.submit("Reconstruct")
    expect(page.locator(".failure")).to_contain_text("“Offset” set to -0.1")
    tab.button("Set how to read offset.npy").click()
    expect(page.get_by_role("dialog").get_by_label("Scale")).to_be_focused()
    page.keyboard.press("Escape")
    assert tab.submit("Reconstruct anyway")["check_input"] is False
    expect(page.locator("#outcome-summary")).to_contain_text("Expect an error")
    tab.upload_input("scene.tif")
    expect(page.get_by_label("Check the input")).to_be_checked()


def test_a_table_of_samples_is_reconstructed_and_saved_as_csv(tab, page, demo):
    scene = read("scene.tif")
    rows = scene.values()[::40, 20]
    lines = [["sample", *scene.info.wavelengths], *([f"=plot {n}", *row] for n, row in enumerate(rows))]
    Path("plots.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    tab.open(demo.url)
    tab.upload_input("plots.csv")
    tab.box("Pair").select_option(label="my-camera@1")
    tab.submit("Reconstruct")
    expect(page.locator("#outcome-size")).to_have_text(re.compile("3 samples, 31 bands"))
    page.get_by_label("Sample").select_option(label="=plot 2")
    expect(page.locator("#spectrum-title")).to_have_text("Spectrum of =plot 2")
    assert list(tab.saved_columns())[1:] == ["'=plot 2", "'=plot 2: expected error"]
    expected = spectralift.reconstruct(read("plots.csv"), Pair.load("my-camera.npz"))
    np.testing.assert_allclose(read(tab.download()), expected, atol=1e-4)


def test_a_phone_needs_no_sideways_scrolling(page, demo):
    page.set_viewport_size({"width": 360, "height": 740})
    for address, loaded in {demo.page: "#spectrum path", f"{demo.url}/#library": "#records table"}.items():
        page.goto(address)
        expect(page.locator(loaded).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
