import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import spectralift
from spectralift import Client, Cube
from tests.service.scenes import WAVELENGTHS, import_pair, scene


def write_cubes(*names, bands=slice(None)):
    for name in names:
        spectralift.write(Cube.from_array(scene()[..., bands], wavelengths=WAVELENGTHS[bands]), name)
    return names


def listed(page):
    return page.locator("#train-cubes b")


def names_of(service, ids):
    return [service.http.get(f"/v1/cubes/{id}").json()["filename"] for id in ids]


def test_a_pair_is_trained_shown_and_tried_on_what_its_own_sensor_would_see(tab, page, demo):
    tab.open(demo.url, "#train")
    tab.choose_files("train/a.tif", "camera.csv", "train/b.tif")
    expect(listed(page)).to_have_text(["a.tif", "b.tif"])
    page.get_by_role("textbox", name="Name").fill("<b>mine")
    page.get_by_label("Illuminant, for a camera").fill("A")
    tab.set_parameters(atoms=20, patches=20, iterations=3, network_steps=0, wavelengths="400:700:20")
    expect(page.locator("#train-form footer")).to_contain_text(
        "2 cubes (a.tif and 1 more), for camera.csv under A"
    )
    tab.submit("Train")
    expect(page.get_by_role("heading", name="<b>mine@1")).to_be_in_viewport()
    expect(page.locator("#pair")).to_contain_text("2 cubes: a.tif, b.tif")
    for fact in ("Sensorresponse table camera.csv", "LightA", "Gives16 bands"):
        expect(page.locator("#pair dl")).to_contain_text(fact)
    expect(page.locator(".atoms svg")).to_have_count(20)
    expect(page.locator(".curves path.line").first).to_have_attribute("d", re.compile("L"))
    with Client(demo.url) as client:
        score = client.dictionary("<b>mine").validation[0]
    expect(page.get_by_role("row", name=score.method).first).to_contain_text(f"{score.psnr:.1f} dB")

    for move in (page.go_back, page.go_forward):
        move()
        expect(page.locator("#pair")).to_be_visible(visible=move == page.go_forward)
        expect(page.locator("#table-facts")).to_have_text("camera.csv: 8 bands, 412–688 nm")
        expect(page.get_by_label("Illuminant, for a camera")).to_have_value("A")

    page.get_by_role("link", name="Use this pair").click()
    expect(tab.chosen("Pair")).to_have_text("<b>mine@1")
    tab.choose_files("truth.tif")
    tab.button("Use what <b>mine@1 would see of it").click()
    expect(page.locator("#input-facts")).to_contain_text("8 bands")
    tab.submit("Reconstruct")
    expect(page.locator("#outcome")).to_contain_text("PSNR")


def test_cubes_dropped_after_a_training_are_the_next_ones_alone(tab, page, idle):
    tab.open(idle.url, "#train", key=idle.key)
    tab.choose_files(*write_cubes("old.tif"))
    tab.box("Sensor").select_option("srgb")
    expect(listed(page)).to_have_count(1)
    tab.button("Train").dblclick()
    expect(page.get_by_text("Waiting for a worker")).to_be_in_viewport()
    assert len(tab.sent("trainings")) == 1
    tab.go("Library")
    tab.go("Train")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()

    four = write_cubes("1.tif", "2.tif", "3.tif", "4.tif", bands=slice(None, None, 3))
    tab.drop(*four)
    expect(listed(page)).to_have_text(four)
    page.reload()
    expect(listed(page)).to_have_text(four)

    # Neither a pair nor the earlier training takes the place of a list that is still being made.
    import_pair(idle, name="looked-at")
    for kind, name in (("Pairs", "looked-at@1"), ("Jobs", "from old.tif")):
        tab.go("Library")
        page.get_by_role("radio", name=kind).check()
        page.get_by_role("link", name=name).click()
        expect(page.locator("#train-view .stage")).to_contain_text(name)
        four += write_cubes(f"{kind}.tif", bands=slice(None, None, 3))
        tab.drop(four[-1])
        expect(listed(page)).to_have_text(four)
    assert names_of(idle, tab.submit("Train")["cubes"]) == list(four)


@pytest.mark.parametrize("few_bands_first", [True, False])
def test_real_pairs_are_sorted_out_in_whatever_order_they_come(tab, page, idle, few_bands_first):
    high = write_cubes("north_hsi.tif", "south_hsi.tif")
    low = write_cubes("south_rgb.tif", "north_rgb.tif", bands=slice(5, None, 10))
    tab.open(idle.url, "#train", key=idle.key)
    tab.drop(*(low + high if few_bands_first else high + low))
    expect(tab.chosen("The sensor's image of south_hsi.tif")).to_have_text("south_rgb.tif")
    expect(listed(page)).to_have_text(high)
    pairs = [names_of(idle, [pair["high"], pair["low"]]) for pair in tab.submit("Train")["pairs"]]
    assert pairs == [["north_hsi.tif", "north_rgb.tif"], ["south_hsi.tif", "south_rgb.tif"]]


def test_a_folder_of_whole_cubes_is_many_and_one_answer_gives_them_all_wavelengths(tab, page, idle):
    Path("plots").mkdir()
    Path("plots/notes.docx").write_bytes(b"no cube")
    for number in (1, 2, 10):
        spectralift.write(scene(), f"plots/{number}.tif")
    tab.open(idle.url, "#train", key=idle.key)
    tab.drop_folders("plots")
    expect(listed(page)).to_have_text(["plots/1.tif", "plots/2.tif", "plots/10.tif"])
    expect(page.locator(".refused")).to_have_count(0)
    tab.box("Sensor").select_option("srgb")
    tab.button("Train").click()
    tab.button("Set how to read plots/1.tif").click()
    page.keyboard.insert_text(" ".join(map(str, WAVELENGTHS)))
    page.keyboard.press("Enter")
    expect(page.locator("#train-cubes .hint")).to_have_text(["40 × 50 pixels, 31 bands, 400–700 nm"] * 3)
    assert len(tab.submit("Train")["cubes"]) == 3


