"""Train on one half of a remote-sensing scene and score on the other, beside a ridge regression.

    python -m benchmarks.remote DATA_FOLDER

The folder holds `remote/` and `responses/worldview2.csv`. Each scene is cut all four ways.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from sklearn.linear_model import RidgeCV

import spectralift
from benchmarks.captures import PARIS_SHIFT
from spectralift.cubes.cube import Cube, Floats
from spectralift.sensors.sensor import Sensor, sensor_response


def cases(data: Path) -> Iterator[tuple[str, Cube, Floats, Sensor | None]]:
    """Each case's name, many-band cube, few-band input, and sensor if the input is simulated."""
    enmap, jasper, ali, hyperion = (
        spectralift.read(data / "remote" / f"{name}.h5")
        for name in ("enmap_potsdam", "jasper_ridge", "paris_ali", "paris_hyperion")
    )
    worldview = Sensor(csv=(data / "responses" / "worldview2.csv").read_text())
    seen = np.array(jasper.info.wavelengths) <= 1040
    visible = Cube.from_array(jasper.values()[..., seen], wavelengths=np.array(jasper.info.wavelengths)[seen])
    for name, cube, sensor in (
        ("EnMAP Potsdam, Sentinel-2A", enmap, Sensor(name="sentinel-2a")),
        ("Jasper Ridge to 1,040 nm, WorldView-2", visible, worldview),
        ("Jasper Ridge, WorldView-2", jasper, worldview),
    ):
        response = sensor_response(sensor, cube.info.wavelengths, np.ones(cube.shape[2], bool))
        yield name, cube, cube.values() @ response.matrix, sensor
    # A result lies on its input's pixels, so the sides are aligned for scoring, and for the ridge alike.
    moved = ndimage.shift(ali.values(), (*np.negative(PARIS_SHIFT), 0), mode="nearest")
    yield "Paris, ALI and Hyperion, aligned", hyperion, moved, None


def halves(rows: int, columns: int) -> Iterator[tuple[Any, Any]]:
    for first, second in (
        (np.s_[:, : columns // 2], np.s_[:, columns // 2 :]),
        (np.s_[: rows // 2], np.s_[rows // 2 :]),
    ):
        yield from ((first, second), (second, first))


def ridge(high: Floats, low: Floats, test: Floats, intercept: bool) -> Floats:
    """scikit-learn's ridge on standardised bands, with its penalty chosen by leaving one pixel out."""
    inputs = low.reshape(-1, low.shape[2]).astype(np.float64)
    model = RidgeCV(np.logspace(-6, 2, 9), fit_intercept=intercept)
    model.fit(inputs / inputs.std(0), high.reshape(len(inputs), -1))
    return model.predict(test.reshape(-1, low.shape[2]) / inputs.std(0)).reshape(*test.shape[:2], -1)


def score_half(cube: Cube, low: Floats, sensor: Sensor | None, train: Any, test: Any) -> list[float]:
    """PSNR of ridge without and with an intercept, and of `auto`, for the scene's largest value."""
    high = cube.values()
    half = Cube.from_array(high[train], wavelengths=cube.info.wavelengths)
    pair = spectralift.train(half, None if sensor else low[train], sensor=sensor)
    results = [ridge(high[train], low[train], low[test], intercept) for intercept in (False, True)]
    results.append(spectralift.reconstruct(low[test], pair))
    return [spectralift.evaluate(result, high[test], peak=float(high.max())).psnr for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    print("| Mean PSNR in dB | Bands | Ridge | With an intercept | `auto` | Least lead in one cut |")
    print("|---|---|---|---|---|---|")
    for name, cube, low, sensor in cases(parser.parse_args().data):
        table = np.array([score_half(cube, low, sensor, *cut) for cut in halves(*cube.shape[:2])])
        means = " | ".join(f"{mean:.2f}" for mean in table.mean(0))
        lead = (table[:, 2] - table[:, :2].max(1)).min()
        print(f"| {name} | {low.shape[2]} → {cube.shape[2]} | {means} | {lead:+.2f} |", flush=True)


if __name__ == "__main__":
    main()
