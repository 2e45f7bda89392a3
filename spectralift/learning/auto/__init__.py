"""Train `auto`'s networks: their training set, its augmentation, and the ensemble."""
