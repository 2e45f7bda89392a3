"""What a client app needs: other origins, one call, and a call back."""

import io
import json
import re
import shutil
import socket
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from standardwebhooks import Webhook, WebhookVerificationError

import spectralift
from spectralift import Client
from spectralift.errors import InvalidInput
from spectralift.settings import Settings
from tests.servers import npy, program, until
from tests.service.scenes import QUICK, refused, scene, seen
from tests.service.sites import running_site

pytestmark = pytest.mark.usefixtures("pair")
TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorials" / "app.md"


def one_call(service, query, low=None, **fields):
    files = {"file": npy(seen() if low is None else low)}
    return service.http.post(
        f"/v1/reconstructions?{query}", files=files, data={"dictionary": "camera"} | fields
    )


@pytest.mark.parametrize("format", ["npy", "tif", "h5"])
def test_one_call_takes_a_file_and_answers_with_its_result(service, pair, format, tmp_path):
    response = one_call(service, f"wait=60&result={format}")
    assert response.status_code == 200
    (tmp_path / "result").write_bytes(response.content)
    found = spectralift.read(tmp_path / "result").values()
    np.testing.assert_allclose(found, spectralift.reconstruct(seen(), pair), atol=1e-4)
    assert service.http.get(response.headers["location"]).json()["state"] == "succeeded"


def test_a_wait_gives_the_ended_job_or_its_failure_or_a_trained_pair(service):
    assert one_call(service, "wait=60").json()["state"] == "succeeded"
    failed = one_call(service, "result=npy", np.full_like(seen(), np.nan))
    assert (
        service.http.get(failed.headers["location"]).json()["error"]["detail"]
        in refused(failed, 409)["detail"]
    )
    refused(one_call(service, "result=jpg"), 422, "result")
    body = {"pairs": [{"high": service.upload(scene()), "low": service.upload(seen())}], "params": QUICK}
    packed = service.http.post("/v1/trainings?result=npz", json=body).content
    assert spectralift.Pair.load(io.BytesIO(packed)).high_atoms.shape == (31, 32)


