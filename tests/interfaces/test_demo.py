import json
import shlex
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest

import spectralift as library
from spectralift.cli.background import Background
from spectralift.errors import SpectraliftError
from spectralift.examples.reflectances import chart_reflectances
from spectralift.examples.scene import example_scene
from spectralift.prior.libraries import colour_library
from spectralift.sensors.sensor import Sensor
from spectralift.sensors.simulation import simulate
from spectralift.settings import Settings
from tests.servers import Api, environment, is_alive, spectralift


def test_the_demo_leaves_a_ready_service_and_a_result_close_to_the_truth(demo):
    result, truth = library.read(demo.file), example_scene()
    assert Api(demo.url).status() == 200
    assert result.info.wavelengths == tuple(range(400, 701, 10))
    scores = library.evaluate(result, truth)
    assert scores.psnr == pytest.approx(demo.job["result"]["metrics"]["psnr"], abs=1e-3)
    grey = np.asarray(truth).mean(axis=2, keepdims=True).repeat(31, axis=2)
    assert scores.psnr > library.evaluate(grey, truth).psnr + 6


def test_a_second_demo_reuses_the_service_the_pair_and_the_cubes(demo):
    again = json.loads(subprocess.check_output([*demo.command, "--json"], env=environment()))
    assert again["url"] == demo.url
    assert again["job"]["request"] == demo.job["request"]
    assert shlex.split(again["stop"])[-4:-1] == ["demo", "--stop", "--data-dir"]


def test_a_taken_port_is_avoided_and_stopping_ends_every_process(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SpectraliftError, match="is not free"):
            Background(Settings.load(port=port, data_dir=tmp_path)).start()
        as_default = Settings.model_construct(
            {"data_dir"}, **dict(Settings.load(port=port, data_dir=tmp_path))
        )
        url = Background(as_default).start()
    leader = psutil.Process(json.loads((tmp_path / "demo.json").read_text())["pid"])
    family = [leader, *leader.children(recursive=True)]
    stop = spectralift("demo", "--stop", "--data-dir", tmp_path)
    assert "Stopped" in subprocess.check_output(stop, text=True)
    assert not url.endswith(f":{port}")
    assert len(family) >= 4
    assert not any(map(is_alive, family))


def test_a_stale_note_never_stops_another_process(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        note = {"pid": bystander.pid, "port": 1, "command": spectralift("serve")}
        (tmp_path / "demo.json").write_text(json.dumps(note))
        assert not Background(Settings.load(data_dir=tmp_path)).stop()
        assert bystander.poll() is None
        bystander.communicate(b"\n")


def test_a_service_that_cannot_start_says_why(idle):
    with pytest.raises(SpectraliftError, match="Another `spectralift serve` is using"):
        Background(Settings.load(port=0, data_dir=idle.folder)).start()


def test_the_example_scene_has_no_paint_of_the_training_scenes():
    shown = np.concatenate([chart_reflectances("BabelColor Average"), chart_reflectances("PMC")])
    assert np.abs(shown[:, None] - colour_library()[:, :31]).max(axis=2).min() > 1e-3


def test_the_example_photo_decodes_to_the_light_of_its_scene(here):
    light = simulate(library.read("truth.tif"), Sensor(name="srgb")).values().clip(0, 1)
    np.testing.assert_allclose(library.read("photo.png").values(), light, atol=0.005)
