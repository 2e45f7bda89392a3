"""`spectralift reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

from spectralift.cli.backends import Input, Outputs, backend_for
from spectralift.cli.calibration import CALIBRATION, calibration_from
from spectralift.cli.console import complain, print_facts, print_json, progress_bar
from spectralift.cli.evaluate import common_peak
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
from spectralift.coding.options import Options
from spectralift.cubes.formats import format_of
from spectralift.cubes.formats.registry import FORMATS, FormatName
from spectralift.cubes.options import ExportOptions
from spectralift.cubes.paths import cube_files, is_batch, partners, prepare_targets
from spectralift.errors import SpectraliftError
from spectralift.methods import CODERS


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
            return place / (file.stem + (suffix or FORMATS[format or "tif"].suffix))
        if place and not (format or suffix):
            format_of(place)
        return place

    outputs = [
        Outputs(
            target(output, file), target(expected_error, file), target(codes, file, ".npz"), format, writing
        )
        for file in files
    ]
    targets = [path for each in outputs for path in each.paths]
    prepare_targets(targets, overwrite, filter(None, [*files, *references, mask, Path(dictionary)]))
    outcomes: list[dict[str, object]] = []
    with progress_bar(dictionary) as on_progress:
        run = backend_for(url).reconstructor(dictionary, on_progress)
    for file, truth, written in zip(files, references, outputs, strict=True):
        try:
            with progress_bar(file.name) as on_progress:
                report = run(
                    Input(file, reading, mask),
                    truth and Input(truth, reference_reading),
                    written,
                    method=method,
                    on_progress=on_progress,
                    **options,
                    **params,
                )
        except SpectraliftError as error:
            # One bad file does not keep a folder's others from their turn.
            if not several or error.code == "unreachable":
                raise
            complain(error, file)
            outcomes.append({"input": file, "error": {"code": error.code, "detail": error.detail}})
            continue
        outcomes.append({"input": file, "output": written.result} | dict(report))
        if not as_json:
            made = {
                "Result": written.result,
                "Expected error": written.expected_error,
                "Codes": written.codes,
            }
            print_facts(made | report_facts(report))
            print(end="\n" * (file != files[-1]))
    if as_json:
        print_json(outcomes if several else outcomes[0])
    if any("error" in outcome for outcome in outcomes):
        raise typer.Exit(1)
