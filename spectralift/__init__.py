"""Spectral super-resolution: train a dictionary pair, then turn few-band cubes into many-band cubes."""

from importlib import import_module
from typing import Any

# Names load on first use, so that the command line and the API start without numba or GDAL.
_HOMES = {
    "Client": "client",
    "Cube": "cubes.cube",
    "CubeInfo": "cubes.cube",
    "InvalidInput": "errors",
    "Pair": "pairs.pair",
    "Reconstruction": "reconstruction.in_process",
    "SpectraliftError": "errors",
    "derive": "derived.cubes",
    "evaluate": "analysis.evaluation",
    "learn_dictionary": "learning.dictionaries.learn",
    "read": "files",
    "read_chart": "sensors.charts",
    "reconstruct": "reconstruction.in_process",
    "reconstruct_xarray": "archives.arrays",
    "simulate": "sensors.simulation",
    "sparse_codes": "reconstruction.codes",
    "statistics": "analysis.regions",
    "train": "learning.training",
    "write": "files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
