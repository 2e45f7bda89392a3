"""The page, as a user handles it."""

import csv
import re
from base64 import b64encode
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

DRAGGED = """(files) => {
    const dragged = new DataTransfer();
    for (const [name, encoded] of files) {
        dragged.items.add(new File([Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))], name));
    }
    return dragged;
}"""


class Tab:
    def __init__(self, page):
        self.page = page
        self.problem = page.locator("#problem:visible, .complaint:visible")
        self.posted = []

    def open(self, url, address="", key=None):
        self.page.goto(f"{url}/{address}")
        if key:
            self.give_key(key)
        expect(self.page.locator("nav [aria-current]")).to_be_visible()
        expect(self.page.locator("section:visible option").first).to_be_attached()

    def give_key(self, key):
        self.page.get_by_label("Key", exact=True).fill(key)
        self.page.keyboard.press("Enter")

    def go(self, view):
        self.page.get_by_role("navigation").get_by_text(view).click()
        expect(self.page.get_by_role("region", name=view)).to_be_visible()

    def box(self, name):
        return self.page.get_by_role("combobox", name=name, exact=True)

    def chosen(self, name):
        return self.box(name).locator("option:checked")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def choose_files(self, *files):
        self.page.locator("section:visible").get_by_label("Choose files").set_input_files(files)

    def drop(self, *files, on="section:visible"):
        encoded = [[Path(file).name, b64encode(Path(file).read_bytes()).decode()] for file in files]
        dragged = self.page.evaluate_handle(DRAGGED, encoded)
        self.page.locator(on).dispatch_event("drop", {"dataTransfer": dragged})

    def drop_folders(self, *folders):
        """Only the browser itself can start a drag that holds folders."""
        session = self.page.context.new_cdp_session(self.page)
        data = {
            "items": [],
            "files": [str(Path(path).resolve()) for path in folders],
            "dragOperationsMask": 1,
        }
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, "x": 800, "y": 400, "data": data})

    def upload_input(self, file, *others):
        self.choose_files(file, *others)
        expect(self.page.locator("#outcome-title:visible")).to_have_text(Path(file).name)

    def set_parameters(self, **values):
        self.page.locator("summary:visible", has_text="Parameters").click()
        for name, value in values.items():
            self.page.locator(f"section:visible [data-field={name}]").fill(str(value))

    def submit(self, name):
        """Press Train or Reconstruct, and give the request that the service accepted."""
        with self.page.expect_response(re.compile("/v1/(trainings|reconstructions)$")) as answer:
            self.button(name).click()
        assert answer.value.status == 202, answer.value.text()
        expect(self.page).to_have_url(re.compile(f"/job/{answer.value.json()['id']}$"))
        return answer.value.request.post_data_json

    def sent(self, route):
        return [call for call in self.posted if call.url.partition("?")[0].endswith(f"/v1/{route}")]

    @property
    def job(self):
        return re.search("/job/([0-9a-f]+)", self.page.url)[1]

    def expect_pictures(self, count):
        expect(self.page.locator("#panes .sheet:has(img):visible")).to_have_count(count)

    def place_of(self, picture, shape, row, column):
        """Where on the screen the middle of a pixel of a cube of some shape is."""
        box = self.page.get_by_label(f"{picture} picture").locator("img").first.bounding_box()
        return (
            box["x"] + box["width"] * (column + 0.5) / shape[1],
            box["y"] + box["height"] * (row + 0.5) / shape[0],
        )

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()

    def saved_columns(self):
        names, *rows = csv.reader(self.download("Save as CSV").read_text().splitlines())
        assert len(set(names)) == len(names)
        return dict(zip(names, zip(*rows, strict=True), strict=True))

    def points(self, path):
        """The (x, y) on the screen of each point of a path in the spectrum's chart."""
        drawn = self.page.locator(f"#spectrum path.{path}").get_attribute("d")
        return np.float64(re.findall(r"[ML](-?[\d.]+) (-?[\d.]+)", drawn))

    def expect_refusal(self, words, beside):
        expect(self.problem).to_have_text(words)
        expect(beside).to_be_focused()
        for part in (self.problem, beside):
            expect(part).to_be_in_viewport(ratio=1)
        assert 0 < self.problem.bounding_box()["y"] - beside.bounding_box()["y"] < 60

    def download(self, button="Download"):
        with self.page.expect_download() as started:
            self.button(button).click()
        started.value.save_as(path := Path("downloads", started.value.suggested_filename))
        return path
