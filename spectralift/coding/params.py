"""Moved to `spectralift.methods`."""

from spectralift.methods import CODERS, SCORED

PARAMS = {name: CODERS[name].params for name in SCORED}
