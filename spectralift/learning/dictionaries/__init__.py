"""One module for each way of learning atoms, and the loop that they share."""
