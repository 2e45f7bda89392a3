"""Map tiles of a Sentinel-2 result over HTTP, against rio-tiler in this process.

    python -m benchmarks.tiles DATA_FOLDER [--side 10980]

rio-tiler reads a COG of only three of the result's bands, which favours it. It opens the file for each tile,
as a tile server does.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import httpx
import morecantile
import numpy as np
from rio_tiler.io import Reader

import spectralift
from benchmarks.files import SENSOR, land_scenes, seconds, service, write_scene

_TILES = 12


def with_rio_tiler(path: Path, tile: morecantile.Tile) -> None:
    with Reader(str(path)) as reader:
        picture = reader.tile(*tile)
        picture.rescale([(0, 3000)])
        picture.render(img_format="PNG")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--side", type=int, default=10980, help="the default needs 12 GB of disk")
    arguments, grid = parser.parse_args(), morecantile.tms.get("WebMercatorQuad")
    with tempfile.TemporaryDirectory() as name, service(Path(name, "data")) as url:
        scene, cog = Path(name, "scene.tif"), Path(name, "result.tif")
        write_scene(land_scenes(arguments.data)[0], (arguments.side,) * 2, scene)
        client, http = spectralift.Client(url), httpx.Client(trust_env=False, timeout=60)
        cube = client.wait(client.submit(scene, SENSOR)).result.cube
        client.download(cube, cog, format="cog", bands=["640nm", "550nm", "460nm"], dtype="int16", scale=1e-4)
        layer = http.get(f"{url}/v1/cubes/{cube}/tilejson.json").json()

        def ours(tile: morecantile.Tile) -> None:
            http.get(layer["tiles"][0].format(**tile._asdict())).raise_for_status()

        print("| Zoom | rio-tiler, ms | Spectralift, ms | Our time ÷ its |\n|---|---|---|---|")
        west, south, east, north = layer["bounds"]
        places = np.random.default_rng(0).uniform(0.1, 0.9, (_TILES, 2)) * (east - west, north - south) + (
            west,
            south,
        )
        for zoom in range(layer["center"][2] - 1, layer["maxzoom"] + 2):
            tiles = [grid.tile(*place, zoom) for place in places]
            times = [
                (seconds(partial(with_rio_tiler, cog, tile)), seconds(partial(ours, tile))) for tile in tiles
            ]
            peer, own = np.median(times, 0) * 1000
            print(f"| {zoom} | {peer:.0f} | {own:.0f} | {own / peer:.2f} |")


if __name__ == "__main__":
    main()
