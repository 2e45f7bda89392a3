"""Time each route that moves or shows a cube, on a small and a large one, against a real `spectralift serve`.

python -m benchmarks.routes DATA_FOLDER
"""

import argparse
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from benchmarks.cave import scenes, tiled
from spectralift.cubes.cube import Floats
from spectralift.formats.registry import FORMATS
from tests.servers import Server, npy, serve
from tests.service.scenes import import_pair

SHAPES = ((61, 67), (1201, 997))
TABLE_FORMATS = ("csv", "sli")
"""These are meant for some thousands of spectra, and not for a large picture."""
READS = {f"Download as {name}": f"/data?format={name}" for name in FORMATS if name not in TABLE_FORMATS} | {
    "Download a 50×50 window as tif": "/data?format=tif&window=5,5,50,50",
    "Download as tif in int16": "/data?format=tif&dtype=int16",
    "True-colour preview": "/preview.png",
    "One pixel's spectrum": "/spectrum?row=30&column=30",
}


def seconds(server: Server, method: str, path: str, **request: Any) -> float:
    start = perf_counter()
    with server.http.stream(method, path, **request) as response:
        for _ in response.raise_for_status().iter_raw():
            pass
    return perf_counter() - start


def one_round(server: Server, high: Floats) -> dict[str, float]:
    """Each route's time on a new cube, so that no kept export answers."""
    file, low = npy(high), npy(high[..., ::4])
    query = {"wavelengths": ",".join(map(str, range(400, 701, 10)))}
    times = {
        "Upload npy as the body": seconds(server, "POST", "/v1/cubes", params=query, content=BytesIO(file)),
        "Upload npy in a form": seconds(
            server, "POST", "/v1/cubes", params=query, files={"file": BytesIO(file)}
        ),
    }
    cubes = server.ids("cubes")
    times |= {name: seconds(server, "GET", f"/v1/cubes/{cubes[0]}{path}") for name, path in READS.items()}
    form = {"files": {"file": low}, "data": {"dictionary": "pair"}}
    times["Reconstruct in one call"] = seconds(
        server, "POST", "/v1/reconstructions?wait=60&result=npy", **form
    )
    start = perf_counter()
    job = server.finish(server.http.post("/v1/reconstructions", **form))["id"]
    times["Reconstruct in three"] = perf_counter() - start + seconds(server, "GET", f"/v1/jobs/{job}/result")
    for cube in server.ids("cubes"):
        server.http.delete(f"/v1/cubes/{cube}").raise_for_status()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    cubes = scenes(parser.parse_args().data / "cave" / "test")
    with TemporaryDirectory() as folder, serve(Path(folder, "data")) as server:
        import_pair(server, name="pair")
        columns = [[one_round(server, tiled(cubes, *shape)) for _ in range(3)] for shape in SHAPES]
    print(f"| Best of three, in ms | {' | '.join(f'{rows}×{width}×31' for rows, width in SHAPES)} |")
    print("|---|---|---|")
    for name in columns[0][0]:
        best = (min(times[name] for times in rounds) for rounds in columns)
        print(f"| {name} | {' | '.join(f'{1000 * time:.0f}' for time in best)} |")


if __name__ == "__main__":
    main()
