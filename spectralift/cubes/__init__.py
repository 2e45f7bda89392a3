"""The Cube type: its rasters, its bands, lazy views of it, and what a reader is told."""
