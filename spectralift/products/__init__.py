"""Products as their makers ship them: the table that tells them, and a module for each.

A reader gives physical values with their wavelengths, bad bands, no-data, position and cloud mask. It gives
None if, on a closer look, the files are not its product. Modules load only when their marker is met.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spectralift.cubes.cube import Cube

if TYPE_CHECKING:
    from spectralift.cubes.source import Source
    from spectralift.formats.notes import Variable
    from spectralift.products.containers import Files


class Product(NamedTuple):
    module: str
    file: str | None = None
    """A pattern for a file's name in a folder, zip or tar. The module then has `from_files`."""
    dataset: str | None = None
    """A pattern for a dataset's name in an HDF5 file. The module then has `from_hdf5`."""
    beside: str = ""
    """A pattern for a second file that must be there too."""

    def marks(self, names: Collection[str]) -> bool:
        return bool(matching(self.file, names) and matching(self.beside or self.file, names))


PRODUCTS = (
    Product("sentinel2", file=r"MTD_MSIL(1C|2A)\.xml$|T\d\d[A-Z]{3}_\d{8}T\d{6}_B\d[\dA](_\d\dm)?\.\w+$"),
    Product("landsat", file=r"(^|[/_])L[COTEM]0?[4-9][_\d][^/]*_B\d(_[a-z]+)?\.TIFF?$"),
    Product("landsat", file=r"(^|[/_])MTL\.(txt|xml|json)$", beside=r"(^|[/_])B\d(_[a-z]+)?\.TIFF?$"),
    Product("hls", file=r"(^|/)HLS\.[LS]30\.[^/]*\.v2\.\d\.B\d[\dA]\.tif$"),
    Product("enmap", file=r"METADATA\.XML$", beside=r"SPECTRAL_IMAGE"),
    Product("desis", file=r"METADATA\.XML$", beside=r"SPECTRAL_IMAGE"),
    Product("prisma", dataset=r"^HDFEOS/SWATHS/PRS_L\w+_HCO/Data Fields/(VNIR|SWIR)_Cube$"),
    Product(
        "emit",
        file=r"(^|/)EMIT_L(2A_MASK|2A_RFLUNCERT|1B_OBS)_[^/]*\.nc$",
        dataset=r"^sensor_band_parameters/",
    ),
    Product("neon", dataset=r"/Reflectance/Reflectance_Data$"),
)
_METADATA = r"^MTD_MSIL..\.xml$|^manifest\.safe$|(^|_)MTL\.(txt|xml|json)$|METADATA\.XML$"


def is_marked(names: Collection[str]) -> bool:
    """Whether some files' names are those of a product."""
    return any(each.marks(names) for each in PRODUCTS)


def is_metadata(path: Path) -> bool:
    """Whether this is the file by which GIS programs open the product in its folder."""
    return bool(matching(_METADATA, [path.name])) and is_marked([each.name for each in path.parent.iterdir()])


def from_files(files: "Files") -> Cube | None:
    """The product in a folder, zip or tar, cut to the chosen bands."""
    readers = (_module(each).from_files for each in PRODUCTS if each.marks(files.members))
    return next(filter(None, (read(files) for read in readers)), None)


def from_hdf5(file: Any, variables: Mapping[str, "Variable"], source: "Source") -> Cube | None:
    """The product in an open HDF5 or NetCDF-4 file."""
    readers = (_module(each).from_hdf5 for each in PRODUCTS if matching(each.dataset, variables))
    return next(filter(None, (read(file, variables, source) for read in readers)), None)


def matching(pattern: str | None, names: Iterable[str]) -> list[str]:
    """The names in which a pattern is found, whatever their letter case."""
    return [name for name in names if re.search(pattern, name, re.I)] if pattern else []


def _module(product: Product) -> Any:
    return import_module(f"{__name__}.{product.module}")
