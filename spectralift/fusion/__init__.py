"""Measurements of several pixel sizes: their geometry, and their sharpening."""
