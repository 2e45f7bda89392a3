"""Data as people capture it: other lights, pairs that do not quite match, real pairs and tables.

    python -m benchmarks.captures DATA_FOLDER [lights] [borrowed] [faults] [pairs] [textiles] [--validation]

With --validation, every third of CAVE's training scenes is scored in place of its test scenes.
"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

import spectralift
from benchmarks.cave import camera, psnr, scenes
from spectralift import Cube, Pair
from spectralift.cubes.cube import Floats
from spectralift.cubes.views import cut
from spectralift.geo.grids import Overlap, grids_of
from spectralift.prior.pairs import built_in_pair
from spectralift.sensors.charts import chart_spectra
from spectralift.sensors.curves import colour_science
from spectralift.sensors.lights import light_at

WAVELENGTHS = np.arange(400.0, 701, 10)
LIGHTS = ("A", "D65", "FL11", "LED-B3")
PARIS_SHIFT = (0.25, 0.5)
"""The rows and columns by which its sides are known to differ. Training is not told."""

Pairs = Sequence[tuple[Cube, Cube]]


def row(*cells: Any) -> None:
    print(
        "|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells), "|", flush=True
    )


def heading(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def cave(data: Path, validation: bool) -> tuple[list[Floats], list[Floats]]:
    training = list(scenes(data / "cave" / "train").values())
    if validation:
        return [scene for n, scene in enumerate(training) if n % 3 != 1], training[1::3]
    return training, list(scenes(data / "cave" / "test").values())


def mean_psnr(pair: Pair, truths: Iterable[Floats], response: Floats, **options: Any) -> float:
    return float(np.mean([psnr(spectralift.reconstruct(x @ response, pair, **options), x) for x in truths]))


def lights(data: Path, validation: bool) -> None:
    training, truths = cave(data, validation)
    cubes = [Cube.from_array(scene, wavelengths=WAVELENGTHS) for scene in training]
    sensor = {"csv": (data / "responses" / "nikon_d700.csv").read_text()}
    flat, chart = spectralift.train(cubes, sensor=sensor), chart_spectra(WAVELENGTHS)[0]
    heading("PSNR in dB", "As shot", "White", "Chart", "White, and a pair for that light")
    for light in LIGHTS:
        lit = camera(data) * light_at(light, WAVELENGTHS)[:, None]
        lit = (lit / lit.sum(0)[1]).astype(np.float32)
        own, white = spectralift.train(cubes, sensor=sensor | {"illuminant": light}), {"white": lit.sum(0)}
        ways = (flat, None), (flat, white), (flat, {"chart": chart @ lit}), (own, white)
        row(light, *(mean_psnr(p, truths, lit, calibration=given) for p, given in ways))


def borrowed(data: Path, validation: bool) -> None:
    """A chart with 1% of noise and a pair for the Nikon D5100, on every fourth row and column."""
    training, truths = ([scene[::4, ::4] for scene in scenes] for scenes in cave(data, validation))
    cubes = [Cube.from_array(scene, wavelengths=WAVELENGTHS) for scene in training]
    pairs = built_in_pair("nikon-d5100"), spectralift.train(cubes, sensor="nikon-d5100", network_steps=0)
    cameras = {"Nikon D700": camera(data)}
    for name, curves in colour_science().MSDS_CAMERA_SENSITIVITIES.items():
        cameras[name] = np.transpose([np.interp(WAVELENGTHS, curves.wavelengths, c) for c in curves.values.T])
    chart, random = chart_spectra(WAVELENGTHS)[1], np.random.default_rng(0)

    def lead(pair: Pair, lit: Floats) -> float:
        seen, plain = chart @ lit * random.normal(1, 0.01, (24, 3)), {"noise": 0, "check_input": False}
        fitted = lit @ np.linalg.lstsq(seen, chart @ pair.linear.response)[0]
        ours = mean_psnr(pair, truths, lit, calibration={"chart": seen}, **plain)
        return ours - mean_psnr(pair, truths, fitted, **plain)

    heading("Lead over a plain 3×3 fit under four lights, in dB", "Built-in pair", "Trained pair")
    for name, response in cameras.items():
        lit = [response * light_at(light, WAVELENGTHS)[:, None] for light in LIGHTS]
        row(name, *(f"{np.mean([lead(pair, x / x.sum(0)[1]) for x in lit]):+.2f}" for pair in pairs))


def halved(cube: Floats) -> Floats:
    rows, columns, bands = cube.shape
    return cube.reshape(rows // 2, 2, columns // 2, 2, bands).mean((1, 3))


def faults(data: Path, validation: bool) -> None:
    (training, truths), response, random = cave(data, validation), camera(data), np.random.default_rng(0)
    photos = [scene @ response for scene in training]
    heading("Training pairs, PSNR in dB", "Perfect", "With the fault")
    exposed = [photo * np.float32(2 ** random.uniform(-1, 1)) for photo in photos]
    pairs = (spectralift.train(training, low) for low in (photos, exposed))
    row("Each at its own exposure, within ±1 stop", *(mean_psnr(pair, truths, response) for pair in pairs))
    moved = [ndimage.shift(p, (*random.uniform(-4, 4, 2), 0), order=1, mode="nearest") for p in photos]
    pairs = (spectralift.train([*map(halved, training)], [*map(halved, low)]) for low in (photos, moved))
    scores = (mean_psnr(pair, map(halved, truths), response) for pair in pairs)
    row("Half size, each shifted by up to 2 pixels", *scores)


def affine(high: Floats, low: Floats, unseen: Floats) -> Floats:
    """Least squares with an intercept, over the pixels that have both sides."""
    inputs, outputs = (side.reshape(-1, side.shape[-1]).astype(np.float64) for side in (low, high))
    valid = np.isfinite(inputs).all(1) & np.isfinite(outputs).all(1)
    weights = np.linalg.lstsq(np.column_stack([inputs[valid], np.ones(valid.sum())]), outputs[valid])[0]
    return (unseen @ weights[:-1] + weights[-1]).astype(np.float32)


def lead(seen: Pairs, held: Pairs, shift: Sequence[float] = (0, 0)) -> float:
    """In dB: how far a pair that is trained on the files as they are leads an affine fit on one grid."""

    def on_one_grid(pairs: Pairs, shift: Sequence[float] = (0, 0)) -> list[list[Floats]]:
        made = [Overlap.of(grids_of(a.info, b.info, "ab"), "ab").cubes(a, b, shift) for a, b in pairs]
        return [[cube.values() for cube in side] for side in zip(*made, strict=True)]

    pair = spectralift.train(*zip(*seen, strict=True))
    many, few = map(np.concatenate, on_one_grid(seen))
    truths, inputs = on_one_grid(held, shift)
    ours = [spectralift.reconstruct(Cube.from_array(x, table=held[0][1].info.table), pair) for x in inputs]
    errors = (
        spectralift.evaluate(
            np.concatenate(results).reshape(-1, *truths[0].shape[1:]), np.concatenate(truths)
        ).rmse
        for results in ([affine(many, few, x) for x in inputs], ours)
    )
    return float(-20 * np.diff(np.log10(list(errors)))[0])


def halves(high: Cube, low: Cube, shift: Sequence[float] = (0, 0)) -> Iterable[float]:
    """Each half of the many-band cube in turn, with the few-band cube whole if both are on a map."""
    rows, columns, _ = high.shape
    for windows in (
        [(0, 0, rows // 2, columns), (rows // 2, 0, rows // 2, columns)],
        [(0, 0, rows, columns // 2), (0, columns // 2, rows, columns // 2)],
    )[: 1 + (columns > 1)]:
        parts = [[(cut(high, window), low if low.info.transform else cut(low, window))] for window in windows]
        yield from (lead(parts[0], parts[1], shift), lead(parts[1], parts[0], shift))


def summary(name: str, leads: Iterable[float]) -> None:
    found = list(leads)
    row(name, f"{np.mean(found):+.2f}", f"{min(found):+.2f}")


def pairs(data: Path, _: bool) -> None:
    heading("Lead over an affine fit on held-out ground, in dB", "Mean", "Least")
    neon, berlin = data / "pairs" / "neon", data / "pairs" / "berlin"
    plots = [
        (spectralift.read(path), spectralift.read(neon / "RGB" / path.name))
        for path in sorted((neon / "HSI").glob("*.tif"))
    ]
    thirds = [([p for n, p in enumerate(plots) if n % 3 != k], plots[k::3]) for k in range(3)]
    summary("NEON, by plots", (lead(*split) for split in thirds))
    summary("Berlin, by halves", halves(*map(spectralift.read, sorted(berlin.glob("*.hdr")))))
    paris = (spectralift.read(data / "remote" / f"paris_{name}.h5") for name in ("hyperion", "ali"))
    summary("Paris, by halves, scored on aligned pixels", halves(*paris, PARIS_SHIFT))


def textiles(data: Path, _: bool) -> None:
    heading("Lead over least squares with an intercept, in dB", "Mean", "Least")
    for name in ("cotton", "nylon", "paper", "poly"):
        sides = [spectralift.read(data / "pairs" / "textiles" / f"{name}{end}.txt") for end in ("", "_resp")]
        even, odd = ([tuple(Cube.from_array(np.asarray(s)[k::2], "table") for s in sides)] for k in (0, 1))
        summary(name, [lead(even, odd), lead(odd, even), *halves(*sides)])


def main() -> None:
    tables = {table.__name__: table for table in (lights, borrowed, faults, pairs, textiles)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", metavar="|".join(tables))
    parser.add_argument("--validation", action="store_true")
    given = parser.parse_args()
    for name in given.tables or tables:
        tables[name](given.data, given.validation)


if __name__ == "__main__":
    main()
