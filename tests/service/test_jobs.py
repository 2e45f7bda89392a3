"""Trainings and reconstructions through the queue, held against the library."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio

import spectralift
from tests.servers import npy, until
from tests.service.scenes import ENDLESS, QUICK, WAVELENGTHS, refused, scene, seen, train

pytestmark = pytest.mark.usefixtures("pair")


@pytest.mark.parametrize("method", ["auto", "linear", "omp", "block", "block-tv"])
def test_the_service_gives_what_the_library_gives(service, pair, method):
    low = seen(33, 47, seed=1, noise=0.02)
    job = service.finish(
        service.submit("reconstructions", cube=service.upload(low), dictionary="camera", method=method)
    )
    result = np.load(io.BytesIO(service.http.get(f"/v1/jobs/{job['id']}/result").content))
    np.testing.assert_allclose(result, spectralift.reconstruct(low, pair, method), atol=1e-5, strict=True)
    assert (job["kind"], job["result"]["method"], job["error"]) == ("reconstruction", method, None)
    assert job["result"]["noise"] == pytest.approx([0.02] * 8, rel=0.5)
    assert job["progress"]["done"] == job["progress"]["total"]
    assert job["timings"]["running_seconds"] > 0
    record = service.http.get(f"/v1/cubes/{job['result']['cube']}").json()
    assert (record["wavelengths"], record["job"]) == (WAVELENGTHS, job["id"])


@pytest.mark.parametrize("method", ["tv-admm", "core-1", "core-2", "ksvd"])
def test_every_training_method_leaves_its_record(service, method):
    record = service.http.get(f"/v1/dictionaries/{train(service, method=method)}").json()
    assert (record["method"], record["atoms"], record["params"]["iterations"]) == (method, 32, 3)
    assert (record["low"]["bands"], record["high"]["wavelengths"]) == (8, WAVELENGTHS)
    assert len(record["cubes"]) == 2
    assert record["history"]["dictionary"]
    assert 0 < record["coherence"]["mean"] <= record["coherence"]["largest"]


def test_a_sensor_stands_in_for_few_band_cubes(service):
    assert "sentinel-2a" in [sensor["name"] for sensor in service.http.get("/v1/sensors").json()["items"]]
    cubes, sensor = (
        [service.upload(scene(), wavelengths=WAVELENGTHS)],
        {"centres": [450, 550, 650, 900], "fwhm": 40},
    )
    job = service.finish(service.submit("trainings", cubes=cubes, sensor=sensor, params=QUICK))
    trained = spectralift.Pair.load(io.BytesIO(service.http.get(f"/v1/jobs/{job['id']}/result").content))
    assert trained.low_atoms.shape == (3, 32)
    assert [band.index for band in trained.record.low.dropped] == [3]


def test_one_call_takes_a_geotiff_and_keeps_its_place_on_the_map(service, pair):
    counts = (seen() * 10_000).astype(np.uint16)
    counts[4, 5, 2] = 65535
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500, 0, -10, 900), "nodata": 65535}
    with rasterio.MemoryFile() as file:
        with file.open(driver="GTiff", height=40, width=50, count=8, dtype="uint16", **place) as opened:
            opened.write(counts.transpose(2, 0, 1))
        form = {"dictionary": "camera", "method": "block", "params": '{"block_size": 4}', "scale": "0.0001"}
        job = service.finish(
            service.http.post("/v1/reconstructions", files={"file": ("T33.v2.tif", file.read())}, data=form)
        )
    response = service.http.get(f"/v1/jobs/{job['id']}/result?format=tif")
    assert 'filename="T33.v2-result.tif"' in response.headers["content-disposition"]
    with rasterio.MemoryFile(response.content) as file, file.open() as opened:
        assert (opened.crs, opened.transform) == (place["crs"], place["transform"])
        result = opened.read().transpose(1, 2, 0)
    cube = spectralift.Cube.from_array(counts, scale=0.0001, nodata=65535)
    np.testing.assert_allclose(result, spectralift.reconstruct(cube, pair, "block", block_size=4), atol=1e-5)
    assert np.argwhere(np.isnan(result).any(axis=2)).tolist() == [[4, 5]]


@pytest.mark.parametrize("method", ["auto", "block-tv"])
def test_a_window_equals_that_part_of_the_whole_and_is_scored_alone(service, pair, method):
    low, truth = seen(60, 50, seed=2, noise=0.02), scene(60, 50, seed=2)
    cube, reference = service.upload(low), service.upload(truth)
    asked = {"window": [13, 7, 25, 30], "bands": [30, 2], "reference": reference, "expected_error": True}
    result = service.finish(
        service.submit("reconstructions", cube=cube, dictionary="camera", method=method, **asked)
    )["result"]
    whole, window = spectralift.Reconstruction(low, pair, method), np.s_[13:38, 7:37]
    expected = np.asarray(whole.cube)[window][..., [30, 2]]
    np.testing.assert_allclose(service.download(result["cube"]), expected, atol=1e-5)
    errors = np.asarray(whole.expected_error)[window]
    np.testing.assert_allclose(service.download(result["expected_error"]), errors, rtol=1e-3)
    rmse = np.sqrt(np.mean((expected - truth[window][..., [30, 2]]) ** 2))
    assert (result["metrics"]["rmse"], result["metrics"]["pixels"]) == (pytest.approx(rmse, rel=1e-3), 750)


def test_a_coarse_cube_needs_no_dictionary_and_a_result_can_be_derived(service):
    coarse = scene(48, 48).reshape(12, 4, 12, 4, 31).mean((1, 3))
    asked = {"coarse": spectralift.Cube.from_array(coarse, wavelengths=WAVELENGTHS)}
    with spectralift.Client(service.url) as client:
        for more in ({}, {"derive": {"colour": "xyz"}}):
            expected = spectralift.reconstruct(seen(48, 48), **asked, **more)
            found = client.reconstruct(seen(48, 48), **asked, **more)
            np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max())
    body = {"cube": service.upload(seen())}
    assert refused(service.http.post("/v1/reconstructions", json=body), 422)["field"] == "dictionary"


def test_a_perfect_or_zero_reference_gives_valid_json(service):
    body = {"cube": service.upload(seen()), "dictionary": "camera", "method": "linear"}
    result = service.finish(service.submit("reconstructions", **body))["result"]["cube"]
    perfect, zero = (
        json.loads(
            service.http.get(
                f"/v1/jobs/{service.submit('reconstructions', reference=reference, **body)}?wait=60"
            ).text,
            parse_constant=pytest.fail,
        )["result"]["metrics"]
        for reference in (result, service.upload(np.zeros_like(scene())))
    )
    assert (perfect["psnr"], perfect["rmse"], perfect["mrae"]) == (None, 0, 0)
    assert zero["rmse"] > 0


def test_zeros_give_zeros_even_in_fewer_pixels_than_a_block(service):
    cube = service.upload(np.zeros((2, 3, 8), np.uint8))
    for method in ("auto", "block-tv"):
        result = service.reconstruct(cube=cube, dictionary="camera", method=method)
        np.testing.assert_array_equal(result, np.zeros((2, 3, 31), np.float32))


def test_sparse_codes_rebuild_the_result(service, pair):
    body = {
        "cube": service.upload(seen()),
        "dictionary": "camera",
        "method": "omp",
        "params": {"sparsity": 3},
    }
    job = service.finish(service.submit("reconstructions", codes=True, **body))
    codes = np.load(io.BytesIO(service.http.get(f"/v1/jobs/{job['id']}/codes").content))
    assert codes["indices"].shape == (40, 50, 3)
    rebuilt = np.einsum("rcsb,rcs->rcb", pair.high_atoms.T[codes["indices"]], codes["weights"])
    np.testing.assert_allclose(rebuilt, service.download(job["result"]["cube"]), atol=1e-3)
    plain = service.finish(service.submit("reconstructions", **body))
    refused(service.http.get(f"/v1/jobs/{plain['id']}/codes"), 422, code="no_codes")


def test_a_large_cube_fans_out_as_strips_with_no_seams(service, pair):
    low = np.tile(seen(1100, 40, noise=0.02), (1, 25, 1))
    job = service.finish(
        service.submit(
            "reconstructions",
            cube=service.upload(low),
            dictionary="camera",
            method="block",
            params={"noise": 0.02},
        )
    )
    assert job["progress"]["done"] == job["progress"]["total"] == 3
    until(lambda: {"plan", "0", "1", "2"} <= set(service.steps(job["id"])))
    difference = service.download(job["result"]["cube"], window="0,0,1100,240") - spectralift.reconstruct(
        low[:, :240], pair, "block", noise=0.02
    )
    assert np.abs(difference).max() < 1e-5


@pytest.mark.parametrize(
    ("fields", "status", "word"),
    [
        ('"method": "block-tv", "params": {"mu": NaN}', 422, "mu"),
        ('"method": "block-tv", "params": {"smoothness": NaN}', 422, "smoothness"),
        ('"params": {"noise": Infinity}', 422, "noise"),
        ('"method": "omp", "params": {"sparsty": 2}', 422, "sparsity"),
        ('"method": "omp", "params": {"sparsity": 9}', 422, "at most 8"),
        ('"method": "magic"', 422, "block-tv"),
        ('"metod": "omp"', 422, "metod"),
        ('"window": [0, 0, 41, 1]', 422, "40 rows"),
        ('"bands": [31]', 422, "0 to 30"),
        ('"codes": true', 422, "omp"),
        ('"reference": "CUBE"', 422, "31"),
        ('"reference": "nothing"', 404, "cube"),
        ('"dictionary": "camera@99"', 404, "dictionary"),
        ('"method": ', 422, "JSON"),
    ],
)
def test_a_wrong_reconstruction_is_refused_at_submission(service, fields, status, word):
    before = service.ids("jobs")
    body = f'{{"cube": "CUBE", "dictionary": "camera", {fields}}}'.replace("CUBE", service.upload(seen()))
    refused(service.http.post("/v1/reconstructions", content=body), status, word)
    assert service.ids("jobs") == before


def test_a_wrong_training_is_refused_at_submission(service):
    high, low, small = service.upload(scene()), service.upload(seen()), service.upload(seen(20, 20))
    pairs = [{"high": high, "low": low}]
    for body, word in [
        ({"pairs": [{"high": high, "low": small}]}, "size"),
        ({"pairs": pairs, "params": {"sparsity": 9}}, "at most 8"),
        ({"pairs": pairs, "params": {"atoms": 2, "sparsity": 3}}, "at most 2"),
        ({"pairs": pairs, "params": {"atoms": 10**9}}, "atoms"),
        ({"pairs": pairs, "name": "a@1"}, "name"),
        ({"cubes": [high]}, "sensor"),
        ({"cubes": [high], "sensor": "sentinel-2a"}, "wavelengths"),
    ]:
        refused(service.http.post("/v1/trainings", json=body), 422, word)


def test_a_bands_first_array_is_told_of_layout_and_leaves_no_cube(service):
    before, files = service.ids("cubes"), {"file": npy(seen().transpose(2, 0, 1))}
    refused(
        service.http.post("/v1/reconstructions", files=files, data={"dictionary": "camera"}),
        422,
        "layout=chw",
    )
    assert service.ids("cubes") == before
    service.finish(
        service.http.post("/v1/reconstructions?layout=chw", files=files, data={"dictionary": "camera"})
    )


def test_a_fault_that_only_the_pixels_show_fails_the_job_with_its_reason(service):
    low = seen()
    low[:20, :, 3] = low[20:, :, 4] = np.nan
    job = service.finish(
        service.submit("reconstructions", cube=service.upload(low), dictionary="camera"), "failed"
    )
    assert "no-data" in job["error"]["detail"]
    refused(service.http.get(f"/v1/jobs/{job['id']}/result"), 409, job["error"]["detail"], code="job_failed")


def test_a_training_reports_progress_holds_up_no_small_job_and_stops_when_cancelled(service):
    high, low = service.upload(scene(200, 200)), service.upload(seen(200, 200))
    before = service.ids("dictionaries")
    job = service.submit("trainings", pairs=[{"high": high, "low": low}], params=ENDLESS)
    with service.http.stream("GET", f"/v1/jobs/{job}/events") as stream:
        events = (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))
        assert next(event for event in events if event["progress"]["objective"])["state"] == "running"
        horse = service.horse()

        assert service.reconstruct(cube=low, dictionary="camera").shape == (200, 200, 31)
        assert service.job(job, wait=0.2)["state"] == "running"
        refused(service.http.get(f"/v1/jobs/{job}/result"), 409, code="not_ready")
        refused(service.http.delete(f"/v1/cubes/{high}"), 409, job, code="in_use")
        refused(service.http.delete(f"/v1/jobs/{job}"), 409, "Cancel")

        assert service.http.post(f"/v1/jobs/{job}/cancel").json()["state"] == "cancelled"
        horse.wait(10)
        assert list(events)[-1]["state"] == "cancelled"
    assert service.ids("dictionaries") == before
    assert service.http.delete(f"/v1/cubes/{high}").status_code == 204
    assert service.http.delete(f"/v1/jobs/{job}").status_code == 204
    assert job not in service.ids("jobs")


def test_an_idempotency_key_makes_each_creation_safe_to_repeat(service):
    packed = service.http.get("/v1/dictionaries/camera/data").content
    calls = [
        ("cubes", {"content": npy(seen())}, {"content": npy(seen(seed=1))}),
        ("dictionaries", {"content": packed}, {"content": packed, "params": {"name": "other"}}),
        (
            "reconstructions",
            *({"json": {"cube": service.upload(seen()), "dictionary": "camera"}} for _ in "ab"),
        ),
        (
            "reconstructions",
            *(
                {"files": {"file": npy(seen())}, "data": {"dictionary": "camera", "method": m}}
                for m in ("omp", "block")
            ),
        ),
    ]
    counts = {resource: len(service.ids(resource)) for resource in ("dictionaries", "jobs")}
    for number, (route, body, other) in enumerate(calls):

        def post(request, route=route, key=f"key {number}"):
            return service.http.post(f"/v1/{route}", headers={"Idempotency-Key": key}, **request)

        with ThreadPoolExecutor(3) as threads:
            assert len({response.json()["id"] for response in threads.map(post, [body] * 4)}) == 1
        refused(post(other), 422, code="idempotency_conflict")
    assert len(service.ids("dictionaries")) == counts["dictionaries"] + 1
    assert len(service.ids("jobs")) == counts["jobs"] + 2


def test_logs_tie_a_request_to_its_job_and_metrics_count_it(service):
    until(lambda: service.metric("spectralift_jobs_active") == 0)
    count = 'spectralift_jobs_total{kind="reconstruction",state="succeeded"}'
    before, body = service.metric(count), {"cube": service.upload(seen()), "dictionary": "camera"}
    job = service.finish(
        service.http.post("/v1/reconstructions", json=body, headers={"X-Request-ID": "mine"})
    )
    assert service.metric(count) == before + 1
    assert service.metric('spectralift_job_running_seconds_count{kind="reconstruction"}') > before

    def messages():
        return {(e["message"], e.get("job_id")) for e in service.logs() if e.get("request_id") == "mine"}

    until(lambda: messages() == {("request", None), ("job accepted", job["id"]), ("task done", job["id"])}, 5)
