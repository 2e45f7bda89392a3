"""`spectralift jobs`: a service's trainings and reconstructions."""

from itertools import islice
from typing import Annotated

import typer

from spectralift.cli.backends import connect
from spectralift.cli.console import print_facts, print_json, print_rows, progress_bar
from spectralift.cli.options import AsJson, ServiceUrl, pass_down
from spectralift.cli.words import figure, report_facts
from spectralift.store.records import JobRecord, ReconstructionResult

app = typer.Typer()
Id = Annotated[str, typer.Argument(help="The job's id.")]


@app.callback(invoke_without_command=True)
def jobs(
    context: typer.Context,
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest to list.")] = 50,
    search: Annotated[str, typer.Option(help="Words in the names of a job's cubes and pair.")] = "",
    kind: Annotated[str | None, typer.Option(help="training or reconstruction.")] = None,
    state: Annotated[str | None, typer.Option(help="One or more states, such as queued,running.")] = None,
    url: ServiceUrl = None,
    as_json: AsJson = False,
) -> None:
    """List a service's jobs; show, wait for or cancel one."""
    if context.invoked_subcommand:
        return pass_down(context, url=url, as_json=as_json)
    newest = list(islice(connect(url).jobs(search, kind=kind, state=state), limit))
    if as_json:
        print_json(newest)
    elif newest:
        print_rows([_summary(newest[0]), *(_summary(job).values() for job in newest)])
    else:
        print("No job matches." if search or kind or state else "The service has no jobs.")


@app.command()
def show(job: Id, url: ServiceUrl = None, as_json: AsJson = False) -> None:
    """Show a job as it is now."""
    _print(connect(url).job(job), as_json)


@app.command()
def wait(job: Id, url: ServiceUrl = None, as_json: AsJson = False) -> None:
    """Wait for a job to end. The exit code is 1 unless it succeeds."""
    with progress_bar() as on_progress:
        ended = connect(url).wait(job, on_progress)
    _print(ended, as_json)


@app.command()
def cancel(job: Id, url: ServiceUrl = None, as_json: AsJson = False) -> None:
    """Stop a job that is waiting or running."""
    _print(connect(url).cancel(job), as_json)


def _summary(job: JobRecord) -> dict[str, object]:
    step = f" ({job.progress.stage}, {job.progress.done} of {job.progress.total})"
    return {
        "Id": job.id,
        "Kind": job.kind,
        "State": job.state + step * (job.state == "running"),
        "Submitted": f"{job.timings.submitted.astimezone():%Y-%m-%d %H:%M:%S}",
        "Seconds": figure(job.timings.running_seconds),
        "Name": job.title,
    }


def _print(job: JobRecord, as_json: bool) -> None:
    if as_json:
        return print_json(job)
    facts = _summary(job) | {"Error": job.error and job.error.detail}
    if isinstance(job.result, ReconstructionResult):
        facts |= {"Cube": job.result.cube} | report_facts(job.result)
    elif job.result:
        facts |= {"Pair": job.result.dictionary}
    print_facts(facts)
