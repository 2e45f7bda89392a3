"""One module for each container format, and the table that tells them apart."""
