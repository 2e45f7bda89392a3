"""Reading and writing files. A format's module, with its native library, loads when it is first needed."""

from spectralift.cubes.views import cut
from spectralift.files.opening import envi_files
from spectralift.files.reading import read
from spectralift.files.writing import format_of, write

__all__ = ["cut", "envi_files", "format_of", "read", "write"]
