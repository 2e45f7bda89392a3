"""The USGS spectral library (splib07): one column a file, and a file of wavelengths for each spectrometer."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from spectralift.cubes.bands import spectral_fields
from spectralift.cubes.cube import Cube
from spectralift.errors import InvalidInput

TITLE = re.compile(r"\s*(?P<library>\w+) +Record= *[0-9]+:(?P<name>[^\r\n]*)")
_WAVELENGTHS = re.compile(
    r"(s(plib)?0[0-9]\w*?_wave(length|number)?s?|[a-z0-9]+_wavelengths(?=_(ASD|BECK|NIC4|AVIRIS)))_.*\.txt",
    re.I,
)
_SPECTROMETER = re.compile(r"ASD|BECK|NIC4|AVIRIS", re.I)


def is_wavelengths(name: str) -> bool:
    """Whether a file is named as the library's lists of wavelengths are, which are no spectra."""
    return bool(_WAVELENGTHS.fullmatch(PurePosixPath(name).name))


def wavelength_files(path: Path, text: str) -> list[Path]:
    """Those beside a spectrum's file or, as the library keeps them, one folder up."""
    title = TITLE.match(text)
    # The copy of an upload has another name, and what lies beside it is not the user's.
    if not title or not path.name.startswith(title["library"] + "_") or is_wavelengths(path.name):
        return []
    near = (sorted(folder.glob(f"{title['library']}_*.txt")) for folder in path.parents[:2])
    return next(filter(None, ([file for file in files if is_wavelengths(file.name)] for files in near)), [])


def with_wavelengths(spectrum: Cube, lists: Mapping[str, Cube]) -> Cube:
    """Give a spectrum the list that has its length or, among several, its spectrometer's name."""
    if not lists or spectrum.info.wavelengths:
        return spectrum
    name = " ".join(spectrum.info.sample_names or ())[:200]
    fitting = {file: cube for file, cube in lists.items() if cube.shape == spectrum.shape}
    fitting = {file: cube for file, cube in fitting.items() if "wavenumber" not in file.lower()}
    own = "".join(_SPECTROMETER.findall(name)[-1:]).upper()
    found = [cube for file, cube in fitting.items() if own in PurePosixPath(file).name.upper()]
    grids = {tuple(np.ravel(cube).tolist()) for cube in found or fitting.values()}
    if len(grids) != 1:
        raise InvalidInput(
            f"The USGS spectrum {name!r} needs the one file of {spectrum.shape[2]} wavelengths that goes "
            f"with it, and there are {len(grids)} such files beside it.",
            "wavelengths_needed",
        )
    return replace(spectrum, info=spectrum.info.replace(**spectral_fields(grids.pop())))
