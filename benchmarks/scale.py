"""One large `auto` job on one one-thread worker and on two, and how soon a cancel stops it."""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import spectralift
from benchmarks.cave import add_noise, scenes, tiled
from tests.servers import Server, serve, until

REPEATS = 7


def job_seconds(server: Server, body: dict[str, str]) -> float:
    start = time.perf_counter()
    job = server.finish(server.submit("reconstructions", **body))
    seconds = time.perf_counter() - start
    server.http.delete(f"/v1/cubes/{job['result']['cube']}").raise_for_status()
    return seconds


def cancel_seconds(server: Server, cube: str) -> float:
    """From cancelling a training until its process is gone."""
    until(lambda: not server.horses())
    job = server.submit("trainings", pairs=[{"high": cube, "low": cube}])
    horses = until(server.horses, pause=0.002)
    start = time.perf_counter()
    server.http.post(f"/v1/jobs/{job}/cancel").raise_for_status()
    psutil.wait_procs(horses)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--side", type=int, default=3000)
    parser.add_argument("--snr", type=float, default=None, help="add noise, in dB")
    parser.add_argument("--pair", type=Path, help="a pair for 8 → 31 bands; by default one is trained")
    arguments = parser.parse_args()
    few = [scene[..., ::4] for scene in scenes(arguments.data / "cave" / "test").values()]
    low = add_noise(tiled(few, arguments.side, arguments.side), arguments.snr)
    with TemporaryDirectory() as folder:
        file = arguments.pair or Path(folder, "pair.npz")
        if not arguments.pair:
            high = list(scenes(arguments.data / "cave" / "train").values())
            spectralift.train(high, sensor={"bands": list(range(0, 31, 4))}).save(file)
        seconds = {}
        for workers in (1, 2):
            with serve(Path(folder, "data"), WORKERS=workers, THREADS=1) as server:
                until(lambda count=workers: server.metric("spectralift_workers") == count)
                pair = server.http.post("/v1/dictionaries", content=file.read_bytes()).raise_for_status()
                body = {"cube": server.upload(low), "dictionary": pair.json()["id"]}
                seconds[workers] = min(job_seconds(server, body) for _ in range(REPEATS))
                stopped = cancel_seconds(server, body["cube"])
            print(f"{workers} worker(s): {seconds[workers]:.2f} s; a cancel took {stopped:.2f} s")
    print(f"Two workers are {seconds[1] / seconds[2]:.2f}× as fast as one, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
