"""Moved to `spectralift.methods`."""

from spectralift.methods.learners import TrainingParams

__all__ = ["TrainingParams"]
