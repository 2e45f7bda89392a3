"""start.py with the real pip, on a stand-in project whose one dependency comes from a local folder."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

BACKEND = """import os, shutil
def build_editable(folder, *_, **__):
    return os.path.basename(shutil.copy("wheels/spectralift-1-py3-none-any.whl", folder))
"""


def write_wheel(folder, name, version, files, needs=""):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
        for path, text in files.items():
            wheel.writestr(path, text)


@pytest.mark.parametrize(("pinned", "installed"), [(1, 1), (7, 2)])
def test_it_installs_the_tested_versions_where_they_fit_and_runs_the_demo(tmp_path, pinned, installed):
    (wheels := tmp_path / "wheels").mkdir()
    demo = {"spectralift.py": "import solver, sys; print(solver.VERSION, *sys.argv[1:])"}
    write_wheel(wheels, "spectralift", 1, demo, "Requires-Dist: solver\n")
    write_wheel(wheels, "pip", 1, {})
    for version in (1, 2):
        write_wheel(wheels, "solver", version, {"solver.py": f"VERSION = {version}"})
    (tmp_path / "backend.py").write_text(BACKEND)
    (tmp_path / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    )
    (tmp_path / "constraints.txt").write_text(f"solver=={pinned}\n")
    # An environment without pip, as Debian's Python makes it, is also the quickest to make.
    venv.create(tmp_path / ".venv", symlinks=True)
    start = shutil.copy(Path(__file__).parents[2] / "start.py", tmp_path)
    local = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PYTHONPATH": ""}
    run = subprocess.run(
        [sys.executable, start, "--port", "0"],
        env=os.environ | local,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.stdout.endswith(f"{installed} demo --port 0\n"), run.stderr
    assert ("do not fit" in run.stdout) == (pinned != installed)
    assert "ERROR" not in run.stderr
