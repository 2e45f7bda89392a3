"""A stored result that is fetched as coefficients, which are several times smaller than its spectra."""

from functools import partial

import numpy as np

from spectralift.client.streams import read_array
from spectralift.client.transport import ServiceError, Transport
from spectralift.cubes.cube import Cube, CubeInfo
from spectralift.cubes.factored import Factored, packed_type
from spectralift.cubes.rasters import Array, Lazy
from spectralift.progress import OnProgress, Progress, ignore_progress


def open_factored(transport: Transport, path: str, on_progress: OnProgress) -> Cube | None:
    """The cube at a service's path, read window by window. There is none if it is stored as spectra."""
    try:
        found = transport.json("GET", f"{path}/basis")
    except ServiceError as error:
        if error.status == 404:
            return None
        raise
    record = transport.json("GET", path)
    info = CubeInfo.parse({name: value for name, value in record.items() if name in CubeInfo.model_fields})
    basis = np.array(found["rows"], np.float32)

    def fetch(rows: slice, columns: slice) -> Array:
        window = f"{rows.start},{columns.start},{rows.stop - rows.start},{columns.stop - columns.start}"
        read = partial(read_array, on_progress=ignore_progress)
        packed = transport.call("GET", f"{path}/coefficients", read, params={"window": window})
        on_progress(Progress(stage="download", done=rows.stop, total=info.shape[0]))
        return packed[:: rows.step, :: columns.step, None]

    coefficients = Lazy((*info.shape[:2], 1), packed_type(len(basis)), fetch)
    return Cube(Factored(coefficients, basis, found["nonnegative"], root=found.get("root", False)), info)
