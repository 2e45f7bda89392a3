"""Values that are derived from spectra: another sensor's bands, indices and colour."""
