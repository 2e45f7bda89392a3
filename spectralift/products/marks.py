"""The table of products: the names and tags that tell each, and the module that reads it."""

import re
from collections.abc import Collection, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spectralift.cubes.cube import Cube
from spectralift.cubes.source import Source

if TYPE_CHECKING:
    from spectralift.products.containers import Files


class Product(NamedTuple):
    module: str
    file: str | None = None
    """A pattern for a file's name in a folder, zip or tar. The module then has `from_files`."""
    dataset: str | None = None
    """A pattern for a dataset's name in an HDF5 file. The module then has `from_hdf5`."""
    tag: str | None = None
    """A pattern for a tag's name in a TIFF. The module then has `from_tiff`."""
    beside: str = ""
    """A pattern for a second file that must be there too."""

    def marks(self, names: Collection[str]) -> bool:
        return bool(matching(self.file, names) and matching(self.beside or self.file, names))


TILE_METADATA = r"(^|/)(granule_)?metadata\.xml$|MTD_TL\.xml$|(^|/)(S2[A-D]_[^/]*|item)\.json$"
"""Sentinel-2's, under the names that AWS, Earth Search and ESA give it, or its STAC item."""
PRODUCTS = (
    Product("sentinel2", file=r"MTD_MSIL(1C|2A)\.xml$|T\d\d[A-Z]{3}_\d{8}T\d{6}_B\d[\dA](_\d\dm)?\.\w+$"),
    Product(
        "sentinel2", file=r"(^|/)B\d[\dA]\.(jp2|tiff?)$", beside=rf"{TILE_METADATA}|product_metadata\.xml$"
    ),
    Product("landsat", file=r"(^|[/_])L[COTEM]0?[4-9][_\d][^/]*_B\d(_[a-z]+)?\.TIFF?$"),
    Product("landsat", file=r"(^|[/_])MTL\.(txt|xml|json)$", beside=r"(^|[/_])B\d(_[a-z]+)?\.TIFF?$"),
    Product("hls", file=r"HLS\.?[LS]30[._]([^/]*[._])?B\d[\dA][._][^/]*(?<=tif)f?$"),
    Product("dlr", file=r"METADATA\.XML$", beside=r"SPECTRAL_IMAGE"),
    Product("prisma", dataset=r"^HDFEOS/SWATHS/PRS_L\w+_HCO/Data Fields/(VNIR|SWIR)_Cube$"),
    Product(
        "emit",
        file=r"(^|/)EMIT_L(2A_MASK|2A_RFLUNCERT|1B_OBS)_[^/]*\.nc$",
        dataset=r"^sensor_band_parameters/",
    ),
    Product("neon", dataset=r"/Reflectance/Reflectance_Data$"),
    Product("sentinel2_tags", tag=r"^(BOA_)?QUANTIFICATION_VALUE$"),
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


def read_hdf5(source: Source) -> Cube:
    """An HDF5 or NetCDF-4 file, as a product if it is one."""
    from spectralift.formats import hdf5

    return hdf5.read(source, _hdf5_product)


def _hdf5_product(file: Any, variables: Mapping[str, Any], source: Source) -> Cube | None:
    readers = (_module(each).from_hdf5 for each in PRODUCTS if matching(each.dataset, variables))
    return next(filter(None, (read(file, variables, source) for read in readers)), None)


def read_tiff(source: Source) -> Cube:
    """A TIFF, as a product if its tags are one's."""
    from spectralift.formats import tiff

    return tiff.read(source, _tiff_product)


def _tiff_product(cube: Cube, dataset: Any, source: Source) -> Cube | None:
    tags = dataset.tags()
    readers = (_module(each).from_tiff for each in PRODUCTS if matching(each.tag, tags))
    return next(filter(None, (read(cube, dataset, source) for read in readers)), None)


def matching(pattern: str | None, names: Iterable[str]) -> list[str]:
    """The names in which a pattern is found, whatever their letter case."""
    return [name for name in names if re.search(pattern, name, re.I)] if pattern else []


def _module(product: Product) -> Any:
    return import_module(f"{__package__}.{product.module}")
