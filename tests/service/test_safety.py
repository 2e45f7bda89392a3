"""Keys, owners, foreign sites and limits."""

import socket
import stat
import subprocess
from contextlib import suppress

import httpx
import numpy as np
import psutil
import pytest

from spectralift.errors import InvalidInput
from spectralift.serving.keys import Keyring, generated_key, key_file
from spectralift.settings import Settings
from tests.servers import Api, environment, npy, serve, spectralift, until
from tests.service.scenes import THE_CUBE, import_pair, refused, scene, seen

LIMIT = 300_000
KEYS = "ann:first-secret,ann:second-secret,third-secret"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory, site):
    """With no worker, so that jobs stay in the queue."""
    limits = {
        "UPLOAD_BYTES": LIMIT,
        "PIXELS": 5000,
        "BANDS": 40,
        "ATOMS": 64,
        "ITERATIONS": 30,
        "QUEUED_JOBS": 2,
    }
    settings = {f"MAX_{name}": limit for name, limit in limits.items()} | {
        "ALLOWED_URLS": site.url,
        "ALLOWED_ORIGINS": site.url,
    }
    with serve(tmp_path_factory.mktemp("keyed") / "data", WORKERS=0, API_KEYS=KEYS, **settings) as server:
        yield server


def status_before_the_body(api, headers):
    """Announce a body and never send it."""
    with socket.create_connection(("127.0.0.1", httpx.URL(api.url).port), timeout=20) as connection:
        connection.sendall(f"POST /v1/cubes HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode())
        return int(connection.recv(100).split()[1])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "example.test"}, 403),
        ({"Host": "127.0.0.1.example.test"}, 403),
        ({"Origin": "https://example.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
    ],
)
def test_a_keyless_service_refuses_foreign_sites(service, headers, status):
    assert service.http.get("/v1/cubes", headers=headers).status_code == status


def test_a_keyless_service_listens_on_loopback_alone(service):
    listening = []
    for child in service.process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            listening += [each.laddr.ip for each in child.net_connections() if each.status == "LISTEN"]
    assert listening == ["127.0.0.1"]


def test_only_probes_and_pages_need_no_key(keyed):
    for stranger in (Api(keyed.url), Api(keyed.url, "first-secre")):
        for path in ("/v1/cubes", "/v1/sensors", "/v1/nothing", "/metrics"):
            assert refused(stranger.http.get(path), 401, "Bearer")
        assert {stranger.status(path) for path in ("/healthz", "/", "/docs", "/openapi.json")} == {200}
        refused(stranger.http.get("/readyz"), 503, code="no_worker")
    assert "secret" not in keyed.log.read_text()


def test_owners_see_only_their_own_under_any_of_their_keys(keyed):
    cube, pair = keyed.upload(seen()), import_pair(keyed, name="private")["id"]
    job = keyed.submit("reconstructions", cube=cube, dictionary=pair)
    same, other = Api(keyed.url, "second-secret"), Api(keyed.url, "third-secret")
    for resource, id, parts in [
        ("cubes", cube, ["/data", "/preview.png", "/spectrum?row=0&column=0"]),
        ("dictionaries", pair, ["/data", "/atoms"]),
        ("jobs", job, ["/events", "/result", "/codes"]),
    ]:
        assert id in same.ids(resource)
        assert other.ids(resource) == []
        for part in ("", *parts):
            refused(other.http.get(f"/v1/{resource}/{id}{part}"), 404)
        refused(other.http.delete(f"/v1/{resource}/{id}"), 404)
    refused(other.http.post(f"/v1/jobs/{job}/cancel"), 404)
    refused(other.http.post(f"/v1/cubes/{cube}/link"), 404)
    refused(
        other.http.post("/v1/reconstructions", json={"cube": other.upload(seen()), "dictionary": "private"}),
        404,
    )
    refused(other.http.post("/v1/trainings", json={"cubes": [cube], "sensor": {"bands": [0]}}), 404)
    assert len({api.http.get("/v1/webhook-secret").text for api in (keyed, same, other)}) == 2
    shared = {"content": npy(THE_CUBE), "headers": {"Idempotency-Key": "1"}}
    assert len({api.http.post("/v1/cubes", **shared).json()["id"] for api in (keyed, same, other)}) == 2
    assert same.http.post(f"/v1/jobs/{job}/cancel").json()["state"] == "cancelled"


def test_a_link_downloads_one_cube_without_a_key(keyed):
    url, stranger = keyed.http.post(f"/v1/cubes/{keyed.upload(THE_CUBE)}/link").json()["url"], Api(keyed.url)
    assert stranger.http.get(url).content == npy(THE_CUBE)
    refused(stranger.http.get(url + "x"), 404, code="link_expired")
    assert url.partition("=")[2] not in keyed.log.read_text()


def test_a_missing_key_or_too_large_a_body_is_refused_before_the_body_is_sent(keyed):
    assert status_before_the_body(keyed, f"Content-Length: {LIMIT}") == 401
    assert (
        status_before_the_body(keyed, f"Authorization: Bearer first-secret\r\nContent-Length: {LIMIT + 1}")
        == 413
    )


def test_one_byte_over_the_limit_is_refused_when_sent_chunked(keyed):
    before = keyed.ids("cubes")
    refused(keyed.http.post("/v1/cubes", content=iter([bytes(LIMIT), b"0"])), 413, "300,000")
    refused(keyed.http.post("/v1/cubes", content=iter([bytes(LIMIT)])), 422)
    assert keyed.ids("cubes") == before
    until(lambda: not any((keyed.folder / "scratch").iterdir()), 5)


