"""Cubes: their type, file formats, sensors, metrics and previews."""
