import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.interfaces.page.tab import Tab

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=60_000)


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
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request",
            lambda call: re.match(r"(blob:)?http://127\.0\.0\.1:", call.url) or faults.append(call.url),
        )
        yield page
    assert faults == []


@pytest.fixture
def tab(page):
    return Tab(page)
