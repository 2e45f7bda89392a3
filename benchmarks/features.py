"""Each feature from file to file, through the library, the command line and a service.

    python -m benchmarks.features DATA_FOLDER

The library's time is that of a warm process. The command line's holds its start.
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import spectralift
from benchmarks.files import COMMAND, PLACE, SENSOR, land_scenes, run, seconds, service
from spectralift.cubes.cube import Cube

SIZES = (126, 150), (1002, 1206)
FEATURES: dict[str, dict[str, Any]] = {
    "The cube, from twelve fine bands": {},
    "From bands at 10, 20 and 60 m": {"input": "sizes.tif"},
    "With a coarse cube": {"coarse": "coarse.tif"},
    "With errors by band": {"expected_error": "bands"},
    "Three indices": {"derive": {"indices": ["NDWI", "PRI", "R750 / R700"]}},
    "The same, with errors": {"derive": {"indices": ["NDWI", "PRI", "R750 / R700"]}, "expected_error": True},
    "Landsat's bands": {"derive": {"sensor": "landsat-8"}},
    "Lab under tungsten light": {"derive": {"colour": "lab", "illuminant": "A"}},
}


def pooled(values: np.ndarray, side: int) -> np.ndarray:
    return values.reshape(len(values) // side, side, -1, side, values.shape[2]).mean((1, 3))


def write_inputs(land: Cube, size: tuple[int, int], folder: Path) -> None:
    more = [(0, max(0, want - have)) for want, have in zip(size, land.shape, strict=False)]
    spectra = np.pad(land.values(), [*more, (0, 0)], "symmetric")[: size[0], : size[1]]
    seen = spectralift.simulate(Cube.from_array(spectra, wavelengths=land.info.wavelengths, **PLACE), SENSOR)
    spectralift.write(seen, folder / "fine.tif")
    bands = seen.values()
    for band, name in enumerate(seen.info.band_names):
        side = 1 if name in ("B2", "B3", "B4", "B8") else 6 if name in ("B1", "B9") else 2
        bands[..., [band]] = pooled(bands[..., [band]], side).repeat(side, 0).repeat(side, 1)
    spectralift.write(Cube(bands, seen.info), folder / "sizes.tif")
    place = PLACE | {"transform": np.multiply(PLACE["transform"], (3, 1, 1, 1, 3, 1))}
    spectralift.write(
        Cube.from_array(pooled(spectra, 3), wavelengths=land.info.wavelengths, **place), folder / "coarse.tif"
    )


def in_python(source: Path, out: Path, **options: Any) -> None:
    if "coarse" in options:
        options["coarse"] = spectralift.read(options["coarse"])
    job = spectralift.Reconstruction(spectralift.read(source), SENSOR, **options)
    for name, cube in reversed(job.outputs.items()):
        spectralift.write(cube, out / f"{name}.tif")
    job.report()


def in_a_shell(source: Path, out: Path, **options: Any) -> None:
    words = {"derive": json.dumps, "coarse": str, "expected_error": lambda value: f"bands={out}/errors.tif"}
    flags = [
        word
        for name, value in options.items()
        for word in (f"--{name.replace('_', '-')}", words[name](value))
    ]
    run(*COMMAND, "reconstruct", source, "-d", SENSOR, "-o", out / "cube.tif", *flags)


def over_http(client: spectralift.Client, source: Path, out: Path, **options: Any) -> None:
    result = client.wait(client.submit(source, SENSOR, **options)).result
    for id in filter(None, (result.cube, result.expected_error)):
        client.download(id, out / f"{id}.tif")


def best(way: Callable[..., None], folder: Path, options: dict[str, Any]) -> float:
    given = {name: folder / value if name == "coarse" else value for name, value in options.items()}
    source, times = folder / given.pop("input", "fine.tif"), []
    for _ in range(2):
        (out := folder / "out").mkdir()
        times.append(seconds(partial(way, source, out, **given)))
        shutil.rmtree(out)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    land, rows = land_scenes(parser.parse_args().data)[2], {name: [name] for name in FEATURES}
    with tempfile.TemporaryDirectory() as name, service(Path(name, "data")) as url:
        client, folder = spectralift.Client(url), Path(name)
        for size in SIZES:
            write_inputs(land, size, folder)
            for feature, options in FEATURES.items():
                ways = in_python, in_a_shell, partial(over_http, client)
                rows[feature] += [f"{best(way, folder, options):.2f}" for way in ways]
                print(*rows[feature], flush=True)
    titles = [f"{way}, {rows}×{columns}" for rows, columns in SIZES for way in ("Python", "Shell", "HTTP")]
    print(f"\n| Seconds | {' | '.join(titles)} |\n{'|---' * (len(titles) + 1)}|")
    print(*(f"| {' | '.join(row)} |" for row in rows.values()), sep="\n")


if __name__ == "__main__":
    main()
