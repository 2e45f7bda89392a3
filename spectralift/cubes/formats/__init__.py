"""Reading and writing files. A format's module, with its native library, loads when it is first needed."""

from spectralift.cubes.formats.reading import read
from spectralift.cubes.formats.writing import format_of, write
from spectralift.cubes.views import cut

__all__ = ["cut", "format_of", "read", "write"]
