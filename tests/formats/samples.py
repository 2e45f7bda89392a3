"""Small files, written by other libraries than the ones that read them where that is possible."""

import io
import warnings
import zipfile

import numpy as np
import pytest
import rasterio

from spectralift import InvalidInput, read

# Three different sizes expose swapped axes.
CUBE = np.arange(24, dtype=np.uint16).reshape(2, 3, 4)
CUBE.flags.writeable = False
UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 300000, 0, -10, 5800000)}
HEADER = "ENVI\nsamples = 3\nlines = 2\nbands = 4\ndata type = 12\ninterleave = bip\n"


def envi_pair(folder, header=HEADER, data=None):
    (folder / "cube.hdr").write_bytes(header if isinstance(header, bytes) else header.encode())
    (folder / "cube.img").write_bytes(CUBE.tobytes() if data is None else data)
    return folder / "cube.img"


def gdal_file(path, cube, edit=None, **profile):
    rows, columns, bands = np.atleast_3d(cube).shape
    if path.suffix == ".jp2":
        profile |= {"quality": 100, "reversible": True}
    size = {"height": rows, "width": columns, "count": bands, "dtype": cube.dtype}
    with warnings.catch_warnings(action="ignore"), rasterio.open(path, "w", **size, **profile) as file:
        file.write(np.atleast_3d(cube).transpose(2, 0, 1))
        if edit:
            edit(file)
    return path


def zipped(path, members):
    """`members` maps names to bytes or to files."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else content.read_bytes())
    return path


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def stored(path, **options):
    return np.asarray(read(path, **options))


def refusal(path, **options):
    """The error that reading all of a file gives."""
    with pytest.raises(InvalidInput) as caught:
        stored(path, **options)
    assert str(path.parent) not in caught.value.detail
    return caught.value
