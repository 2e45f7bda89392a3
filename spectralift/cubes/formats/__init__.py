"""Reading and writing files. A format's module, with its native library, loads when it is first needed."""

from spectralift.cubes.formats.reading import envi_files, read
from spectralift.cubes.formats.writing import format_of, write
from spectralift.cubes.views import cut

__all__ = ["cut", "envi_files", "format_of", "read", "write"]
