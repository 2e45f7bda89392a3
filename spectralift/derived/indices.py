"""Narrow-band indices by name.

The formulas and their sources are as the manuals of hsdar (`vegindex`) and PlantCV (`spectral_index`) give
them.
"""


def _normalised(first: str, second: str) -> str:
    return f"({first} - {second}) / ({first} + {second})"


INDICES = {
    "NDVI": _normalised("R800", "R670"),  # Rouse et al., 1974
    "NDVI705": _normalised("R750", "R705"),  # Gitelson and Merzlyak, 1994
    "MTCI": "(R754 - R709) / (R709 - R681)",  # Dash and Curran, 2004
    "MCARI": "(R700 - R670 - 0.2 * (R700 - R550)) * R700 / R670",  # Daughtry et al., 2000
    "REP": "700 + 40 * ((R670 + R780) / 2 - R700) / (R740 - R700)",  # Guyot and Baret, 1988
    "PRI": _normalised("R531", "R570"),  # Gamon et al., 1992
    "ARI": "1 / R550 - 1 / R700",  # Gitelson et al., 2001
    "PSRI": "(R678 - R500) / R750",  # Merzlyak et al., 1999
    "WI": "R900 / R970",  # Peñuelas et al., 1997
    "NDWI": _normalised("R860", "R1240"),  # Gao, 1996
    "MSI": "R1600 / R817",  # Hunt and Rock, 1989
    "NDNI": _normalised("log(1 / R1510)", "log(1 / R1680)"),  # Serrano et al., 2002
    "NDLI": _normalised("log(1 / R1754)", "log(1 / R1680)"),  # Serrano et al., 2002
    "CAI": "0.5 * (R2000 + R2200) - R2100",  # Nagler et al., 2003
}
