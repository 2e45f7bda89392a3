"""Finding things: search, filters, names, and records that cannot be read."""

import json
import subprocess
import unicodedata

import pytest

from spectralift.client import Client, ServiceError
from spectralift.store.cubes import Cubes
from spectralift.store.index import CubeQuery
from spectralift.store.objects import Folder
from spectralift.store.records import name_from_file, new_id
from tests.servers import npy, spectralift
from tests.service.scenes import ENDLESS, QUICK, THE_CUBE, import_pair, refused, scene, seen


def found(service, resource, **query):
    response = service.http.get(f"/v1/{resource}", params=query)
    assert response.status_code == 200, response.text
    return [item["id"] for item in response.json()["items"]]


def test_cubes_pairs_and_jobs_are_found_by_name_origin_kind_and_state(service):
    high = service.upload(scene(), filename=unicodedata.normalize("NFD", "Étang North.hdr"))
    low = service.upload(seen(), filename="étang south.tif")
    body = {"pairs": [{"high": high, "low": low}], "name": "heron"}
    training = service.finish(service.submit("trainings", params=QUICK, **body))
    pair, imported = training["result"]["dictionary"], import_pair(service, name="grey heron")["id"]
    job = service.finish(service.submit("reconstructions", cube=low, dictionary="heron"))
    endless = service.submit("trainings", params=ENDLESS, **body)
    refused(
        service.http.delete(f"/v1/cubes/{low}"), 409, "training", endless, "south.tif", "heron", code="in_use"
    )
    assert found(service, "jobs", search="heron", state="queued,running") == [endless]
    service.http.post(f"/v1/jobs/{endless}/cancel")

    assert found(service, "cubes", search="ÉTANG") == [job["result"]["cube"], low, high]
    assert found(service, "cubes", search="south étang", origin="uploaded") == [low]
    assert found(service, "cubes", search="étang", origin="made") == [job["result"]["cube"]]
    assert found(service, "cubes", search="étang", kind="table") == []
    assert found(service, "cubes", search=high[:20]) == [high]
    assert found(service, "dictionaries", search="heron", origin="uploaded") == [imported]
    assert found(service, "dictionaries", search="heron@1", origin="made") == [pair]
    assert found(service, "jobs", search="heron", kind="training") == [endless, training["id"]]
    assert found(service, "jobs", search="heron", state="cancelled") == [endless]
    assert found(service, "jobs", search="heron", state="failed") == []
    assert job["names"] == {low: "étang south.tif", pair: "heron@1"}
    assert list(service.http.get("/v1/dictionaries/heron").json()["names"]) == [high, low]
    with Client(service.url) as client:
        assert [each.id for each in client.jobs("heron", kind="reconstruction")] == [job["id"]]


def test_a_search_pages_through_its_matches_and_a_new_process_reads_only_those(tmp_path):
    cubes, ids = Cubes(Folder(tmp_path)), [new_id() for _ in range(900)]
    (folder := tmp_path / "records" / "cube" / "ann").mkdir(parents=True)
    for number, id in enumerate(ids):
        record = {
            "id": id,
            "owner": "ann",
            "format_version": 1,
            "shape": [1, 1, 1],
            "dtype": "uint8",
            "tops": [0],
        }
        (folder / f"{id}.json").write_text(json.dumps(record | {"filename": f"frame-{number % 100}.png"}))
    first = cubes.page("ann", CubeQuery(search="frame-7.", limit=5))
    rest = cubes.page("ann", CubeQuery(search="frame-7.", limit=5, cursor=first.next))
    assert ([item.id for item in first.items + rest.items], rest.next) == (sorted(ids[7::100])[::-1], None)
    cubes.refresh("ann")

    class Counting(Folder):
        reads = 0

        def get(self, key):
            self.reads += 1
            return super().get(key)

    restarted = Cubes(Counting(tmp_path))
    restarted.refresh("ann")
    assert len(restarted.page("ann", CubeQuery(search="frame-42")).items) == 9
    assert restarted.objects.reads == 1 + 9


@pytest.mark.parametrize(
    "path",
    ["jobs?status=failed", "cubes?serch=x", "dictionaries?kind=x", "me?x=1", "jobs/1?wiat=5", "jobs?state=x"],
)
def test_a_misspelt_query_parameter_is_refused(service, path):
    name = path.partition("?")[2].partition("=")[0]
    assert refused(service.http.get(f"/v1/{path}"), 422, name)["field"].startswith(name)


