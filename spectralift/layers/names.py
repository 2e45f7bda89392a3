"""What the name of a file, a band or a variable says that its layer is."""

import re

from spectralift.cubes.labels import designation

_NO_BAND = re.compile(
    r"\b(?:"
    # Quality layers.
    r"b?qa(?:[0-9]*|pixel|radsat)|pixelqa|qc|quality|[a-z]*masks?|msk|flags?|clouds?|cl[dmp]|scl|snw|udm[12]?|alpha|valid"
    r"|(?:scene)?classification|cs cdf|clear|snow|shadow|haze|confidence|probability"
    # Angles, the atmosphere, heat and height.
    r"|[sv][az]a|zenith|azimuth|angles?|ao[dt]|wvp|opacity|st|lwir[0-9]*|tirs?[12]?|thermal|temperature"
    r"|dsm|dtm|dem|elevation"
    # What was computed from the bands.
    r"|g?nd[vwmsb]i|ndre|nbr|evi|[om]?savi|lci|unc|uncertainty|err|error|std"
    r"|tci|pvi|visual|rgb|thumb|thumbnail|preview|browse|quicklook|ql|logo|ovr"
    r")\b"
)
_AEROSOL = re.compile(r"(?<!coastal )\baerosol\b(?! coastal)")


def words(name: str) -> str:
    """A name in lower case, with one space between its words."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def is_band(name: str) -> bool:
    """False for quality layers, angles, thermal bands, indices, errors and previews."""
    text = words(name)
    # Sentinel-2's and Landsat's first band is called coastal aerosol, or aerosol beside its number.
    return not (_NO_BAND.search(text) or (_AEROSOL.search(text) and not designation(name)))
