"""Text tables, and the spectra in them."""
