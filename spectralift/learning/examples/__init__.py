"""From the user's cubes to training examples."""
