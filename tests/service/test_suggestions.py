"""The routes that help a person choose: pairs that fit, response tables, simulation by pair, and windows."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.service.scenes import QUICK, WAVELENGTHS, refused, scene, seen


def as_table(columns):
    rows = np.column_stack([WAVELENGTHS, *columns])
    return "\n".join(",".join(f"{value:.6g}" for value in row) for row in rows)


BELLS = [np.exp(-(((np.array(WAVELENGTHS) - centre) / 35) ** 2)) for centre in (460, 540, 620)]


def test_only_pairs_that_can_take_a_cube_are_suggested(service, pair):
    def suggested(cube):
        items = service.http.get(f"/v1/cubes/{service.upload(cube)}/dictionaries").json()["items"]
        return [item["dictionary"] for item in items]

    camera = service.http.get("/v1/dictionaries/camera").json()["id"]
    assert camera in suggested(seen())
    assert camera not in suggested(seen()[..., :7])


@pytest.mark.parametrize(("columns", "band_pass"), [(BELLS, True), (scene()[::16, 0], False)])
def test_a_response_table_is_told_from_a_table_of_spectra(service, columns, band_pass):
    described = service.http.post("/v1/sensors/describe", json={"csv": as_table(columns)}).json()
    assert described["band_pass"] is band_pass
    assert len(described["wavelengths"]) == 3


def test_real_responses_are_told_from_real_field_spectra(service, real_data):
    files = [*real_data.glob("responses/*.csv"), *real_data.glob("spectra/*.txt")]
    for path in files:
        described = service.http.post("/v1/sensors/describe", json={"csv": path.read_text()}).json()
        assert described["band_pass"] is (path.parent.name == "responses"), path.name
    assert len(files) > 5


@pytest.mark.parametrize("sensor", [{"csv": as_table(BELLS)}, {"bands": [20, 4, 9]}])
def test_a_pair_stands_for_its_sensor_in_a_simulation(service, sensor):
    def simulated(**body):
        return service.download(service.http.post(f"/v1/cubes/{cube}/simulate", json=body).json()["id"])

    cube = service.upload(scene(), wavelengths=WAVELENGTHS)
    job = service.finish(service.submit("trainings", cubes=[cube], sensor=sensor, params=QUICK))
    by_pair = simulated(dictionary=job["result"]["dictionary"])
    np.testing.assert_allclose(by_pair, simulated(sensor=sensor), rtol=1e-4)
    refused(service.http.post(f"/v1/cubes/{cube}/simulate", json={}), 422, "sensor or a dictionary")


def test_a_window_is_drawn_in_the_whole_cubes_greys(service):
    def picture(**query):
        png = service.http.get(f"/v1/cubes/{cube}/preview.png", params={"band": 2, **query}).content
        return np.asarray(Image.open(io.BytesIO(png)))

    cube = service.upload(scene())
    limits = service.http.get(f"/v1/cubes/{cube}/preview-limits?band=2").json()["limits"]
    np.testing.assert_allclose(limits, np.percentile(scene()[..., 2], [1, 99]), rtol=1e-5)
    np.testing.assert_array_equal(picture(window="5,6,12,9", limits=limits), picture()[5:17, 6:15])
