"""Whole commands from a GeoTIFF of 12 bands to one of 173, against a script that applies one matrix.

With `--tile`, a generated scene of a Sentinel-2 tile's size goes through a service instead.
"""

import argparse
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
import rasterio

import spectralift
from spectralift.cubes.cube import ALL

SIZE, TILE_SIZE = (1900, 2100), (10980, 10980)
SCRIPT = [sys.executable, str(Path(__file__).with_name("rasterio_script.py"))]
COMMAND = [sys.executable, "-m", "spectralift"]
PLACE = {"crs": "EPSG:32633", "transform": (10, 0, 300000, 0, -10, 5800000)}
SENSOR = "sentinel-2a"


def largest_process() -> int:
    """The most bytes that a descendant of this process owns now, leaving out mapped files."""
    sizes = [0]
    for child in psutil.Process().children(recursive=True):
        with suppress(OSError):
            sizes += map(int, re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()))
    return 1024 * max(sizes)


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


def land_scenes(data: Path) -> list[spectralift.Cube]:
    return [spectralift.read(path, scale=0.0001) for path in sorted((data / "land").glob("*.h5"))]


def write_scene(land: spectralift.Cube, size: tuple[int, int], path: Path) -> None:
    """What the sensor sees of a small scene, mirrored again and again, as uint16 in tiles of 256 pixels."""
    seen = spectralift.simulate(land, SENSOR)
    counts = np.rint(np.nan_to_num(seen.values()).clip(0, 6) * 10000).astype(np.uint16).transpose(2, 0, 1)
    down, across = (
        np.pad(np.arange(have), (0, max(0, want - have)), "symmetric")
        for have, want in zip(counts.shape[1:], size, strict=True)
    )
    shape = {"height": size[0], "width": size[1], "count": len(counts), "dtype": "uint16", "tiled": True}
    place = {"crs": PLACE["crs"], "transform": rasterio.Affine(*PLACE["transform"])}
    with rasterio.open(path, "w", driver="GTiff", **shape, **place) as file:
        file.scales, file.descriptions = [0.0001] * len(counts), seen.info.band_names
        for _, window in file.block_windows(1):
            rows, columns = window.toslices()
            file.write(counts[:, down[rows]][:, :, across[columns]], window=window)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)


def stored_share(folder: Path, cube: str, shape: tuple[int, ...]) -> float:
    """The bytes of a stored result over those of its float32 values."""
    files = (folder / "data" / "store" / "data" / cube).iterdir()
    return sum(file.stat().st_size for file in files) / (4 * np.prod(shape, dtype=float))


def against_script(folder: Path, pair: spectralift.Pair, repeats: int) -> None:
    scene, result = folder / "scene.tif", folder / "result.tif"
    np.save(folder / "matrix.npy", pair.linear.matrix)
    script = [*SCRIPT, scene, folder / "matrix.npy", result]
    ours = [*COMMAND, "reconstruct", scene, "-o", result, "-d"]
    local = [*ours, folder / "pair.npz"]
    with service(folder / "data") as url, spectralift.Client(url) as client:
        stored = client.import_dictionary(pair)
        commands = {
            "The script, float32": [*script, "float32"],
            "The script, int16": [*script, "int16"],
            "`linear`, float32": [*local, "--method", "linear"],
            "`auto`, float32": local,
            "`auto`, int16": [*local, "--dtype", "int16"],
            "`auto`: upload, job and download": [*ours, stored.id, "--url", url],
        }
        best = dict.fromkeys(commands, np.inf)
        for _ in range(repeats):
            for name, command in commands.items():
                best[name] = min(best[name], taken := seconds(partial(run, *command)))
                print(f"{name}: {taken:.2f} s", file=sys.stderr)
                middle = spectralift.read(result).values(slice(900, 901), ALL)
                assert middle.shape == (1, SIZE[1], pair.record.high.bands), name
                assert 0.01 < np.nanmean(middle) / (10000 if name == "The script, int16" else 1) < 1, name
                result.unlink()
            share = stored_share(folder, next(client.jobs()).result.cube, (*SIZE, pair.record.high.bands))
            for cube in list(client.cubes()):
                client.delete(cube)
    print("| Command | Seconds | Our time ÷ the script's |\n|---|---|---|")
    for name, time_taken in best.items():
        peer = best["The script, int16" if "int16" in name else "The script, float32"]
        print(f"| {name} | {time_taken:.2f} | {time_taken / peer:.2f} |")
    start = min(seconds(partial(run, *COMMAND, "--version")) for _ in range(repeats))
    print(f"\nBytes stored ÷ the float32 result: {share:.3f}. `spectralift --version` takes {start:.2f} s.")


def whole_tile(folder: Path, pair: spectralift.Pair) -> None:
    with service(folder / "data") as url, spectralift.Client(url) as client:
        start, peak = time.perf_counter(), 0
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(lambda: client.wait(client.submit(folder / "scene.tif", pair)))
            while wait([running], 0.1).not_done:
                peak = max(peak, largest_process())
        cube = client.cube(running.result().result.cube)
        print(
            f"Upload and job: {time.perf_counter() - start:.0f} s. Largest process: {peak / 1e6:.0f} MB. "
            f"Bytes stored ÷ the float32 result: {stored_share(folder, cube.id, cube.shape):.3f}.\n"
        )
        print("| The first call for | Seconds |\n|---|---|")
        with httpx.Client(base_url=f"{url}/v1/cubes/{cube.id}/", trust_env=False, timeout=60) as http:
            for name, path in {
                "A true-colour preview": "preview.png",
                "A preview of one band": "preview.png?band=100",
                "A spectrum": "spectrum?row=5000&column=7000",
                "A 512×512 window as npy": "data?window=3000,4000,512,512",
                "A 512×512 window as GeoTIFF": "data?window=8000,900,512,512&format=tif",
            }.items():
                print(f"| {name} | {seconds(partial(drain, http, path)):.2f} |")


def drain(http: httpx.Client, path: str) -> None:
    with http.stream("GET", path) as response:
        for _ in response.raise_for_status().iter_raw():
            pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with land/")
    parser.add_argument("--pair", type=Path, help="a pair for the sensor; by default one is trained")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tile", action="store_true", help="this needs 22 GB of disk")
    arguments = parser.parse_args()
    scenes = land_scenes(arguments.data)
    pair = (
        spectralift.Pair.load(arguments.pair) if arguments.pair else spectralift.train(scenes, sensor=SENSOR)
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pair.save(folder / "pair.npz")
        write_scene(scenes[0], TILE_SIZE if arguments.tile else SIZE, folder / "scene.tif")
        if arguments.tile:
            whole_tile(folder, pair)
        else:
            against_script(folder, pair, arguments.repeats)


if __name__ == "__main__":
    main()
