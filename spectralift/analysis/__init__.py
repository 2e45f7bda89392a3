"""What is computed from a finished cube: metrics, statistics and previews."""
