"""`spectralift reconstruct` on a folder of frames."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from spectralift import Client, Pair, reconstruct
from tests.servers import environment, spectralift, until

LINE = "reconstruct in -d pair.npz -o out --format npy --method linear"


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A pair, and six frames in the folder `in`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("SPECTRALIFT_URL", raising=False)
    random = np.random.default_rng(0)
    Pair.from_atoms(random.random((200, 9)), random.random((4, 9))).save("pair.npz")
    Path("in").mkdir()
    for number in range(6):
        np.save(f"in/{number}.npy", random.random((20, 30, 4), np.float32))


def times():
    return {path.name: path.stat().st_mtime_ns for path in Path("out").iterdir()}


def test_a_line_a_file_then_the_failures_and_a_second_run_does_only_those(run):
    good = Path("in/1.npy").read_bytes()
    Path("in/1.npy").write_bytes(good[:200])
    printed = run(LINE, status=1)
    lines = printed.out.splitlines()
    assert [line.split()[:2] for line in lines[:-1]] == [[f"[{n + 1}/6]", f"in/{n}.npy"] for n in range(6)]
    assert lines[-1] == "5 made, 0 done before, 1 failed."
    assert printed.err.startswith("error: in/1.npy: ")

    before = times()
    Path("in/1.npy").write_bytes(good)
    outcomes = json.loads(run(LINE, "--json").out)
    assert [outcome.get("skipped", False) for outcome in outcomes] == [True, False, True, True, True, True]
    assert {outcome["method"] for outcome in outcomes} == {"linear"}
    assert times().items() > before.items()


@pytest.mark.parametrize("change", ["settings", "input", "mask", "pair", "result"])
def test_a_result_that_this_command_would_not_make_is_neither_skipped_nor_replaced(run, change):
    run(LINE)
    if file := {
        "input": "in/2.npy",
        "mask": "in/2.npy.aux.xml",
        "pair": "pair.npz",
        "result": "out/2.npy",
    }.get(change):
        Path(file).touch()
    line, before = LINE + " --noise 0.1" * (change == "settings"), times()
    assert "--resume" in run(line, status=1).err
    assert "0 made, 6 done before" in run(line, "--resume").out
    assert times() == before
    assert "6 made" in run(line, "--overwrite").out


def test_inputs_that_swap_names_are_not_done(run):
    """Their sizes and times are the same, as after unpacking an archive."""
    for file in Path("in").iterdir():
        os.utime(file, (0, 0))
    run(LINE)
    for old, new in ("09", "10", "91"):
        Path(f"in/{old}.npy").rename(f"in/{new}.npy")
    assert "out/0.npy exists" in run(LINE, status=1).err


def test_a_killed_run_does_not_take_another_commands_result_for_its_own(run):
    np.save("in/0.npy", np.random.default_rng(0).random((500, 600, 4), np.float32))
    with subprocess.Popen(spectralift(*LINE.split()), env=environment()) as process:
        while process.poll() is None and not any(Path("out").glob(".*/*")):
            pass
        process.kill()
    run("reconstruct in/1.npy -d pair.npz -o out/0.npy --method linear --overwrite")
    assert "out/0.npy exists" in run(LINE, status=1).err


@pytest.mark.parametrize("format", ["envi", "tif"])
def test_results_and_their_errors_are_known_again_in_any_format(run, format):
    line = f"{LINE} --format {format} --expected-error errors"
    run(line)
    for file in Path("errors").glob("2.*"):
        file.unlink()
    assert "1 made, 5 done before" in run(line).out


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_goes_on_where_it_was(run, how):
    np.save("in/3.npy", np.random.default_rng(0).random((500, 600, 4), np.float32))
    with subprocess.Popen(spectralift(*LINE.split()), env=environment(), stdout=subprocess.PIPE) as process:
        for _ in range(3):
            process.stdout.readline()
        while process.poll() is None and not any(Path("out").glob(".*/*")):
            pass
        process.send_signal(how)
    if how == signal.SIGTERM:
        assert process.returncode == 143
        assert sorted(times()) == ["0.npy", "1.npy", "2.npy"]
    assert "3 made, 3 done before" in run(LINE).out
    expected = reconstruct(np.load("in/5.npy"), Pair.load("pair.npz"), "linear")
    np.testing.assert_allclose(np.load("out/5.npy"), expected, atol=1e-4)


def test_a_service_gets_several_jobs_at_once_and_sigterm_cancels_them(here, idle):
    command = spectralift(*LINE.split(), "--url", idle.url)
    with Client(idle.url, idle.key) as client:
        old = {job.id for job in client.jobs()}

        def states():
            return [job.state for job in client.jobs() if job.id not in old]

        with subprocess.Popen(command, env=environment(API_KEY=idle.key)) as process:
            try:
                until(lambda: states() == ["queued"] * 4)
            finally:
                process.terminate()
        assert states().count("cancelled") >= 3


def test_a_folder_through_a_service_gives_each_frame_its_own_result(run, demo):
    Path("in/1.npy").write_text("no cube")
    assert "5 made, 0 done before, 1 failed" in run(LINE, "--url", demo.url, status=1).out
    for number in (0, 2, 5):
        expected = reconstruct(np.load(f"in/{number}.npy"), Pair.load("pair.npz"), "linear")
        np.testing.assert_allclose(np.load(f"out/{number}.npy"), expected, atol=1e-3)
