"""Measurements of quality and speed. Run one as `python -m benchmarks.NAME DATA_FOLDER`."""
