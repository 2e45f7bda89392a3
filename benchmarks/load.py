"""Many clients and mixed jobs on one `spectralift serve`: none may be lost, and memory should stay flat."""

import argparse
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.cave import scenes
from spectralift.cubes.cube import Floats
from spectralift.methods import SCORED
from tests.servers import Server, serve

TRAINING = {"atoms": 64, "patches": 100, "iterations": 5, "network_steps": 0}
SAMPLES = 5


def train(server: Server, high: Floats, name: str | None = None) -> None:
    body = {"cubes": [server.upload(high)], "sensor": {"bands": list(range(0, 31, 4))}, "params": TRAINING}
    server.finish(server.submit("trainings", name=name, **body))


def run_job(server: Server, cubes: list[Floats], number: int) -> tuple[str, float]:
    """Upload, submit, wait and download, as a client does. Raises if the job is lost or its result wrong."""
    random = np.random.default_rng(number)
    side = int(random.choice([32, 64, 128, 256], p=[0.3, 0.4, 0.2, 0.1]))
    top, left = random.integers(0, 512 - side, 2)
    high = cubes[number % len(cubes)][top : top + side, left : left + side]
    start = time.perf_counter()
    if number % 50 == 0:
        train(server, high)
        return "training", time.perf_counter() - start
    method = str(random.choice(list(SCORED)))
    result = server.reconstruct(cube=server.upload(high[..., ::4]), dictionary="load", method=method)
    seconds = time.perf_counter() - start
    if result.shape != high.shape or not np.abs(result - high).mean() < 0.1:
        raise SystemExit(f"Job {number} gave a wrong result.")
    return "reconstruction", seconds


def megabytes(server: Server) -> str:
    """Resident memory, less what is mapped from files, of the API, its parsers, the workers and the queue."""
    (api,) = server.parts("spectralift_service")
    workers = server.parts("spectralift_worker")
    queue = set(server.process.children()) - {api, *workers}
    sizes = []
    for group in ([api], api.children(), server.lanes(), queue):
        with suppress(psutil.NoSuchProcess):
            sizes.append(max(each.memory_info().rss - each.memory_info().shared for each in group))
    return " | ".join(f"{size / 1e6:.0f}" for size in sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--jobs", type=int, default=1000)
    arguments = parser.parse_args()
    cubes, times = list(scenes(arguments.data / "cave" / "test").values()), defaultdict(list)
    with TemporaryDirectory() as folder, serve(Path(folder, "data")) as server:
        train(server, np.concatenate([cube[::4, ::4] for cube in cubes]), "load")
        print(
            "| Jobs done | API, MB | Largest parser | Largest worker process | Queue server |\n"
            + "|---" * 5
            + "|"
        )
        start = time.perf_counter()
        with ThreadPoolExecutor(arguments.clients) as clients:
            outcomes = clients.map(lambda number: run_job(server, cubes, number), range(arguments.jobs))
            for done, (kind, seconds) in enumerate(outcomes, 1):
                times[kind].append(seconds)
                if done % max(1, arguments.jobs // SAMPLES) == 0:
                    print(f"| {done} | {megabytes(server)} |")
        elapsed = time.perf_counter() - start
    print("\n| Kind | Succeeded | Median, s | 95% | 99% | Longest |\n" + "|---" * 6 + "|")
    for kind, seconds in times.items():
        points = " | ".join(f"{point:.2f}" for point in np.percentile(seconds, [50, 95, 99, 100]))
        print(f"| {kind} | {len(seconds)} | {points} |")
    print(f"\n{arguments.jobs} jobs from {arguments.clients} clients took {elapsed:.1f} s.")


if __name__ == "__main__":
    main()
