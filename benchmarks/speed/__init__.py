"""Speed beside the peers, as ratios from one run: `python -m benchmarks.speed DATA_FOLDER`."""
