"""The cache of compiled kernels, tried in fresh processes on a copy of the folder with one small kernel."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import spectralift.kernels

CALLER = """
from spectralift.kernels.compile import kernel
from spectralift.kernels.part import factor

@kernel
def times(value):
    return value * factor()
"""
PART = """
from spectralift.kernels.compile import inline

@inline
def factor():
    return {}
"""
RUN = "from spectralift.kernels.caller import times; print(times(10), len(times.stats.cache_hits))"


def checkout(folder, factor):
    kernels = folder / "spectralift" / "kernels"
    kernels.mkdir(parents=True, exist_ok=True)
    for name in ("cache.py", "compile.py"):
        shutil.copy(Path(spectralift.kernels.__file__).with_name(name), kernels)
    (kernels.parent / "__init__.py").touch()
    (kernels / "caller.py").write_text(CALLER)
    (kernels / "part.py").write_text(PART.format(factor))
    return folder


def run(folder, **settings):
    """The kernel's answer, and whether it came from the cache."""
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | {name: str(path) for name, path in settings.items()}
    printed = subprocess.check_output([sys.executable, "-B", "-c", RUN], cwd=folder, env=environment)
    answer, hits = printed.split()
    return int(answer), hits == b"1"


def test_checkouts_share_compiled_code_until_a_file_that_a_kernel_calls_changes(tmp_path):
    home = {"HOME": tmp_path, "XDG_CACHE_HOME": tmp_path / "cache"}
    assert run(checkout(tmp_path / "one", 2), **home) == (20, False)
    assert run(checkout(tmp_path / "two", 2), **home) == (20, True)
    assert run(checkout(tmp_path / "two", 3), **home) == (30, False)
    assert not list((tmp_path / "two").rglob("*.nb?"))


def test_processes_that_start_together_compile_a_kernel_once(tmp_path):
    source = checkout(tmp_path / "source", 2)
    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(lambda _: run(source, NUMBA_CACHE_DIR=tmp_path), range(3))
    assert sorted(answers) == [(20, False), (20, True), (20, True)]


def test_without_a_home_to_write_to_only_a_private_temporary_folder_is_used(tmp_path):
    (tmp_path / "file").touch()  # Not even root can make a folder under a file.
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), tmp_path / "file")
    source = checkout(tmp_path / "source", 2)
    assert run(source, **places, TMPDIR=tmp_path) == (20, False)
    assert run(source, **places, TMPDIR=tmp_path) == (20, True)
    (tmp_path / f"spectralift-{os.getuid()}").chmod(0o777)
    assert run(source, **places, TMPDIR=tmp_path) == (20, False)
