import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import spectralift
from spectralift import Client, Pair, read
from spectralift.methods import CODERS, LEARNERS
from tests import servers

QUICK = "--atoms 16 --patches 50 --network-steps 0"


@pytest.fixture(params=["local", "service"])
def pair(request, demo):
    """The options that name the example pair, with no server and with one."""
    return "-d my-camera.npz" if request.param == "local" else f"-d my-camera --url {demo.url}"


def expected(method="auto", **params):
    return spectralift.reconstruct(read("scene.tif"), Pair.load("my-camera.npz"), method, **params)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "spectralift", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "reconstruct" in done.stdout
    assert "typer" in imported
    assert not imported & {"numba", "rasterio", "h5py", "scipy", "colour", "httpx", "redis"}


@pytest.mark.parametrize(("command", "models"), [("reconstruct", CODERS.models), ("train", LEARNERS.models)])
def test_every_parameter_has_an_option(run, command, models):
    text = run(f"{command} --help").out
    assert all(
        f"--{name.replace('_', '-')} " in text for model in models.values() for name in model.model_fields
    )


def test_reconstruct_writes_the_library_s_result_with_its_options(run, pair):
    options = "--method block --block-size 5 --sparsity 3 --noise 0.01,0,0,0,0,0,0,0.01"
    cut = "--window 10,20,30,40 --output-bands 2,0 --expected-error error.tif"
    outcome = json.loads(run(f"reconstruct scene.tif {pair} -o out.tif {options} {cut} --json").out)
    whole = expected("block", block_size=5, sparsity=3, noise=(0.01, 0, 0, 0, 0, 0, 0, 0.01))
    np.testing.assert_allclose(read("out.tif"), whole[10:40, 20:60, [2, 0]], atol=1e-5)
    assert read("out.tif").info.wavelengths == (420, 400)
    assert read("error.tif").shape == (30, 40, 1)
    assert (outcome["output"], outcome["method"]) == ("out.tif", "block")


def test_reading_options_reach_the_input_and_the_reference(run, pair):
    np.save("first.npy", np.asarray(read("scene.tif")).transpose(2, 0, 1) * 100)
    np.save("true.npy", np.asarray(read("truth.tif")) * 4)
    options = "--layout chw --scale 0.01 --reference true.npy --reference-scale 0.25"
    outcome = json.loads(run(f"reconstruct first.npy {pair} -o out.npy {options} --json").out)
    assert outcome["metrics"]["psnr"] == pytest.approx(
        spectralift.evaluate(expected(), read("truth.tif")).psnr, abs=0.01
    )


def test_a_folder_goes_on_past_a_bad_file(run, pair):
    Path("in").mkdir()
    Path("in/a.tif").write_text("no cube")
    Path("in/notes.txt").write_text("no cube either")
    spectralift.write(read("scene.tif"), "in/b.img")
    shutil.copy("scene.tif", "in/c.v2.TIF")
    shutil.copy("my-camera.npz", "in")
    printed = run(f"reconstruct in {pair} -o out --format npy --json", status=1)
    assert ["error" in outcome for outcome in json.loads(printed.out)] == [True, False, False]
    assert printed.err.startswith("error: in/a.tif: ")
    assert sorted(path.name for path in Path("out").iterdir()) == ["b.npy", "c.v2.npy"]
    np.testing.assert_allclose(np.load("out/b.npy"), expected(), atol=1e-5)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("reconstruct scene.tif -d my-camera.npz -o truth.tif", "truth.tif exists"),
        ("reconstruct scene.tif -d my-camera.npz -o old.img", "old.hdr exists"),
        ("reconstruct scene.tif -d my-camera.npz -o scene.tif --overwrite", "is an input"),
        ("reconstruct scene.tif -d my-camera.npz -o my-camera.npz --format npy --overwrite", "is an input"),
        ("reconstruct train -d my-camera.npz -o train --overwrite", "is an input"),
        ("reconstruct scene.tif -d my-camera.npz -o a.tif --expected-error a.tif", "Two outputs"),
        ("train train --sensor camera.csv -o my-camera.npz", "my-camera.npz exists"),
        ("simulate truth.tif --sensor srgb -o scene.tif", "scene.tif exists"),
    ],
)
def test_nothing_is_overwritten_unasked(run, here, line, words):
    Path("old.hdr").write_text("ENVI")
    before = {path: path.read_bytes() for path in here.rglob("*.*")}
    assert words in run(line, status=1).err
    assert {path: path.read_bytes() for path in here.rglob("*.*")} == before


def test_overwrite_replaces_a_file(run, pair):
    run(f"reconstruct scene.tif {pair} -o truth.tif --overwrite")
    np.testing.assert_allclose(read("truth.tif"), expected(), atol=1e-5)


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("reconstrct", 2, "Did you mean"),
        ("reconstruct scene.tif -o a.tif", 2, "--dictionary"),
        ("reconstruct scene.tif -d my-camera.npz -o a.tif --method fast", 2, "block-tv"),
        ("reconstruct scene.tif -d my-camera.npz -o a.tif --method omp --sparsity many", 2, "sparsity"),
        ("reconstruct scene.tif -d my-camera.npz -o a.tif --smoothness 4", 2, "smoothness"),
        ("reconstruct scene.tif -d my-camera.npz -o a.png", 1, "gives no format"),
        ("reconstruct lost.tif -d my-camera.npz -o a.tif", 1, "lost.tif"),
        ("reconstruct scene.tif -d my-camera -o a.tif", 1, "--url"),
        ("reconstruct scene.tif -d camera.csv -o a.tif", 1, "not a pair"),
        ("reconstruct photo.png -d my-camera.npz -o a.tif", 1, "3 bands"),
        ("train train -o new.npz", 2, "--sensor"),
        ("train train --sensor srgb", 2, "--output"),
        ("train train --sensor lost.csv -o new.npz", 1, "lost.csv"),
        ("evaluate train", 2, "--dictionary"),
        ("evaluate train .", 1, "one cube named a"),
        ("evaluate train truth.tif", 1, "Give a folder"),
        ("jobs --url ftp://127.0.0.1", 2, "address"),
    ],
)
def test_an_error_is_one_line_and_an_exit_code(run, line, status, words):
    printed = run(line, status=status)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert printed.err.startswith("error: ")
    assert words in printed.err