def test_more_calls_may_wait_than_there_are_threads_and_one_that_runs_out_gets_its_job(service):
    body = json.dumps({"cube": service.upload(seen()), "dictionary": "camera"})
    head = f"Host: localhost\r\nIdempotency-Key: waiting\r\nContent-Length: {len(body)}"
    with ExitStack() as stack:
        with service.frozen(*service.worker_family()):
            address = ("127.0.0.1", httpx.URL(service.url).port)
            calls = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(45)]
            for call in calls:
                call.sendall(f"POST /v1/reconstructions?result=npy HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
            late = service.http.post("/v1/reconstructions?wait=0.2&result=npy", content=body)
            assert (late.status_code, late.json()["state"]) == (202, "queued")
        assert {call.recv(12) for call in calls} == {b"HTTP/1.1 200"}
    service.finish(late)


def test_a_form_may_bring_a_second_cube_as_a_file(service):
    files, before = {"file": npy(seen()), "reference": npy(scene(9, 9))}, service.ids("cubes")
    refused(service.http.post("/v1/reconstructions", files=files, data={"dictionary": "camera"}), 422)
    assert service.ids("cubes") == before
    files["reference"] = npy(scene())
    job = service.finish(service.http.post("/v1/reconstructions", files=files, data={"dictionary": "camera"}))
    assert job["result"]["metrics"]["pixels"] == 40 * 50


def test_a_webhook_is_signed_and_called_again_until_it_answers_while_a_dead_one_delays_nothing(service, site):
    site.answers["/open/dead"], site.answers["/open/flaky"] = [None], [307]
    site.files["/open/flaky"] = f"{site.url}/elsewhere"
    service.finish(one_call(service, "", webhook=f"{site.url}/open/dead"))
    until(lambda: site.calls["/open/dead"])
    job = service.finish(one_call(service, "", webhook=f"{site.url}/open/flaky?token=quiet"))
    until(lambda: len(site.calls["/open/flaky"]) == 2)
    first, second = site.calls["/open/flaky"]
    webhook = Webhook(service.http.get("/v1/webhook-secret").json()["secret"])
    event = {"type": "job.succeeded", "timestamp": job["timings"]["finished"], "data": job}
    assert webhook.verify(*first) == webhook.verify(*second) == event
    assert first[1]["webhook-id"] == second[1]["webhook-id"]
    assert not site.calls["/elsewhere"]
    assert "quiet" not in json.dumps(job) + service.log.read_text()
    with pytest.raises(WebhookVerificationError):
        Webhook(service.http.post("/v1/webhook-secret").json()["secret"]).verify(*first)


def test_a_webhook_tells_of_failures_and_trainings_and_must_be_allowed(service, site):
    one_call(service, "", np.full_like(seen(), np.nan), webhook=f"{site.url}/open/any")
    with Client(service.url) as client:
        client.train(scene(), seen(), webhook=f"{site.url}/open/any", **QUICK)
    until(lambda: len(site.calls["/open/any"]) == 2)
    events = [json.loads(body) for body, _ in site.calls["/open/any"]]
    told = {(event["data"]["kind"], event["type"]) for event in events}
    assert told == {("reconstruction", "job.failed"), ("training", "job.succeeded")}
    before = service.ids("cubes")
    problem = refused(one_call(service, "", webhook=f"{site.url}/closed"), 422, code="address_not_allowed")
    assert (problem["field"], service.ids("cubes")) == ("webhook", before)


def test_the_tutorials_page_works_in_a_browser_from_its_origin_and_from_no_other(service, site):
    text = TUTORIAL.read_text().replace("http://127.0.0.1:8000", service.url)
    text = text.replace("http://127.0.0.1:3000", site.url)
    script, backend = ("".join(re.findall(f"(?s)```{kind}\n(.*?)```", text)) for kind in ("js", "python"))
    Image.fromarray((scene()[..., [22, 15, 6]] ** 0.45 * 255).astype("u1")).save(photo := io.BytesIO(), "png")
    url, page_text = (
        site.put("/open/photo.png", photo.getvalue()),
        f"<!doctype html><script>{script}</script>",
    )
    path = shutil.which("google-chrome") or shutil.which("chromium-browser") or program("chromium")
    with sync_playwright() as playwright, running_site() as stranger:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        page = playwright.chromium.launch(executable_path=path, args=quiet).new_page()
        page.goto(site.put("/app", page_text.encode()))
        sent = page.evaluate(
            "async url => [...new Uint8Array(await spectraOf(await (await fetch(url)).blob()), 0, 128)]",
            url,
        )
        assert b"'shape': (40, 50, " in bytes(sent)
        job = page.evaluate("url => start(url, [0, 0, 4, 5])", url)
        # These headers need a preflight, and the answer's need to be exposed.
        names = page.evaluate(
            "async ([path, headers]) => [...(await call(path, {headers})).headers.keys()]",
            [f"/v1/cubes/{job['request']['cube']}/data", {"Authorization": "Bearer x", "Range": "bytes=0-9"}],
        )
        assert {"content-range", "content-disposition", "etag", "x-request-id"} <= set(names)
        refusal = page.evaluate("call('/v1/cubes/none', {method: 'DELETE'}).catch(error => error.message)")
        assert "no such cube" in refusal

        service.finish(job["id"])
        before = service.ids("cubes")
        page.goto(stranger.put("/app", page_text.encode()))
        assert page.evaluate("url => start(url).catch(error => error.name)", url) == "TypeError"
        assert service.ids("cubes") == before
    exec(backend, names := {})
    with names["client"]:
        assert names["on_call"](*until(lambda: site.calls["/open/ended"])[0]).shape[:2] == (4, 5)


def test_origins_are_spelt_as_browsers_do_and_wrong_entries_are_refused_at_the_start():
    given = "https://App.example.test:443/, http://localhost:8080"
    assert Settings(allowed_origins=given).origins == ["https://app.example.test", "http://localhost:8080"]
    for name, entry in [("origins", "app.example.test"), ("origins", "https://a.test/app"), ("urls", "*")]:
        with pytest.raises(InvalidInput, match=f"SPECTRALIFT_ALLOWED_{name.upper()}"):
            Settings.load(**{f"allowed_{name}": entry})
