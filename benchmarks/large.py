"""GeoTIFF to GeoTIFF at two sizes: the time a pixel, and the most memory that any process owns.

It runs the command line on local files, or with `--service` against a `spectralift serve` of its own.
Memory is Linux's RssAnon, which leaves out mapped files.
"""

import argparse
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

import spectralift
from benchmarks.cave import scenes, tiled
from spectralift.cubes.cube import ALL

COMMAND = [sys.executable, "-m", "spectralift"]
PLACE = {"crs": "EPSG:32633", "transform": (10, 0, 300000, 0, -10, 5800000)}


def largest_process() -> int:
    """The most bytes that a descendant of this process owns now."""
    sizes = [0]
    for child in psutil.Process().children(recursive=True):
        with suppress(OSError):
            sizes += map(int, re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()))
    return 1024 * max(sizes)


def watch(*arguments: object) -> tuple[float, int]:
    """Run a command, and give its seconds and the peak of `largest_process`."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, largest_process())
            time.sleep(0.03)
    if process.returncode:
        raise SystemExit("The command failed.")
    return time.perf_counter() - start, peak


@contextmanager
def service(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, command = (
        f"http://127.0.0.1:{port}",
        [*COMMAND, "serve", "--port", str(port), "--data-dir", str(folder)],
    )
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    if httpx.get(f"{url}/readyz", trust_env=False).is_success:
                        break
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()


def largest_difference(path: Path, source: spectralift.Cube, pair: spectralift.Pair, method: str) -> float:
    """Between a file and the result computed in one piece in memory."""
    whole, written = spectralift.reconstruct(source, pair, method), spectralift.read(path)
    return max(float(np.abs(written.data[rows, ALL] - whole[rows]).max()) for rows in written.strips())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sides", type=int, nargs="+", default=[2000, 6000])
    parser.add_argument("--method", default="auto")
    parser.add_argument("--pair", type=Path, help="a pair for 8 → 31 bands; by default one is trained")
    parser.add_argument("--service", action="store_true")
    arguments = parser.parse_args()
    if arguments.pair:
        pair = spectralift.Pair.load(arguments.pair)
    else:
        high = list(scenes(arguments.data / "cave" / "train").values())
        pair = spectralift.train(high, sensor={"bands": list(range(0, 31, 4))})
    few = [cube[..., ::4] for cube in scenes(arguments.data / "cave" / "test").values()]

    print("| Input | Result, GB | Seconds | ns a pixel | Largest process, MB |\n" + "|---" * 5 + "|")
    with (
        tempfile.TemporaryDirectory() as name,
        service(Path(name, "data")) if arguments.service else nullcontext() as url,
    ):
        scene, result = Path(name, "scene.tif"), Path(name, "result.tif")
        pair.save(Path(name, "pair.npz"))
        options = ["-d", Path(name, "pair.npz")]
        if url:
            with spectralift.Client(url) as client:
                options = ["-d", client.import_dictionary(pair).id, "--url", url]
        # The first, small run compiles the kernels if they are not cached.
        for side in [64, *arguments.sides]:
            counts = np.rint(4095 * tiled(few, side, side)).astype(np.uint16)
            source = spectralift.Cube.from_array(counts, scale=1 / 4095, **PLACE)
            spectralift.write(source, scene)
            seconds, peak = watch("reconstruct", scene, "-o", result, "--method", arguments.method, *options)
            gigabytes, each = result.stat().st_size / 1e9, 1e9 * seconds / side**2
            print(f"| {side}×{side}×8 | {gigabytes:.2f} | {seconds:.1f} | {each:.0f} | {peak / 1e6:.0f} |")
            if side == arguments.sides[0]:
                difference = largest_difference(result, source, pair, arguments.method)
            result.unlink()
    print(f"\nLargest difference from the result in memory, at {arguments.sides[0]} pixels: {difference:.1e}")


if __name__ == "__main__":
    main()
