"""The private Valkey server that `serve` runs when it is given no Redis."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from spectralift.errors import SpectraliftError
from spectralift.store.stores import OLDEST_REDIS, is_too_old, queue_socket

log = logging.getLogger(__name__)


def server_command(data_dir: Path) -> list[str]:
    """Prepare the server's folders, and give the command that runs it on a unix socket."""
    folder, socket = data_dir / "queue", queue_socket(data_dir)
    folder.mkdir(mode=0o700, exist_ok=True)
    options = {
        "port": 0,
        "unixsocket": socket,
        "unixsocketperm": 700,
        "dir": folder,
        "save": "",
        "appendonly": "yes",
        # With `everysec`, a kill can lose a job that has been accepted.
        "appendfsync": "always",
        # Plain commands, so that Redis and Valkey of any version can read the log.
        "aof-use-rdb-preamble": "no",
        "loglevel": "warning",
        "logfile": "server.log",
    }
    return [
        _program(folder),
        *(part for name, value in options.items() for part in (f"--{name}", str(value))),
    ]


def _program(folder: Path) -> str:
    # Redis 6 would not see the log that a later server has written, and would start with no jobs.
    least = (7, 0) if (folder / "appendonlydir").exists() else OLDEST_REDIS
    for name in ("valkey-server", "redis-server"):
        for found in filter(None, (shutil.which(name, path=folder) for folder in os.get_exec_path())):
            said = subprocess.run([found, "--version"], capture_output=True, text=True, check=False).stdout
            if (version := re.search(r"v=(\d+\.\d+)", said)) and not is_too_old(version[1], least):
                return found
            log.warning("passing over %s, which is not Redis %d.%d or later: %s", found, *least, said.strip())
    cache = user_cache_path("spectralift", ensure_exists=True)
    prefix, done = cache / "valkey", cache / "valkey.fetched"
    program = prefix / "bin" / "valkey-server"
    with FileLock(cache / "valkey.lock"):
        if not (done.exists() and program.exists()):
            log.info("fetching valkey-server from conda-forge into %s", prefix)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_fetch(prefix, cache / "packages"))
            except Exception as error:  # rattler's errors have no common base
                raise SpectraliftError(
                    f"valkey-server could not be fetched from conda-forge ({error}). "
                    "Install valkey-server or redis-server 6.2 or later, or set SPECTRALIFT_REDIS_URL."
                ) from error
            done.touch()
    return str(program)


async def _fetch(prefix: Path, cache: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    records = await solve(
        ["conda-forge"],
        ["valkey-server >=8"],
        gateway=Gateway(cache_dir=cache),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=cache, show_progress=False)