def test_training_gives_the_same_pair_here_and_through_a_service(run, demo):
    line = f"train train --sensor camera.csv --sensor-bands F450,F650 {QUICK}"
    run(f"{line} -o here.npz")
    record = json.loads(run(f"{line} -o there.npz --name two --json --url {demo.url}").out)
    assert (record["name"], record["low"]["band_names"]) == ("two", ["F450", "F650"])
    np.testing.assert_allclose(Pair.load("there.npz").high_atoms, Pair.load("here.npz").high_atoms, atol=1e-4)


def test_real_pairs_are_matched_by_name(run):
    for name in "cab":
        run(f"simulate train/{name}.tif --centres 450,550,650 --fwhm 40 -o few/{name}.mat")
    run(f"train train --low few --low-scale 2 {QUICK} -o real.npz")
    doubled = 2 * read("few/b.mat").values()
    assert (
        spectralift.evaluate(
            spectralift.reconstruct(doubled, Pair.load("real.npz")), read("train/b.tif")
        ).psnr
        > 25
    )


def test_training_takes_more_files_than_the_shell_lets_a_process_open(here):
    Path("many").mkdir()
    for number, tile in enumerate(np.asarray(read("truth.tif")).reshape(300, 8, 8, 31)):
        np.save(f"many/{number}.npy", tile)
    command = servers.spectralift(*f"train many --sensor-bands 0,15,30 {QUICK} -o many.npz".split())
    subprocess.run(["bash", "-c", 'ulimit -Sn 256 && exec "$@"', "-", *command], check=True)
    assert Pair.load("many.npz").record.low.bands == 3


def test_evaluate_agrees_with_itself_and_with_the_definition(run, pair):
    run("reconstruct scene.tif -d my-camera.npz -o out.tif")
    psnr = -10 * np.log10(np.mean((expected() - np.asarray(read("truth.tif"))) ** 2))
    for line in ("out.tif truth.tif", f"scene.tif truth.tif {pair}", f"truth.tif --sensor camera.csv {pair}"):
        assert json.loads(run(f"evaluate {line} --json").out)["mean"]["psnr"] == pytest.approx(psnr, abs=0.01)


def test_evaluate_averages_a_folder_and_adds_the_noise_that_is_asked_for(run):
    line = "evaluate train -d my-camera.npz --sensor camera.csv --method linear --noise 0"
    noisy, noisier = (json.loads(run(f"{line} --snr {snr} --json").out) for snr in (10, 0))
    assert list(noisy["files"]) == ["a.tif", "b.tif", "c.tif"]
    assert noisy["mean"]["psnr"] == pytest.approx(np.mean([each["psnr"] for each in noisy["files"].values()]))
    assert noisy["mean"]["psnr"] - noisier["mean"]["psnr"] == pytest.approx(10, abs=0.3)
    assert run(line).out.splitlines()[-1].startswith("Mean")


def test_info_shows_cubes_and_pairs_here_and_in_a_service(run, demo):
    assert "120 rows, 160 columns, 31 bands" in run("info truth.tif").out
    assert "31 bands, 400–700 nm" in run("info my-camera.npz").out
    assert "my-camera@" in run("info my-camera --url", demo.url).out
    assert json.loads(run("info --json --url", demo.url, demo.job["result"]["cube"]).out)["shape"][2] == 31
    assert "sentinel-2a" in run("sensors").out


def test_names_cannot_steer_the_terminal(run):
    shutil.copy("starter.npz", "red\x1b[31m\n.npz")
    listing = run("dictionaries").out
    assert "\x1b" not in listing
    assert len(listing.splitlines()) == 4


def test_pairs_and_jobs_of_a_service_can_be_managed(run, idle, monkeypatch):
    monkeypatch.setenv("SPECTRALIFT_API_KEY", idle.key)
    run(f"dictionaries --url {idle.url} import my-camera.npz --name mine")
    monkeypatch.setenv("SPECTRALIFT_URL", idle.url)
    assert "mine@1" in run("dictionaries").out
    run("dictionaries export mine -o copy.npz")
    np.testing.assert_array_equal(Pair.load("copy.npz").low_atoms, Pair.load("my-camera.npz").low_atoms)
    job = Client(idle.url).submit("scene.tif", "mine").id
    assert run("jobs").out.splitlines()[1].split()[:3] == [job, "reconstruction", "queued"]
    run("dictionaries delete mine", status=1)
    assert json.loads(run(f"jobs cancel {job} --json").out)["state"] == "cancelled"
    assert "was cancelled" in run(f"jobs wait {job}", status=1).err
    assert "mine@1" in run("dictionaries delete mine").out


def test_a_terminal_gets_a_progress_bar_and_the_output_stays_json(here, demo):
    screen, terminal = pty.openpty()
    command = servers.spectralift("jobs", "wait", demo.job["id"], "--json", "--url", demo.url)
    printed = subprocess.check_output(command, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", 0) as file:
        while chunk := file.read(4096):
            shown += chunk
    assert "━" in shown.decode()
    assert json.loads(printed)["state"] == "succeeded"
