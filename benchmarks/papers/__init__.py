"""The two papers' experiments, each one command that writes a table and a plot to benchmarks/results/."""
