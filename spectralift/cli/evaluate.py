"""`spectralift evaluate`."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

import spectralift
from spectralift.analysis.metrics import Metrics
from spectralift.cli.backends import Input, Outputs, backend_for, common_peak
from spectralift.cli.console import print_json, print_rows, progress_bar
from spectralift.cli.cubes import NOISE
from spectralift.cli.options import (
    METHOD_PARAMS,
    READING,
    REFERENCE,
    AsJson,
    Method,
    Url,
    Values,
    with_options,
)
from spectralift.cli.sensor_options import SENSOR, required_sensor
from spectralift.cli.words import METRICS, figure
from spectralift.errors import SpectraliftError
from spectralift.files.paths import cube_files, partners
from spectralift.methods import CODERS
from spectralift.sensors.simulation import Noise, noisy, simulate


@with_options(sensor=SENSOR, added=NOISE, params=METHOD_PARAMS, reading=READING, reference_reading=REFERENCE)
def evaluate(
    source: Annotated[Path, typer.Argument(help="A file or a folder.")],
    reference: Annotated[
        Path | None,
        typer.Argument(
            help="The true cube, or a folder of files with the same names. "
            "Each reading option has a twin for it, such as --reference-scale."
        ),
    ] = None,
    dictionary: Annotated[
        str | None,
        typer.Option("--dictionary", "-d", help="The pair to reconstruct with, as for `reconstruct`."),
    ] = None,
    method: Method = "auto",
    peak: Annotated[
        float | None,
        typer.Option(
            help="What PSNR and SSIM take as full scale. By default 1, or the largest value of all the true "
            "cubes if that is above 1."
        ),
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
    *,
    sensor: Values,
    added: Values,
    params: Values,
    reading: Values,
    reference_reading: Values,
) -> None:
    """Score results, or a pair, against true cubes.

    - `evaluate RESULTS TRUTHS` scores results that exist.
    - `evaluate INPUTS TRUTHS -d PAIR` reconstructs few-band inputs first.
    - `evaluate TRUTHS -d PAIR --sensor SENSOR` also simulates those inputs.
    """
    if not dictionary and (not reference or sensor or params or added or method != "auto"):
        raise typer.BadParameter("give just results and references, or else a pair with --dictionary.")
    if reference and sensor:
        raise typer.BadParameter(
            "with a sensor, the first argument holds the true cubes and there is no second."
        )
    CODERS.parse(method, params)
    seen_by, noise = None if reference else required_sensor(sensor), Noise.parse(added)
    inputs = [Input(file, reading) for file in cube_files(source)]
    truths = inputs
    if reference:
        truths = [
            Input(file, reference_reading) for file in partners([each.path for each in inputs], reference)
        ]
    peak = common_peak(truths) if peak is None else peak
    scores = {}
    with progress_bar(dictionary) as on_progress:
        run = backend_for(url).reconstructor(dictionary, on_progress) if dictionary else None
    for given, truth in zip(inputs, truths, strict=True):
        try:
            if not run:
                scores[given.path.name] = spectralift.evaluate(given.open(), truth.open(), peak)
                continue
            low = noisy(simulate(given.open(), seen_by) if seen_by else given.open(), noise)
            with progress_bar(given.path.name) as on_progress:
                report = run.start(
                    low, truth, Outputs(), method=method, peak=peak, on_progress=on_progress, **params
                ).finish(on_progress)
            assert report.metrics
            scores[given.path.name] = report.metrics
        except SpectraliftError as error:
            raise SpectraliftError(f"{given.path}: {error.detail}", error.code) from None
    _print_scores(scores, as_json)


def _print_scores(scores: dict[str, Metrics], as_json: bool) -> None:
    columns = {name: [getattr(metrics, name) for metrics in scores.values()] for name in METRICS}
    mean = {name: None if None in values else fmean(values) for name, values in columns.items()}
    if as_json:
        print_json({"files": scores, "mean": mean})
        return
    rows = [(file, dict(metrics)) for file, metrics in scores.items()] + [("Mean", mean)] * (len(scores) > 1)
    cells = [[file, *(figure(row[name]) for name in METRICS)] for file, row in rows]
    print_rows([["File", *METRICS.values()], *cells])
    for file, metrics in scores.items():
        for decision in metrics.decisions:
            print(f"{file}: {decision}")
