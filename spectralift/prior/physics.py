"""Spectra that the libraries lack, from simple optical models: water, snow and cloud.

Each function draws (count, WAVELENGTHS) reflectances. The two absorption tables are rounded, since a prior
needs the shape of a feature and not its exact depth.
"""

import numpy as np

from spectralift.cubes.cube import Doubles
from spectralift.prior.libraries import WAVELENGTHS


def _table(absorption: dict[int, float]) -> Doubles:
    return np.exp(np.interp(WAVELENGTHS, list(absorption), np.log(list(absorption.values()))))


# fmt: off
WATER = _table({
    400: 0.007, 450: 0.009, 500: 0.02, 520: 0.04, 570: 0.07, 600: 0.22, 650: 0.34, 700: 0.62, 740: 2.5,
    760: 2.7, 810: 2.1, 840: 3.9, 900: 6.8, 930: 15, 960: 42, 980: 47, 1000: 40, 1070: 13, 1110: 21, 1150: 90,
    1200: 125, 1260: 110, 1300: 135, 1350: 380, 1460: 2900, 1550: 1050, 1600: 720, 1680: 550, 1790: 850,
    1960: 11000, 2000: 6900, 2100: 2700, 2200: 1900, 2300: 2400, 2450: 6500,
})
"""The absorption coefficient of liquid water, in 1/m."""
ICE = _table({
    400: 0.015, 500: 0.025, 600: 0.12, 700: 0.52, 800: 2.1, 850: 2.7, 900: 5.9, 950: 8, 1000: 20, 1030: 28,
    1100: 19, 1150: 32, 1200: 70, 1250: 130, 1350: 130, 1460: 2500, 1500: 4500, 1600: 2300, 1700: 1400,
    1790: 1000, 1960: 8500, 2000: 10000, 2050: 8500, 2100: 4800, 2200: 1450, 2250: 1100, 2300: 1900,
    2400: 3000, 2450: 3600,
})
"""The absorption coefficient of ice, in 1/m."""
# fmt: on


def bell(centre: float, width: float) -> Doubles:
    """A Gaussian feature of height 1, with its centre and standard deviation in nm."""
    return np.exp(-0.5 * ((WAVELENGTHS - centre) / width) ** 2)


def log_uniform(low: float, high: float, count: int, random: np.random.Generator) -> Doubles:
    """(count, 1) values, spread evenly over the orders of magnitude between two bounds."""
    return np.exp(random.uniform(np.log(low), np.log(high), (count, 1)))


def water(count: int, random: np.random.Generator) -> Doubles:
    """From clear sea to muddy river: backscatter ÷ (absorption + backscatter), and glint from the surface."""
    algae = log_uniform(0.005, 1.5, count, random) * (bell(435, 50) + 0.45 * bell(675, 13))
    sediment = log_uniform(0.002, 1.5, count, random)
    dissolved = (log_uniform(0.02, 2, count, random) + 2 * sediment) * np.exp((440 - WAVELENGTHS) / 70)
    backscatter = 0.0011 * (500 / WAVELENGTHS) ** 4.3 + sediment * (550 / WAVELENGTHS) ** 0.8
    glint = log_uniform(0.001, 0.04, count, random) * (550 / WAVELENGTHS) ** random.uniform(
        0, 1.5, (count, 1)
    )
    return 0.22 * backscatter / (WATER + algae + dissolved + backscatter) + glint


def snow(count: int, random: np.random.Generator) -> Doubles:
    """A thick layer of grains that absorb weakly reflects exp(−√(absorption × path))."""
    dust = log_uniform(0.005, 5, count, random) * (500 / WAVELENGTHS) ** random.uniform(1, 4, (count, 1))
    return np.exp(-np.sqrt((ICE + dust) * log_uniform(1e-3, 2e-2, count, random)))


def cloud(count: int, random: np.random.Generator) -> Doubles:
    """The same law for droplets and small crystals, whose paths are far shorter."""
    frozen = random.uniform(0, 1, (count, 1)) ** 3
    return np.exp(-np.sqrt((frozen * ICE + (1 - frozen) * WATER) * log_uniform(5e-5, 8e-4, count, random)))
