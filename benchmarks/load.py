"""Many clients and mixed jobs on one `spectralift serve`: none may be lost, and memory should stay flat.

With --greedy, how much longer a polite owner's small jobs take while another owner loads the service.
"""

import argparse
import multiprocessing
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmarks.cave import scenes
from spectralift.cubes.cube import Floats
from spectralift.methods import SCORED
from tests.servers import Api, Server, serve
from tests.service.scenes import ENDLESS, import_pair

TRAINING = {"atoms": 64, "patches": 100, "iterations": 5, "network_steps": 0}
SENSOR = {"bands": list(range(0, 31, 4))}
SAMPLES = 5
_FORK = multiprocessing.get_context("fork")


def train(server: Api, high: Floats, name: str | None = None) -> None:
    body = {"cubes": [server.upload(high)], "sensor": SENSOR, "params": TRAINING}
    server.finish(server.submit("trainings", name=name, **body))


def run_job(server: Api, cubes: list[Floats], number: int) -> tuple[str, float]:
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


def polite_seconds(polite: Api, low: Floats, jobs: int) -> list[float]:
    """From upload to download, for one small job after another."""
    times = []
    for _ in range(jobs):
        start = time.perf_counter()
        polite.reconstruct(cube=polite.upload(low), dictionary="load")
        times.append(time.perf_counter() - start)
        time.sleep(0.05)
    return times


def flood(url: str, cubes: list[Floats], clients: int, done: Any, finished: Any) -> None:
    """Run small reconstructions from many clients, with no pause, until `done` is set."""
    greedy = Api(url, "g")

    def client(number: int) -> None:
        while not done.is_set():
            run_job(greedy, cubes, 50 * number + 1)
            number += clients
            with finished.get_lock():
                finished.value += 1

    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(client, range(clients)))


def compare_with_greedy(cubes: list[Floats], clients: int, jobs: int) -> None:
    """The greedy owner queues long trainings and heavy reconstructions, and keeps many small jobs going."""
    with TemporaryDirectory() as folder, serve(Path(folder, "data"), API_KEYS="greedy:g,polite:p") as greedy:
        polite, low, done = Api(greedy.url, "p"), cubes[0][:128, :128, ::4], _FORK.Event()
        for api in (greedy, polite):
            train(api, np.concatenate([cube[::4, ::4] for cube in cubes]), "load")
        polite_seconds(polite, low, 5)
        times = {"Alone": polite_seconds(polite, low, jobs)}

        training = {"cubes": [greedy.upload(cubes[0])], "sensor": SENSOR, "params": ENDLESS}
        random = np.random.default_rng(0)
        heavy = {
            "cube": greedy.upload(random.random((1024, 1024, 32), np.float32)),
            "dictionary": import_pair(greedy, random.normal(size=(128, 8192)))["id"],
            "method": "omp",
            "params": {"sparsity": 32},
        }
        for _ in range(2):
            greedy.submit("trainings", **training)
            greedy.submit("reconstructions", **heavy)

        # The greedy clients get a process of their own, or the polite one would wait for Python's lock.
        finished = _FORK.Value("i", 0)
        flooding = _FORK.Process(target=flood, args=(greedy.url, cubes, clients, done, finished))
        flooding.start()
        try:
            time.sleep(2)
            times["Beside the greedy owner"] = polite_seconds(polite, low, jobs)
        finally:
            done.set()
            flooding.join()
        if flooding.exitcode:
            raise SystemExit("A job of the greedy owner failed.")
        print(f"The greedy owner finished {finished.value} small jobs meanwhile.\n")
    print("| A polite owner's small job | Median, s | 95% | Longest |\n" + "|---" * 4 + "|")
    for condition, seconds in times.items():
        print(
            f"| {condition} | " + " | ".join(f"{t:.3f}" for t in np.percentile(seconds, [50, 95, 100])) + " |"
        )
    alone, beside = (np.percentile(seconds, 95) for seconds in times.values())
    print(f"\nThe 95th percentile is {beside / alone:.1f}× what it is alone.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--greedy", action="store_true")
    arguments = parser.parse_args()
    cubes, times = list(scenes(arguments.data / "cave" / "test").values()), defaultdict(list)
    if arguments.greedy:
        return compare_with_greedy(cubes, arguments.clients, arguments.jobs // 10)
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
