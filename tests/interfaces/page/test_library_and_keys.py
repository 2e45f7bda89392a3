import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from spectralift import Pair
from tests.service.scenes import WAVELENGTHS, import_pair, scene, seen

LONG_NAME = "<img src=x onerror=alert(1)>" + "w" * 200


@pytest.fixture(scope="module")
def crowded(new_owner):
    """An owner who has more training cubes than a page of a list holds."""
    api = new_owner()
    with api.http:
        api.upload(seen(8, 8), filename="oldest input")
        for number in range(102):
            api.upload(scene(2, 2), filename=f"plot {number}", wavelengths=WAVELENGTHS)
        for number in range(4):
            api.upload(seen(2, 2), filename=f"frame {number}")
        api.upload(seen(2, 2), filename=LONG_NAME)
        import_pair(api, name="camera")
        yield api


def rows(page):
    return page.locator("#records tbody tr")


def delete(tab, name):
    tab.page.once("dialog", lambda question: question.accept())
    tab.button(f"Delete {name}").click()


def test_old_cubes_are_found_past_the_first_page_and_all_that_are_ticked_are_trained_on(tab, page, crowded):
    tab.open(crowded.url, "#train", key=crowded.key)
    tab.button("Add stored cubes").click()
    page.get_by_role("searchbox").fill("PLOT")
    tab.button("Tick all that match").click()
    tab.button("Add 102 cubes").click()
    tab.box("Sensor").select_option("srgb")
    expect(page.locator("#train-form footer")).to_contain_text("102 cubes (plot 0 and 101 more)")
    expect(tab.button("Train")).to_be_in_viewport(ratio=1)
    assert len(set(tab.submit("Train")["cubes"])) == 102
    expect(page.get_by_text("Waiting for a worker")).to_be_in_viewport()

    tab.go("Reconstruct")
    tab.button("Find a cube").click()
    page.get_by_role("searchbox").fill("oldest")
    page.get_by_role("button", name="oldest input").click()
    expect(tab.chosen("Pair")).to_have_text("camera@1")
    tab.submit("Reconstruct")
    tab.go("Library")
    page.get_by_role("radio", name="Jobs").check()
    expect(rows(page)).to_contain_text(["oldest input with camera@1", "from plot 0 and 101 more"])
    tab.button("Cancel oldest input with camera@1").click()
    expect(rows(page).first).to_contain_text("Cancelled")


def test_the_library_keeps_its_rows_and_its_search_and_drops_an_old_refusal(tab, page, crowded):
    busy = crowded.upload(seen(), filename="frame in use")
    crowded.submit("reconstructions", cube=busy, dictionary="camera")
    tab.open(crowded.url, "#library", key=crowded.key)
    page.get_by_role("radio", name="Cubes").check()
    expect(page.get_by_role("link", name=LONG_NAME)).to_be_visible()
    expect(tab.button(f"Delete {LONG_NAME}")).to_be_in_viewport(ratio=1)
    tab.button("Show older ones").click()
    expect(rows(page)).to_have_count(109)
    delete(tab, "frame in use")
    expect(tab.problem).to_be_visible()
    delete(tab, "frame 3")
    expect(tab.button("Delete frame 3")).to_have_count(0)
    expect(tab.problem).to_be_hidden()
    expect(rows(page)).to_have_count(108)

    page.get_by_role("searchbox").fill("plot 101")
    expect(rows(page)).to_have_count(1)
    page.reload()
    expect(rows(page)).to_contain_text(["plot 101"])


def test_an_import_takes_the_name_that_a_browser_gave_and_says_its_version(tab, page, idle):
    shutil.copy("my-camera.npz", "nikon@1 (1).npz")
    tab.open(idle.url, "#library", key=idle.key)
    for version in (1, 2):
        page.get_by_label("Import a pair").set_input_files("nikon@1 (1).npz")
        expect(page.locator("#library-status")).to_have_text(f"Imported nikon@1 (1).npz as nikon@{version}.")
    assert Pair.load(tab.download("Download nikon@2")).record == Pair.load("my-camera.npz").record
    delete(tab, "nikon@2")
    expect(tab.button("Delete nikon@2")).to_have_count(0)
    import_pair(idle)
    tab.go("Reconstruct")
    expect(tab.box("Pair")).to_contain_text("nikon@1")
    expect(tab.box("Pair")).not_to_contain_text(re.compile("nikon@2|[0-9a-f]{32}"))


def test_a_key_is_replaced_only_by_one_that_works_and_a_new_owner_sees_nothing_of_the_last(
    tab, page, idle, new_owner
):
    other = new_owner()
    np.save("private.npy", seen())
    page.goto(idle.url)
    tab.give_key("wrong")
    expect(page.get_by_text("did not accept that key")).to_be_visible()
    page.keyboard.press("Escape")
    expect(tab.problem).to_contain_text("needs a key")
    tab.button("Change key").click()
    tab.give_key(idle.key)
    expect(tab.box("Pair")).to_contain_text("starter")
    tab.upload_input("private.npy")
    tab.expect_pictures(1)

    tab.button("Change key").click()
    page.get_by_label("Key", exact=True).fill(other.key)
    page.keyboard.press("Escape")
    page.reload()
    expect(page.locator("#owner")).to_have_text(idle.owner)
    tab.expect_pictures(1)

    # As if the operator had withdrawn the key while the tab was open.
    page.evaluate("sessionStorage.setItem('key', 'withdrawn')")
    page.get_by_role("slider").fill("1")
    tab.give_key(other.key)
    expect(page.locator("#owner")).to_have_text(other.owner)
    expect(page.locator("#welcome")).to_be_visible()
    expect(page.locator("#panes img")).to_have_count(0)
    assert "private" not in page.content()
    assert page.url == f"{idle.url}/#reconstruct"
