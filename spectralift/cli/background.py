"""A `spectralift serve` that outlives the command that started it."""

import os
import socket
import subprocess
import time
from contextlib import suppress

import httpx
import psutil

from spectralift.errors import SpectraliftError
from spectralift.models import Model
from spectralift.serving.supervisor import part_command
from spectralift.settings import Settings

_STOP_SECONDS = 30


class _Note(Model):
    pid: int
    port: int
    command: list[str]
    """Tells our process from a later one that got its id."""


class Background:
    """The service of one data folder. A note in that folder lets a later command find it."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.log = settings, settings.data_dir / "demo.log"
        self._note = settings.data_dir / "demo.json"

    def start(self) -> str:
        """The service's address, once it can run jobs. One that is running already is reused."""
        running = self._find()
        process, port = running or self._launch()
        url = f"http://127.0.0.1:{port}"
        try:
            self._wait_until_ready(process, url)
        except BaseException:
            if not running:
                self.stop()
            raise
        return url

    def stop(self) -> bool:
        """Whether there was a service to stop."""
        if running := self._find():
            with suppress(psutil.NoSuchProcess):
                running[0].terminate()
                deadline = time.monotonic() + _STOP_SECONDS
                while _is_alive(running[0]) and time.monotonic() < deadline:
                    time.sleep(0.05)
                running[0].kill()
        self._note.unlink(missing_ok=True)
        return bool(running)

    def _wait_until_ready(self, process: psutil.Process, url: str) -> None:
        with httpx.Client(base_url=url, trust_env=False) as http:
            while _is_alive(process):
                with suppress(httpx.TransportError):
                    if http.get("/readyz").is_success:
                        return
                time.sleep(0.2)
        last = "".join(self.log.read_text(errors="replace").splitlines()[-1:]).removeprefix("error: ")
        raise SpectraliftError(f"The service did not start. {last} (Its log is {self.log}.)")

    def _find(self) -> tuple[psutil.Process, int] | None:
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            note = _Note.model_validate_json(self._note.read_bytes())
            if (process := psutil.Process(note.pid)).cmdline()[1:] == note.command[1:]:
                return process, note.port
        return None

    def _launch(self) -> tuple[psutil.Process, int]:
        folder, port = self.settings.data_dir, self._free_port()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        command = [*part_command("spectralift"), "serve", "--port", str(port), "--data-dir", str(folder)]
        with self.log.open("wb") as log:
            process = psutil.Popen(
                command,
                env=os.environ | self.settings.environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._note.write_text(_Note(pid=process.pid, port=port, command=command).model_dump_json())
        return process, port

    def _free_port(self) -> int:
        """The port that was asked for; or else the usual one, or any other if that is taken."""
        try:
            probe = socket.create_server(("127.0.0.1", self.settings.port))
        except OSError:
            if "port" in self.settings.model_fields_set:
                raise SpectraliftError(
                    f"Port {self.settings.port} is not free. Give another --port."
                ) from None
            probe = socket.create_server(("127.0.0.1", 0))
        with probe:
            return probe.getsockname()[1]


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
