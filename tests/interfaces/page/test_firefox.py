"""The main path in Firefox, which Selenium drives, since Playwright needs a Firefox of its own."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

import spectralift
from spectralift import Pair, read
from tests.servers import until

QUIET = ("network.captive-portal-service.enabled", "network.connectivity-service.enabled")


@pytest.fixture
def firefox(program, here):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("-headless")
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(here)}
    for name, value in (dict.fromkeys(QUIET, False) | saving).items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        driver.set_window_size(1280, 900)
        yield driver


def test_a_file_is_reconstructed_explored_and_downloaded_in_firefox(firefox, demo):
    def find(selector):
        return until(lambda: firefox.find_elements(By.CSS_SELECTOR, selector))[0]

    def wait_for(selector, words):
        until(lambda: words in find(selector).text)

    firefox.get(demo.url)
    find("#input-upload input[multiple]").send_keys(str(Path("scene.tif").resolve()))
    wait_for("#pair-facts", "Suggested")
    firefox.find_element(By.XPATH, "//option[.='my-camera@1']").click()
    find("#reconstruct-form .primary").click()
    find("figure.heat img")
    firefox.refresh()
    find("figure.heat img")
    wait_for("[name=pair] :checked", "my-camera@1")

    error_map = np.asarray(Image.open(io.BytesIO(find("figure.heat .picture").screenshot_as_png)), int)
    assert np.median(np.ptp(error_map[..., :3], axis=2)) > 30, "the error map is grey"
    ActionChains(firefox).drag_and_drop_by_offset(find(".picture"), 40, 30).perform()
    wait_for("#spectrum-title", "Mean of rows")
    find("#download button").click()
    wait_for("#download-status", "Saved")
    saved = Path(find("#download-status").text.removeprefix("Saved ").removesuffix("."))
    top, bottom, left, right = map(int, re.findall(r"\d+", saved.name))
    until(lambda: saved.exists() and saved.stat().st_size and not list(Path().glob("*.part")))
    expected = spectralift.reconstruct(read("scene.tif"), Pair.load("my-camera.npz"))
    np.testing.assert_allclose(read(saved), expected[top : bottom + 1, left : right + 1], atol=1e-4)
