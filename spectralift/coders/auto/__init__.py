"""`auto`: denoise if need be, then apply the linear map and add the networks' mean correction."""

from spectralift.coders.auto.run import run_auto

__all__ = ["run_auto"]
