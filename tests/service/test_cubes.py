"""Uploads, downloads and previews."""

import io
import json
import zipfile

import h5py
import numpy as np
import pytest
import rasterio
import scipy.io
import tifffile
from PIL import Image

from spectralift import Client
from tests.servers import npy, until
from tests.service.scenes import THE_CUBE, WAVELENGTHS, refused, scene

HEADER = "ENVI\nsamples = 3\nlines = 2\nbands = 4\ndata type = 12\ninterleave = bip\nbyte order = 0\n"


def envi(service, header=HEADER, data=None):
    data = THE_CUBE.tobytes() if data is None else data
    return service.http.post("/v1/cubes", files={"file": ("a.img", data), "header": ("a.hdr", header)})


def saved(save):
    packed = io.BytesIO()
    save(packed)
    return packed.getvalue()


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.hdr", HEADER)
        archive.writestr("a.img", THE_CUBE.tobytes())


def hdf5(file):
    with h5py.File(file, "w") as opened:
        opened["cube"] = THE_CUBE


def tiff(file):
    tifffile.imwrite(file, THE_CUBE, photometric="minisblack", planarconfig="contig")


FILES = {
    "npy": npy(THE_CUBE),
    "big-endian npy": npy(THE_CUBE.astype(">u2")),
    "npz": saved(lambda file: np.savez(file, cube=THE_CUBE)),
    "mat": saved(lambda file: scipy.io.savemat(file, {"cube": THE_CUBE})),
    "tif": saved(tiff),
    "h5": saved(hdf5),
    "envi zip": saved(zipped),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("as_form", [False, True])
def test_an_upload_downloads_with_its_stored_values(service, kind, as_form):
    body = {"files": {"file": ("cube", FILES[kind])}} if as_form else {"content": FILES[kind]}
    response = service.http.post("/v1/cubes", **body)
    record = response.json()
    assert (response.status_code, record["shape"], record["dtype"]) == (201, [2, 3, 4], "uint16")
    assert service.http.get(response.headers["location"]).json() == record
    np.testing.assert_array_equal(service.download(record["id"]), THE_CUBE, strict=True)


@pytest.mark.parametrize("kind", FILES)
def test_half_a_file_is_refused_and_leaves_nothing(service, kind):
    before = service.ids("cubes")
    refused(service.http.post("/v1/cubes", content=FILES[kind][: len(FILES[kind]) // 2]), 422)
    assert service.ids("cubes") == before
    until(lambda: not any((service.folder / "scratch").iterdir()), 5)


@pytest.mark.parametrize("body", [b"", b"just some words\n"])
def test_an_empty_body_or_text_is_refused(service, body):
    refused(service.http.post("/v1/cubes", content=body), 422)


def test_envi_comes_as_data_and_header_with_wavelengths_in_nanometres(service):
    record = envi(service, HEADER + "wavelength = {0.4, 0.5, 0.6, 0.7}\ndata ignore value = 7\n").json()
    assert (record["wavelengths"], record["nodata"], record["filename"]) == ([400, 500, 600, 700], 7, "a.img")
    np.testing.assert_array_equal(service.download(record["id"]), THE_CUBE)


def test_envi_faults_name_their_cause(service):
    refused(envi(service, data=THE_CUBE.tobytes()[:-2]), 422, "48", "46")
    refused(envi(service, data=THE_CUBE.astype("f4").tobytes()), 422, "48", "96")
    refused(envi(service, HEADER.replace("bip", "xyz")), 422, "interleave")
    refused(envi(service, HEADER + "wavelength = {400, 500, 600}"), 422, "wavelength")


def test_a_file_with_two_cubes_lists_them_and_variable_chooses(service):
    body = saved(lambda file: scipy.io.savemat(file, {"first": THE_CUBE, "second": THE_CUBE + 1}))
    refused(service.http.post("/v1/cubes", content=body), 422, "first", "second", "variable")
    record = service.http.post("/v1/cubes?variable=second", content=body).json()
    np.testing.assert_array_equal(service.download(record["id"]), THE_CUBE + 1)


@pytest.mark.parametrize("place", ["params", "data"])
def test_read_options_come_in_the_query_or_the_form(service, place):
    options = {
        "layout": "chw",
        "wavelengths": "400,500,600,700",
        "nodata": "5",
        "scale": "0.5",
        "offset": "1",
    }
    files = {"file": ("a.npy", npy(THE_CUBE.transpose(2, 0, 1)))}
    record = service.http.post("/v1/cubes", files=files, **{place: options}).json()
    assert (record["nodata"], record["scale"], record["offset"]) == (5, 0.5, 1)
    np.testing.assert_array_equal(service.download(record["id"]), THE_CUBE)
    spectrum = service.http.get(f"/v1/cubes/{record['id']}/spectrum?row=0&column=1").json()
    assert (spectrum["values"], spectrum["wavelengths"]) == ([3, None, 4, 4.5], [400, 500, 600, 700])


@pytest.mark.parametrize(
    ("query", "word"),
    [("wavelength=1,2,3,4", "wavelength"), ("wavelengths=400,500", "4 bands"), ("scale=nan", "scale")],
)
def test_a_wrong_read_option_is_named(service, query, word):
    refused(service.http.post(f"/v1/cubes?{query}", content=FILES["npy"]), 422, word)


def test_broken_forms_are_refused(service):
    post, file = service.http.post, ("a.npy", FILES["npy"])
    refused(post("/v1/cubes", files={"data": file}), 422, "file")
    refused(post("/v1/cubes", files=[("file", file), ("file", file)]), 422, "once")
    refused(post("/v1/cubes", files={"file": (None, "a.npy")}), 422, "file=@")
    start = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + FILES["npy"]
    for content_type in ("multipart/form-data", "multipart/form-data; boundary=x"):
        refused(post("/v1/cubes", content=start, headers={"content-type": content_type}), 422)


def test_no_data_and_a_cloud_mask_are_nan_in_a_float_download(service):
    values, clouds = THE_CUBE.astype(np.float32), np.array([[0, 1, 0], [0, 0, 0]], np.uint8)
    files = {"file": ("a.npy", npy(values)), "mask": ("m.tif", saved(lambda f: tifffile.imwrite(f, clouds)))}
    record = service.http.post("/v1/cubes?nodata=23", files=files).json()
    values[0, 1] = values[1, 2, 3] = np.nan
    np.testing.assert_array_equal(service.download(record["id"]), values)


def read_envi(body, folder):
    zipfile.ZipFile(io.BytesIO(body)).extractall(folder)
    with rasterio.open(next(path for path in folder.iterdir() if path.suffix != ".hdr")) as opened:
        return opened.read().transpose(1, 2, 0)


READERS = {
    "npy": lambda body, _: np.load(io.BytesIO(body)),
    "tif": lambda body, _: rasterio.MemoryFile(body).open().read().transpose(1, 2, 0),
    "envi": read_envi,
    "mat": lambda body, _: scipy.io.loadmat(io.BytesIO(body))["cube"],
    "h5": lambda body, _: h5py.File(io.BytesIO(body))["cube"][:],
}


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("format", READERS)
def test_a_download_is_cut_to_a_window_and_bands_in_every_format(service, format, tmp_path):
    cube = service.upload(scene(), wavelengths=WAVELENGTHS)
    query = {"format": format, "window": "3,5,20,11", "bands": "30,0,7"}
    body = service.http.get(f"/v1/cubes/{cube}/data", params=query).content
    np.testing.assert_array_equal(READERS[format](body, tmp_path), scene()[3:23, 5:16][..., [30, 0, 7]])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_an_int16_download_carries_its_scale(service):
    body = service.http.get(f"/v1/cubes/{service.upload(scene())}/data?format=tif&dtype=int16").content
    with rasterio.MemoryFile(body) as file, file.open() as opened:
        assert opened.dtypes[0] == "int16"
        values = opened.read().transpose(1, 2, 0) * np.array(opened.scales) + opened.offsets
    np.testing.assert_allclose(values, scene(), atol=1e-4)


@pytest.mark.parametrize("query", ["format=jpg", "window=0,0,3,3", "window=1,2", "bands=4", "fromat=tif"])
def test_a_wrong_download_option_is_refused(service, query):
    refused(service.http.get(f"/v1/cubes/{service.upload(THE_CUBE)}/data?{query}"), 422)


@pytest.mark.parametrize("query", ["", "?format=h5"])
def test_downloads_serve_ranges(service, query):
    path = f"/v1/cubes/{service.upload(scene())}/data{query}"
    whole = service.http.get(path).content
    for asked, part in [("5-199", whole[5:200]), ("9000-", whole[9000:]), ("-10", whole[-10:])]:
        response = service.http.get(path, headers={"range": f"bytes={asked}"})
        assert (response.status_code, response.content) == (206, part)
    assert service.http.get(path, headers={"range": f"bytes={len(whole)}-"}).status_code == 416
    assert service.http.get(path, headers={"range": "bytes=0-1", "if-range": '"other"'}).content == whole


def test_a_large_cube_spans_strips_and_keeps_its_exports_until_it_is_deleted(service):
    values = np.arange(1100 * 1000 * 16, dtype=np.int32).reshape(1100, 1000, 16)
    cube, exports = service.upload(values), service.folder / "exports"
    assert len(list((service.folder / "store" / "data" / cube).iterdir())) == 2
    assert np.array_equal(service.download(cube), values)
    np.testing.assert_array_equal(service.download(cube, window="1040,7,20,9"), values[1040:1060, 7:16])
    path = f"/v1/cubes/{cube}/data?format=h5&window=1040,7,20,9"
    whole = service.http.get(path)
    rest = service.http.get(path, headers={"range": "bytes=100-", "if-range": whole.headers["etag"]})
    assert (rest.status_code, rest.content) == (206, whole.content[100:])
    assert len(list(exports.glob(f"{cube}*"))) == 1
    assert service.http.delete(f"/v1/cubes/{cube}").status_code == 204
    assert not list(service.folder.rglob(f"*{cube}*"))
    refused(service.http.get(f"/v1/cubes/{cube}"), 404, code="cube_not_found")


def test_previews_show_one_band_three_or_true_colour(service):
    path = f"/v1/cubes/{service.upload(scene(), wavelengths=WAVELENGTHS)}"
    grey, three, true = (
        np.asarray(
            Image.open(io.BytesIO(service.http.get(f"{path}/preview.png?{query}").content)).convert("RGB")
        )
        for query in ("band=3", "band=25,15,3", "size=25")
    )
    assert np.corrcoef(grey[..., 0].ravel(), scene()[..., 3].ravel())[0, 1] > 0.95
    assert np.corrcoef(three[..., 0].ravel(), scene()[..., 25].ravel())[0, 1] > 0.95
    assert true.shape[:2] == (20, 25)
    refused(service.http.get(f"{path}/preview.png?band=31"), 422, "0 to 30")
    refused(service.http.get(f"{path}/spectrum?row=40&column=0"), 422, "0 to 39")


def test_a_download_can_be_derived_and_a_simulation_noisy(service):
    with Client(service.url) as client:
        cube = client.upload(scene(), wavelengths=WAVELENGTHS)
        ratio = client.download(
            cube, derive={"indices": ["R500", "R600 / R500"]}, window=(0, 0, 9, 9), bands=[1]
        )
        np.testing.assert_allclose(ratio[..., 0], scene()[:9, :9, 20] / scene()[:9, :9, 10], rtol=1e-5)
        noise = client.download(client.simulate(cube, {"bands": [0]}, snr=20)) - scene()[..., :1]
    assert noise.std() == pytest.approx(np.sqrt(np.mean(scene()[..., 0] ** 2)) / 10, rel=0.1)


def test_lists_are_paged_newest_first(service):
    newest = [service.upload(THE_CUBE) for _ in range(3)][::-1]
    first = service.http.get("/v1/cubes?limit=2").json()
    second = service.http.get(f"/v1/cubes?limit=1&cursor={first['next']}").json()
    assert [item["id"] for item in first["items"] + second["items"]] == newest
    assert service.http.get("/v1/cubes?limit=1000").json()["next"] is None


def test_a_file_name_stays_text(service):
    for name in ("a\0.npy", "a\r\nb", "a\x9b"):
        refused(
            service.http.post("/v1/cubes", content=FILES["npy"], params={"filename": name}), 422, "control"
        )
        refused(service.http.post("/v1/dictionaries", content=b"0", params={"name": name}), 422, "control")
    refused(service.http.post("/v1/cubes", files={"file": ("a\x7f.npy", FILES["npy"])}), 422, "control")
    name = '../../<b>"é; Set-Cookie: a=b.npy'
    cube = service.upload(THE_CUBE, filename=name)
    assert service.http.get(f"/v1/cubes/{cube}").json()["filename"] == name
    headers = service.http.get(f"/v1/cubes/{cube}/data").headers
    assert headers["content-disposition"].endswith("filename*=UTF-8''b_%C3%A9_Set-Cookie_a_b.npy")
    assert "set-cookie" not in headers
    assert not list(service.folder.parent.rglob("*Cookie*"))


def test_real_files_arrive_with_their_shape_and_values(service, real_data):
    folder = real_data / "files"
    for entry in json.loads((folder / "expected.json").read_text()):
        files = {
            part: (entry[part], (folder / entry[part]).read_bytes())
            for part in ("file", "header")
            if part in entry
        }
        query = {"variable": entry["variable"]} if "variable" in entry else {}
        if entry["file"] == "white_point_selection.mat":
            refused(service.http.post("/v1/cubes", files=files), 422, entry["variable"])
            continue
        if entry["file"] == "RGBA.uint16.tif":
            query["alpha"] = False
        record = service.http.post("/v1/cubes", files=files, params=query).json()
        assert record.get("shape") == entry["shape"], (entry["file"], record)
        values = service.download(record["id"])
        total = entry.get("sum_valid", entry["sum"]) if values.dtype.kind == "f" else entry["sum"]
        assert np.nansum(values, dtype=np.float64) == pytest.approx(total, rel=1e-6), entry["file"]
