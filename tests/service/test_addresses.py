"""Input by address, and the operator's list of what the service may reach."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil

from spectralift import Client
from spectralift.errors import InvalidInput
from spectralift.settings import Settings
from spectralift.store.objects import signed_url
from spectralift_service.addresses import allowed
from tests.servers import npy
from tests.service.scenes import THE_CUBE, refused
from tests.service.sites import running_site
from tests.service.test_cubes import HEADER

PREFIXES = "https://data.test/scenes, http://hooks.test:8080/, s3://bucket/a/b/"


@pytest.mark.parametrize(
    "url",
    [
        "https://data.test/scenes/a.tif?signature=..",
        "https://DATA.test:443/scenes",
        "https://user:word@data.test/%73cenes/a..b",
        "http://hooks.test:8080",
        "s3://bucket/a/b/100% #1?.tif",
    ],
)
def test_an_address_under_a_prefix_is_allowed_in_any_spelling_and_by_default_none_is(url):
    assert allowed(Settings(allowed_urls=PREFIXES), url)
    with pytest.raises(InvalidInput, match="SPECTRALIFT_ALLOWED_URLS"):
        allowed(Settings(), url)


@pytest.mark.parametrize(
    "url",
    [
        "http://data.test/scenes/hush",
        "https://data.test:444/scenes/hush",
        "https://data.test.other.test/scenes/hush",
        "https://data.test:hush@other.test/scenes/a",
        "https://other.test/?https://data.test/scenes/hush",
        "https://data.test/scenes-private/hush",
        "https://data.test/scenes%2Fhush",
        "https://data.test/scenes/../hush",
        "https://data.test/scenes/%2e%2e/hush",
        "https://data.test/scenes/%252e%252e/hush",
        "https://data.test/scenes/..%2Fhush",
        "https://data.test/scenes/..\\hush",
        "https://data.test/scenes/..;/hush",
        "https://data.test:hush/scenes",
        "s3://bucket/a/bc/hush",
        "s3://bucket2/a/b/hush",
        "s3://bucket/a/b/../hush",
        "s3://bucket/a/b/store/hush",
        "file:///hush",
        "/vsicurl/https://data.test/scenes/hush",
    ],
)
def test_an_address_that_only_looks_allowed_is_refused_without_being_shown(url):
    with pytest.raises(InvalidInput) as raised:
        allowed(Settings(allowed_urls=PREFIXES, storage_url="s3://bucket/a/b/store"), url)
    assert "hush" not in raised.value.detail


def test_with_no_credentials_an_s3_address_is_public_and_nobody_is_asked_for_any(monkeypatch):
    with running_site() as site:
        monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
        for name in ("AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"):
            monkeypatch.setenv(name, site.url)
        assert signed_url("s3://bucket", "a b.tif", False) == f"{site.url}/bucket/a%20b.tif"
        assert not site.calls


def test_a_file_is_fetched_over_http_https_and_redirects_with_its_options(service, site, secure_site):
    secure = secure_site.put("/cube%20one.npy", npy(THE_CUBE))
    with Client(service.url) as client:
        for url in (secure, site.put("/open/moved", secure), site.put("/open/plain/a", npy(THE_CUBE))):
            np.testing.assert_array_equal(client.download(client.upload(url)), THE_CUBE)
        cube = client.upload(secure, window=(1, 1, 1, 2), bands=[3], scale=0.5)
        assert (cube.filename, cube.scale) == ("cube one.npy", 0.5)
        np.testing.assert_array_equal(client.download(cube), THE_CUBE[1:, 1:, 3:])
        header = site.put("/open/a.hdr", HEADER.encode())
        cube = client.upload(site.put("/open/a.img", THE_CUBE.tobytes()), header=header)
        np.testing.assert_array_equal(client.download(cube), THE_CUBE)


def test_each_redirect_is_checked_and_a_signature_is_shown_nowhere(service, site):
    def fetch(url, **query):
        return service.http.post("/v1/cubes", json={"url": f"{url}?signature=hush"} | query)

    with running_site() as closed:
        outside = [closed.put("/open/a", npy(THE_CUBE)), site.put("/opened/a", npy(THE_CUBE))]
        moved = [site.put(f"/open/out-{n}", f"{url}?signature=hush") for n, url in enumerate(outside)]
        answers = [fetch(url, **area) for url in outside + moved for area in ({}, {"window": [0, 0, 1, 1]})]
        assert {refused(answer, 422)["code"] for answer in answers} == {"address_not_allowed"}
        assert [*closed.calls, *site.calls["/opened/a"]] == []
    for url, words in [
        (f"{site.url}/open/none", "404"),
        (site.put("/open/loop", "/open/loop"), "redirected"),
    ]:
        answers.append(fetch(url))
        refused(answers[-1], 422, words, code="address_failed")
    answers.append(fetch(site.put("/open/signed.npy", npy(THE_CUBE))))
    assert (answers[-1].status_code, site.calls["/open/signed.npy"]) == (
        201,
        ["/open/signed.npy?signature=hush"],
    )
    kept = [path.read_bytes() for path in service.folder.glob("[qs]*/**/*.[aj]*")]
    assert kept
    assert b"hush" not in b"".join([*kept, service.log.read_bytes(), *(answer.content for answer in answers)])


@pytest.mark.parametrize(
    "layout",
    [
        {"driver": "COG", "blocksize": 128},
        {"driver": "GTiff", "tiled": True, "blockxsize": 128, "blockysize": 128, "interleave": "band"},
        {"driver": "GTiff"},
    ],
)
def test_of_a_geotiff_only_the_needed_part_is_fetched_and_it_equals_that_part_of_an_upload(
    service, site, layout, tmp_path
):
    values = np.random.default_rng(0).integers(1, 9000, (3, 900, 1000), "u2")
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 6_000_000)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 1000, 900, 3, dtype="uint16", **place) as file:
        file.write(values)
        file.write_mask(values[0] > 900)
        file.scales, file.descriptions = [1e-4] * 3, ("B2", "B3", "B4")
        for band in file.indexes:
            file.update_tags(band, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=0.4 + band / 10)
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "b.tif", copy_src_mdd=True, **layout)
    content, name = (tmp_path / "b.tif").read_bytes(), f"/open/{tmp_path.name}/b.tif"
    bounds = {"bounds": [508_800, 5_991_000, 510_000, 5_991_400]}
    with Client(service.url) as client:
        urls = site.put(name, content), site.put(name.replace("open", "open/plain"), content)
        cubes = [client.upload(source, **bounds) for source in (tmp_path / "b.tif", *urls)]
        sent, *fetched = (cube.model_dump(exclude={"id", "created"}) for cube in cubes)
        assert fetched == [sent] * 2
        assert (sent["transform"][2], sent["band_names"]) == (508_800, ("B2", "B3", "B4"))
        expected = np.where(values[0] > 900, values * 1e-4, np.nan)[:, 860:, 880:].transpose(1, 2, 0)
        for cube in cubes:
            np.testing.assert_allclose(client.download(cube, dtype="float32"), expected, rtol=1e-6)
    assert site.sent[name] < 0.15 * len(content)
    cut_short = {"url": site.put(name, content[: len(content) // 2])}
    refused(service.http.post("/v1/cubes", json=cut_short | bounds), 422, "damaged")
    refused(service.http.post("/v1/cubes", json={"url": urls[0], "bounds": [0, 0, 1, 1]}), 422)