def test_a_folder_of_folders_of_bands_is_a_cube_for_each(tab, page, idle):
    for day in ("may", "june"):
        Path("visits", day).mkdir(parents=True)
        for band in (2, 3, 4):
            spectralift.write(scene(4, 4)[..., [band]], f"visits/{day}/plot_B{band}.tif")
    tab.open(idle.url, "#train", key=idle.key)
    tab.drop_folders("visits")
    expect(listed(page)).to_have_text(["visits/june.tar", "visits/may.tar"])
    expect(page.locator("#train-cubes .hint")).to_have_text(["4 × 4 pixels, 3 bands"] * 2)


def test_a_folders_text_spectra_are_used_alone_or_beside_cubes_and_its_notes_are_not(tab, page, idle):
    for folder, cubes in {"leaves": "", "mixed": "ab", "single": "c"}.items():
        Path(folder).mkdir()
        Path(folder, "README.txt").write_text("Measured in May.")
        write_cubes(*(f"{folder}/{name}.tif" for name in cubes))
        for name, spectrum in zip(("oak.csv", "ash.txt"), scene()[::8, 0], strict=False):
            np.savetxt(Path(folder, name), np.column_stack([WAVELENGTHS, spectrum]), delimiter=",")
    tab.open(idle.url, "#train", key=idle.key)
    tab.drop_folders("leaves", "mixed", "single")
    names = [
        "leaves.tar",
        "mixed/a.tif",
        "mixed/b.tif",
        "single.tar",
        "mixed-spectra.tar",
        "single-spectra.tar",
    ]
    expect(listed(page)).to_have_text(names)
    expect(page.locator("#train-cubes .hint", has_text="2 samples, 31 bands")).to_have_count(3)
    expect(page.locator(".refused")).to_have_count(0)


def test_a_bad_file_holds_up_no_other_and_a_table_of_spectra_is_no_sensor(tab, page, idle):
    Path("broken.tif").write_bytes(Path("truth.tif").read_bytes()[:300])
    np.savetxt("library.csv", np.column_stack([WAVELENGTHS, scene()[::8, 0].T]), delimiter=",")
    tab.open(idle.url, "#train", key=idle.key)
    tab.drop("broken.tif", "library.csv", *write_cubes("good.tif"))
    expect(listed(page)).to_have_text(["library.csv", "good.tif"])
    expect(page.locator(".refused")).to_contain_text("broken.tif: ")
    expect(tab.box("Described by")).to_have_value("name")
    tab.button("Dismiss broken.tif").click()
    expect(page.locator(".refused")).to_have_count(0)


def test_every_way_to_describe_a_sensor_is_submitted_and_a_wrong_field_is_shown(tab, page, idle):
    def describe(kind, **fields):
        tab.box("Described by").select_option(kind)
        for name, value in fields.items():
            page.locator(f"#train-form [name={name}]").fill(value)

    tab.open(idle.url, "#train", key=idle.key)
    tab.choose_files(*write_cubes("example.tif"))
    expect(listed(page)).to_have_count(1)
    describe("bands", bands="0, 4")
    assert tab.submit("Train")["sensor"] == {"bands": "0, 4"}
    describe("centres", centres="450, green", fwhm="30")
    tab.button("Train").click()
    tab.expect_refusal("Centres, value 2: enter a number.", beside=page.get_by_label("Centres (nm)"))
    describe("centres", centres="450, 650")
    expect(tab.problem).to_be_hidden()
    tab.set_parameters(sparsity=9, network_steps=0)
    tab.button("Train").click()
    tab.expect_refusal(re.compile("^Sparsity is 9"), beside=page.locator("#train-form [data-field=sparsity]"))
    page.keyboard.press("Backspace")
    page.keyboard.press("Delete")
    assert tab.submit("Train")["sensor"] == {"centres": "450, 650", "fwhm": "30"}

    describe("csv", illuminant="A")
    shutil.copy("camera.csv", "camera.dat")
    tab.drop("camera.dat", on="#table-field")
    expect(page.locator("#table-facts")).to_have_text("camera.dat: 8 bands, 412–688 nm")
    Path("lamp.csv").write_text("350,1\n550,2\n800,3\n")
    page.get_by_label("a measured light's table").set_input_files("lamp.csv")
    expect(page.locator("#train-form footer")).to_contain_text("for camera.dat under lamp.csv")
    page.reload()
    expect(listed(page)).to_have_text(["example.tif"])
    assert tab.submit("Train")["sensor"] == {
        "csv": Path("camera.csv").read_text(),
        "csv_name": "camera.dat",
        "illuminant": Path("lamp.csv").read_text(),
        "illuminant_name": "lamp.csv",
    }
    tab.button("Remove").click()

    tab.button("Remove all").click()
    describe("name", illuminant="")
    tab.box("Sensor").select_option("sentinel-2a")
    expect(page.locator("#train-form footer")).to_contain_text("no cubes of yours")
    assert tab.submit("Train")["cubes"] is None


def test_a_failed_training_says_why(tab, page, demo):
    np.save("empty.npy", np.full((20, 20, 4), np.nan))
    tab.open(demo.url, "#train")
    tab.choose_files("empty.npy")
    expect(listed(page)).to_have_count(1)
    tab.box("Described by").select_option("bands")
    page.get_by_label("Bands, counted from 0").fill("0,1")
    tab.submit("Train")
    expect(page.locator(".failure")).to_contain_text(re.compile("The training failed.*no-data"))
