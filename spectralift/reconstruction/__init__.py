"""From a request to its outputs: check it, plan it, and compute any window of it."""
