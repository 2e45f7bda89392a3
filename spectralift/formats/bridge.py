"""The readers of TIFF and HDF5, with the products that these formats hold."""

from typing import Any

from spectralift.cubes.cube import Cube
from spectralift.cubes.source import Source


def read_tiff(source: Source) -> Cube:
    from spectralift.formats import tiff
    from spectralift.products import sentinel2_tags

    def product(cube: Cube, dataset: Any, source: Source) -> Cube | None:
        tagged = dataset.tags().keys() & {"BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE"}
        return sentinel2_tags.applied(cube, dataset, source) if tagged else None

    return tiff.read(source, product)


def read_hdf5(source: Source) -> Cube:
    from spectralift import products
    from spectralift.formats import hdf5

    return hdf5.read(source, products.from_hdf5)
