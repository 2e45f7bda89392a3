"""Lists, searches and look-ups for an owner with very many cubes, pairs and jobs."""

import argparse
import json
import time
from hashlib import sha256
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from redis import Redis

from spectralift.store.records import new_id
from spectralift.store.stores import queue_socket
from tests.servers import Server, serve
from tests.service.scenes import import_pair, seen

CALLS = (
    "cubes",
    "cubes?search=frame-77.",
    "cubes?origin=made",
    "dictionaries",
    "dictionaries/camera@1",
    "dictionaries/camera",
    "jobs",
    "jobs?state=failed",
    "me",
)


def fill(server: Server, count: int) -> None:
    """Copy one real record of each kind many times. The pairs are all versions of one name."""
    cube, pair = server.upload(seen()), import_pair(server, name="camera")
    job = server.submit("reconstructions", cube=cube, dictionary="camera")
    server.http.post(f"/v1/jobs/{job}/cancel")
    store = server.folder / "store"
    cubes, pairs = (store / "records" / kind / "default" for kind in ("cube", "dictionary"))
    claims = store / "names" / "default" / sha256(b"camera").hexdigest()
    with Redis(unix_socket_path=str(queue_socket(server.folder))) as redis, redis.pipeline() as pipe:
        cube_record = json.loads((cubes / f"{cube}.json").read_text())
        job_record = json.loads(redis.get(f"spectralift:job:{job}"))
        for number in range(2, count + 1):
            id = new_id()
            (cubes / f"{id}.json").write_text(
                json.dumps(cube_record | {"id": id, "filename": f"frame-{number}.png"})
            )
            (pairs / f"{id}.json").write_text(json.dumps(pair | {"id": id, "version": number}))
            (claims / str(number)).write_text(id)
            pipe.set(f"spectralift:job:{id}", json.dumps(job_record | {"id": id}))
            pipe.zadd("spectralift:jobs:default", {id: 0})
        pipe.execute()


def seconds(server: Server, call: str) -> float:
    start = time.perf_counter()
    server.http.get(f"/v1/{call}").raise_for_status()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=50_000)
    with TemporaryDirectory() as folder, serve(Path(folder, "data"), WORKERS=0) as server:
        fill(server, parser.parse_args().records)
        print("| GET /v1/… | First call, ms | Later calls, ms |\n|---|---|---|")
        for call in CALLS:
            first, *later = (1000 * seconds(server, call) for _ in range(6))
            print(f"| `{call}` | {first:.0f} | {median(later):.0f} |")


if __name__ == "__main__":
    main()
