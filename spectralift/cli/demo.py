"""`spectralift demo` and `examples`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spectralift.cli.backends import connect
from spectralift.cli.console import print_facts, print_json, progress_bar
from spectralift.cli.options import AsJson, Overwrite
from spectralift.cli.serve import DataDir
from spectralift.cli.words import figure
from spectralift.files.paths import prepare_targets
from spectralift.store.records import JobRecord, ReconstructionResult

if TYPE_CHECKING:
    from spectralift.client import Client


def demo(
    port: Annotated[
        int | None, typer.Option(help="By default 8000, or any free port if that is taken.")
    ] = None,
    data_dir: DataDir = None,
    url: Annotated[str | None, typer.Option(help="Use the service at this address, and start none.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The result's file. By default it goes in the data folder."),
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Stop the service that the demo started.")] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Start the service in the background, and reconstruct a synthetic photo through it."""
    from spectralift.cli.background import Background
    from spectralift.client import Client
    from spectralift.serving.keys import owners_by_key
    from spectralift.settings import Settings

    settings = Settings.load(host="127.0.0.1", port=port, data_dir=data_dir, workers=1)
    service = Background(settings)
    if stop:
        stopped = service.stop()
        print(
            f"Stopped. The data stays in {settings.data_dir}"
            if stopped
            else "The demo's service is not running."
        )
        return
    if output:
        prepare_targets([output], overwrite)
    stop_command = None
    if url:
        client = connect(url)
    else:
        _say("Starting the queue server, a worker and the API. The first start also compiles the kernels.")
        with progress_bar("starting"):
            url = service.start()
        client = Client(url, next(iter(owners_by_key(settings)), None))
        stop_command = _stop_command(data_dir and settings.data_dir)
    try:
        job = _reconstruct_example(client)
    except BaseException:
        if stop_command:
            _say(f"The service still runs at {url}. To stop it: {stop_command}")
        raise
    assert isinstance(job.result, ReconstructionResult)
    assert job.result.metrics
    file = client.download(job.result.cube, output or settings.data_dir / "demo-result.tif", overwrite=True)
    page = f"{url.rstrip('/')}/#reconstruct/job/{job.id}"
    if as_json:
        print_json({"url": url, "page": page, "file": file, "stop": stop_command, "job": job})
        return
    print(
        "\nA synthetic photo (3 bands) became 31 bands from 400 to 700 nm. Against its true spectra: "
        f"PSNR {figure(job.result.metrics.psnr)} dB, SAM {figure(job.result.metrics.sam)}°.\n"
    )
    print_facts(
        {
            "Service": url,
            "Result": file,
            "See it": page,
            "API docs": f"{url.rstrip('/')}/docs",
            "Stop it": stop_command,
        }
    )


def _reconstruct_example(client: "Client") -> JobRecord:
    starter = client.starter()
    return client.finish(
        client.submit(starter.photo, starter.dictionary, reference=starter.truth, expected_error=True)
    )


def _stop_command(data_dir: Path | None) -> str:
    """One that works even where the environment has not been activated."""
    program = Path(sys.executable).with_name("spectralift")
    start = [str(program)] if program.exists() else [sys.executable, "-m", "spectralift"]
    return shlex.join([*start, "demo", "--stop", *(["--data-dir", str(data_dir)] if data_dir else [])])


def _say(words: str) -> None:
    print(words, file=sys.stderr)


def examples(
    folder: Annotated[Path, typer.Argument(help="Where to put them.")], overwrite: Overwrite = False
) -> None:
    """Write the small synthetic files that the manual's examples use."""
    from spectralift.examples.files import FILES, write_examples

    with progress_bar() as on_progress:
        write_examples(folder, overwrite, on_progress)
    print_facts({str(folder / name): purpose for name, purpose in FILES.items()})
