"""`spectralift reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

from spectralift.cli.backends import Input, Outputs, Started, backend_for, common_peak
from spectralift.cli.batch import Batch, Frame
from spectralift.cli.calibration import CALIBRATION, calibration_from
from spectralift.cli.console import print_facts, print_json, progress_bar
from spectralift.cli.derive import DERIVED, DERIVED_SENSOR, derive_from
from spectralift.cli.journal import Journal, stamp
from spectralift.cli.options import (
    BESIDE,
    COARSE,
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
from spectralift.reconstruction.outputs import BY_OPTION


@with_options(
    options=REQUEST,
    beside=BESIDE,
    wanted=DERIVED,
    sensor=DERIVED_SENSOR,
    light=CALIBRATION,
    params=METHOD_PARAMS,
    reading=READING,
    reference_reading=REFERENCE,
    coarse_reading=COARSE,
    writing=RESULT_WRITING,
)
def reconstruct(
    source: Annotated[Path, typer.Argument(help="A few-band file or product, or a folder of them.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The file to write, or for a folder, a folder.")
    ],
    dictionary: Annotated[
        str | None,
        typer.Option(
            "--dictionary",
            "-d",
            help="An .npz pair, a built-in sensor, `starter`, or with --url an id, name or name@version. "
            "It may be left out beside --coarse.",
        ),
    ] = None,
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
    coarse: Annotated[
        Path | None,
        typer.Option(
            help="A hyperspectral cube of the same ground with larger pixels, whose wavelengths the result "
            "gets. Each reading option has a twin for it, such as --coarse-scale."
        ),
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
    beside: Values,
    wanted: Values,
    sensor: Values,
    light: Values,
    params: Values,
    reading: Values,
    reference_reading: Values,
    coarse_reading: Values,
    writing: Values,
) -> None:
    """Turn few-band cubes into hyperspectral ones."""
    CODERS.parse(method, params)
    if not (dictionary or coarse):
        raise typer.BadParameter(
            "give a pair, or a hyperspectral cube with --coarse.", param_hint="--dictionary"
        )
    places = {}
    for option, text in beside.items():
        options[option], places[option] = _asked(option, text, output)
    if wanted or sensor:
        options["derive"] = derive_from(wanted, sensor)
    Options.parse(options | {"reference": reference})
    if coarse:
        options["coarse"] = Input(coarse, coarse_reading)
    ExportOptions.parse(writing)
    files, several = cube_files(source), is_batch(source)
    references = partners(files, reference) if reference else [None] * len(files)
    options |= calibration_from(light, Input(files[0], reading), several)
    if several and reference and "peak" not in options:
        options["peak"] = common_peak(Input(file, reference_reading) for file in references if file)

    def target(place: Path, file: Path, suffix: str = "") -> Path:
        if several or place.is_dir() or not (place.suffix or format):
            usual: FormatName = "csv" if file.suffix.lower() in (*TEXT.suffixes, ".sli") else "tif"
            return place / (file.stem + (suffix or FORMATS[format or usual].suffix))
        if not (format or suffix):
            format_of(place)
        return place

    frames = [
        Frame(
            Input(file, reading, mask),
            Input(truth, reference_reading) if truth else None,
            Outputs(
                target(output, file),
                {
                    name: target(path, file, ".npz" * (len(BY_OPTION[name]) > 1))
                    for name, path in places.items()
                },
                format,
                writing,
            ),
        )
        for file, truth in zip(files, references, strict=True)
    ]
    targets = [path for frame in frames for path in frame.outputs.paths]
    others = [other.path for other in options.values() if isinstance(other, Input)]
    inputs = [Path(dictionary or ""), *others]
    inputs += [path for frame in frames for path in frame.inputs]
    # In a folder, files that exist may be the work of an earlier run, so the batch judges those.
    prepare_targets(targets, overwrite or several, inputs)
    with progress_bar(dictionary or "") as on_progress:
        run = backend_for(url).reconstructor(dictionary, on_progress)

    def start(frame: Frame, on_progress: OnProgress) -> Started:
        return run.start(*frame, method=method, on_progress=on_progress, **options, **params)

    if several:
        settings = run.pair, method, options, params, [stamp(path) for path in others]
        batch = Batch(frames, settings, start, run.in_flight, Journal(output))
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
        beside = {option.replace("_", " ").capitalize(): path for option, path in made.beside.items()}
        print_facts({"Result": made.result} | beside | report_facts(report))


def _asked(option: str, text: str, output: Path) -> tuple[str | bool, Path]:
    """An option's value and file, from `FILE`, `WORD=FILE`, or `WORD` for a file beside the result."""
    word, _, file = text.partition("=")
    words = [form.get("const") for form in Options.model_json_schema()["properties"][option].get("anyOf", ())]
    if word not in words:
        return True, Path(text)
    return word, Path(
        file or output.resolve().with_stem(f"{output.resolve().stem}-{option.replace('_', '-')}")
    )
