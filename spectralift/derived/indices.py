"""Narrow-band indices by name.

The formulas and their sources are as the manuals of hsdar (`vegindex`) and PlantCV (`spectral_index`) give
them.
"""

from typing import NamedTuple


class Index(NamedTuple):
    formula: str
    subject: str
    source: str


def _normalised(first: str, second: str) -> str:
    return f"({first} - {second}) / ({first} + {second})"


INDICES = {
    "NDVI": Index(_normalised("R800", "R670"), "Green vegetation", "Rouse et al., 1974"),
    "NDVI705": Index(_normalised("R750", "R705"), "Chlorophyll", "Gitelson and Merzlyak, 1994"),
    "MTCI": Index("(R754 - R709) / (R709 - R681)", "Chlorophyll", "Dash and Curran, 2004"),
    "MCARI": Index(
        "(R700 - R670 - 0.2 * (R700 - R550)) * R700 / R670", "Chlorophyll", "Daughtry et al., 2000"
    ),
    "REP": Index(
        "700 + 40 * ((R670 + R780) / 2 - R700) / (R740 - R700)", "Red edge, in nm", "Guyot and Baret, 1988"
    ),
    "PRI": Index(_normalised("R531", "R570"), "Light-use efficiency", "Gamon et al., 1992"),
    "ARI": Index("1 / R550 - 1 / R700", "Anthocyanins", "Gitelson et al., 2001"),
    "PSRI": Index("(R678 - R500) / R750", "Senescence", "Merzlyak et al., 1999"),
    "WI": Index("R900 / R970", "Leaf water", "Peñuelas et al., 1997"),
    "NDWI": Index(_normalised("R860", "R1240"), "Leaf water", "Gao, 1996"),
    "MSI": Index("R1600 / R817", "Water stress", "Hunt and Rock, 1989"),
    "NDNI": Index(_normalised("log(1 / R1510)", "log(1 / R1680)"), "Nitrogen", "Serrano et al., 2002"),
    "NDLI": Index(_normalised("log(1 / R1754)", "log(1 / R1680)"), "Lignin", "Serrano et al., 2002"),
    "CAI": Index("0.5 * (R2000 + R2200) - R2100", "Cellulose", "Nagler et al., 2003"),
}
