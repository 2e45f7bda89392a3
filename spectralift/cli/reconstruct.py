"""`spectralift reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

from spectralift.cli.backends import Input, Outputs, Started, backend_for, common_peak
from spectralift.cli.batch import Batch, Frame
from spectralift.cli.calibration import CALIBRATION, calibration_from
from spectralift.cli.console import print_facts, print_json, progress_bar
from spectralift.cli.journal import Journal
from spectralift.cli.options import (
    METHOD_PARAMS,
    READING,
    REFERENCE,
    REQUEST,
    RESULT_WRITING,
    AsJson,
    Method,
    Overwrite,
    Url,
    Values,
    with_options,
)
from spectralift.cli.words import report_facts
from spectralift.cubes.options import ExportOptions
from spectralift.files import format_of
from spectralift.files.paths import cube_files, is_batch, partners, prepare_targets
from spectralift.formats.registry import FORMATS, TEXT, FormatName
from spectralift.methods import CODERS
from spectralift.progress import OnProgress
from spectralift.reconstruction.options import Options


@with_options(
    options=REQUEST,
    light=CALIBRATION,
    params=METHOD_PARAMS,
    reading=READING,
    reference_reading=REFERENCE,
    writing=RESULT_WRITING,
)
def reconstruct(
    source: Annotated[Path, typer.Argument(help="A few-band file or product, or a folder of them.")],
    dictionary: Annotated[
        str,
        typer.Option(
            "--dictionary",
            "-d",
            help="An .npz pair, a built-in sensor, `starter`, or with --url an id, name or name@version.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write, or for a folder, a folder.")
    ],
    method: Method = "auto",
    format: Annotated[
        FormatName | None, typer.Option(help="By default the suffix's, or in a folder, tif.")
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(
            help="The true cube to score against, or a folder of files with the inputs' names. "
            "Each reading option has a twin for it, such as --reference-scale."
        ),
    ] = None,
    expected_error: Annotated[
        Path | None, typer.Option(help="A file or folder for the expected-error map.")
    ] = None,
    codes: Annotated[
        Path | None,
        typer.Option(help="An .npz file or a folder for the sparse codes, if the method has them."),
    ] = None,
    mask: Annotated[
        Path | None,
        typer.Option(help="A QA_PIXEL or SCL layer, or any mask: pixels that are not 0 are left out."),
    ] = None,
    url: Url = None,
    overwrite: Overwrite = False,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="For a folder: skip each cube whose result exists, whatever made it. "
            "Results of this very command are skipped without it.",
        ),
    ] = False,
    as_json: AsJson = False,
    *,
    options: Values,
    light: Values,
    params: Values,
    reading: Values,
    reference_reading: Values,
    writing: Values,
) -> None:
    """Turn few-band cubes into hyperspectral ones."""
    CODERS.parse(method, params)
    Options.parse(options)
    ExportOptions.parse(writing)
    files, several = cube_files(source), is_batch(source)
    references = partners(files, reference) if reference else [None] * len(files)
    options |= calibration_from(light, Input(files[0], reading), several)
    if several and reference and "peak" not in options:
        options["peak"] = common_peak(Input(file, reference_reading) for file in references if file)

    def target(place: Path | None, file: Path, suffix: str = "") -> Path | None:
        if place and (several or place.is_dir() or not (place.suffix or format)):
            usual: FormatName = "csv" if file.suffix.lower() in (*TEXT.suffixes, ".sli") else "tif"
            return place / (file.stem + (suffix or FORMATS[format or usual].suffix))
        if place and not (format or suffix):
            format_of(place)
        return place

    frames = [
        Frame(
            Input(file, reading, mask),
            Input(truth, reference_reading) if truth else None,
            Outputs(
                target(output, file),
                target(expected_error, file),
                target(codes, file, ".npz"),
                format,
                writing,
            ),
        )
        for file, truth in zip(files, references, strict=True)
    ]
    targets = [path for frame in frames for path in frame.outputs.paths]
    inputs = [Path(dictionary), *(path for frame in frames for path in frame.inputs)]
    # In a folder, files that exist may be the work of an earlier run, so the batch judges those.
    prepare_targets(targets, overwrite or several, inputs)
    with progress_bar(dictionary) as on_progress:
        run = backend_for(url).reconstructor(dictionary, on_progress)

    def start(frame: Frame, on_progress: OnProgress) -> Started:
        return run.start(*frame, method=method, on_progress=on_progress, **options, **params)

    if several:
        batch = Batch(frames, (run.pair, method, options, params), start, run.in_flight, Journal(output))
        outcomes = batch.run(overwrite, resume, quiet=as_json)
        if as_json:
            print_json(outcomes)
        raise typer.Exit(1 if any("error" in outcome for outcome in outcomes) else 0)
    with progress_bar(files[0].name) as on_progress:
        report = start(frames[0], on_progress).finish(on_progress)
    made = frames[0].outputs
    if as_json:
        print_json({"input": files[0], "output": made.result} | dict(report))
    else:
        facts = {"Result": made.result, "Expected error": made.expected_error, "Codes": made.codes}
        print_facts(facts | report_facts(report))
