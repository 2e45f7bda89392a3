import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from spectralift import Client
from spectralift.cli import main
from tests.servers import Server, environment, serve, spectralift


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """What `spectralift demo --json` printed. Its service stays up for the other tests."""
    folder = tmp_path_factory.mktemp("demo") / "data"
    command = spectralift("demo", "--data-dir", folder, "--port", 0)
    try:
        done = subprocess.run(
            [*command, "--json"], env=environment(), capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stderr
        yield SimpleNamespace(**json.loads(done.stdout), command=command)
    finally:
        subprocess.run([*command, "--stop"], env=environment(), check=True)


@pytest.fixture(scope="session")
def examples(tmp_path_factory, demo):
    """What `spectralift examples` writes, with its pairs in the demo's service too."""
    folder, cache = tmp_path_factory.mktemp("examples"), tmp_path_factory.mktemp("cache")
    with Client(demo.url) as client:
        env = environment() | {"XDG_CACHE_HOME": str(cache)}
        subprocess.run(spectralift("examples", folder), env=env, check=True)
        client.import_dictionary(folder / "my-camera.npz", "my-camera")
    return SimpleNamespace(folder=folder, env=env)


@pytest.fixture
def here(tmp_path, examples, monkeypatch):
    """A fresh current folder with the example files in it."""
    shutil.copytree(examples.folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for name in ("SPECTRALIFT_URL", "SPECTRALIFT_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def client(demo, here):
    with Client(demo.url) as client:
        yield client


@pytest.fixture(scope="session")
def new_owner(tmp_path_factory):
    """Gives an unused owner of a service with no worker, so that jobs wait for as long as a test needs."""
    keys = [f"key-of-{number}" for number in range(16)]
    owners = ",".join(f"{key.replace('key-of', 'owner')}:{key}" for key in keys)
    with serve(tmp_path_factory.mktemp("idle") / "data", API_KEYS=owners, WORKERS=0) as server:
        yield lambda: Server(server.url, keys.pop(), server.process, server.folder, server.log)


@pytest.fixture(scope="module")
def idle(new_owner):
    """Each module has an owner to itself, so the modules may run in any order."""
    return new_owner()


@pytest.fixture(scope="session")
def program():
    """Find one of some programs on PATH. Without it a test is skipped, but in CI it fails."""

    def find(*names):
        if path := next(filter(None, map(shutil.which, names)), None):
            return path
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {names[0]} on PATH")

    return find


@pytest.fixture
def run(here, capsys):
    """Run a command in this process, and check its exit code."""

    def run(line, *more, status=0):
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), *map(str, more)])
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return run
