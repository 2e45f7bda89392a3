"""`reconstruct_xarray` on Dask: its time against the library's, and its memory at 3 and 30 dates."""

import argparse
import resource
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.array
import numpy as np
import xarray
from distributed import Client

from spectralift import Reconstruction, read, reconstruct, reconstruct_xarray, simulate, write
from spectralift.kernels.threads import thread_count

PAIR = "sentinel-2a"
INDICES = {"indices": ["NDWI", "PRI", "CAI"]}


def series(data: Path, dates: int, side: int, chunk: int) -> xarray.DataArray:
    """A land scene as Sentinel-2 sees it, tiled. Each chunk is made when it is asked for, as a file's is."""
    seen = simulate(read(sorted((data / "land").glob("*.h5"))[0], scale=1e-4), PAIR)
    scene = np.nan_to_num(seen.values(), nan=0.1).transpose(2, 0, 1)
    tile = np.pad(scene, [(0, 0), (0, chunk), (0, chunk)], "symmetric")[:, :chunk, :chunk]
    gains = dask.array.ones((dates, 1, side, side), dtype="f4", chunks=(1, 1, chunk, chunk))
    values = gains.map_blocks(lambda gain: gain * tile, chunks=(1, len(tile), chunk, chunk), dtype="f4")
    return xarray.DataArray(values, {"band": list(seen.info.band_names)}, ("time", "band", "y", "x"))


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(lazy: xarray.DataArray, folder: Path, repeats: int) -> None:
    held, kept = lazy.compute(scheduler="threads"), lazy.persist()

    def library_to_zarr() -> None:
        for index, date in enumerate(held):
            write(Reconstruction(date, PAIR).cube, folder / f"{index}.zarr")
            shutil.rmtree(folder / f"{index}.zarr")

    def dask_to_zarr() -> None:
        reconstruct_xarray(kept, PAIR).to_zarr(folder / "all.zarr", zarr_format=2)
        shutil.rmtree(folder / "all.zarr")

    rows = {
        "Spectra, in memory": (
            lambda: [reconstruct(date, PAIR) for date in held],
            lambda: reconstruct_xarray(kept, PAIR).persist().isel(wavelength=0, y=0).compute(),
        ),
        "Spectra, to Zarr": (library_to_zarr, dask_to_zarr),
        "Three indices and their errors": (
            lambda: [
                [*map(np.asarray, reversed(work.outputs.values()))]
                for work in (Reconstruction(date, PAIR, derive=INDICES, expected_error=True) for date in held)
            ],
            lambda: reconstruct_xarray(kept, PAIR, derive=INDICES, expected_error=True).compute(),
        ),
    }
    reconstruct_xarray(kept[:1, :, :64], PAIR, derive=INDICES, expected_error=True).compute()
    for name, sides in rows.items():
        library, chunked = (seconds(side, repeats) for side in sides)
        print(f"{name}: the library {library:.2f} s, Dask {chunked:.2f} s, ratio {chunked / library:.2f}")


def peak_megabytes(data: Path, dates: int, side: int, chunk: int) -> float:
    """Of a process that makes all spectra, and keeps each date's brightest value in each band."""
    result = reconstruct_xarray(series(data, dates, side, chunk), PAIR)
    result.max(("y", "x"), skipna=False).compute()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with land/")
    parser.add_argument("what", choices=["time", "cluster", "memory"])
    parser.add_argument("--side", type=int, default=1024, help="a multiple of the chunk")
    parser.add_argument("--chunk", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    if given.what == "memory":
        for dates in (3, 30):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                peak = fresh.submit(peak_megabytes, given.data, dates, given.side, given.chunk).result()
            print(f"{dates} dates: {peak:.0f} MB")
        return
    workers = {"n_workers": thread_count(), "threads_per_worker": 1, "dashboard_address": None}
    with TemporaryDirectory() as folder, Client(**workers) if given.what == "cluster" else nullcontext():
        lazy = series(given.data, 3, given.side, given.chunk)
        compare(lazy, Path(folder), given.repeats)


if __name__ == "__main__":
    main()
