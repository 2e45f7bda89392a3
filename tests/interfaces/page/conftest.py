import re
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.interfaces.page.tab import Tab

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def window(program):
    """One tab serves all the tests, since a new one costs more than most of them do."""
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        arguments = [*QUIET, "--disable-gpu", "--no-first-run"]
        page = playwright.chromium.launch(executable_path=path, args=arguments).new_page()
        page.set_default_timeout(60_000)
        yield page


@pytest.fixture
def tab(window, here):
    """A tab that fails its test on a script error, a blocked resource or a call to another host."""
    tab, faults = Tab(window), []

    def on_request(call):
        if not re.match(r"(blob:)?http://127\.0\.0\.1:", call.url):
            faults.append(call.url)
        if call.method == "POST":
            tab.posted.append(call)

    listeners = {
        "pageerror": lambda error: faults.append(error.message),
        "console": lambda line: "Content Security Policy" in line.text and faults.append(line.text),
        "request": on_request,
    }
    window.set_viewport_size({"width": 1280, "height": 800})
    for event, listener in listeners.items():
        window.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        window.remove_listener(event, listener)
    # The page is left first, so that it cannot store its state again.
    window.unroute_all()
    window.goto(urljoin(window.url, "/healthz"))
    window.evaluate("sessionStorage.clear()")
    assert faults == []


@pytest.fixture
def page(tab):
    return tab.page
