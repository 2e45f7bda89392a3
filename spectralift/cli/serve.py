"""The commands that run the service. They import what they need when called, to keep `--help` quick."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

Host = Annotated[
    str | None, typer.Option(help="The address to listen on; 127.0.0.1 by default. Others need a key.")
]
Port = Annotated[int | None, typer.Option(help="The port to listen on; 8000 by default.")]
DataDir = Annotated[
    Path | None, typer.Option(help="The folder for cubes, pairs and jobs; your user data folder by default.")
]
Workers = Annotated[int | None, typer.Option(help="How many workers to start; 1 by default.")]


def serve(host: Host = None, port: Port = None, data_dir: DataDir = None, workers: Workers = None) -> None:
    """Run the API, workers and a queue server on this machine."""
    from spectralift.serving.logs import start_logging
    from spectralift.serving.supervisor import Supervisor
    from spectralift.settings import Settings

    settings = Settings.load(host=host, port=port, data_dir=data_dir, workers=workers)
    start_logging(settings.log_level)
    with suppress(KeyboardInterrupt), Supervisor(settings) as service:
        service.wait_until_ready()
        typer.echo(f"Spectralift is ready at {service.url}, with its data in {settings.data_dir}")
        service.supervise()


def api(host: Host = None, port: Port = None, data_dir: DataDir = None) -> None:
    """Run the API alone, against SPECTRALIFT_REDIS_URL and SPECTRALIFT_STORAGE_URL."""
    _become("spectralift_service", host=host, port=port, data_dir=data_dir)


def worker(data_dir: DataDir = None) -> None:
    """Run one worker, against SPECTRALIFT_REDIS_URL and SPECTRALIFT_STORAGE_URL."""
    _become("spectralift_worker", data_dir=data_dir)


def key(
    data_dir: DataDir = None,
    replace: Annotated[bool, typer.Option("--replace", help="Make a new key for the same owner.")] = False,
) -> None:
    """Print the key that the service uses off loopback when SPECTRALIFT_API_KEYS is not set."""
    from spectralift.serving.keys import generated_key
    from spectralift.settings import Settings

    typer.echo(generated_key(Settings.load(data_dir=data_dir).data_dir, replace))
    if replace:
        typer.echo("Restart the service to use it.", err=True)


def _become(package: str, **given: Any) -> None:
    from spectralift.serving.supervisor import part_command, part_environment, prepare
    from spectralift.settings import Settings

    settings = Settings.load(**given)
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    prepare(settings)
    command = part_command(package)
    os.execve(command[0], command, part_environment(settings))
