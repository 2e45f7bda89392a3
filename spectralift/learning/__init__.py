"""Training: from example cubes to a dictionary pair."""