def test_a_truncated_record_is_listed_as_damaged_and_can_be_deleted(service):
    cube, pair = service.upload(seen()), import_pair(service, name="to be damaged")["id"]
    job = service.finish(service.submit("reconstructions", cube=cube, dictionary=pair))["id"]
    for path in service.folder.glob("store/records/*/default/*"):
        if path.stem in (cube, pair):
            path.write_bytes(path.read_bytes()[:40])
    with service.queue() as redis:
        redis.set(f"spectralift:job:{job}", '{"id": "')
    for resource, id in (("cubes", cube), ("dictionaries", pair), ("jobs", job)):
        assert id not in service.ids(resource)
        assert service.http.get(f"/v1/{resource}").json()["damaged"] == [id]
        refused(service.http.get(f"/v1/{resource}/{id}"), 409, "damaged", code="damaged_record")
        assert service.http.delete(f"/v1/{resource}/{id}").status_code == 204
        assert service.http.get(f"/v1/{resource}").json()["damaged"] == []
        assert not (service.folder / "store" / "data" / id).exists()


def test_a_replayed_import_takes_no_version_and_can_be_used_after_a_deletion(service, pair):
    packed = service.http.get("/v1/dictionaries/camera/data").content

    def replay():
        headers = {"Idempotency-Key": "replayed"}
        return service.http.post("/v1/dictionaries?name=replayed", content=packed, headers=headers).json()

    first = replay()
    assert (import_pair(service, name="replayed")["version"], replay()) == (2, first)
    assert import_pair(service, name="replayed")["version"] == 3
    assert service.http.delete(f"/v1/dictionaries/{first['id']}").status_code == 204
    assert replay()["version"] == 4
    refused(service.http.get("/v1/dictionaries/replayed@1"), 404)
    service.reconstruct(cube=service.upload(seen()), dictionary="replayed@4")


@pytest.mark.parametrize(
    ("filename", "name"),
    [
        ("nikon@1 (1).npz", "nikon"),
        ("a@b(2).NPZ", "a-b"),
        ("C:\\pairs\\v1.2@3.npz", "v1.2"),
        ("@1.npz", None),
    ],
)
def test_a_pair_is_named_after_its_file(filename, name):
    assert name_from_file(filename) == name


def test_an_import_gets_a_name_from_its_file_or_its_bands(service, pair):
    packed = service.http.get("/v1/dictionaries/camera/data").content
    sent = service.http.post("/v1/dictionaries", files={"file": ("nikon@1 (1).npz", packed)}).json()
    again = import_pair(service, filename="nikon@1 (2).npz")
    assert [(each["name"], each["version"]) for each in (sent, again)] == [("nikon", 1), ("nikon", 2)]
    assert import_pair(service)["name"] == "8-to-31-bands"
    assert (
        refused(service.http.post("/v1/dictionaries?name=a@1", content=packed), 422, "cannot contain @")[
            "field"
        ]
        == "name"
    )


def test_a_refusal_carries_the_field_that_mends_it(service):
    body = {"cubes": [service.upload(THE_CUBE)], "sensor": {"centres": ["red"], "fwhm": 10}}
    assert refused(service.http.post("/v1/trainings", json=body), 422)["field"] == "sensor.centres.0"
    assert refused(service.http.post("/v1/cubes?layout=x", content=npy(THE_CUBE)), 422)["field"] == "layout"
    with Client(service.url) as client, pytest.raises(ServiceError) as raised:
        next(client.jobs(kind="other"))
    assert raised.value.field == "kind"


def test_an_example_photo_that_was_deleted_can_be_made_and_used_again(service):
    photo = service.http.post("/v1/starter").json()["photo"]
    assert service.http.delete(f"/v1/cubes/{photo}").status_code == 204
    starter = service.http.post("/v1/starter").json()
    assert found(service, "cubes", search="synthetic-photo", origin="made") == [starter["photo"]]
    assert found(service, "dictionaries", search="starter", origin="made")
    service.reconstruct(cube=starter["photo"], dictionary="starter", window=[0, 0, 4, 4])


def test_the_command_line_finds_and_deletes_cubes(service):
    def run(*arguments):
        return subprocess.check_output(spectralift("cubes", "--url", service.url, *arguments), text=True)

    cube = service.upload(THE_CUBE, filename="bittern.npy")
    _, row, use = run("--search", "bittern").splitlines()
    assert (row.split(), use.endswith(" MB.")) == ([cube, "2×3×4", "uploaded", "bittern.npy"], True)
    assert "bittern.npy" in run("delete", cube)
    assert cube not in service.ids("cubes")
