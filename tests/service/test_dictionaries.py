"""The registry: names, versions, export and import."""

import numpy as np

from tests.servers import npy
from tests.service.scenes import QUICK, download_pair, import_pair, refused, scene, seen


def test_trainings_under_one_name_get_versions_that_are_never_used_again(service):
    name, pairs = "../<two> names", [{"high": service.upload(scene()), "low": service.upload(seen())}]
    jobs = [service.submit("trainings", pairs=pairs, name=name, params=QUICK) for _ in range(2)]
    ids = [service.finish(job)["result"]["dictionary"] for job in jobs]
    records = [service.http.get(f"/v1/dictionaries/{id}").json() for id in ids]
    assert [(record["name"], record["version"]) for record in records] == [(name, 1), (name, 2)]

    def resolved(reference):
        job = service.finish(service.submit("reconstructions", cube=pairs[0]["low"], dictionary=reference))
        return job["request"]["dictionary"]

    assert [resolved(f"{name}@1"), resolved(name)] == ids
    assert service.http.delete(f"/v1/dictionaries/{ids[1]}").status_code == 204
    assert resolved(name) == ids[0]
    assert import_pair(service, name=name)["version"] == 3


def test_deleting_by_name_needs_a_version_when_there_are_several(service):
    first, _ = (import_pair(service, name="twice") for _ in range(2))
    refused(service.http.delete("/v1/dictionaries/twice"), 422, "name@version")
    assert service.http.delete("/v1/dictionaries/twice@2").status_code == 204
    assert service.http.get("/v1/dictionaries/twice").json() == first


def test_an_exported_pair_imports_with_its_record_and_results(service, pair):
    packed = service.http.get("/v1/dictionaries/camera@1/data").content
    copy = service.http.post("/v1/dictionaries", files={"file": packed}, data={"name": "copy"}).json()
    assert download_pair(service, "copy").record == pair.record
    cube = service.upload(seen(seed=3))
    results = [service.reconstruct(cube=cube, dictionary=reference) for reference in ("camera", copy["id"])]
    np.testing.assert_array_equal(*results)
    atoms = service.http.get("/v1/dictionaries/copy/atoms?start=30&count=5").json()
    np.testing.assert_array_equal(atoms["high"], pair.high_atoms.T[30:])


def test_a_bare_pair_chooses_atoms_by_angle_and_not_by_size(service):
    high = np.array([[1, 10], [7, 0], [7, 0], [7, 0], [0, 10]], np.float32)
    body = {"cube": service.upload(np.array([[[1.0, 0.0]]])), "dictionary": import_pair(service, high)["id"]}
    result = service.reconstruct(method="omp", params={"sparsity": 1}, **body)
    np.testing.assert_allclose(result[0, 0], high[:, 0], atol=1e-5)


def test_a_file_that_is_no_pair_is_refused(service, pair):
    packed = service.http.get("/v1/dictionaries/camera/data").content
    for body in (packed[: len(packed) // 2], npy(seen()), b"words"):
        refused(service.http.post("/v1/dictionaries", content=body), 422, code="invalid_dictionary")
