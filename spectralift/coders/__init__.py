"""One module for each method of reconstruction."""