def test_a_file_at_an_address_has_an_uploads_limit_whether_or_not_its_size_is_told(keyed, site):
    for path in ("/large", "/plain/large"):
        refused(keyed.http.post("/v1/cubes", json={"url": site.put(path, bytes(LIMIT + 1))}), 413, "300,000")


def test_an_allowed_origin_needs_no_key_to_ask_and_can_read_a_refusal(keyed, site):
    stranger, origin = Api(keyed.url).http, {"Origin": site.url}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    answers = (
        stranger.options("/v1/cubes", headers=origin | asking),
        stranger.get("/v1/cubes", headers=origin),
    )
    told = [(answer.status_code, answer.headers["access-control-allow-origin"]) for answer in answers]
    assert told == [(200, site.url), (401, site.url)]


def test_each_stated_limit_is_named_when_it_is_passed(keyed):
    for shape, limit in [((100, 51, 1), "5,000"), ((1, 1, 41), "40")]:
        refused(
            keyed.http.post("/v1/cubes", content=npy(np.ones(shape, "u1"))), 422, limit, code="limit_exceeded"
        )
    body = {"cubes": [keyed.upload(scene())], "sensor": {"bands": [0, 15, 30]}}
    for params, limit in [({"atoms": 65}, "64"), ({"atoms": 8, "iterations": 31}, "30")]:
        refused(
            keyed.http.post("/v1/trainings", json=body | {"params": params}),
            422,
            limit,
            code="limit_exceeded",
        )


def test_a_full_queue_says_when_to_retry_and_waiting_jobs_keep_their_inputs(keyed):
    body = {"cube": keyed.upload(seen()), "dictionary": import_pair(keyed)["id"]}
    jobs = [keyed.submit("reconstructions", **body) for _ in range(2)]
    response = keyed.http.post("/v1/reconstructions", json=body)
    refused(response, 429, "2 jobs", code="queue_full")
    assert int(response.headers["retry-after"]) > 0
    form = {
        "files": {"file": npy(seen())},
        "data": {"dictionary": body["dictionary"]},
        "headers": {"Idempotency-Key": "2"},
    }
    refused(keyed.http.post("/v1/reconstructions", **form), 429)
    assert 'spectralift_queue_depth{lane="small"} 2' in keyed.http.get("/metrics").text
    for path in (f"/v1/cubes/{body['cube']}", f"/v1/dictionaries/{body['dictionary']}"):
        refused(keyed.http.delete(path), 409, code="in_use")
    keyed.http.post(f"/v1/jobs/{jobs.pop()}/cancel")
    jobs.append(keyed.http.post("/v1/reconstructions", **form).json()["id"])
    assert keyed.http.post("/v1/reconstructions", **form).json()["id"] == jobs[-1]
    for job in jobs:
        assert keyed.http.post(f"/v1/jobs/{job}/cancel").json()["state"] == "cancelled"
    assert 'spectralift_queue_depth{lane="small"} 0' in keyed.http.get("/metrics").text
    assert keyed.http.delete(f"/v1/dictionaries/{body['dictionary']}").status_code == 204


def test_an_unexpected_error_shows_no_internals(keyed):
    cube = keyed.upload(THE_CUBE)
    (strip,) = (keyed.folder / "store" / "data" / cube).iterdir()
    strip.write_bytes(b"cut")
    problem = refused(keyed.http.get(f"/v1/cubes/{cube}/spectrum?row=0&column=0"), 500, code="internal_error")
    assert "buffer" not in problem["detail"]
    assert any(
        "traceback" in entry for entry in keyed.logs() if entry.get("request_id") == problem["request_id"]
    )


def test_off_loopback_a_private_key_is_made_for_the_keyless_owner(tmp_path):
    keyless = Keyring(Settings(data_dir=tmp_path)).owner("")
    assert not key_file(tmp_path).exists()
    exposed = Settings(data_dir=tmp_path, host="0.0.0.0")
    assert Keyring(exposed).owner("") is None
    assert stat.S_IMODE(key_file(tmp_path).stat().st_mode) == 0o600
    first = subprocess.check_output(
        spectralift("key", "--data-dir", tmp_path), text=True, env=environment()
    ).strip()
    assert Keyring(exposed).owner(first) == keyless
    second = generated_key(tmp_path, replace=True)
    assert (Keyring(exposed).owner(first), Keyring(exposed).owner(second)) == (None, keyless)


def test_a_bare_keys_owner_does_not_depend_on_its_place_and_can_get_a_new_key():
    both, alone = Keyring(Settings(api_keys="one, two")), Keyring(Settings(api_keys="two"))
    assert both.owner("one") != both.owner("two") == alone.owner("two")
    assert Keyring(Settings(api_keys=f"{both.owner('one')}:new")).owner("new") == both.owner("one")


@pytest.mark.parametrize("keys", ["ann:", "../ann:secret", "a:b:secret", "ann:secret,bob:secret"])
def test_a_malformed_key_is_refused_without_being_shown(keys):
    with pytest.raises(InvalidInput, match="SPECTRALIFT_API_KEYS") as caught:
        Keyring(Settings(api_keys=keys))
    assert "secret" not in caught.value.detail
