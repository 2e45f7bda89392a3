"""Train `auto`'s networks: their training set, and the ensemble."""
